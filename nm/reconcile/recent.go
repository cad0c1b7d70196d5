package reconcile

// Recent remembers the latest keys, up to a bound.
type Recent[K comparable] struct {
	bound int
	has   map[K]bool
	order []K
}

// NewRecent returns a set that forgets its oldest key when it would hold more than bound.
func NewRecent[K comparable](bound int) *Recent[K] {
	return &Recent[K]{bound: bound, has: map[K]bool{}}
}

// Has reports whether key is remembered.
func (r *Recent[K]) Has(key K) bool { return r.has[key] }

// Add remembers key.
func (r *Recent[K]) Add(key K) {
	if r.has[key] {
		return
	}
	r.has[key], r.order = true, append(r.order, key)
	if len(r.order) > r.bound {
		delete(r.has, r.order[0])
		r.order = r.order[1:]
	}
}
