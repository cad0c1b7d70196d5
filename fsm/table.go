package fsm

import (
	"cmp"
	"iter"
	"strings"

	"github.com/plyard/plyard/fsm/internal/ordered"
)

// A table is an ordered map that can be copied in constant time. It must not change while it is
// being ranged over.
type table[K, V any] struct{ rows *ordered.Map[K, V] }

// none is the value of a table that is a set.
type none struct{}

func newTable[K, V any](compare func(a, b K) int) table[K, V] {
	return table[K, V]{ordered.New[K, V](compare)}
}

func (t table[K, V]) clone() table[K, V] { return table[K, V]{t.rows.Fork()} }
func (t table[K, V]) len() int           { return t.rows.Len() }
func (t table[K, V]) set(key K, value V) { *t.rows.Edit(key) = value }
func (t table[K, V]) delete(key K)       { t.rows.Delete(key) }

// get returns the zero value for a key that is absent.
func (t table[K, V]) get(key K) V {
	value, _ := t.rows.Get(key)
	return value
}

func (t table[K, V]) has(key K) bool {
	_, ok := t.rows.Get(key)
	return ok
}

// setIf sets the key if present is true, and deletes it otherwise.
func (t table[K, V]) setIf(present bool, key K, value V) { t.swap(present, key, value) }

// swap is setIf, and returns the value that the key had.
func (t table[K, V]) swap(present bool, key K, value V) (old V) {
	if !present {
		return t.rows.Delete(key)
	}
	slot := t.rows.Edit(key)
	old, *slot = *slot, value
	return old
}

// change replaces a key's value, which is zero if it is absent, or deletes the key. It searches once.
func (t table[K, V]) change(key K, next func(V) (_ V, present bool)) {
	slot, present := t.rows.Edit(key), false
	if *slot, present = next(*slot); !present {
		t.delete(key)
	}
}

func (t table[K, V]) first() (key K, value V, ok bool) {
	for key, value := range t.all() {
		return key, value, true
	}
	return key, value, false
}

// last returns the greatest key, or the zero key if there is none.
func (t table[K, V]) last() (last K) {
	t.rows.Descend(nil, func(key K, _ V) bool { last = key; return false })
	return last
}

func (t table[K, V]) all() iter.Seq2[K, V] {
	return func(yield func(K, V) bool) { t.rows.Ascend(nil, yield) }
}

// from ranges over the keys that are not less than start.
func (t table[K, V]) from(start K) iter.Seq2[K, V] {
	return func(yield func(K, V) bool) { t.rows.Ascend(&start, yield) }
}

// downFrom ranges, in falling order, over the keys that are not greater than start.
func (t table[K, V]) downFrom(start K) iter.Seq2[K, V] {
	return func(yield func(K, V) bool) { t.rows.Descend(&start, yield) }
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
