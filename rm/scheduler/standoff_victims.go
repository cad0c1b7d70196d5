package scheduler

import (
	"maps"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/plyard/plyard/fsm"
	"github.com/plyard/plyard/fsm/statev1"
	"github.com/plyard/plyard/rpc/ids"
	"github.com/plyard/plyard/rpc/limits"
)

// mostVictims is how many containers may be taken for one demand.
const mostVictims = 4000

// A remedy is one way to end a standoff: to make room for one of its demands.
type remedy struct {
	*standoff
	placed placed
	// dire says that an application may fail for it.
	dire bool
}

// claims returns those that would let the demand be granted, if nothing else will.
func (r remedy) claims() (claims []*statev1.Reserve) {
	s, w := r.standoff, r.placed
	others := slices.DeleteFunc(slices.Clone(s.held), func(c *fsm.Container) bool {
		return c.App == w.d.app.ID || w.nodes.byName[c.Node] == nil || !r.dire && s.vital(c)
	})
	if len(s.held) == 0 {
		return nil
	}
	find := s.victimsOnOneNode
	if w.d.gang {
		find = s.victimsForGang
	}
	victims, onNode := find(w, others), map[ids.Node]*statev1.Reserve{}
	for _, c := range victims {
		if onNode[c.Node] == nil {
			grace := proto.CloneOf(w.settings.GetPreemption().GetWaitBeforeKill())
			onNode[c.Node] = &statev1.Reserve{App: string(w.d.app.ID), Ask: string(w.d.askID()), Node: string(c.Node), Grace: grace}
			claims = append(claims, onNode[c.Node])
		}
		onNode[c.Node].Victims = append(onNode[c.Node].Victims, string(c.ID))
	}
	// Some of them would be of no use, and be given up again.
	if len(victims) > mostVictims || len(claims)+len(slices.Collect(s.State.Reservations())) > limits.Reservations ||
		s.LimitBytes > 0 && proto.Size(Plan{Reservations: claims}.Command()) > s.LimitBytes {
		return nil
	}
	return claims
}

// vital reports whether a container's application would fail without it, or lose all its tasks.
func (s *standoff) vital(c *fsm.Container) bool {
	submission := s.State.App(c.App).Submission
	if !c.Master {
		return submission.GetShell().GetAtMostOnce()
	}
	return submission.GetMaxAttempts() == 1 || submission.GetDiscardContainers() && s.State.AppLoad(c.App).Containers > 1
}

// mayClaim is false while victims are going for a demand, and for a gang while they have for another:
// passes hold the room of one at a time.
func (w placed) mayClaim() bool {
	for r := range w.State.Reservations() {
		d := w.demandFor(r)
		if d != nil && len(r.Victims) > 0 && (d == w.d && len(w.liveVictims(r)) > 0 || d != w.d && d.gang && w.d.gang) {
			return false
		}
	}
	return true
}

// fewest returns those of some containers without which there is enough, and of which none could be spared.
// It spares the first ones first, and returns none if all are too few. set notes whether one stays.
func fewest(held []*fsm.Container, set func(c *fsm.Container, stays bool), enough func() bool) []*fsm.Container {
	enoughIf := func(some []*fsm.Container, stay bool) bool {
		for _, c := range some {
			set(c, stay)
		}
		return enough()
	}
	// Most can be spared, so they are tried by halves.
	var needed func(some []*fsm.Container) []*fsm.Container
	needed = func(some []*fsm.Container) []*fsm.Container {
		if enoughIf(some, true) {
			return nil
		}
		for _, c := range some {
			set(c, false)
		}
		if len(some) <= 1 {
			return some
		}
		return slices.Concat(needed(some[:len(some)/2]), needed(some[len(some)/2:]))
	}
	if !enoughIf(held, false) {
		return nil
	}
	return needed(held)
}

func (s *standoff) victimsForGang(w placed, others []*fsm.Container) []*fsm.Container {
	if (outlook{pass: w.pass, d: w.d, since: w.lastingSince(w.d), fates: s.stuck}).fits(roomCache{}) {
		return nil
	}
	// This is the outlook by which passes will hold back new masters for the gang.
	o, rooms := w.withoutMasters(w.d), roomCache{}
	o.fates = maps.Clone(s.stuck)
	maps.DeleteFunc(o.fates, func(_ ids.Container, stuck bool) bool { return !stuck })
	set := func(c *fsm.Container, stays bool) {
		o.fates[c.ID] = stays
		delete(rooms, w.nodes.byName[c.Node])
	}
	enough := func() bool { return o.fits(rooms) }
	victims := fewest(others, set, enough)
	if own := s.State.Container(w.d.app.Attempt().Container); len(victims) == 0 && own != nil && s.stuck[own.ID] && w.misplaced(own) {
		if set(own, false); enough() {
			victims = append([]*fsm.Container{own}, fewest(others, set, enough)...)
		}
	}
	return victims
}

// misplaced reports whether a master is in the way of its own gang, and its successor would not be. That
// one is placed with the gang in mind (besideGang), unless the asks end with the attempt.
func (w placed) misplaced(master *fsm.Container) bool {
	a, host := w.d.app, w.nodes.byName[master.Node]
	if host == nil || a.MasterLabel != w.label || a.gang.ask != w.d.ask ||
		a.Submission.GetShell() != nil || a.Submission.GetMaxAttempts() == 1 || a.Submission.GetDiscardContainers() {
		return false
	}
	leaves := w.leaving(&demand{app: a, size: master.Size, needs: w.State.Counted(master.Size)}, w.d, whenEmpty.of)
	return leaves != nil && !leaves(host)
}

// victimsOnOneNode is for a single container, whose claim keeps room on one node and under no maximum.
// So all else in its queues counts as staying.
func (s *standoff) victimsOnOneNode(w placed, others []*fsm.Container) []*fsm.Container {
	if (outlook{pass: w.pass, d: w.d, since: -1, fates: s.stuck}).fits(roomCache{}) {
		return nil
	}
	onNode, allowed := map[ids.Node][]*fsm.Container{}, w.allowedFor(w.d)
	for _, c := range others {
		onNode[c.Node] = append(onNode[c.Node], c)
	}
	for _, youngest := range slices.Backward(others) {
		n, there := w.nodes.byName[youngest.Node], onNode[youngest.Node]
		if delete(onNode, n.name); len(there) == 0 || !n.takesWork() || !allowed(n) {
			continue
		}
		o := outlook{pass: w.pass, d: w.d, since: s.Now, fates: map[ids.Container]bool{}}
		enough := func() bool {
			room := n.forTasks
			for _, c := range there {
				if !o.stays(c) {
					room = room.Add(c.Holds())
				}
			}
			return w.d.needs.FitsIn(room) && o.withinLimits()
		}
		if victims := fewest(there, func(c *fsm.Container, stays bool) { o.fates[c.ID] = stays }, enough); len(victims) > 0 {
			return victims
		}
	}
	return nil
}
