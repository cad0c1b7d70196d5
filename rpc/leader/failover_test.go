package leader_test

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/plyard/plyard/rpc/ids"
	"github.com/plyard/plyard/rpc/leader"
	"github.com/plyard/plyard/rpc/plyardv1"
)

func wantFoundBy(t *testing.T, conn *leader.Conn, r *replica, want string) {
	t.Helper()
	if address, by := conn.Leader(); address != r.address || by != want {
		t.Errorf("Leader() = %s, %s; want %s, %s", address, by, r.address, want)
	}
}

func TestOneFollowerLeadsToTheWholeCluster(t *testing.T) {
	c := newCluster(t)
	told := make(chan []string, 10)
	conn := c.dial(leader.Config{Addresses: addressesOf(c.replicas[2]), OnReplicas: func(list []string) { told <- list }})

	wantServed(t, call(t, conn, ""), c.replicas[0])
	wantFoundBy(t, conn, c.replicas[0], "redirect")
	want := slices.Sorted(slices.Values(c.addresses()))
	if got := next(t, told); !slices.Equal(got, want) || !slices.Equal(conn.Replicas(), want) {
		t.Errorf("told %v and holds %v, want %v", got, conn.Replicas(), want)
	}
}

func TestCallsAndStreamsMoveToTheNextLeader(t *testing.T) {
	faults := map[string]func(*replica){"killed": (*replica).kill, "frozen": (*replica).freeze}
	for name, fault := range faults {
		for _, quiet := range []bool{false, true} {
			t.Run(fmt.Sprintf("%s, redirects off %t", name, quiet), func(t *testing.T) {
				t.Parallel()
				c := newCluster(t)
				c.quietFollowers.Store(quiet)
				old, successor, follower := c.replicas[0], c.replicas[1], c.replicas[2]
				caller := c.dial(leader.Config{Addresses: addressesOf(old)})
				wantServed(t, call(t, caller, ""), old)
				idle := listen(t, c.dial(leader.Config{Addresses: addressesOf(old)}))
				wantServed(t, idle, old)

				fault(old)
				pending := call(t, caller, "")
				eventually(t, "the followers are asked", func() bool { return follower.asked.Load() > 2 })
				c.elect(successor, 2, successor, follower)
				elected := time.Now()

				wantServed(t, pending, successor)
				t.Logf("served %s after the election", time.Since(elected))
				wantServed(t, idle, successor)
			})
		}
	}
}

func TestFrozenReplicasDoNotHoldUpAFreshConn(t *testing.T) {
	c := newCluster(t)
	c.elect(c.replicas[2], 2, c.replicas[2])
	c.replicas[0].freeze()
	c.replicas[1].freeze()
	wantServed(t, call(t, c.dial(leader.Config{Addresses: c.addresses(), Patience: time.Hour}), ""), c.replicas[2])
}

func TestASlowCallIsNeitherAbandonedNorRepeated(t *testing.T) {
	c := newCluster(t)
	silent, follower := c.replicas[0], c.replicas[1]
	conn := c.dial(leader.Config{Addresses: c.addresses(), Patience: 5 * time.Millisecond})
	wantServed(t, call(t, conn, ""), silent)

	// A leader that could vouch for itself might do so before any follower is asked.
	silent.freeze()
	slow := call(t, conn, "slow")
	eventually(t, "the call has arrived", func() bool { return silent.served.Load() == 2 })
	before := follower.asked.Load()
	eventually(t, "the followers are asked about the silence", func() bool { return follower.asked.Load() > before+2 })
	silent.thaw()
	silent.release <- struct{}{}
	wantServed(t, slow, silent)
	if n := silent.served.Load() - 1; n != 1 {
		t.Errorf("the call was made %d times", n)
	}
}

func TestAnIdleStreamAsksOnlyItsLeader(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	conn := c.dial(leader.Config{Patience: time.Hour})
	conn.Hint(c.replicas[0].address, ids.Leadership{Epoch: 1, Term: 1})
	wantServed(t, listen(t, conn), c.replicas[0])
	eventually(t, "the leader is asked for a sign of life", func() bool { return c.replicas[0].asked.Load() > 0 })
	if n := c.replicas[1].asked.Load() + c.replicas[2].asked.Load(); n != 0 {
		t.Errorf("followers were asked %d times", n)
	}
}

func TestALeaderThatIsTakingOverIsTriedAgain(t *testing.T) {
	c := newCluster(t)
	conn := c.dial(leader.Config{Addresses: c.addresses()})
	stream := listen(t, conn)
	wantServed(t, stream, c.replicas[0])

	c.takingOver.Store(true)
	pending := call(t, conn, "")
	eventually(t, "the call is repeated", func() bool { return c.replicas[0].served.Load() > 4 })
	c.takingOver.Store(false)
	wantServed(t, pending, c.replicas[0])
	if len(stream) != 0 {
		t.Errorf("another call's refusals disturbed the stream: %v", <-stream)
	}
}

