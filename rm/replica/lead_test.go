package replica

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"
)

func TestLeadServesOnlyWhenTheMachineIsCurrent(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 3, calm)
	first, second := c.nodes[0], c.nodes[1]
	old, next := receive(t, first.lead()), second.lead()
	second.journal.gate.Lock()
	c.write(10)
	err := first.Transfer(c.ctx, second.ID())
	second.journal.gate.Unlock()
	must(t, err)
	if old.ctx.Err() == nil {
		t.Error("the old leader's context outlived its leadership")
	}
	if got := receive(t, next); got.words != 10 || got.term <= old.term {
		t.Fatalf("after term %d, term %d began with %d of 10 words", old.term, got.term, got.words)
	}
}

func TestLeadNoticesALeadershipLostAndRegainedWhileItWasBusy(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 3, calm)
	first, second := c.nodes[0], c.nodes[1]
	reigns, proceed, returned := make(chan reign, 2), make(chan struct{}), make(chan struct{})
	go func() {
		defer close(returned)
		first.Lead(context.WithoutCancel(c.ctx), func(ctx context.Context, term uint64) error {
			reigns <- reign{ctx: ctx, term: term}
			<-proceed
			<-ctx.Done()
			return nil
		})
	}()
	old := receive(t, reigns)
	must(t, first.Transfer(c.ctx, second.ID()))
	must(t, second.Transfer(c.ctx, first.ID()))
	if old.ctx.Err() == nil || len(reigns) > 0 {
		t.Error("the first call must be cancelled, and the second must wait for it")
	}
	close(proceed)
	if got := receive(t, reigns); got.term != old.term+2 {
		t.Errorf("term %d followed term %d", got.term, old.term)
	}
	first.stop()
	receive(t, returned)
}

func TestALeaderThatCannotServeHandsOver(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 3, calm)
	broken := c.nodes[0]
	go broken.Lead(c.ctx, func(context.Context, uint64) error { return errors.New("broken") })
	c.leader(broken)
	c.write(1)
	c.agree()
}

func TestTheOnlyVoterTriesToServeAgain(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 1, brisk)
	ctx, cancel := context.WithCancel(c.ctx)
	defer cancel()
	calls := 0
	c.nodes[0].Lead(ctx, func(context.Context, uint64) error {
		if calls++; calls == 2 {
			cancel()
		}
		return errors.New("broken")
	})
	if calls != 2 {
		t.Fatalf("serve was called %d times", calls)
	}
}

func TestAClosingLeaderHandsOverToAFollowerThatIsAlive(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 3, calm)
	c.write(3)
	c.agree()
	leader, dead, alive := c.nodes[0], c.nodes[1], c.nodes[2]
	dead.crash()
	leader.stop()
	// Alone, it could not have won: the closing leader voted for it.
	if s := alive.Status(); s.Leader != alive.ID() {
		t.Fatalf("the survivor's status is %+v", s)
	}
}

func TestTransferSaysWhyItCannot(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 1, brisk)
	leader, learner := c.nodes[0], c.newNode()
	wantError(t, leader.Transfer(c.ctx, ""), nil, "only voter")
	wantError(t, leader.Transfer(c.ctx, mintID()), ErrNotMember)
	learner.start()
	must(t, leader.AddNonvoter(c.ctx, learner.ID(), learner.config.Advertise))
	wantError(t, leader.Transfer(c.ctx, learner.ID()), nil, "not a voter")
	wantError(t, learner.Transfer(c.ctx, ""), ErrNotLeader)
	must(t, leader.Transfer(c.ctx, leader.ID()))

	c.join(learner)
	dead := c.newNode()
	dead.start()
	c.join(dead)
	dead.crash()
	c.onLeader(func(l *node) error {
		err := l.Transfer(c.ctx, dead.ID())
		if !errors.Is(err, ErrNotLeader) {
			wantError(t, err, nil, "reachable", string(dead.ID()))
			return nil
		}
		return err
	})
}

func (c *cluster) assertNoTimeout() {
	c.t.Helper()
	for _, n := range c.nodes {
		if out := n.output.String(); strings.Contains(out, "heartbeat timeout reached") {
			c.t.Fatal("a replica waited for the election timeout")
		}
	}
}

