package scheduler

import (
	"cmp"
	"slices"
	"time"

	"github.com/plyard/plyard/rpc/ids"
	pb "github.com/plyard/plyard/rpc/plyardv1"
)

// A wait is over when both its parts are. An opportunity is one node with room in one interval: what
// a heartbeat would have offered a scheduler that is driven by them.
type wait struct {
	opportunities int64
	time          time.Duration
}

// nodeForTask tries the nodes that a demand names, then their racks and those that it names, and
// then any node. It moves on to the next of these only when it has waited long enough.
func (p *pass) nodeForTask(d *demand) (*node, refusal) {
	anywhere := p.firstFor(d, now)
	if anywhere == nil {
		return nil, refusal{reason: NoRoom}
	}
	if !d.prefers() {
		return anywhere, refusal{}
	}
	var named, inRack *node
	allowed := p.allowedFor(d)
	for _, name := range d.ask.Spec.GetPreferredNodes() {
		if n := p.nodes.byName[ids.Node(name)]; n.takesWork() && d.needs.FitsIn(n.free) && (named == nil || n.dealt < named.dealt) && allowed(n) {
			named = n
		}
	}
	if named != nil {
		return named, refusal{}
	}
	for _, rack := range p.preferredRacks(d) {
		if x := p.nodes.rack(rack); x != nil {
			if n := p.firstFitting(x, d.needs, now, allowed); n != nil && (inRack == nil || n.spread.rank.compare(&inRack.spread.rank) < 0) {
				inRack = n
			}
		}
	}
	forNode, forRack := p.policy.patience(p.Memo, d)
	switch {
	case inRack != nil && (len(d.ask.Spec.GetPreferredNodes()) == 0 || p.hasWaited(d, forNode)):
		return inRack, refusal{}
	case inRack == nil && p.hasWaited(d, forRack):
		return anywhere, refusal{}
	default:
		return nil, refusal{reason: Locality}
	}
}

func (d *demand) prefers() bool {
	return len(d.ask.Spec.GetPreferredNodes())+len(d.ask.Spec.GetPreferredRacks()) > 0
}

func (m *Memo) preferredRacks(d *demand) []string {
	racks := slices.Clone(d.ask.Spec.GetPreferredRacks())
	for _, name := range d.ask.Spec.GetPreferredNodes() {
		if n := m.nodes.byName[ids.Node(name)]; n != nil {
			racks = append(racks, n.rack)
		}
	}
	slices.Sort(racks)
	return slices.Compact(racks)
}

// hasWaited asks to be woken when a wait that is not over may be.
func (p *pass) hasWaited(d *demand, w wait) bool {
	since := d.ask.WaitingSince
	if d.local {
		since = p.Now
	}
	over := since + w.time
	if w.opportunities > 0 {
		interval := cmp.Or(p.settings.GetLocality().GetInterval().AsDuration(), time.Second)
		// Counting stops once there are enough for the intervals that have passed.
		passed := max(int64((p.Now-since)/interval), 1)
		withRoom := int64(len(p.fittingFor(d, now, int(w.opportunities/passed+1))))
		over = max(over, since+interval*time.Duration((w.opportunities+withRoom-1)/max(withRoom, 1)))
	}
	if over > p.Now {
		p.wakeAt(over)
	}
	return over <= p.Now
}

// isLocal reports whether a grant on a node makes the next container of a demand wait anew.
func (p *pass) isLocal(d *demand, n *node) bool {
	names := d.ask.Spec.GetPreferredNodes()
	if !d.prefers() || slices.Contains(names, string(n.name)) {
		return d.prefers()
	}
	rackResets := p.settings.GetLocality().GetRackResets() && p.settings.GetPolicy() == pb.Policy_POLICY_CAPACITY
	return (rackResets || len(names) == 0) && slices.Contains(p.preferredRacks(d), n.rack)
}
