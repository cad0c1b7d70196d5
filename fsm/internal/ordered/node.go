package ordered

import "slices"

const (
	// width is the most rows of a leaf, and children of a branch. The first write after a fork copies a node at each level.
	width = 32
	// sparse is the size below which a node joins a neighbour, if both fit into one with room to spare.
	sparse = width / 4
	// slack is the room that a node's copy has for further rows.
	slack = 2
)

// A node is a leaf with a value for each key, or a branch with a key between each two children: the least that belongs
// in the later one. None is empty, and all leaves are equally deep. No two share an array, and none keeps a value past
// its length, so a record that has been replaced is garbage at once.
type node[K, V any] struct {
	owner    *owner // also of every node above it
	keys     []K
	values   []V
	children []*node[K, V]
}

func (n *node[K, V]) isLeaf() bool { return n.children == nil }
func (n *node[K, V]) size() int    { return len(n.values) + len(n.children) }
func (n *node[K, V]) full() bool   { return n.size() == width }

// ownedBy returns n, or a copy of it if it is another's.
func (n *node[K, V]) ownedBy(o *owner) *node[K, V] {
	if n.owner == o {
		return n
	}
	return &node[K, V]{o, copied(n.keys), copied(n.values), copied(n.children)}
}

func (n *node[K, V]) ownChild(i int) *node[K, V] {
	n.children[i] = n.children[i].ownedBy(n.owner)
	return n.children[i]
}

func (n *node[K, V]) insert(at int, key K) {
	var zero V
	n.keys, n.values = inserted(n.keys, at, key), inserted(n.values, at, zero)
}

func (n *node[K, V]) remove(at int) {
	n.keys, n.values = slices.Delete(n.keys, at, at+1), slices.Delete(n.values, at, at+1)
}

// splitLeaf parts a branch's full child. If the cut is at its end, the next leaf is empty and begins with key.
func (n *node[K, V]) splitLeaf(i, cut int, key K) {
	left, right := n.children[i], &node[K, V]{owner: n.owner}
	if cut < width {
		key = left.keys[cut]
		left.keys, right.keys = parted(left.keys, cut, cut)
		left.values, right.values = parted(left.values, cut, cut)
	}
	n.keys, n.children = inserted(n.keys, i, key), inserted(n.children, i+1, right)
}

func (n *node[K, V]) splitBranch(i int) {
	const cut = width / 2
	left, right := n.children[i], &node[K, V]{owner: n.owner}
	n.keys, n.children = inserted(n.keys, i, left.keys[cut-1]), inserted(n.children, i+1, right)
	left.keys, right.keys = parted(left.keys, cut-1, cut)
	left.children, right.children = parted(left.children, cut, cut)
}

// tidy follows a removal from a branch's child, which is nil if that emptied it.
func (n *node[K, V]) tidy(i int) {
	fit := func(i int) bool {
		return i >= 0 && i+1 < len(n.children) && n.children[i].size()+n.children[i+1].size() <= width-sparse
	}
	switch {
	case n.children[i] == nil:
		n.drop(i)
	case n.children[i].size() >= sparse:
	case fit(i - 1):
		n.join(i - 1)
	case fit(i):
		n.join(i)
	}
}

// join moves all that is in a branch's next child into this one.
func (n *node[K, V]) join(i int) {
	left, right := n.ownChild(i), n.children[i+1]
	if !left.isLeaf() {
		left.keys, left.children = append(left.keys, n.keys[i]), append(left.children, right.children...)
	}
	left.keys, left.values = append(left.keys, right.keys...), append(left.values, right.values...)
	n.drop(i + 1)
}

func (n *node[K, V]) drop(i int) {
	if n.children = slices.Delete(n.children, i, i+1); len(n.keys) > 0 {
		i = max(i-1, 0)
		n.keys = slices.Delete(n.keys, i, i+1)
	}
}

func copied[T any](items []T) []T {
	if items == nil {
		return nil
	}
	return append(make([]T, 0, min(len(items)+slack, width)), items...)
}

// inserted goes to the full width at once. A node that outgrows its slack before the next fork is in a run.
func inserted[T any](items []T, at int, item T) []T {
	if len(items) == cap(items) {
		items = append(make([]T, 0, width), items...)
	}
	items = items[:len(items)+1]
	copy(items[at+1:], items[at:])
	items[at] = item
	return items
}

// parted returns the items before end, in their array, and a copy of those from start on.
func parted[T any](items []T, end, start int) (before, after []T) {
	after = copied(items[start:])
	clear(items[end:])
	return items[:end], after
}
