package scheduler

import (
	"math/bits"
	"strings"
)

// A rank is a place in an order. Lower goes first, key by key and then by name.
type rank struct {
	keys keys
	name string
}

type keys [5]float64

func (r *rank) compare(s *rank) int {
	for i, key := range r.keys {
		if key < s.keys[i] {
			return -1
		} else if key > s.keys[i] {
			return 1
		}
	}
	return strings.Compare(r.name, s.name)
}

// A summary says something of one item, or of several at once.
type summary[S any] interface {
	comparable
	merge(S) S
}

// An index keeps items by rank, and finds the first that meets a need in logarithmic time however
// many before it do not: it is a treap in which each subtree is summarised, and so can be skipped.
type index[T any, S summary[S]] struct {
	root *slot[T, S]
	puts uint64
}

// A slot is an item's place in one index. It is part of the item, so moving it allocates nothing.
type slot[T any, S summary[S]] struct {
	rank                rank
	left, right, parent *slot[T, S]
	height              uint64 // greater than its children's; 0 while it is in no index
	all, own            S      // of its subtree, and of the item
	item                T
}

// put adds an item or moves it.
func (x *index[T, S]) put(s *slot[T, S], item T, r rank, own S) {
	if s.height != 0 && s.rank == r && s.own == own {
		return
	}
	x.remove(s)
	x.puts++
	high, low := bits.Mul64(x.puts*0x9e3779b97f4a7c15, x.puts^0xa0761d6478bd642f)
	*s = slot[T, S]{item: item, rank: r, own: own, height: high ^ low | 1}
	link, parent := &x.root, (*slot[T, S])(nil)
	for *link != nil && (*link).height >= s.height {
		if parent = *link; r.compare(&parent.rank) < 0 {
			link = &parent.left
		} else {
			link = &parent.right
		}
	}
	s.left, s.right = (*link).split(&r)
	*link, s.parent = s.summarised(), parent
	parent.resummarise()
}

// remove does nothing to an item that is not there.
func (x *index[T, S]) remove(s *slot[T, S]) {
	if s.height == 0 {
		return
	}
	rest, parent := s.left.join(s.right), s.parent
	switch {
	case parent == nil:
		x.root = rest
	case parent.left == s:
		parent.left = rest
	default:
		parent.right = rest
	}
	if rest != nil {
		rest.parent = parent
	}
	s.left, s.right, s.parent, s.height = nil, nil, nil, 0
	parent.resummarise()
}

// scan visits, in order and until visit returns false, the items that may meet a need. If may holds
// of an item's summary, it must hold of any merge of it. The index must not change meanwhile.
func (x *index[T, S]) scan(may func(*S) bool, visit func(*slot[T, S]) bool) { x.root.scan(may, visit) }

// first returns the zero item if none may meet the need.
func (x *index[T, S]) first(may func(*S) bool) (item T) {
	x.scan(may, func(s *slot[T, S]) bool {
		item = s.item
		return false
	})
	return item
}

// head returns the first slot, or nil.
func (x *index[T, S]) head() *slot[T, S] {
	s := x.root
	for s != nil && s.left != nil {
		s = s.left
	}
	return s
}

func (s *slot[T, S]) scan(may func(*S) bool, visit func(*slot[T, S]) bool) bool {
	return s == nil || !may(&s.all) || s.left.scan(may, visit) && (!may(&s.own) || visit(s)) && s.right.scan(may, visit)
}

func (s *slot[T, S]) split(at *rank) (before, after *slot[T, S]) {
	switch {
	case s == nil:
		return nil, nil
	case s.rank.compare(at) < 0:
		s.right, after = s.right.split(at)
		return s.summarised(), after
	default:
		before, s.left = s.left.split(at)
		return before, s.summarised()
	}
}

func (s *slot[T, S]) join(after *slot[T, S]) *slot[T, S] {
	switch {
	case s == nil:
		return after
	case after == nil:
		return s
	case s.height > after.height:
		s.right = s.right.join(after)
		return s.summarised()
	default:
		after.left = s.join(after.left)
		return after.summarised()
	}
}

// summarised follows a change of a slot's children.
func (s *slot[T, S]) summarised() *slot[T, S] {
	s.all = s.own
	if s.left != nil {
		s.all, s.left.parent = s.all.merge(s.left.all), s
	}
	if s.right != nil {
		s.all, s.right.parent = s.all.merge(s.right.all), s
	}
	return s
}

// resummarise goes up from a slot, which may be nil, for as long as summaries change. Among like items that is not far.
func (s *slot[T, S]) resummarise() {
	for ; s != nil; s = s.parent {
		if was := s.all; s.summarised().all == was {
			return
		}
	}
}
