package scheduler

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
)

type greatest int

func (g greatest) merge(h greatest) greatest { return max(g, h) }

func TestAnIndexFindsWhatASortedListWould(t *testing.T) {
	for seed := range uint64(50) {
		random := rand.New(rand.NewPCG(seed, 0))
		var x index[int, greatest]
		slots, filed := make([]slot[int, greatest], 1+random.IntN(80)), map[int]bool{}
		for range 300 {
			i := random.IntN(len(slots))
			if filed[i] = true; random.IntN(4) == 0 {
				x.remove(&slots[i])
				delete(filed, i)
			} else {
				x.put(&slots[i], i, rank{keys{float64(random.IntN(5))}, fmt.Sprint(i)}, greatest(random.IntN(20)))
			}

			need, most := greatest(random.IntN(20)), greatest(-1)
			var got, want []int
			for _, i := range slices.SortedFunc(maps.Keys(filed), func(i, j int) int { return slots[i].rank.compare(&slots[j].rank) }) {
				if most = max(most, slots[i].own); slots[i].own >= need {
					want = append(want, i)
				}
			}
			x.scan(func(g *greatest) bool { return *g >= need }, func(s *slot[int, greatest]) bool {
				got = append(got, s.item)
				return true
			})
			if !slices.Equal(got, want) || x.root != nil && x.root.all != most {
				t.Fatalf("with seed %d, those of at least %d are %v, want %v; the root is %+v, and the greatest %d", seed, need, got, want, x.root, most)
			}
		}
	}
}
