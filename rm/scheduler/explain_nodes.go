package scheduler

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/plyard/plyard/fsm"
	"github.com/plyard/plyard/rpc/constraint"
	pb "github.com/plyard/plyard/rpc/plyardv1"
	"github.com/plyard/plyard/rpc/resources"
)

// describeNodes counts the nodes by why each was refused. One that fails several clauses of a
// constraint counts under each.
func (p *pass) describeNodes(d *demand) *pb.Wait {
	count := p.census(d)
	refused, working, matching := maps.Clone(count.refused), count.working, count.matching
	usable := sync.OnceValue(func() func(*node) bool { return p.usableBy(d) })
	var reserved *node
	for _, n := range count.roomy {
		if d.master() && (usable() == nil || !usable()(n)) {
			refused["needed by a task"]++
		} else if refused["reserved"]++; n.keptFor != d.app.ID && n.keptFor != "" && (reserved == nil || n.name < reserved.name) {
			reserved = n
		}
	}
	which := fmt.Sprintf("none of the %d nodes that take work", working)
	if matching < working {
		which = fmt.Sprintf("none of the %d nodes that it may use", matching)
	}
	var w *pb.Wait
	switch {
	case working == 0:
		w = because(NoNodes, "no node takes work: see plyard node list")
	case matching == 0:
		w = because(NoMatch, "none of the %d nodes that take work is one that it may use (%s)", working, tally(refused))
	case p.firstFor(d, whenEmpty) == nil:
		w = because(TooLarge, "%s is that large (%s)", which, tally(refused))
	case reserved != nil:
		w = because(Reserved, "the room on %s is kept for %s, which is ahead of it (%s)", reserved.name, reserved.keptFor, tally(refused))
	default:
		w = because(NoRoom, "%s has that much free (%s)%s", which, tally(refused), p.behind(d.app))
	}
	w.Nodes = refused
	return w
}

// judge says why a node, which may be nil, has no container of a demand.
func (p *pass) judge(d *demand, record *fsm.Node) finding {
	if record == nil {
		return finding{}
	}
	if !record.Open() {
		state := p.State.NodeState(record)
		return finding{causes: []string{strings.ToLower(pb.EnumName(state))}, fleeting: state == pb.NodeState_NODE_STATE_DECOMMISSIONING}
	}
	n := p.nodes.byName[record.Name]
	if n != nil && !n.inTouch || n == nil && !p.Ready(record.Name) {
		return finding{causes: []string{"out of touch"}}
	}
	f := finding{working: true, causes: p.mismatches(d, record)}
	switch f.matching = len(f.causes) == 0; {
	case !f.matching:
	case !d.needs.FitsIn(n.capacity):
		f.causes = []string{"too little " + lacking(d.needs, n.capacity) + " in all"}
	case !d.needs.FitsIn(n.free.Add(n.kept)):
		f.causes = []string{"too little " + lacking(d.needs, n.free.Add(n.kept)) + " free"}
	}
	return f
}

// mismatches says why a node is not for a demand, whatever its room.
func (p *pass) mismatches(d *demand, record *fsm.Node) (causes []string) {
	switch {
	case record.Label != p.label && p.label != "":
		return []string{"without the label " + string(p.label)}
	case record.Label != p.label:
		return []string{"with the label " + string(record.Label)}
	case slices.Contains(d.spec().GetAvoidNodes(), string(record.Name)):
		return []string{"avoided by its master"}
	}
	s := &site{p.nodes.byName[record.Name], p.State, p.tagged, d.app.ID}
	for _, clause := range constraint.Clauses(d.where) {
		if !clause.Holds(s) {
			causes = append(causes, "ruled out by "+clause.String())
		}
	}
	return causes
}

// describeGang says why a gang waits, or returns nil if it need not. held says that its room is kept.
func (p *pass) describeGang(d *demand, claims []*fsm.Reservation, held bool) *pb.Wait {
	nodes := p.openFor(d)
	empty := outlook{pass: p, d: d, since: -1}
	if most := len(empty.seats(nodes)); uint64(most) < d.count {
		return because(TooLarge, "its gang of %d can never fit as the nodes are: with nothing else on them, those that it may use would hold %d", d.count, most)
	}
	if len(claims) > 0 {
		return p.describeClaims(claims)
	}
	if refused := p.limitOn(d); refused.reason != "" {
		return p.describe(d, refused)
	}
	free := len(p.seat(d, slices.DeleteFunc(nodes, func(n *node) bool { return !n.takesWork() }), now.of))
	w := because(Gang, "its gang of %d starts only as a whole, and there is room for %d", d.count, free)
	ruledOut := map[string]uint32{}
	for _, n := range p.nodes.all() {
		for _, cause := range p.mismatches(d, n.record) {
			ruledOut[cause]++
		}
	}
	if len(ruledOut) > 0 {
		w.Message, w.Nodes = fmt.Sprintf("%s (%s)", w.GetMessage(), tally(ruledOut)), ruledOut
	}
	switch ahead := p.reserving.gang; {
	case uint64(free) == d.count:
		return nil
	case held:
		w.Message += "; room is kept for it as it frees up"
	case ahead != nil:
		w.Message += fmt.Sprintf("; room is kept for the gang of %s, which is ahead of it", ahead.app.ID)
	}
	return w
}

// lacking names the first resource of which there is too little.
func lacking(size, room resources.Resources) string {
	kinds := size.Kinds()
	short := kinds[slices.IndexFunc(kinds, func(k string) bool { return size.Of(k) > max(room.Of(k), 0) })]
	if short == resources.VCores {
		return "CPU"
	}
	return short
}

func tally(counts map[string]uint32) string {
	causes := slices.SortedFunc(maps.Keys(counts), func(a, b string) int { return cmp.Or(cmp.Compare(counts[b], counts[a]), cmp.Compare(a, b)) })
	for i, cause := range causes {
		causes[i] = fmt.Sprintf("%s: %d", cause, counts[cause])
	}
	return strings.Join(causes, ", ")
}
