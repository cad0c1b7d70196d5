package replica

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"
)

func TestALeaderThatCannotWriteStepsAside(t *testing.T) {
	faults := map[string]func(*node) (repair func()){
		"stalled": (*node).stallDisk,
		"full": func(n *node) func() {
			n.diskFull.Store(true)
			return func() { n.diskFull.Store(false) }
		},
	}
	for name, fault := range faults {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := newCluster(t, 3, brisk)
			c.write(3)
			stuck := c.leader()
			repair := fault(stuck)
			if err := receive(t, proposeAsync(c.ctx, stuck, "stuck")); !errors.Is(err, ErrUnknownOutcome) && !errors.Is(err, ErrNotLeader) {
				t.Fatalf("a proposal that cannot be written got %v", err)
			}
			if s := stuck.Status(); s.State == Leader || s.Leader == stuck.ID() {
				t.Fatalf("after stepping aside its status is %+v", s)
			}
			c.leader(stuck)
			c.write(3)
			repair()
			c.agree()
		})
	}
}

// Replicas that share a busy disk all wait for it at once.
func TestAWriteThatIsSlowOnEveryFollowerDeposesNobody(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 3, func(c *Config) { c.ElectionTimeout = 2 * time.Second })
	c.write(1)
	c.agree()
	leader := c.leader()
	term, followers := leader.raft.CurrentTerm(), c.others(leader)
	resumeOne, resumeOther := followers[0].stallDisk(), followers[1].stallDisk()
	outcome, began := proposeAsync(c.ctx, leader, "slow"), time.Now()
	eventually(t, "the leader's lease would have run out", func() bool { return time.Since(began) > 2*leader.config.ElectionTimeout })
	resumeOne()
	resumeOther()
	must(t, receive(t, outcome))
	if now := c.leader().raft.CurrentTerm(); now != term {
		t.Fatalf("the term went from %d to %d", term, now)
	}
}

func withOneFollowerStuckInAWrite(t *testing.T) (c *cluster, leader, sound *node) {
	c = newCluster(t, 3, func(c *Config) { c.ElectionTimeout = time.Second })
	c.write(1)
	c.agree()
	leader = c.leader()
	stuck, sound := c.others(leader)[0], c.others(leader)[1]
	stuck.stallDisk()
	c.write(1)
	eventually(t, "it is writing", stuck.logs.appending.Load)
	return c, leader, sound
}

func TestAFollowerThatIsStuckInAWriteIsNotReliedOnForAQuorum(t *testing.T) {
	t.Parallel()
	c, leader, sound := withOneFollowerStuckInAWrite(t)
	if err := leader.Remove(c.ctx, sound.ID()); err == nil || len(leader.Members()) != 3 {
		t.Fatalf("removing the only sound follower gave %v, and left %v", err, leader.Members())
	}
}

func TestALeaderWhoseOnlyFollowerIsStuckInAWriteKeepsNoReadWaiting(t *testing.T) {
	t.Parallel()
	c, leader, sound := withOneFollowerStuckInAWrite(t)
	sound.crash()
	wantError(t, leader.Confirm(c.ctx), ErrNotLeader)
}

func TestAFollowerWithAStalledDiskHoldsUpNobodyAndDeposesNobody(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 3, func(c *Config) { c.ElectionTimeout = 2 * time.Second })
	c.write(1)
	leader := c.leader()
	term, stalled := leader.raft.CurrentTerm(), c.others(leader)[0]
	resume := stalled.stallDisk()
	eventually(t, "its election timer has run out", func() bool {
		c.write(1)
		return time.Since(stalled.raft.LastContact()) > 2*stalled.config.ElectionTimeout
	})
	resume()
	c.agree()
	if now := c.leader().raft.CurrentTerm(); now != term {
		t.Fatalf("the term went from %d to %d", term, now)
	}
}

func TestAFollowerWithAFullDiskSitsOutAnElection(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 5, brisk)
	c.write(3)
	c.agree()
	leader := c.leader()
	full := c.others(leader)[0]
	full.diskFull.Store(true)
	leader.crash()
	c.leader(full)
	c.write(3)
	eventually(t, "it reports the full disk", func() bool { return full.Status().DiskError != nil })
	wantError(t, full.Status().DiskError, nil, logFile, "no space")

	full.stop() // with the write of the new term still held
	full.start()
	full.diskFull.Store(false)
	c.agree()
}

// The kernel refuses the writes here. Its limit holds for the whole process, so the test runs alone.
func TestTheOnlyVoterOutlastsADiskThatIsReallyFull(t *testing.T) {
	c := newCluster(t, 1, brisk)
	n := c.nodes[0]
	reigns := n.lead()
	first := receive(t, reigns)

	var unlimited syscall.Rlimit
	must(t, syscall.Getrlimit(syscall.RLIMIT_FSIZE, &unlimited))
	must(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: 4 << 20, Max: unlimited.Max}))
	makeRoom := func() { must(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &unlimited)) }
	defer makeRoom()
	for n.Status().DiskError == nil {
		word := string(mintID())
		if <-proposeAsync(c.ctx, n, word+strings.Repeat(" ", 256<<10)) == nil {
			c.acked = append(c.acked, word)
		}
	}
	receive(t, first.ctx.Done())
	wantError(t, <-proposeAsync(c.ctx, n, "refused"), ErrNotLeader)

	makeRoom()
	receive(t, reigns)
	c.write(1)
	must(t, n.Status().DiskError)
	n.crash()
	n.start()
	c.agree()
}

func TestAFailedSnapshotCompactsNothingAndLeavesNoFile(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 1, calm, shortLog)
	c.write(10)
	n := c.nodes[0]
	n.diskFull.Store(true)
	wantError(t, n.Snapshot(), nil, n.config.Dir, "no space")
	if left, _ := filepath.Glob(filepath.Join(n.config.Dir, snapshotFile+"*")); len(left) > 0 {
		t.Fatalf("left behind: %v", left)
	}
	n.diskFull.Store(false)
	n.crash()

	partial := filepath.Join(n.config.Dir, partialSnapshots+"1")
	must(t, os.WriteFile(partial, []byte("cut off by a crash"), 0o600))
	n.start()
	c.agree()
	_, err := os.Stat(partial)
	wantError(t, err, os.ErrNotExist)
}
