package local

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/plyard/plyard/rpc/auth"
	"github.com/plyard/plyard/rpc/client"
	"github.com/plyard/plyard/rpc/ids"
	"github.com/plyard/plyard/rpc/plyardv1"
	"github.com/plyard/plyard/rpc/wait"
)

const (
	readyPatience = 90 * time.Second
	delayAfter    = 20 * time.Second
	lookPatience  = 5 * time.Second // For one look at the cluster.
	lookEvery     = 25 * time.Millisecond
)

// Ready waits until every replica votes and follows the leader, and every node is connected to it
// and RUNNING, unless it was drained. It fails at once if a process does not run, with that
// process's own error.
func (c *Cluster) Ready(ctx context.Context) error { return c.await(ctx, All, time.Time{}) }

// Leader waits for a leader with a quorum, and returns its name.
func (c *Cluster) Leader(ctx context.Context) (string, error) {
	admin, err := c.Client()
	if err != nil {
		return "", err
	}
	defer admin.Close()
	for {
		if status, err := admin.Status(ctx); err == nil && status.HasQuorum {
			return string(status.Leader), nil
		}
		if !wait.For(ctx, lookEvery) {
			return "", fmt.Errorf("no replica leads: %w", context.Cause(ctx))
		}
	}
}

// await waits for the target's processes. A node counts only if the leader has heard it since then:
// what was heard before may be from its previous run.
func (c *Cluster) await(ctx context.Context, target string, since time.Time) error {
	m, err := c.read()
	if err != nil {
		return err
	}
	w := &watch{served: map[string]bool{}, whole: target == All, quorum: len(m.withRole(auth.RoleRM))/2 + 1, since: since}
	if w.members, err = m.match(target); err != nil {
		return err
	}
	if w.admin, err = auth.Load(c.AdminDir()); err != nil {
		return err
	}
	if w.client, err = client.New(client.NewConfig(m.replicaAddresses(grpcPort, ""), w.admin)); err != nil {
		return err
	}
	defer w.client.Close()

	ctx, cancel := context.WithTimeoutCause(ctx, readyPatience, fmt.Errorf("not ready after %v", readyPatience))
	defer cancel()
	began, onDelay := time.Now(), c.onDelay
	for lacking := errors.New("nothing has answered"); ; {
		if i := slices.IndexFunc(w.members, func(p *member) bool { return !p.Last.running() }); i >= 0 {
			return c.lastWords(w.members[i])
		}
		if err := w.look(ctx); err == nil {
			return nil
		} else if ctx.Err() == nil {
			lacking = err
		}
		if onDelay != nil && time.Since(began) > delayAfter {
			onDelay(lacking)
			onDelay = nil
		}
		if !wait.For(ctx, lookEvery) {
			return fmt.Errorf("%w: %w", context.Cause(ctx), lacking)
		}
	}
}

// A watch judges whether some processes are ready.
type watch struct {
	members []*member
	whole   bool // They are the whole cluster, and must be fit for work.
	quorum  int
	since   time.Time
	served  map[string]bool // Those that have answered a handshake.

	admin  *auth.Credentials
	client *client.Client
}

// look returns the first thing that is lacking.
func (w *watch) look(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, lookPatience)
	defer cancel()
	for _, p := range w.members {
		if w.served[p.Name] {
			continue
		}
		// A handshake, unlike a connection, cannot be made by a stranger on the port.
		dialer := tls.Dialer{Config: w.admin.ClientTLS(p.Role, p.Name)}
		conn, err := dialer.DialContext(ctx, "tcp", p.address(grpcPort))
		if err != nil {
			return fmt.Errorf("%s does not serve: %w", p.Name, err)
		}
		_ = conn.Close() // It has told all that it can.
		w.served[p.Name] = true
	}
	status, err := w.client.Status(ctx)
	switch {
	case err != nil:
		return err
	case status.HasQuorum:
	case !w.whole && answering(status) < w.quorum:
		return nil
	default:
		return errors.New("the replicas have no leader")
	}
	for _, p := range w.members {
		if p.Role == auth.RoleRM {
			err = replicaLacks(p.Name, status)
		} else {
			err = w.nodeLacks(ctx, p.Name)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func answering(status *client.ClusterStatus) (n int) {
	for _, r := range status.Replicas {
		if r.Report != nil {
			n++
		}
	}
	return n
}

func replicaLacks(name string, status *client.ClusterStatus) error {
	i := slices.IndexFunc(status.Replicas, func(r client.ReplicaStatus) bool { return string(r.Name) == name })
	switch {
	case i < 0:
		return fmt.Errorf("%s has not joined", name)
	case !status.Replicas[i].Healthy:
		return fmt.Errorf("%s: %w", name, status.Replicas[i].Err)
	case !status.Replicas[i].Voter:
		return fmt.Errorf("%s does not vote", name)
	}
	return nil
}

func (w *watch) nodeLacks(ctx context.Context, name string) error {
	node, err := w.client.Node(ctx, ids.Node(name))
	switch state := node.GetState(); {
	case err != nil:
		return fmt.Errorf("%s has not registered: %w", name, err)
	case !node.GetConnected() || state == plyardv1.NodeState_NODE_STATE_LOST || node.GetLastHeard().AsTime().Before(w.since):
		return fmt.Errorf("%s is not connected to the leader", name)
	case w.whole && state == plyardv1.NodeState_NODE_STATE_UNHEALTHY:
		return fmt.Errorf("%s is unhealthy: %s", name, node.GetHealth().GetReport())
	}
	return nil
}

// Alive returns nil if a process runs, and otherwise why it has ended.
func (c *Cluster) Alive(name string) error {
	p, err := c.member(name)
	if err != nil || p.Last.running() {
		return err
	}
	return c.lastWords(p)
}

// lastWords returns why a process's latest run has ended, as far as its log tells.
func (c *Cluster) lastWords(p *member) error {
	log, _ := os.ReadFile(c.LogPath(p.Name)) // Without a log it has said nothing.
	for line := range strings.Lines(string(log[min(p.LogStart, int64(len(log))):])) {
		message, failed := strings.CutPrefix(strings.TrimSpace(line), "plyard: ")
		if failed || strings.HasPrefix(line, "panic: ") || strings.HasPrefix(line, "fatal error: ") {
			return fmt.Errorf("%s failed: %s", p.Name, message)
		}
	}
	return fmt.Errorf("%s is not running, and its log gives no error", p.Name)
}
