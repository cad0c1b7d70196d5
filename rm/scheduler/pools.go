package scheduler

import (
	"cmp"
	"slices"

	"github.com/plyard/plyard/fsm"
	"github.com/plyard/plyard/rpc/constraint"
)

// A rule is a constraint. The zero rule is none.
type rule struct {
	where constraint.Expr
	key   string // the same only for the same constraint
}

func ruleOf(app *fsm.App, ask *fsm.Ask) rule {
	if ask.Where != nil && len(app.Constraints) > 0 {
		return rule{ask.Where, ask.Where.String()}
	}
	return rule{ask.Where, ask.Spec.GetConstraint()}
}

func (r rule) countsTags() bool {
	for range constraint.Counts(r.where) {
		return true
	}
	return false
}

func masterRule(app *fsm.App) rule {
	text := app.Submission.GetMasterConstraint()
	where, _ := constraint.Parse(text) // Admission has read it.
	return rule{where, text}
}

// A pool is the nodes whose attributes do not rule a constraint out, in an index of their own. So a
// grant costs the same however few they are. Pools are made when they are first needed, and all are
// dropped when a node comes, goes or changes its traits.
type pool struct {
	test constraint.Expr
	// seats are by name. There are none if the pool is wide: too many are kept already, and the whole partition is searched.
	seats []*seat
	wide  bool

	index   nodeIndex
	lagging []*seat
}

// A seat is a node's place in a pool.
type seat struct {
	pool    *pool
	node    *node
	lagging bool
	slot    slot[*node, offer]
}

// These bound the memory of the pools.
const (
	seatsPerNode = 16
	keptPools    = 1 << 15
)

type pools struct {
	byKey map[string]*pool // nil for a constraint that tests no attribute
	seats int
	// byValue finds the nodes that have an attribute, by its prefix and name and then by its value.
	byValue map[[2]string]map[string][]*node
}

// onAttributes returns the test that e comes to if every count of tags is as it should be. It is nil
// if any node passes that.
func onAttributes(e constraint.Expr) constraint.Expr {
	return constraint.Fold(e, func(test constraint.Expr) constraint.Expr {
		if _, counts := test.(constraint.Cardinality); counts {
			return nil
		}
		return test
	}, func(a, b constraint.Expr) constraint.Expr {
		if a == nil {
			return b
		} else if b == nil {
			return a
		}
		return joined[constraint.And](a, b)
	}, func(a, b constraint.Expr) constraint.Expr {
		if a == nil || b == nil {
			return nil
		}
		return joined[constraint.Or](a, b)
	})
}

// joined adds b to a if that is a list of the kind already, so that a long one does not nest.
func joined[List ~[]constraint.Expr](a, b constraint.Expr) List {
	if list, ok := any(a).(List); ok {
		return append(list, b)
	}
	return List{a, b}
}

// poolFor returns nil for a rule that tests no attribute.
func (c *cluster) poolFor(r rule) *pool {
	if r.where == nil {
		return nil
	}
	found, known := c.pools.byKey[r.key]
	if known {
		return found
	}
	if c.pools.byKey == nil || len(c.pools.byKey) >= keptPools {
		c.dropPools()
		c.pools = pools{byKey: map[string]*pool{}, byValue: map[[2]string]map[string][]*node{}}
	}
	if test := onAttributes(r.where); test != nil {
		if found = c.pools.byKey[test.String()]; found == nil {
			found = c.newPool(test)
			c.pools.byKey[test.String()] = found
		}
	}
	c.pools.byKey[r.key] = found
	return found
}

func (c *cluster) newPool(test constraint.Expr) *pool {
	p, seated := &pool{test: test}, map[*node]bool{}
	for _, n := range c.candidates(test) {
		if seated[n] || !n.open || !test.Holds(&site{node: n}) {
			continue
		}
		if seated[n] = true; len(seated) > 1 && c.pools.seats+len(seated) > seatsPerNode*len(c.byName) {
			return &pool{test: test, wide: true}
		}
		p.seats = append(p.seats, &seat{pool: p, node: n})
	}
	slices.SortFunc(p.seats, func(a, b *seat) int { return cmp.Compare(a.node.name, b.node.name) })
	for _, s := range p.seats {
		s.node.seats = append(s.node.seats, s)
		s.lag()
	}
	c.pools.seats += len(p.seats)
	return p
}

// candidates returns some nodes, with repeats, among which are all that pass a test of attributes.
func (c *cluster) candidates(test constraint.Expr) []*node {
	all := slices.Clip(c.all())
	return constraint.Fold(test, func(test constraint.Expr) (nodes []*node) {
		a, _ := test.(constraint.Attribute)
		if a.Negated {
			return all
		}
		for _, value := range a.Values {
			nodes = append(nodes, c.byValueOf(a)[value]...)
		}
		return nodes
	}, func(a, b []*node) []*node {
		if len(b) < len(a) {
			return b
		}
		return a
	}, func(a, b []*node) []*node {
		if len(a)+len(b) >= len(all) {
			return all
		}
		return append(a, b...)
	})
}

func (c *cluster) byValueOf(a constraint.Attribute) map[string][]*node {
	key := [2]string{a.Prefix, a.Name}
	if c.pools.byValue[key] == nil {
		byValue := map[string][]*node{}
		for _, n := range c.all() {
			if value, ok := a.Value(&site{node: n}); ok {
				byValue[value] = append(byValue[value], n)
			}
		}
		c.pools.byValue[key] = byValue
	}
	return c.pools.byValue[key]
}

func (c *cluster) dropPools() {
	for _, p := range c.pools.byKey {
		if p != nil {
			for _, s := range p.seats {
				s.node.seats = nil
			}
			p.seats = nil
		}
	}
	c.pools = pools{}
}

// lag notes that a seat's node has changed. A pool catches up only when it is searched.
func (s *seat) lag() {
	if !s.lagging {
		s.lagging, s.pool.lagging = true, append(s.pool.lagging, s)
	}
}

// indexFor returns an index that has every node which takes work and may meet a rule.
func (c *cluster) indexFor(r rule) *nodeIndex {
	p := c.poolFor(r)
	if p == nil || p.wide {
		return &c.spread
	}
	for _, s := range p.lagging {
		if s.lagging = false; !s.node.takesWork() {
			p.index.remove(&s.slot)
		} else {
			p.index.put(&s.slot, s.node, s.node.spread.rank, s.node.spread.own)
		}
	}
	p.lagging = p.lagging[:0]
	return &p.index
}

// suits tests a node's attributes alone against a rule.
func (c *cluster) suits(r rule) func(*node) bool {
	if p := c.poolFor(r); p != nil {
		return func(n *node) bool { return p.test.Holds(&site{node: n}) }
	}
	return anyNode
}
