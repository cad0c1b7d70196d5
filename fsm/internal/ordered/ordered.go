// Package ordered is the sorted map of the replicated state: a B+ tree whose copies share their nodes until one writes.
//
// Most of Apply's time goes into these maps, and most of its writes come in runs: the containers, events and asks of one
// application, in order. So a map remembers its last write, and finds a key beside that one without a search. The
// B-trees of libraries search from the root each time, and pass whole rows to each comparison.
package ordered

import "sync/atomic"

// A Map may be read and forked by many goroutines, or changed by one. It must not change while it is being ranged over.
type Map[K, V any] struct {
	compare func(a, b K) int
	root    *node[K, V] // nil if it is empty
	len     int
	last    place[K, V] // of the last write, or zero

	// It may write to the nodes that carry owner, until it is forked. Its next write then takes a new one.
	owner  *owner
	forked atomic.Bool
}

// An owner is told from others by its address, so it cannot be empty.
type owner struct{ _ byte }

// A place is where a key is, or would go.
type place[K, V any] struct {
	leaf  *node[K, V]
	at    int
	limit *K // the least key that belongs in a later leaf; nil in the last one
}

// New returns an empty map.
func New[K, V any](compare func(a, b K) int) *Map[K, V] { return &Map[K, V]{compare: compare} }

// Fork returns a map that is equal to m and changes independently of it, in constant time.
func (m *Map[K, V]) Fork() *Map[K, V] {
	m.forked.Store(true)
	return &Map[K, V]{compare: m.compare, root: m.root, len: m.len, last: m.last}
}

// Len returns the number of keys.
func (m *Map[K, V]) Len() int { return m.len }

// Get returns the zero value for a key that is absent.
func (m *Map[K, V]) Get(key K) (value V, found bool) {
	p, found := m.find(key)
	if found {
		value = p.leaf.values[p.at]
	}
	return value, found
}

// Edit returns the place of a key's value, to be read and written until m is next changed or forked. It adds a key that
// is absent, with the zero value.
func (m *Map[K, V]) Edit(key K) *V {
	m.claim()
	p, found := m.find(key)
	if p.leaf == nil || p.leaf.owner != m.owner || !found && p.leaf.full() {
		p = m.makeRoom(key, !found, p.leaf == m.last.leaf && p.at == m.last.at+1)
	}
	if m.last = p; !found {
		p.leaf.insert(p.at, key)
		m.len++
	}
	return &p.leaf.values[p.at]
}

// Delete returns the value that the key had, or the zero value.
func (m *Map[K, V]) Delete(key K) (old V) {
	p, found := m.find(key)
	if !found {
		return old
	}
	m.claim()
	old, m.len = p.leaf.values[p.at], m.len-1
	if p.leaf.owner == m.owner && p.leaf.size() > sparse {
		p.leaf.remove(p.at)
		m.last = p
		return old
	}
	m.root, m.last = m.without(m.root, key), place[K, V]{}
	for m.root != nil && len(m.root.children) == 1 {
		m.root = m.root.children[0]
	}
	return old
}

func (m *Map[K, V]) claim() {
	if m.owner == nil || m.forked.Load() {
		m.owner = new(owner)
		m.forked.Store(false)
	}
}

// find looks at the last write and just after it, and only then from the root.
func (m *Map[K, V]) find(key K) (p place[K, V], found bool) {
	if p = m.last; p.leaf != nil && p.at < len(p.leaf.keys) {
		order := m.compare(key, p.leaf.keys[p.at])
		if order == 0 {
			return p, true
		}
		switch p.at++; {
		case order < 0:
		case p.at < len(p.leaf.keys):
			if order = m.compare(key, p.leaf.keys[p.at]); order <= 0 {
				return p, order == 0
			}
		case p.limit == nil || m.compare(key, *p.limit) < 0:
			return p, false
		}
	}
	if p = (place[K, V]{leaf: m.root}); p.leaf == nil {
		return p, false
	}
	for !p.leaf.isLeaf() {
		p = p.below(m.childFor(p.leaf, key))
	}
	p.at, found = m.search(p.leaf, key)
	return p, found
}

// below steps from a branch to one of its children.
func (p place[K, V]) below(i int) place[K, V] {
	if i < len(p.leaf.keys) {
		p.limit = &p.leaf.keys[i]
	}
	p.leaf = p.leaf.children[i]
	return p
}

// search returns the index of the first of a node's keys that is not less than key.
func (m *Map[K, V]) search(n *node[K, V], key K) (at int, found bool) {
	for end := len(n.keys); at < end; {
		middle := (at + end) / 2
		switch order := m.compare(key, n.keys[middle]); {
		case order == 0:
			return middle, true
		case order < 0:
			end = middle
		default:
			at = middle + 1
		}
	}
	return at, false
}

func (m *Map[K, V]) childFor(branch *node[K, V], key K) int {
	i, found := m.search(branch, key)
	if found {
		i++
	}
	return i
}

// makeRoom returns a key's place once m owns the way there. If the key is new, it splits the full nodes on that way.
// A run of rising keys cuts a leaf's later half just where it has got to, and so leaves full leaves behind it.
func (m *Map[K, V]) makeRoom(key K, isNew, inRun bool) place[K, V] {
	if m.root == nil {
		m.root = &node[K, V]{owner: m.owner}
	}
	if m.root = m.root.ownedBy(m.owner); isNew && m.root.full() {
		m.root = &node[K, V]{owner: m.owner, children: []*node[K, V]{m.root}}
	}
	p := place[K, V]{leaf: m.root}
	for !p.leaf.isLeaf() {
		branch, i := p.leaf, m.childFor(p.leaf, key)
		switch child := branch.ownChild(i); {
		case !isNew || !child.full():
			p = p.below(i)
		case child.isLeaf() && inRun:
			branch.splitLeaf(i, max(m.last.at+1, width/2), key)
		case child.isLeaf():
			branch.splitLeaf(i, width/2, key)
		default:
			branch.splitBranch(i)
		}
	}
	p.at, _ = m.search(p.leaf, key)
	return p
}

// without returns what is left of a subtree that has the key, or nil if nothing is.
func (m *Map[K, V]) without(n *node[K, V], key K) *node[K, V] {
	if n = n.ownedBy(m.owner); n.isLeaf() {
		at, _ := m.search(n, key)
		n.remove(at)
	} else {
		i := m.childFor(n, key)
		n.children[i] = m.without(n.children[i], key)
		n.tidy(i)
	}
	if n.size() == 0 {
		return nil
	}
	return n
}
