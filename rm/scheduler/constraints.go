package scheduler

import (
	"slices"

	"github.com/plyard/plyard/fsm"
	"github.com/plyard/plyard/rpc/constraint"
	"github.com/plyard/plyard/rpc/ids"
)

// tagged is what a pass adds to the state's counts of tags, by node or rack.
type tagged map[fsm.Census]map[string]span

// A span is a count that is not certain. A container that is only claimed adds to most, and one that
// is being preempted takes from least, so that no grant rests on either.
type span struct{ least, most int64 }

var (
	granted = span{1, 1}
	claimed = span{0, 1}
	leaving = span{-1, 0}
)

func (s span) undone() span { return span{-s.least, -s.most} }

func (t tagged) add(app *fsm.App, tags []string, n *node, by span) {
	for census := range app.Censuses(tags) {
		if t[census] == nil {
			t[census] = map[string]span{}
		}
		place := n.record.Place(census.Scope)
		t[census][place] = span{t[census][place].least + by.least, t[census][place].most + by.most}
	}
}

// A site is a node as a pass has left it so far. Tests of attributes need only the node.
type site struct {
	node  *node
	state *fsm.State
	added tagged
	app   ids.App
}

func (s *site) Attribute(prefix, name string) (string, bool) {
	return s.node.record.Attribute(prefix, name)
}

func (s *site) Count(scope constraint.Scope, t constraint.Target) (least, most int64) {
	all, own := fsm.CensusOf(s.app, scope, t)
	count := s.count(all)
	if own != nil {
		less := s.count(*own)
		count = span{count.least - less.least, count.most - less.most}
	}
	return count.least, count.most
}

func (s *site) count(census fsm.Census) span {
	place := s.node.record.Place(census.Scope)
	stored, added := s.state.Tagged(census, place), s.added[census][place]
	return span{stored + added.least, stored + added.most}
}

func (d *demand) tags() []string { return d.spec().GetTags() }

// choosy reports whether a demand may not have just any node of its partition.
func (d *demand) choosy() bool { return d.where != nil || len(d.spec().GetAvoidNodes()) > 0 }

// allowedFor returns the test of the nodes on which a task may run, as long as the pass goes on.
func (p *pass) allowedFor(d *demand) func(*node) bool {
	shunned := p.shunned(d)
	if !d.choosy() && shunned == nil {
		return anyNode
	}
	s := &site{state: p.State, added: p.tagged, app: d.app.ID}
	return func(n *node) bool {
		s.node = n
		return (shunned == nil || !shunned(n)) && (d.where == nil || d.where.Holds(s)) && !slices.Contains(d.spec().GetAvoidNodes(), string(n.name))
	}
}

// fittingFor returns the first few nodes that a demand's rules allow and that have room for it. Masters
// have rules of their own besides.
func (p *pass) fittingFor(d *demand, s space, few int) (found []*node) {
	if !d.choosy() && p.shunned(d) == nil {
		return p.fitting(&p.nodes.spread, d.needs, s, few, nil)
	}
	allowed := p.allowedFor(d)
	scope, places, tied := p.anchors(d)
	if !tied {
		return p.fitting(p.nodes.indexFor(d.rule), d.needs, s, few, allowed)
	}
	found = make([]*node, 0, len(places))
	for _, place := range places {
		if n := p.nodes.byName[ids.Node(place)]; scope == constraint.Node && n != nil && d.needs.FitsIn(s.of(n)) {
			found = append(found, n)
		} else if scope == constraint.Rack && p.nodes.rack(place) != nil {
			found = append(found, p.fitting(p.nodes.rack(place), d.needs, s, few, allowed)...)
		}
	}
	slices.SortFunc(found, func(a, b *node) int { return a.spread.rank.compare(&b.spread.rank) })
	kept := found[:0]
	for _, n := range found {
		if len(kept) < few && allowed(n) && n.takesWork() {
			kept = append(kept, n)
		}
	}
	return kept
}

func (p *pass) firstFor(d *demand, s space) *node {
	if found := p.fittingFor(d, s, 1); len(found) > 0 {
		return found[0]
	}
	return nil
}

// fewPlaces is how many are looked at one by one. If a tag is in more, a search soon meets one.
const fewPlaces = 64

// affinities returns the containers beside which a demand must run, one census for each clause that says so.
func (d *demand) affinities() (all []fsm.Census) {
	for _, clause := range constraint.Clauses(d.where) {
		if c, counts := clause.(constraint.Cardinality); counts && c.Min > 0 {
			census, _ := fsm.CensusOf(d.app.ID, c.Scope, c.Targets[0])
			all = append(all, census)
		}
	}
	return all
}

// anchors returns the few nodes or racks to which affinity ties a demand, if it does.
func (p *pass) anchors(d *demand) (scope constraint.Scope, places []string, tied bool) {
	for _, census := range d.affinities() {
		places = make([]string, 0, 16)
		for place := range p.State.Places(census) {
			if places = append(places, place); len(places) > fewPlaces {
				break
			}
		}
		if len(places)+len(p.tagged[census]) > fewPlaces {
			continue
		}
		for place := range p.tagged[census] {
			if !slices.Contains(places, place) {
				places = append(places, place)
			}
		}
		return census.Scope, places, true
	}
	return "", nil, false
}

// unmet reports whether no open node meets a demand's constraint, whatever its room. Passes leave such a
// demand out until a node or a tag that it counts has changed, so any number of them cost nothing.
func (m *Memo) unmet(d *demand) bool {
	if d.where == nil {
		return false
	}
	s := &site{state: m.state, app: d.app.ID}
	meets := func(n *node) bool {
		s.node = n
		return n != nil && n.open && d.where.Holds(s)
	}
	if p := m.nodes.poolFor(d.rule); p != nil && !p.wide {
		return !slices.ContainsFunc(p.seats, func(s *seat) bool { return meets(s.node) })
	}
	for _, census := range d.affinities() {
		somewhere := false
		for place := range m.state.Places(census) {
			if somewhere = census.Scope == constraint.Rack || meets(m.nodes.byName[ids.Node(place)]); somewhere {
				break
			}
		}
		if !somewhere || census.Scope == constraint.Node {
			return !somewhere
		}
	}
	for _, n := range m.nodes.byName {
		if meets(n) {
			return false
		}
	}
	return true
}

// anyNodeChange is the topic of every application that has a constraint.
const anyNodeChange = ""

// watch notes, or forgets, on what else than its own records an application's reading depends.
func (m *Memo) watch(a *app, on bool) {
	note := func(topic string) {
		if on && m.watchers[topic] == nil {
			m.watchers[topic] = map[ids.App]bool{}
		}
		if on {
			m.watchers[topic][a.ID] = true
		} else if delete(m.watchers[topic], a.ID); len(m.watchers[topic]) == 0 {
			delete(m.watchers, topic)
		}
	}
	for i := range a.demands {
		if d := &a.demands[i]; d.where != nil {
			note(anyNodeChange)
			for target := range constraint.Targets(d.where) {
				if target.Namespace != constraint.Self {
					note(target.Tag)
				}
			}
		}
	}
}
