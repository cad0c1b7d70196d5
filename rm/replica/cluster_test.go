package replica

import (
	"bytes"
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	mathrand "math/rand/v2"
	"net"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/goleak"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const patience = time.Minute

// calm keeps a loaded machine from causing elections that the test did not ask for.
func calm(c *Config) { c.ElectionTimeout = 5 * time.Second }

// brisk is for tests that wait out a time-out, and accept any number of elections.
func brisk(c *Config) { c.ElectionTimeout = 100 * time.Millisecond }

func shortLog(c *Config) { c.SnapshotEvery, c.TrailingEntries = 16, 2 }

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t testing.TB, err, kind error, words ...string) {
	t.Helper()
	if err == nil || kind != nil && !errors.Is(err, kind) {
		t.Fatalf("got error %v, want %v %q", err, kind, words)
	}
	for _, word := range words {
		if !strings.Contains(err.Error(), word) {
			t.Fatalf("error %q does not say %q", err, word)
		}
	}
}

func eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

// A journal is a machine that lists the distinct words it is given, and answers with the word's
// position. Repeating a proposal is therefore harmless. Anything after a space is padding.
type journal struct {
	gate     sync.Mutex // held by a test to stall Apply
	restores atomic.Int32

	mu    sync.Mutex
	words []string
}

func (j *journal) Apply(entries []Entry) []int {
	j.gate.Lock()
	defer j.gate.Unlock()
	j.mu.Lock()
	defer j.mu.Unlock()
	results := make([]int, len(entries))
	for i, e := range entries {
		if e.Data == nil {
			continue
		}
		word, _, _ := bytes.Cut(e.Data, []byte(" "))
		if results[i] = slices.Index(j.words, string(word)); results[i] < 0 {
			results[i], j.words = len(j.words), append(j.words, string(word))
		}
	}
	return results
}

func (j *journal) list() []string {
	j.mu.Lock()
	defer j.mu.Unlock()
	return slices.Clip(j.words)
}

func (j *journal) Snapshot() func(io.Writer) error {
	words := j.list()
	return func(w io.Writer) error { return json.NewEncoder(w).Encode(words) }
}

func (j *journal) Restore(r io.Reader) error {
	var words []string
	if err := json.NewDecoder(r).Decode(&words); err != nil {
		return err
	}
	j.restores.Add(1)
	j.mu.Lock()
	defer j.mu.Unlock()
	j.words = words
	return nil
}

// newTLS returns a mutual configuration that trusts only its own new certificate.
func newTLS(t testing.TB) *tls.Config {
	public, private, err := ed25519.GenerateKey(nil)
	must(t, err)
	template := &x509.Certificate{DNSNames: []string{"rm"}, NotAfter: time.Now().Add(time.Hour)}
	der, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	must(t, err)
	cert, err := x509.ParseCertificate(der)
	must(t, err)
	pool := x509.NewCertPool()
	pool.AddCert(cert)
	return &tls.Config{
		Certificates: []tls.Certificate{{Certificate: [][]byte{der}, PrivateKey: private}},
		RootCAs:      pool, ClientCAs: pool, ClientAuth: tls.RequireAndVerifyClientCert, ServerName: "rm",
	}
}

// A transcript collects a replica's log output.
type transcript struct {
	mu   sync.Mutex
	text strings.Builder
}

func (l *transcript) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.Write(p)
}

func (l *transcript) String() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.String()
}

// A node is a data folder and an address, and the replica that is running there, if any.
type node struct {
	*Replica[int]
	t       testing.TB
	config  Config
	journal *journal
	output  transcript
	up      bool

	cutOff   atomic.Bool
	diskGate sync.RWMutex
	diskFull atomic.Bool
	writes   atomic.Int64 // attempted
}

type cluster struct {
	t       testing.TB
	ctx     context.Context
	tls     *tls.Config
	options []func(*Config)
	nodes   []*node
	acked   []string
}

// newCluster starts the given number of voters. With calm, the first is the leader.
func newCluster(t testing.TB, voters int, options ...func(*Config)) *cluster {
	ctx, cancel := context.WithTimeout(t.Context(), 2*patience)
	t.Cleanup(cancel)
	c := &cluster{t: t, ctx: ctx, tls: newTLS(t), options: options}
	for i := range voters {
		n := c.newNode()
		if i == 0 {
			must(t, Bootstrap(n.config.Dir, n.config.Advertise))
			n.start()
			c.leader()
			continue
		}
		n.start()
		c.join(n)
	}
	return c
}

func (c *cluster) newNode() *node {
	host := "127.0.0.1"
	if runtime.GOOS == "linux" { // an address of its own keeps a stopped node's port free
		host = fmt.Sprintf("127.%d.%d.%d", 1+mathrand.N(250), mathrand.N(250), 1+mathrand.N(250))
	}
	listener, err := net.Listen("tcp", host+":0")
	must(c.t, err)
	n := &node{t: c.t}
	n.config = Config{
		Dir: c.t.TempDir(), Listener: listener, Advertise: listener.Addr().String(), TLS: c.tls.Clone(),
		Logger: slog.New(slog.NewTextHandler(&n.output, nil)), BeforeWrite: n.beforeWrite,
	}
	n.config.TLS.VerifyConnection = func(tls.ConnectionState) error {
		if n.cutOff.Load() {
			return errors.New("cut off by the test")
		}
		return nil
	}
	for _, option := range c.options {
		option(&n.config)
	}
	c.nodes = append(c.nodes, n)
	c.t.Cleanup(func() {
		listener.Close()
		if n.up {
			n.crash()
		}
		if c.t.Failed() {
			c.t.Logf("%s:\n%s", n.config.Advertise, &n.output)
		}
	})
	return n
}

