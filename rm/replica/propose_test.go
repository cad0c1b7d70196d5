package replica

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

func TestEachProposalGetsItsOwnResultAndSurvivesARestartOfAll(t *testing.T) {
	for _, size := range []int{1, 3, 5} {
		t.Run(fmt.Sprint(size), func(t *testing.T) {
			t.Parallel()
			c := newCluster(t, size, calm)
			leader := c.leader()
			positions := make([]int, 200)
			var callers sync.WaitGroup
			for i := range positions {
				callers.Go(func() {
					var err error
					if positions[i], err = leader.Propose(c.ctx, fmt.Append(nil, i)); err != nil {
						t.Error(err)
					}
				})
			}
			callers.Wait()
			words := c.agree()
			for i, position := range positions {
				if words[position] != fmt.Sprint(i) {
					t.Fatalf("proposal %d got the result of proposal %s", i, words[position])
				}
			}

			for _, n := range slices.Backward(c.nodes) {
				n.crash()
			}
			for _, n := range c.nodes {
				brisk(&n.config)
				n.start()
			}
			for _, n := range c.nodes {
				eventually(t, "the replica has caught up", n.CaughtUp)
				if got := n.journal.list(); !slices.Equal(got, words) {
					t.Fatalf("caught up with %d of %d words", len(got), len(words))
				}
			}
		})
	}
}

func TestProposalsThatAreRefusedLeaveNoTrace(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 3, calm)
	leader, follower := c.nodes[0], c.nodes[1]
	cancelled, cancel := context.WithCancel(c.ctx)
	cancel()

	wantError(t, <-proposeAsync(c.ctx, follower, "misdirected"), ErrNotLeader)
	wantError(t, <-proposeAsync(c.ctx, leader, strings.Repeat("x", MaxEntryBytes+1)), ErrTooLarge, "524288")
	wantError(t, <-proposeAsync(c.ctx, leader, ""), nil, "empty")
	if err := <-proposeAsync(cancelled, leader, "late"); !errors.Is(err, context.Canceled) || errors.Is(err, ErrUnknownOutcome) {
		t.Fatalf("a proposal that was cancelled beforehand got %v", err)
	}
	must(t, <-proposeAsync(c.ctx, leader, "largest"+strings.Repeat(" ", MaxEntryBytes-len("largest"))))
	if words := c.agree(); !slices.Equal(words, []string{"largest"}) {
		t.Fatalf("the replicas hold %v", words)
	}
	follower.stop()
	wantError(t, <-proposeAsync(c.ctx, follower, "closed"), ErrNotLeader)
}

func TestProposalsWaitForRoomAndHonourTheirContext(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 1, calm)
	c.write(1)
	n := c.nodes[0]
	resume := n.stallDisk()

	// Callers that give up do not give back their room: raft still holds their entries.
	const fit = maxBytesInFlight / MaxEntryBytes
	unknown := 0
	for i := 0; unknown < fit || i < 2*fit; i++ {
		ctx, cancel := context.WithTimeout(c.ctx, 20*time.Millisecond)
		err := <-proposeAsync(ctx, n, fmt.Sprint(i, strings.Repeat(" ", MaxEntryBytes-2*proposalOverhead)))
		cancel()
		wantError(t, err, context.DeadlineExceeded)
		if errors.Is(err, ErrUnknownOutcome) {
			unknown++
		}
	}
	resume()
	eventually(t, "the waiting entries commit", func() bool { return len(n.journal.list()) > fit })
	c.write(1)
	if got := len(c.agree()) - 2; unknown != fit || got != fit {
		t.Fatalf("%d outcomes were unknown and %d entries committed, want %d", unknown, got, fit)
	}
}

func TestACrowdsProposalsAllGetTheirAnswersThroughATransfer(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 3, calm)
	old := c.leader()
	var crowd sync.WaitGroup
	var taken sync.Map
	for member := range 8 * rush {
		crowd.Go(func() {
			for i := 0; ; i++ {
				word := fmt.Sprint(member, "-", i)
				place, err := old.Propose(c.ctx, []byte(word))
				if err != nil {
					if errors.Is(err, ErrNotLeader) {
						taken.Store(word, -1)
					} else if !errors.Is(err, ErrUnknownOutcome) {
						t.Error(err)
					}
					return
				}
				taken.Store(word, place)
			}
		})
	}
	eventually(t, "the crowd has been served for a while", func() bool { return len(old.journal.list()) > 32*rush })
	must(t, old.Transfer(c.ctx, ""))
	crowd.Wait()
	c.write(1)
	words := c.agree()
	for word, place := range taken.Range {
		if at := slices.Index(words, word.(string)); place != at {
			t.Fatalf("%s was told %d, and has place %d", word, place, at)
		}
	}
	eventually(t, "no request is left over", func() bool { return !old.requests.waiting() })
}

