package replica

import (
	"math/rand/v2"
	"testing"

	"github.com/hashicorp/raft"
)

func TestTheCacheHasTheNewestEntriesWithinItsBoundsAndNoneThatWereOverruled(t *testing.T) {
	t.Parallel()
	random, data := rand.New(rand.NewPCG(1, 0)), make([]byte, MaxEntryBytes)
	var cache logCache
	terms := []uint64{0} // by index
	for step := range 10 * cachedEntries {
		term, size := terms[len(terms)-1], 100
		if random.IntN(2*cachedEntries) == 0 {
			term, terms = term+1, terms[:len(terms)-random.IntN(min(len(terms), 9))]
		}
		if step%(5*cachedEntries) < 50 {
			size = MaxEntryBytes
		}
		last := uint64(len(terms))
		terms = append(terms, term)
		cache.put(raft.Log{Index: last, Term: term, Data: data[:size]})
		if cache.get(last) == nil || cache.get(last+1) != nil {
			t.Fatalf("entry %d is not the last in the cache", last)
		}
		if random.IntN(50) > 0 {
			continue
		}
		held, bytes := 0, 0
		for index, term := range terms {
			if e := cache.get(uint64(index)); e != nil {
				if held, bytes = held+1, bytes+len(e.Data); e.Index != uint64(index) || e.Term != term {
					t.Fatalf("entry %d of term %d is cached as %d of term %d", index, term, e.Index, e.Term)
				}
			}
		}
		if held > cachedEntries || bytes > cachedBytes {
			t.Fatalf("the cache holds %d entries with %d bytes", held, bytes)
		}
	}
}