func (c *cluster) join(n *node) {
	c.t.Helper()
	c.onLeader(func(l *node) error { return l.AddNonvoter(c.ctx, n.ID(), n.config.Advertise) })
	c.onLeader(func(l *node) error { return l.Promote(c.ctx, n.ID()) })
	eventually(c.t, "the new voter knows that it is one", func() bool { return slices.Contains(voters(n.Members(), ""), n.ID()) })
}

func (n *node) open() (err error) {
	config := n.config
	if n.config.Listener = nil; config.Listener == nil {
		config.Listener, err = net.Listen("tcp", config.Advertise)
		must(n.t, err)
	}
	n.journal = &journal{}
	r, err := Open(config, n.journal)
	if err == nil {
		n.Replica, n.up = r, true
	}
	return err
}

func (n *node) start() { n.t.Helper(); must(n.t, n.open()) }

func (n *node) stop() { n.t.Helper(); n.up = false; must(n.t, n.Close()) }

// crash ends a replica as its peers would see a SIGKILL: the port and all connections close.
func (n *node) crash() {
	n.transport.Close()
	n.roles.close()
	n.stop()
}

func (n *node) partition() { n.cutOff.Store(true); n.Reconnect() }

func (n *node) heal() { n.cutOff.Store(false) }

// stallDisk blocks every write until the returned function is called.
func (n *node) stallDisk() func() {
	n.diskGate.Lock()
	resume := sync.OnceFunc(n.diskGate.Unlock)
	n.t.Cleanup(resume)
	return resume
}

func (n *node) beforeWrite() error {
	n.writes.Add(1)
	n.diskGate.RLock()
	defer n.diskGate.RUnlock()
	if n.diskFull.Load() {
		return errors.New("no space left on device")
	}
	return nil
}

// leader waits for a running, connected leader other than the given nodes.
func (c *cluster) leader(except ...*node) (leader *node) {
	c.t.Helper()
	eventually(c.t, "there is a leader", func() bool {
		for _, leader = range c.nodes {
			if leader.up && !leader.cutOff.Load() && !slices.Contains(except, leader) && leader.Status().State == Leader {
				return true
			}
		}
		return false
	})
	return leader
}

func (c *cluster) others(n *node) []*node {
	return slices.DeleteFunc(slices.Clone(c.nodes), func(other *node) bool { return other == n })
}

// onLeader does what a client does: it repeats a request across changes of leader.
func (c *cluster) onLeader(request func(*node) error) {
	c.t.Helper()
	eventually(c.t, "a leader takes the request", func() bool {
		err := request(c.leader())
		if errors.Is(err, ErrNotLeader) || errors.Is(err, ErrUnknownOutcome) {
			return false
		}
		must(c.t, err)
		return true
	})
}

func (c *cluster) write(count int) { c.t.Helper(); c.writePadded(count, 0) }

func (c *cluster) writePadded(count, padding int) {
	c.t.Helper()
	for range count {
		word := fmt.Sprintf("word-%d", len(c.acked))
		c.onLeader(func(l *node) error {
			_, err := l.Propose(c.ctx, []byte(word+strings.Repeat(" ", padding)))
			return err
		})
		c.acked = append(c.acked, word)
	}
}

// agree waits until all running replicas hold the same words, among them every acknowledged one.
func (c *cluster) agree() (words []string) {
	c.t.Helper()
	eventually(c.t, "the replicas agree", func() bool {
		leader := c.leader()
		if leader.Confirm(c.ctx) != nil {
			return false
		}
		words = leader.journal.list()
		return !slices.ContainsFunc(c.nodes, func(n *node) bool { return n.up && !slices.Equal(n.journal.list(), words) })
	})
	for _, word := range c.acked {
		if !slices.Contains(words, word) {
			c.t.Fatalf("%s was acknowledged and is lost; the replicas hold %v", word, words)
		}
	}
	return words
}

// A reign is one call of Lead's serve function.
type reign struct {
	ctx   context.Context
	term  uint64
	words int // in the journal when it began
}

// lead runs Lead and reports each call of serve, which lasts as long as its context.
func (n *node) lead() <-chan reign {
	reigns, done := make(chan reign, 1000), make(chan struct{})
	r, j := n.Replica, n.journal
	go func() {
		defer close(done)
		r.Lead(n.t.Context(), func(ctx context.Context, term uint64) error {
			reigns <- reign{ctx, term, len(j.list())}
			<-ctx.Done()
			return nil
		})
	}()
	n.t.Cleanup(func() { <-done })
	return reigns
}

func receive[T any](t testing.TB, from <-chan T) (value T) {
	t.Helper()
	select {
	case value = <-from:
	case <-time.After(patience):
		t.Fatal("gave up waiting on a channel")
	}
	return value
}

func proposeAsync(ctx context.Context, n *node, data string) <-chan error {
	outcome, r := make(chan error, 1), n.Replica
	go func() {
		_, err := r.Propose(ctx, []byte(data))
		outcome <- err
	}()
	return outcome
}
