package replica

import (
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"slices"
	"strings"
	"testing"
	"time"
)

func TestAReplicaThatLostItsDataIsNotTakenForItsPredecessor(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 3, calm)
	leader, other, wiped := c.nodes[0], c.nodes[1], c.nodes[2]
	c.write(3)
	oldID := wiped.ID()
	wiped.crash()
	wiped.config.Dir = t.TempDir()
	wiped.start()
	other.crash()

	ctx, cancel := context.WithTimeout(c.ctx, time.Second)
	defer cancel()
	wantError(t, <-proposeAsync(ctx, leader, "without-a-quorum"), ErrUnknownOutcome)
	if s := wiped.Status(); wiped.ID() == oldID || s.Term != 0 || s.LastIndex != 0 || len(wiped.Members()) != 0 {
		t.Fatalf("the new replica took part under the old id: %+v", s)
	}

	other.start()
	wantError(t, leader.AddNonvoter(c.ctx, wiped.ID(), wiped.config.Advertise), nil, string(oldID), "remove")
	c.onLeader(func(l *node) error { return l.Remove(c.ctx, oldID) })
	c.join(wiped)
	c.agree()
	wiped.crash()
}

// The newest voter's log is the longest that is left, so no other can win.
func TestVotersThatMissedAPromotionElectTheNewVoter(t *testing.T) {
	for _, before := range []int{2, 4} {
		t.Run(fmt.Sprint(before), func(t *testing.T) {
			t.Parallel()
			c := newCluster(t, before, calm)
			leader, informed, others := c.nodes[0], c.nodes[:before/2], c.nodes[before/2:before]
			for _, ignorant := range others[1:] {
				ignorant.crash()
			}
			newest := c.newNode()
			newest.start()
			must(t, leader.AddNonvoter(c.ctx, newest.ID(), newest.config.Advertise))
			others[0].crash()
			must(t, leader.Promote(c.ctx, newest.ID()))
			for _, n := range slices.Concat(informed, []*node{newest}) {
				n.crash()
			}
			for _, n := range slices.Concat(others, []*node{newest}) {
				brisk(&n.config)
				n.start()
			}
			c.write(1)
			c.agree()
		})
	}
}

func TestMembershipChangesThatWouldHurtAreRefused(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 1, brisk)
	leader, absent := c.nodes[0], c.newNode()
	absent.start()
	absent.stop()
	wantError(t, leader.Remove(c.ctx, leader.ID()), nil, "only voter")
	wantError(t, leader.Promote(c.ctx, absent.ID()), ErrNotMember)
	wantError(t, leader.AddNonvoter(c.ctx, "rm-2", absent.config.Advertise), nil, "not a replica id")
	for _, address := range []string{"", "host", ":7000", "0.0.0.0:7000", "127.0.0.1:0"} {
		wantError(t, checkAddress(address), nil, "host:port")
	}

	must(t, leader.AddNonvoter(c.ctx, absent.ID(), absent.config.Advertise))
	ctx, cancel := context.WithTimeout(c.ctx, 100*time.Millisecond)
	defer cancel()
	wantError(t, leader.Promote(ctx, absent.ID()), context.DeadlineExceeded, "catch up")
	c.write(1)
	must(t, leader.Remove(c.ctx, absent.ID()))
	must(t, leader.Remove(c.ctx, absent.ID()))
}

func TestRemovingALiveVoterMustNotCostTheQuorum(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 3, calm)
	leader, alive, dead := c.nodes[0], c.nodes[1], c.nodes[2]
	dead.crash()
	ctx, cancel := context.WithTimeout(c.ctx, 100*time.Millisecond)
	defer cancel()
	wantError(t, leader.Remove(ctx, alive.ID()), nil)
	c.write(1)
	if got := len(leader.Members()); got != 3 {
		t.Fatalf("%d members are left", got)
	}
}

func TestALeaderCanRemoveItself(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 3, brisk)
	removed := c.leader()
	c.onLeader(func(l *node) error { return l.Remove(c.ctx, removed.ID()) })
	if got := len(c.leader(removed).Members()); got != 2 {
		t.Fatalf("%d members are left", got)
	}
	c.write(1)
}

func TestAMemberCanMoveToAnotherAddress(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 3, calm)
	leader, before, after := c.nodes[0], c.nodes[1], c.newNode()
	before.stop()
	c.write(3)
	after.config.Dir = before.config.Dir
	after.start()
	must(t, leader.AddNonvoter(c.ctx, after.ID(), after.config.Advertise))
	c.agree()
	if m, _ := findMember(leader.Members(), after.ID()); !m.Voter {
		t.Fatal("moving cost it its vote")
	}
	after.crash()
}

func TestAnAbsenceBuildsUpNeitherBackOffNorLogOutput(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 3, calm)
	leader, absent := c.nodes[0], c.nodes[1]
	c.write(1)
	c.agree()
	absent.crash()
	// Each failed call adds to raft's back-off, and each opens a round.
	before := leader.transport.followers.currentRound()
	c.write(200)
	if failures := leader.transport.followers.currentRound() - before; failures > 1 {
		t.Fatalf("%d calls failed during one absence", failures)
	}
	if out := leader.output.String(); strings.Count(out, "level=WARN") > 5 {
		t.Fatalf("the leader's log is flooded:\n%s", out)
	}
	if p := leader.Followers()[absent.ID()]; p.MatchIndex+200 > leader.Status().LastIndex {
		t.Fatalf("the absent follower's progress is %+v", p)
	}
	absent.start()
	c.agree()
	eventually(t, "its progress shows", func() bool { return leader.Followers()[absent.ID()].MatchIndex == leader.Status().LastIndex })
}

func TestAnAbsenceThatLastsIsWarnedOf(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 3, brisk)
	c.write(1)
	c.agree()
	c.nodes[2].crash()
	eventually(t, "a survivor warns", func() bool {
		return strings.Contains(c.nodes[0].output.String()+c.nodes[1].output.String(), `level=WARN msg="raft: failed to heartbeat`)
	})
}

func TestTheRaftPortServesOnlyItsOwnCluster(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 1, calm)
	address := c.nodes[0].config.Advertise

	silent, err := net.Dial("tcp", address)
	must(t, err)
	defer silent.Close()

	stranger := newTLS(t)
	stranger.RootCAs = c.tls.RootCAs
	conn, err := tls.Dial("tcp", address, stranger)
	must(t, err) // in TLS 1.3 the verdict on a client follows the handshake
	defer conn.Close()
	if got, err := io.ReadAll(conn); len(got) > 0 || err == nil {
		t.Fatalf("a replica of another cluster read %q, %v", got, err)
	}

	n := c.newNode()
	n.start()
	c.join(n)
}
