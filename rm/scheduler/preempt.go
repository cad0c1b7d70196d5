package scheduler

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/plyard/plyard/fsm"
	"github.com/plyard/plyard/rpc/ids"
	pb "github.com/plyard/plyard/rpc/plyardv1"
	"github.com/plyard/plyard/rpc/resources"
)

// A Preemptor decides which containers to take back. Each decision is a claim in the state: the room
// for one container, its victims, and when they are stopped. The state warns their masters and keeps
// the deadline, and passes keep the room, so a new leader neither repeats nor forgets one. All that a
// Preemptor remembers is since when it has seen someone starve, and a new leader counts that anew.
//
// The zero Preemptor is ready to use.
type Preemptor struct {
	next  time.Duration
	since map[string]time.Duration

	lookout lookout
}

// fairInterval is how often Fair looks for starvation. Capacity's is a setting.
const fairInterval = 500 * time.Millisecond

// Step makes a round if one is due. It places nothing, and belongs after a pass that found nothing
// more to grant. The limits of an Input and its Explain have no part in it.
func (w *Preemptor) Step(in Input) Plan {
	look := w.lookout.step(in)
	if look.Command() != nil {
		return look
	}
	plan := w.reclaim(in)
	plan.Wake = min(cmp.Or(plan.Wake, look.Wake), cmp.Or(look.Wake, plan.Wake))
	return plan
}

// reclaim is a round for those who have less than their share.
func (w *Preemptor) reclaim(in Input) Plan {
	settings := in.State.Scheduling()
	if !settings.GetPreemption().GetEnabled() {
		w.next, w.since = 0, nil
		return Plan{}
	}
	b, labels := newBatch(policyOf(in.State), in), busyLabels(in.State)
	if b.memo.root.pending.IsZero() && len(labels) == 1 {
		w.next, w.since = 0, nil
		return Plan{}
	}
	interval := fairInterval
	if settings.GetPolicy() != pb.Policy_POLICY_FAIR {
		interval = max(settings.GetPreemption().GetInterval().AsDuration(), time.Millisecond)
	}
	// The first round waits too, so that a new leader has heard from the nodes that have room.
	if w.next == 0 || w.next > b.Now+interval {
		w.next = b.Now + interval
	}
	if b.Now < w.next {
		return Plan{Wake: w.next}
	}
	// Nothing is taken for a gang unless all of it finds room. That shows only midway, so then all begins anew.
	c := &claiming{before: w.since, since: map[string]time.Duration{}, skipped: map[fsm.AskKey]bool{}}
	for !c.makeRounds(b, labels) {
		b = newBatch(policyOf(in.State), in)
	}
	w.next, w.since = b.Now+interval, c.since
	if settings.GetPreemption().GetObserveOnly() {
		return Plan{Observed: b.plan.Reservations, Wake: w.next}
	}
	return Plan{Reservations: b.plan.Reservations, Releases: b.plan.Releases, Wake: w.next}
}

// claiming is what the rounds of all partitions share.
type claiming struct {
	before, since map[string]time.Duration
	skipped       map[fsm.AskKey]bool // gangs
	victims       int
}

// gangsPerRound bounds how often a round begins anew.
const gangsPerRound = 3

// makeRounds reports false if it has left a gang half done.
func (c *claiming) makeRounds(b *batch, labels []ids.Label) bool {
	c.victims = 0
	for _, label := range labels {
		skipped, r := len(c.skipped), newRound(b.passIn(label), c)
		if r.settle(r.policy.judge(r)); len(c.skipped) > skipped {
			return false
		}
	}
	return true
}

// A verdict is a policy's view of who has too little and who too much.
type verdict struct {
	// claimants take one container each in turn.
	claimants []claimant
	// excess is above 0 for an application that may lose containers. The highest loses them first.
	excess func(*app) float64
}

// A claimant is some applications that are starved together.
type claimant struct {
	apps  []*app
	grace time.Duration // from the warning to the kill
	// entitled reports whether they are still starved, with what has been claimed so far.
	entitled func() bool
	// mayTake reports whether an application may lose a container for one of a demand.
	mayTake func(from *app, size resources.Resources, d *demand) bool
}

// A round looks at the cluster as it will be when every claim has been carried out.
type round struct {
	*pass
	*claiming
	live, waiting map[*queue][]*app // by leaf, in turn
	// marked is what is being taken back in and below each queue. It is not part of their usage.
	marked  map[*queue]resources.Resources
	leaving map[ids.Container]bool
	// plain holds the reservations that no victim will make room for. A round counts their room as free.
	plain []*fsm.Reservation
	// lastVictims are those of the latest claim on each node, who may leave more room than it needs.
	lastVictims map[*node][]string
}