func TestAReplicaThatWasDownIsReachedOnceItLeads(t *testing.T) {
	c := newCluster(t)
	c.quietFollowers.Store(true)
	c.replicas[0].kill()
	pending := call(t, c.dial(leader.Config{Addresses: c.addresses()}), "")
	eventually(t, "the search goes on", func() bool { return c.replicas[1].asked.Load() > 5 })
	c.replicas[0].start()
	wantServed(t, pending, c.replicas[0])
}

func TestHints(t *testing.T) {
	c := newCluster(t)
	old, successor := c.replicas[0], c.replicas[1]
	conn := c.dial(leader.Config{Patience: time.Hour})
	stream := listen(t, conn)

	conn.Hint(old.address, ids.Leadership{Epoch: 1, Term: 5})
	wantServed(t, stream, old)
	wantFoundBy(t, conn, old, "gossip")
	if len(conn.Replicas()) != 3 {
		t.Errorf("the stream's header left the replicas at %v", conn.Replicas())
	}

	conn.Hint(successor.address, ids.Leadership{Epoch: 1, Term: 4})
	wantFoundBy(t, conn, old, "gossip")

	old.freeze()
	c.elect(successor, 1, successor)
	conn.Hint(successor.address, ids.Leadership{Epoch: 2, Term: 1})
	wantServed(t, stream, successor)
}

func TestADeposedLeaderIsNotReturnedTo(t *testing.T) {
	c := newCluster(t)
	deposed, successor, third := c.replicas[0], c.replicas[1], c.replicas[2]
	c.quietFollowers.Store(true)
	successor.kill()
	conn := c.dial(leader.Config{Addresses: c.addresses(), Patience: time.Hour})
	conn.Hint(successor.address, ids.Leadership{Epoch: 1, Term: 2})

	pending := call(t, conn, "")
	eventually(t, "the deposed leader has made its claim", func() bool { return deposed.asked.Load() > 2 })
	c.elect(third, 3, third)
	wantServed(t, pending, third)
	wantFoundBy(t, conn, third, "peers")
}

func TestAHintThatNoReplicaBearsOutIsForgotten(t *testing.T) {
	c := newCluster(t)
	c.replicas[2].kill()
	for _, named := range c.replicas[1:] {
		conn := c.dial(leader.Config{Addresses: c.addresses(), Patience: 5 * time.Millisecond})
		conn.Hint(named.address, ids.Leadership{Epoch: 99, Term: 1})
		wantServed(t, call(t, conn, ""), c.replicas[0])
	}
}

func TestDiscoverReplacesAddressesThatAreGone(t *testing.T) {
	c := newCluster(t)
	c.replicas[2].kill()
	var discoveries atomic.Int64
	searching := make(chan bool, 10)
	conn := c.dial(leader.Config{
		Addresses: addressesOf(c.replicas[2]),
		Patience:  10 * time.Millisecond,
		OnSearch:  func(s bool) { searching <- s },
		Discover: func(context.Context) []string {
			if discoveries.Add(1) == 1 {
				return nil
			}
			return addressesOf(c.replicas[1])
		},
	})
	wantServed(t, call(t, conn, ""), c.replicas[0])
	if began, goesOn := next(t, searching), next(t, searching); !began || goesOn {
		t.Errorf("OnSearch was told %t, then %t", began, goesOn)
	}
}

func TestAPlainStreamEndsWithItsLeader(t *testing.T) {
	c := newCluster(t)
	conn := c.dial(leader.Config{Addresses: c.addresses()})
	stream := must(plyardv1.NewClientServiceClient(conn).ListNodes(t.Context(), &plyardv1.ListNodesRequest{}))
	must(stream.Recv())
	c.replicas[0].freeze()
	c.elect(c.replicas[1], 2, c.replicas[1:]...)
	if _, err := stream.Recv(); status.Code(err) != codes.Unavailable {
		t.Errorf("the stream ended with %v, want UNAVAILABLE", err)
	}
}

func TestNoCallFailsWhileLeadersComeAndGo(t *testing.T) {
	c := newCluster(t)
	conn := c.dial(leader.Config{Addresses: c.addresses()})
	for term := uint64(2); term < 20; term++ {
		var pending []<-chan outcome
		for range 20 {
			pending = append(pending, call(t, conn, ""))
		}
		old := c.replicas[(term-2)%3]
		old.kill()
		c.elect(c.replicas[(term-1)%3], term, c.replicas...)
		old.start()
		for _, p := range pending {
			if got := next(t, p); got.err != nil {
				t.Fatalf("term %d: %v", term, got.err)
			}
		}
	}
}