func TestSurvivorsOfACrashElectWithoutWaitingForATimeout(t *testing.T) {
	for _, size := range []int{3, 5} {
		t.Run(fmt.Sprint(size), func(t *testing.T) {
			t.Parallel()
			c := newCluster(t, size, calm)
			for range 2 {
				c.write(3)
				c.agree()
				leader := c.leader()
				leader.crash()
				c.write(1)
				leader.start()
			}
			c.agree()
			c.assertNoTimeout()
		})
	}
}

func TestSurvivorsWithSlowDisksDoNotSplitTheVote(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 3, func(c *Config) { c.ElectionTimeout = 10 * time.Second })
	c.write(1)
	c.agree()
	leader := c.leader()
	term, survivors := leader.raft.CurrentTerm(), c.others(leader)
	slices.SortFunc(survivors, func(a, b *node) int { return cmp.Compare(a.ID(), b.ID()) })
	eventually(t, "their logs are alike", func() bool { return survivors[0].raft.LastIndex() == leader.raft.LastIndex() })
	resumeFirst, resumeSecond := survivors[0].stallDisk(), survivors[1].stallDisk()
	leader.crash()
	step := leader.config.ElectionTimeout / 10
	time.AfterFunc(step*3/2, resumeFirst)
	time.AfterFunc(step*3, resumeSecond)
	c.write(1)
	if next := c.leader(); next != survivors[0] || next.raft.CurrentTerm() != term+1 {
		t.Errorf("%s leads in term %d, want %s in %d", next.ID(), next.raft.CurrentTerm(), survivors[0].ID(), term+1)
	}
}

func TestTheSecondSurvivorStandsWhenTheFirstLags(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 3, calm)
	leader := c.leader()
	ranked := c.others(leader)
	slices.SortFunc(ranked, func(a, b *node) int { return cmp.Compare(a.ID(), b.ID()) })
	c.write(1)
	c.agree()

	// The first takes one more entry, but is still writing it while the rest commit.
	resume := ranked[0].stallDisk()
	before := ranked[0].writes.Load()
	c.write(1)
	eventually(t, "the first survivor is writing", func() bool { return ranked[0].writes.Load() > before })
	c.write(5)
	leader.crash()
	resume()

	if c.leader() != ranked[1] {
		t.Fatal("a replica that lacks committed entries leads")
	}
	c.agree()
	c.assertNoTimeout()
}

func TestAVoterNeedNotWaitForItsOwnTimerToGiveUpASilentLeader(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 3, func(c *Config) { c.ElectionTimeout = 2 * time.Second })
	c.write(1)
	c.agree()
	leader, voter, candidate := c.nodes[0], c.nodes[1], c.nodes[2]
	timers := voter.raft.ReloadableConfig()
	timers.HeartbeatTimeout, timers.ElectionTimeout = time.Hour, time.Hour
	must(t, voter.raft.ReloadConfig(timers))
	leader.partition()
	if c.leader() != candidate {
		t.Fatal("a replica whose timer never rang has stood for election")
	}
}

func TestALostConnectionAloneDeposesNobody(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 3, calm)
	term := c.leader().Status().Term
	for _, n := range c.nodes {
		n.Reconnect()
		c.write(1)
		c.agree()
	}
	if got := c.leader().Status().Term; got != term {
		t.Fatalf("the term went from %d to %d", term, got)
	}
}

func TestAPartitionedLeaderConfirmsNothingAndItsEntriesAreOverruled(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 3, brisk)
	c.write(3)
	old := c.leader()
	old.partition()
	outcome := proposeAsync(c.ctx, old, "orphan")
	wantError(t, old.Confirm(c.ctx), ErrNotLeader)
	if err := <-outcome; !errors.Is(err, ErrUnknownOutcome) && !errors.Is(err, ErrNotLeader) {
		t.Fatalf("a proposal without a quorum got %v", err)
	}
	c.write(3)
	old.heal()
	if words := c.agree(); slices.Contains(words, "orphan") {
		t.Fatalf("the replicas hold %v", words)
	}
}