func newRound(p *pass, c *claiming) *round {
	r := &round{
		pass: p, claiming: c, live: map[*queue][]*app{}, waiting: map[*queue][]*app{}, marked: map[*queue]resources.Resources{},
		leaving: map[ids.Container]bool{}, lastVictims: map[*node][]string{},
	}
	claims, plain := p.reservations()
	r.plain = plain
	var gangs []*demand
	for _, claim := range claims {
		d, n, victims := p.demandFor(claim), p.nodes.byName[claim.Node], p.liveVictims(claim)
		if d == nil || len(victims) == 0 && !d.needs.FitsIn(n.free) {
			r.plain = append(r.plain, claim)
			continue
		}
		r.lastVictims[n] = nil
		for _, c := range victims {
			if !r.leaving[c.ID] {
				r.vacate(c, true)
				r.mark(c)
			}
			r.lastVictims[n] = append(r.lastVictims[n], string(c.ID))
		}
		if !d.gang {
			p.keepAsGranted(d, n)
		} else if !slices.Contains(gangs, d) {
			gangs = append(gangs, d)
		}
	}
	for _, d := range gangs {
		p.reserving.gang = d
		for _, n := range p.seatNow(d) {
			p.keepAsGranted(d, n)
		}
	}
	ranks := map[*app]*rank{}
	for _, a := range p.apps {
		if a.live > 0 {
			ranks[a] = new(p.rankApp(a))
		}
	}
	for _, a := range slices.SortedFunc(maps.Keys(ranks), func(a, b *app) int { return ranks[a].compare(ranks[b]) }) {
		leaf := a.user.leaf
		if r.live[leaf] = append(r.live[leaf], a); !a.pending.IsZero() {
			r.waiting[leaf] = append(r.waiting[leaf], a)
		}
	}
	return r
}

// leaves returns those that have applications, in the order of their turns from the root down.
func (r *round) leaves() (leaves []*queue) {
	var descend func(*queue)
	descend = func(q *queue) {
		if q.Leaf() {
			leaves = append(leaves, q)
		}
		ranks := map[*queue]*rank{}
		for _, child := range q.children {
			if child.apps > 0 {
				ranks[child] = &rank{r.policy.rank(r.Memo, child), string(child.Path)}
			}
		}
		for _, child := range slices.SortedFunc(maps.Keys(ranks), func(a, b *queue) int { return ranks[a].compare(ranks[b]) }) {
			descend(child)
		}
	}
	descend(r.root)
	return leaves
}

// starved notes that a queue or an application is starved, and returns for how long it has been in
// every round.
func (r *round) starved(name string) time.Duration {
	name += " " + string(r.label)
	r.since[name] = cmp.Or(r.before[name], r.Now)
	return r.Now - r.since[name]
}

// One round's claims must fit a log entry, even with the longest names.
const (
	claimsPerRound  = 400
	victimsPerRound = 4000
)

// settle makes the claims that a verdict allows.
func (r *round) settle(v verdict) {
	guests := r.guests()
	if len(v.claimants)+len(guests) == 0 {
		return
	}
	h := r.newHunt(v, guests)
	h.claimInTurn(v.claimants)
	starved := len(h.claimedOn) > 0
	if len(guests) > 0 {
		clear(h.hopeless)
		h.claimInTurn(r.hosts())
	}
	// A plain reservation would take the room, and gives way as a victim does. That of a gang or a
	// master may bear on every node.
	for _, plain := range r.plain {
		ask := r.State.Ask(plain.App, plain.Ask)
		if everywhere := ask == nil || ask.Spec.GetGang(); starved && everywhere || h.claimedOn[r.nodes.byName[plain.Node]] {
			r.plan.Releases = append(r.plan.Releases, plain.ID)
		}
	}
}

// guests returns the tasks on the partition's nodes that count against no queue and may be preempted.
// They go before any other container, and the newest first.
func (r *round) guests() []*fsm.Container {
	guests := slices.DeleteFunc(slices.Collect(r.State.Guests(r.label)), func(c *fsm.Container) bool {
		q := r.State.Queue(r.State.App(c.App).Queue())
		return c.Master || q != nil && q.Spec.GetPreemptionDisabled()
	})
	slices.SortStableFunc(guests, func(a, b *fsm.Container) int { return cmp.Or(cmp.Compare(b.Index, a.Index), b.ID.Compare(a.ID)) })
	return guests
}

// hosts are all who wait in the partition. They need be short of nothing to have the room of guests.
func (r *round) hosts() (all []claimant) {
	for _, q := range r.leaves() {
		all = append(all, claimant{
			apps: r.waiting[q], grace: r.settings.GetPreemption().GetWaitBeforeKill().AsDuration(),
			entitled: func() bool { return true },
			mayTake:  func(*app, resources.Resources, *demand) bool { return false },
		})
	}
	return all
}

// atHome reports whether a container counts in this partition.
func (m *Memo) atHome(c *fsm.Container) bool {
	return c.NodeLabel == m.label && m.nodes.byName[c.Node] != nil
}
