package ordered

import (
	"cmp"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
)

// A twin is a map beside a plain one that must hold the same.
type twin struct {
	*Map[int, int]
	plain map[int]int
}

func newTwin() twin { return twin{New[int, int](cmp.Compare), map[int]int{}} }

func (w twin) fork() twin { return twin{w.Fork(), maps.Clone(w.plain)} }

func (w twin) write(t *testing.T, key, value int) {
	t.Helper()
	was, present := w.plain[key]
	if got, found := w.Get(key); got != was || found != present {
		t.Fatalf("key %d has %d (%t), want %d (%t)", key, got, found, was, present)
	}
	var old int
	if value == 0 {
		old = w.Delete(key)
		delete(w.plain, key)
	} else {
		slot := w.Edit(key)
		old, *slot, w.plain[key] = *slot, value, value
	}
	if old != was || w.Len() != len(w.plain) {
		t.Fatalf("writing %d to key %d found %d and left %d keys, want %d and %d", value, key, old, w.Len(), was, len(w.plain))
	}
}

// check compares ranges from a key, and without one.
func (w twin) check(t *testing.T, start, most int) {
	t.Helper()
	w.checkShape(t)
	rising := slices.Sorted(maps.Keys(w.plain))
	falling := slices.Clone(rising)
	slices.Reverse(falling)
	same := func(what string, walk func(*int, func(int, int) bool), start *int, want []int, most int) {
		t.Helper()
		var got []int
		walk(start, func(key, value int) bool {
			if got = append(got, key); value != w.plain[key] {
				t.Fatalf("%s, key %d has %d, want %d", what, key, value, w.plain[key])
			}
			return len(got) < most
		})
		if want = want[:min(most, len(want))]; !slices.Equal(got, want) {
			t.Fatalf("%s, the keys are\n%v, want\n%v", what, got, want)
		}
	}
	same("rising", w.Ascend, nil, rising, len(rising)+1)
	same("falling", w.Descend, nil, falling, len(rising)+1)
	same("rising from a key", w.Ascend, &start, slices.DeleteFunc(rising, func(key int) bool { return key < start }), most)
	same("falling from a key", w.Descend, &start, slices.DeleteFunc(falling, func(key int) bool { return key > start }), most)
}

// checkShape returns the number of leaves and their depth.
func (w twin) checkShape(t *testing.T) (leaves, depth int) {
	t.Helper()
	var visit func(n *node[int, int], level int)
	visit = func(n *node[int, int], level int) {
		beyond := slices.ContainsFunc(n.values[len(n.values):cap(n.values)], func(v int) bool { return v != 0 }) ||
			slices.ContainsFunc(n.children[len(n.children):cap(n.children)], func(c *node[int, int]) bool { return c != nil })
		switch {
		case n.size() == 0 || n.size() > width || beyond:
			t.Fatalf("a node has the size %d (keeps more beyond it: %t)", n.size(), beyond)
		case n.isLeaf():
			if leaves, depth = leaves+1, cmp.Or(depth, level); level != depth {
				t.Fatalf("there are leaves at the depths %d and %d", depth, level)
			}
		case len(n.keys) != len(n.children)-1:
			t.Fatalf("a branch has %d keys between %d children", len(n.keys), len(n.children))
		}
		for _, child := range n.children {
			visit(child, level+1)
		}
	}
	if w.root != nil {
		visit(w.root, 1)
	}
	return leaves, depth
}

func TestForksHoldWhatPlainMapsWould(t *testing.T) {
	deepest := 0
	for seed := range uint64(24) {
		random, span := rand.New(rand.NewPCG(seed, 0)), 20<<(seed%11)
		twins := []twin{newTwin()}
		for step := range 300 {
			w := twins[random.IntN(len(twins))]
			// Runs of every direction and pace, which mostly add at first, and then mostly delete.
			key, stride, adds := random.IntN(span), random.IntN(7)-2, random.IntN(300) > step
			for range random.IntN(span/8 + 3) {
				if key += stride; adds == (random.IntN(20) > 0) {
					w.write(t, key, 1+random.IntN(1000))
				} else {
					w.write(t, key, 0)
				}
			}
			if step%10 == 0 {
				twins = append(twins[max(len(twins)-2, 0):], w.fork())
				twins[random.IntN(len(twins))].check(t, random.IntN(span), 1+random.IntN(100))
				_, depth := w.checkShape(t)
				deepest = max(deepest, depth)
			}
		}
		for _, w := range twins {
			w.check(t, 0, 1)
			for _, key := range slices.Sorted(maps.Keys(w.plain)) {
				w.write(t, key, 0)
			}
			if w.root != nil {
				t.Fatalf("with seed %d, an empty map has a root", seed)
			}
		}
	}
	if deepest < 3 {
		t.Fatalf("no tree was deeper than %d, so no branch was split", deepest)
	}
}

func TestARunOfKeysNeedsFewComparisonsAndFillsItsLeaves(t *testing.T) {
	const run = 10_000
	w, compared := newTwin(), 0
	w.compare = func(a, b int) int { compared++; return cmp.Compare(a, b) }
	*w.Edit(2 * run) = 1 // The run is not at the map's end.
	for key := range run {
		*w.Edit(key) = 1
	}
	if leaves, _ := w.checkShape(t); compared > 4*run || leaves > run/width+3 {
		t.Errorf("%d rising keys took %d comparisons and %d leaves", run, compared, leaves)
	}
}

func TestNoOrderOfKeysLeavesTheLeavesNearlyEmpty(t *testing.T) {
	const keys = 10_000
	for order, key := range map[string]func(i int) int{
		"falling":          func(i int) int { return 2*keys - i },
		"falling in pairs": func(i int) int { return 2*keys - i ^ 1 },
		"from both ends":   func(i int) int { return 2*keys + (keys-i)*(i%2*2-1) },
		"in many runs":     func(i int) int { return (1+i%100)*keys + i },
	} {
		for before := range width + 1 {
			w := newTwin()
			for i := range before {
				*w.Edit(i) = 1
			}
			for i := range keys {
				*w.Edit(key(i)) = 1
			}
			if leaves, _ := w.checkShape(t); leaves > keys/sparse {
				t.Errorf("behind %d others, %d keys %s took %d leaves", before, keys, order, leaves)
			}
		}
	}
}

func TestATreeShrinksWithItsKeys(t *testing.T) {
	const keys, kept = 50_000, 500
	w := newTwin()
	for key := range keys {
		w.write(t, key, 1)
	}
	for _, key := range rand.New(rand.NewPCG(1, 0)).Perm(keys)[kept:] {
		w.write(t, key, 0)
	}
	if leaves, depth := w.checkShape(t); leaves > 2*kept/sparse || depth > 3 {
		t.Errorf("%d keys are left in %d leaves at the depth %d", kept, leaves, depth)
	}
}

// The race detector has the last word here.
func TestAForkIsReadWhileItsOriginalChanges(t *testing.T) {
	w := newTwin()
	var readers sync.WaitGroup
	for round := range 20 {
		for key := range 500 {
			w.write(t, key*(round%3+1), round%4)
		}
		published := w.fork()
		for range 2 {
			readers.Go(func() {
				own := published.Fork()
				*own.Edit(-1) = 1
				for key, want := range published.plain {
					if got, _ := published.Get(key); got != want {
						t.Errorf("in round %d, key %d has %d, want %d", round, key, got, want)
					}
				}
			})
		}
	}
	readers.Wait()
}