func TestConfirmWritesNothing(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 3, calm)
	leader := c.leader()
	before := leader.Status().LastIndex
	var readers sync.WaitGroup
	for range 16 {
		readers.Go(func() {
			for range 20 {
				if err := leader.Confirm(c.ctx); err != nil {
					t.Error(err)
				}
			}
		})
	}
	readers.Wait()
	if after := leader.Status().LastIndex; after != before {
		t.Fatalf("reads grew the log from %d to %d", before, after)
	}
	wantError(t, c.nodes[1].Confirm(c.ctx), ErrNotLeader)
}

func confirmBriefly(n *node) error {
	ctx, cancel := context.WithTimeout(n.t.Context(), 100*time.Millisecond)
	defer cancel()
	return n.Confirm(ctx)
}

func TestConfirmCountsNeitherNonvotersNorEarlierReplies(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 2, calm)
	leader, voter, learner := c.nodes[0], c.nodes[1], c.newNode()
	learner.start()
	must(t, leader.AddNonvoter(c.ctx, learner.ID(), learner.config.Advertise))
	c.write(1)
	c.agree()

	voter.crash()
	wantError(t, confirmBriefly(leader), context.DeadlineExceeded)
}

func TestConfirmWaitsForTheMachine(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 1, calm)
	c.write(1)
	n := c.nodes[0]
	before := n.Status().CommitIndex
	n.journal.gate.Lock()
	outcome := proposeAsync(c.ctx, n, "slow")
	eventually(t, "the entry commits", func() bool { return n.Status().CommitIndex > before })
	err := confirmBriefly(n)
	n.journal.gate.Unlock()
	wantError(t, err, context.DeadlineExceeded)
	must(t, n.Confirm(c.ctx))
	must(t, <-outcome)
}

func TestAReplicaThatHearsNoLeaderHasNotCaughtUp(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 3, brisk)
	c.write(5)
	c.agree()
	n := c.others(c.leader())[0]
	n.crash()
	n.cutOff.Store(true)
	n.start()
	eventually(t, "it misses the leader", func() bool { return n.Status().State == Candidate })
	if n.CaughtUp() {
		t.Fatal("caught up without a leader")
	}
	n.heal()
	eventually(t, "it has caught up", n.CaughtUp)
	if got := len(n.journal.list()); got != 5 {
		t.Fatalf("caught up with %d of 5 words", got)
	}
}

func benchmarkCallers(b *testing.B, call func(*node) error) {
	for _, callers := range []int{1, 64, 512} {
		b.Run(fmt.Sprintf("callers=%d", callers), func(b *testing.B) {
			leader := newCluster(b, 3, calm).leader()
			var started atomic.Int64
			var group sync.WaitGroup
			b.ResetTimer()
			for range callers {
				group.Go(func() {
					for started.Add(1) <= int64(b.N) {
						if err := call(leader); err != nil {
							b.Error(err)
							return
						}
					}
				})
			}
			group.Wait()
			b.StopTimer()
			b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "ops/s")
		})
	}
}

// BenchmarkCommit commits entries of 256 bytes on three replicas, with TLS and synced writes.
func BenchmarkCommit(b *testing.B) {
	entry := fmt.Appendf(nil, "%-256s", "word")
	benchmarkCallers(b, func(n *node) error {
		_, err := n.Propose(n.t.Context(), entry)
		return err
	})
}

func BenchmarkConfirm(b *testing.B) {
	benchmarkCallers(b, func(n *node) error { return n.Confirm(n.t.Context()) })
}

// BenchmarkFailover measures from a leader's crash to the next commit, and counts how often that
// takes an election timeout, as after a split vote.
func BenchmarkFailover(b *testing.B) {
	c, timeouts := newCluster(b, 3), 0.0
	for b.Loop() {
		leader, began := c.leader(), time.Now()
		leader.transport.Close()
		leader.roles.close()
		c.write(1)
		b.StopTimer()
		if time.Since(began) > DefaultElectionTimeout {
			timeouts++
		}
		leader.stop()
		leader.start()
		c.agree()
		b.StartTimer()
	}
	b.ReportMetric(timeouts/float64(b.N), "timeouts/op")
}
