package replica

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
)

// Faults strike while proposals are under way. Whatever Propose said must turn out true.
func TestOutcomesHoldThroughAStormOfFaults(t *testing.T) {
	for _, size := range []int{3, 5} {
		t.Run(fmt.Sprint(size), func(t *testing.T) {
			t.Parallel()
			random := rand.New(rand.NewPCG(1, uint64(size)))
			c := newCluster(t, size, brisk, shortLog)
			var refused []string
			for round := range 12 {
				leader := c.leader()
				outcomes := map[string]<-chan error{}
				for i := range 20 {
					word := fmt.Sprintf("storm-%d-%d", round, i)
					outcomes[word] = proposeAsync(c.ctx, leader, word)
				}
				victim := []*node{leader, c.nodes[random.IntN(size)]}[random.IntN(2)]
				repair := victim.start
				switch random.IntN(4) {
				case 0:
					victim.crash()
				case 1:
					victim.stop()
				case 2:
					victim.partition()
					repair = victim.heal
				case 3:
					_ = victim.Snapshot() // may be refused during a change of leader
					_ = leader.Transfer(c.ctx, victim.ID())
					repair = victim.Reconnect
				}
				for word, outcome := range outcomes {
					switch err := receive(t, outcome); {
					case err == nil:
						c.acked = append(c.acked, word)
					case !errors.Is(err, ErrUnknownOutcome):
						wantError(t, err, ErrNotLeader)
						refused = append(refused, word)
					}
				}
				c.write(2)
				repair()
			}
			words := c.agree()
			for _, word := range refused {
				if slices.Contains(words, word) {
					t.Errorf("%s was refused and yet committed", word)
				}
			}
		})
	}
}
