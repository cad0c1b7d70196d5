package fsm

import (
	"cmp"
	"iter"
	"strings"

	"github.com/google/btree"
)

// A table is an ordered map that can be copied in constant time. It must not change while it is
// being ranged over.
type table[K, V any] struct {
	tree tree[row[K, V]]
}

// A tree is what a table uses of a B-tree. If the concrete type showed in State, every package that
// imports this one would compile the whole B-tree again for each table.
//
// It is not tidwall/btree, where the halves of a split node share an array. The half that is never
// written again keeps the other's old records alive, which came to three for every five live ones.
type tree[R any] interface {
	Len() int
	Get(R) (R, bool)
	ReplaceOrInsert(R) (R, bool)
	Delete(R) (R, bool)
	Min() (R, bool)
	Max() (R, bool)
	Ascend(btree.ItemIteratorG[R])
	AscendGreaterOrEqual(R, btree.ItemIteratorG[R])
	DescendLessOrEqual(R, btree.ItemIteratorG[R])
	Fork() tree[R]
}

type bTree[R any] struct{ *btree.BTreeG[R] }

func (t bTree[R]) Fork() tree[R] { return bTree[R]{t.Clone()} }

type row[K, V any] struct {
	value V // Go pads a struct that ends with an empty field.
	key   K
}

// none is the value of a table that is a set.
type none struct{}

// degree sizes a tree's nodes. The first write after a copy clones a path of them, so they should be small. Each begins
// half full and grows by append, and with 17 rows Go's size classes let one doubling do. With 7 it takes two,
// and the state a fifth more memory.
const degree = 18

func newTable[K, V any](compare func(a, b K) int) table[K, V] {
	less := func(a, b row[K, V]) bool { return compare(a.key, b.key) < 0 }
	return table[K, V]{bTree[row[K, V]]{btree.NewWithFreeListG(degree, less, btree.NewFreeListG[row[K, V]](0))}}
}

func (t table[K, V]) clone() table[K, V] { return table[K, V]{t.tree.Fork()} }
func (t table[K, V]) len() int           { return t.tree.Len() }
func (t table[K, V]) set(key K, value V) { t.tree.ReplaceOrInsert(row[K, V]{value, key}) }
func (t table[K, V]) delete(key K)       { t.tree.Delete(row[K, V]{key: key}) }

// last returns the greatest key, or the zero key if there is none.
func (t table[K, V]) last() K {
	r, _ := t.tree.Max()
	return r.key
}

// get returns the zero value for a key that is absent.
func (t table[K, V]) get(key K) V {
	r, _ := t.tree.Get(row[K, V]{key: key})
	return r.value
}

func (t table[K, V]) has(key K) bool {
	_, ok := t.tree.Get(row[K, V]{key: key})
	return ok
}

// setIf sets the key if present is true, and deletes it otherwise.
func (t table[K, V]) setIf(present bool, key K, value V) {
	if present {
		t.set(key, value)
	} else {
		t.delete(key)
	}
}

// swap is setIf, and returns the value that the key had.
func (t table[K, V]) swap(present bool, key K, value V) V {
	var old row[K, V]
	if present {
		old, _ = t.tree.ReplaceOrInsert(row[K, V]{value, key})
	} else {
		old, _ = t.tree.Delete(row[K, V]{key: key})
	}
	return old.value
}

func (t table[K, V]) first() (K, V, bool) {
	r, ok := t.tree.Min()
	return r.key, r.value, ok
}

func (t table[K, V]) rows() []row[K, V] {
	rows := make([]row[K, V], 0, t.len())
	t.tree.Ascend(func(r row[K, V]) bool { rows = append(rows, r); return true })
	return rows
}

func (t table[K, V]) all() iter.Seq2[K, V] {
	return func(yield func(K, V) bool) {
		t.tree.Ascend(func(r row[K, V]) bool { return yield(r.key, r.value) })
	}
}

// from ranges over the keys that are not less than start.
func (t table[K, V]) from(start K) iter.Seq2[K, V] {
	return func(yield func(K, V) bool) {
		t.tree.AscendGreaterOrEqual(row[K, V]{key: start}, func(r row[K, V]) bool { return yield(r.key, r.value) })
	}
}

// downFrom ranges, in falling order, over the keys that are not greater than start.
func (t table[K, V]) downFrom(start K) iter.Seq2[K, V] {
	return func(yield func(K, V) bool) {
		t.tree.DescendLessOrEqual(row[K, V]{key: start}, func(r row[K, V]) bool { return yield(r.key, r.value) })
	}
}

// A pair is the key of a table whose rows are grouped by an owner.
type pair[A, B any] struct {
	owner A
	item  B
}

func pairOf[A, B any](owner A, item B) pair[A, B] { return pair[A, B]{owner, item} }

func byPair[A, B any](owners func(a, b A) int, items func(a, b B) int) func(a, b pair[A, B]) int {
	return func(a, b pair[A, B]) int {
		if c := owners(a.owner, b.owner); c != 0 {
			return c
		}
		return items(a.item, b.item)
	}
}

// byText is quicker than cmp.Compare, which reads both strings twice.
func byText[S ~string](a, b S) int { return strings.Compare(string(a), string(b)) }

func byOrderedPair[A ~string, B cmp.Ordered](a, b pair[A, B]) int {
	if c := byText(a.owner, b.owner); c != 0 {
		return c
	}
	return cmp.Compare(a.item, b.item)
}

// under ranges over one owner's rows. The zero item must sort first.
func under[A comparable, B, V any](t table[pair[A, B], V], owner A) iter.Seq2[B, V] {
	var first B
	return underFrom(t, owner, first)
}

func underFrom[A comparable, B, V any](t table[pair[A, B], V], owner A, start B) iter.Seq2[B, V] {
	return func(yield func(B, V) bool) {
		for key, value := range t.from(pairOf(owner, start)) {
			if key.owner != owner || !yield(key.item, value) {
				return
			}
		}
	}
}

func keys[K, V any](rows iter.Seq2[K, V]) iter.Seq[K] {
	return func(yield func(K) bool) { rows(func(key K, _ V) bool { return yield(key) }) }
}

func values[K, V any](rows iter.Seq2[K, V]) iter.Seq[V] {
	return func(yield func(V) bool) { rows(func(_ K, value V) bool { return yield(value) }) }
}

// lookUp follows the keys of an index to their records.
func lookUp[K, V any](t table[K, V], index iter.Seq[K]) iter.Seq[V] {
	return func(yield func(V) bool) { index(func(key K) bool { return yield(t.get(key)) }) }
}
