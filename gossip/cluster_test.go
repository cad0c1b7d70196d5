package gossip

import (
	"crypto/sha256"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/plyard/plyard/chaos/daemontest"
	"github.com/plyard/plyard/rpc/auth"
	"github.com/plyard/plyard/rpc/ids"
)

const deadline = time.Minute

func TestMain(m *testing.M) { daemontest.Main(m) }

func holdsSoon(condition func() bool) bool {
	for end := time.Now().Add(deadline); time.Now().Before(end); time.Sleep(5 * time.Millisecond) {
		if condition() {
			return true
		}
	}
	return false
}

func await(t *testing.T, what string, condition func() bool) {
	t.Helper()
	if !holdsSoon(condition) {
		t.Fatalf("gave up waiting until %s", what)
	}
}

// awaitSignal checks its condition only when signalled, as the daemons do.
func awaitSignal(t *testing.T, what string, changed <-chan struct{}, condition func() bool) {
	t.Helper()
	for timeout := time.After(deadline); !condition(); {
		select {
		case <-changed:
		case <-timeout:
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

// configOf gives each test its own key, so that a port that passes to another test joins no clusters.
func configOf(t *testing.T, role auth.Role, name string, seeds ...string) Config {
	key := sha256.Sum256(fmt.Append(nil, os.Getpid(), t.Name()))
	return Config{
		Name: name, Role: role, Bind: "127.0.0.1:0", Seeds: seeds,
		Key:        key[:],
		RPCAddress: name + ":1",
		Logger:     slog.New(slog.DiscardHandler),
	}
}

func start(t *testing.T, config Config) *Member {
	t.Helper()
	m, err := Start(config)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { leave(t, m) })
	return m
}

func startRM(t *testing.T, name string, seeds ...string) *Member {
	t.Helper()
	return start(t, configOf(t, auth.RoleRM, name, seeds...))
}

func startNM(t *testing.T, name string, seeds ...string) *Member {
	t.Helper()
	return start(t, configOf(t, auth.RoleNM, name, seeds...))
}

// startAt starts a member on a port that was in use before, and that the kernel may have lent to
// someone's outgoing connection since.
func startAt(t *testing.T, address string, config Config) *Member {
	t.Helper()
	config.Bind = address
	var m *Member
	await(t, address+" is free", func() bool {
		m, _ = Start(config)
		return m != nil
	})
	t.Cleanup(func() { leave(t, m) })
	return m
}

func leave(t *testing.T, m *Member) {
	t.Helper()
	if err := m.Close(); err != nil {
		t.Error(err)
	}
}

// crash stops a member without a word to the others.
func crash(t *testing.T, m *Member) {
	t.Helper()
	m.closing.Do(func() {
		m.stop()
		m.running.Wait()
		if err := m.list.Shutdown(); err != nil {
			t.Error(err)
		}
	})
}

func hintOf(epoch, term uint64, address string) Hint {
	return Hint{Leadership: ids.Leadership{Epoch: epoch, Term: term}, Address: address}
}

func awaitLeader(t *testing.T, want Hint, members ...*Member) {
	t.Helper()
	for _, m := range members {
		awaitSignal(t, fmt.Sprintf("%s follows %v", m.Address(), want), m.LeaderChanged(), func() bool {
			got, ok := m.Leader()
			return ok && got == want
		})
	}
}

func awaitSuspects(t *testing.T, m *Member, want ...ids.Node) {
	t.Helper()
	awaitSignal(t, fmt.Sprintf("the suspects are %v", want), m.SuspectsChanged(), func() bool {
		return slices.Equal(m.Suspects(), want)
	})
}

// awaitCluster waits until each member sees the others alive, and nobody else.
func awaitCluster(t *testing.T, members ...*Member) {
	t.Helper()
	for _, m := range members {
		var want []string
		for _, other := range members {
			if other != m {
				want = append(want, other.Address())
			}
		}
		slices.Sort(want)
		await(t, fmt.Sprintf("%s sees %v", m.Address(), want), func() bool {
			return len(m.roster.boots()) == len(want) && slices.Equal(m.roster.live(), want)
		})
	}
}
