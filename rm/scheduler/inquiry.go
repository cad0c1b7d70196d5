package scheduler

import (
	"fmt"

	"github.com/plyard/plyard/rpc/ids"
)

// An inquiry is the sums over all nodes and applications that explanations need. Each is made when it is
// first asked for, and from then on only what has changed is counted again. So a page that keeps asking
// costs the same in any cluster, and a memo that only grants pays nothing.
type inquiry struct {
	censuses  map[string]*census // by the kind of demand
	appetites *appetites
}

// keptCensuses bounds their memory.
const keptCensuses = 8

// A finding is why one node has no container of a demand. One that has the room has no cause.
type finding struct {
	causes            []string
	working, matching bool
	fleeting          bool // it may change though the node does not
}

// A census is the sum of the findings on all nodes.
type census struct {
	refused           map[string]uint32
	working, matching int
	roomy             map[ids.Node]*node

	findings map[ids.Node]finding
	doubts   map[ids.Node]bool
}

func (q *inquiry) doubtNodes(names []ids.Node) {
	for _, c := range q.censuses {
		for _, name := range names {
			c.doubts[name] = true
		}
	}
}

// kind is the same for the demands that nodes refuse for the same causes, in one application.
func (d *demand) kind() string { return fmt.Sprint(d.needs, d.key, d.spec().GetAvoidNodes()) }

// census is valid until the next pass.
func (p *pass) census(d *demand) *census {
	c := p.inquiry.censuses[d.kind()]
	if c == nil {
		c = &census{refused: map[string]uint32{}, roomy: map[ids.Node]*node{}, findings: map[ids.Node]finding{}, doubts: map[ids.Node]bool{}}
		for record := range p.State.Nodes() {
			c.doubts[record.Name] = true
		}
		// A container's tags bear on other nodes than its own, so a census that minds them is not kept.
		if !d.countsTags() {
			if p.inquiry.censuses == nil || len(p.inquiry.censuses) == keptCensuses {
				p.inquiry.censuses = map[string]*census{}
			}
			p.inquiry.censuses[d.kind()] = c
		}
	}
	for _, n := range p.staleNodes {
		c.doubts[n.name] = true
	}
	doubts := c.doubts
	c.doubts = map[ids.Node]bool{}
	for name := range doubts {
		c.replace(name, p.judge(d, p.State.Node(name)), p.nodes.byName[name])
	}
	return c
}

func (c *census) replace(name ids.Node, f finding, n *node) {
	old := c.findings[name]
	for _, cause := range old.causes {
		if c.refused[cause]--; c.refused[cause] == 0 {
			delete(c.refused, cause)
		}
	}
	for _, cause := range f.causes {
		c.refused[cause]++
	}
	c.working += oneIf(f.working) - oneIf(old.working)
	c.matching += oneIf(f.matching) - oneIf(old.matching)
	if c.findings[name] = f; !f.working && len(f.causes) == 0 {
		delete(c.findings, name) // The node has been removed.
	}
	if delete(c.roomy, name); f.matching && len(f.causes) == 0 {
		c.roomy[name] = n
	}
	if f.fleeting {
		c.doubts[name] = true
	}
}

// appetites has each leaf's live applications by what they hold and ask for, the most first.
type appetites struct {
	byLeaf map[*queue]*index[*app, earliest]
	slots  map[ids.App]*slot[*app, earliest]
	doubts map[ids.App]bool
}

// earliest is the first turn that any of some applications has.
type earliest rank

func (e earliest) merge(f earliest) earliest {
	if f.before(rank(e)) {
		return f
	}
	return e
}

func (e *earliest) before(r rank) bool { return (*rank)(e).compare(&r) < 0 }

func (q *inquiry) doubtApp(id ids.App) {
	if q.appetites == nil {
		return
	}
	// Where nobody asks any more, it would grow with every application that comes and goes.
	if q.appetites.doubts[id] = true; len(q.appetites.doubts) > 2*len(q.appetites.slots)+16 {
		q.appetites = nil
	}
}

// hungriestBefore returns the one that wants the most of the applications ahead of one in its leaf, or nil.
func (m *Memo) hungriestBefore(a *app) *app {
	if m.inquiry.appetites == nil {
		m.inquiry.appetites = &appetites{byLeaf: map[*queue]*index[*app, earliest]{}, slots: map[ids.App]*slot[*app, earliest]{}, doubts: map[ids.App]bool{}}
		for id := range m.apps {
			m.inquiry.appetites.doubts[id] = true
		}
	}
	all := m.inquiry.appetites
	for _, changed := range m.staleApps {
		all.doubts[changed.ID] = true
	}
	for id := range all.doubts {
		if s := all.slots[id]; s != nil {
			all.byLeaf[s.item.user.leaf].remove(s)
			delete(all.slots, id)
		}
		if other := m.apps[id]; other != nil && other.live > 0 {
			leaf := other.user.leaf
			if all.slots[id] = new(slot[*app, earliest]); all.byLeaf[leaf] == nil {
				all.byLeaf[leaf] = new(index[*app, earliest])
			}
			all.byLeaf[leaf].put(all.slots[id], other, rank{keys{-m.measure(other.demand()), float64(len(id))}, string(id)}, earliest(m.rankApp(other)))
		}
	}
	all.doubts = map[ids.App]bool{}
	turn := m.rankApp(a)
	return all.byLeaf[a.user.leaf].first(func(e *earliest) bool { return e.before(turn) })
}
