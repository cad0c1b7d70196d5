package fsm

import (
	"cmp"
	"fmt"
	"time"

	"github.com/plyard/plyard/fsm/statev1"
	"github.com/plyard/plyard/rpc/ids"
	"github.com/plyard/plyard/rpc/limits"
	pb "github.com/plyard/plyard/rpc/plyardv1"
)

// One tick does a bounded amount of work, so that it cannot hold up the log. NextTick then says
// that another is due.
const (
	timersPerTick = 1000
	prunesPerTick = 100
	// An application goes whole, so the last one may take a tick past this.
	prunedContainersPerTick = 10_000
)

// A timer is a deadline that some record holds, by the cluster's clock.
type timer struct {
	at    time.Duration
	kind  timerKind
	app   ids.App
	node  ids.Node
	lease pair[ids.Digest, Caller]
	queue ids.Queue

	reservation uint64
}

type timerKind int

const (
	timeoutTimer timerKind = iota
	backoffTimer
	drainTimer
	leaseTimer
	queueTimer
	preemptionTimer
)

func (t timer) compare(u timer) int {
	return cmp.Or(cmp.Compare(t.at, u.at), cmp.Compare(t.kind, u.kind),
		cmp.Compare(t.app, u.app), cmp.Compare(t.node, u.node), byOrderedPair(t.lease, u.lease), cmp.Compare(t.queue, u.queue),
		cmp.Compare(t.reservation, u.reservation))
}

// NextTick returns the cluster time at which a tick would next have something to do, if ever.
func (s *State) NextTick(tick *statev1.Tick) (at time.Duration, ok bool) {
	_, pruneAt, prunes := s.nextPrune(tick)
	if _, evictAt, evicts := s.nextEviction(tick); evicts && evictAt < pruneAt {
		pruneAt = evictAt
	}
	t, _, fires := s.timers.first()
	if fires && (!prunes || t.at < pruneAt) {
		return t.at, true
	}
	return pruneAt, prunes
}

// HasDeadline reports whether a time limit or a drain is running, by which people set their watches.
func (s *State) HasDeadline() bool {
	for t := range s.timers.all() {
		if t.kind == timeoutTimer || t.kind == drainTimer {
			return true
		}
	}
	return false
}

func (s *State) tick(op *statev1.Tick) {
	for range timersPerTick {
		t, _, ok := s.timers.first()
		if !ok || t.at > s.now.Clock {
			break
		}
		s.fire(t)
	}
	enough := s.containerCount() - prunedContainersPerTick
	for range prunesPerTick {
		app, at, ok := s.nextPrune(op)
		if !ok || at > s.now.Clock || s.containerCount() <= enough {
			break
		}
		s.prune(s.App(app))
	}
	for apps, containers := 0, 0; apps < prunesPerTick && containers < prunedContainersPerTick; apps++ {
		app, at, ok := s.nextEviction(op)
		if !ok || at > s.now.Clock {
			break
		}
		containers += s.evictResults(s.App(app))
	}
}

// fire changes the record that holds a timer, which takes the timer away.
func (s *State) fire(t timer) {
	switch t.kind {
	case timeoutTimer:
		app := *s.App(t.app)
		s.killApp(app, fmt.Sprintf("it reached its time limit of %s", app.lifetime))
	case backoffTimer:
		app := *s.App(t.app)
		app.BackoffUntil = 0
		s.putApp(app)
	case drainTimer:
		node := *s.Node(t.node)
		node.evicted = true
		s.putNode(node)
		s.evict(node.Name, pb.Cause_CAUSE_NODE_DRAINED)
	case leaseTimer:
		s.replaceLease(t.lease, nil)
	case preemptionTimer:
		s.preempt(*s.reservations.get(t.reservation))
	case queueTimer:
		s.expireQueue(*s.Queue(t.queue))
	}
}

// shortestKeep is how long an ended application stays whatever the pressure, so that whoever waits
// for it can read its result, and a repeated submission is still recognised.
const shortestKeep = time.Minute

// nextPrune returns the application that goes next, and when.
func (s *State) nextPrune(keep *statev1.Tick) (app ids.App, at time.Duration, ok bool) {
	oldest, _, ok := s.settledApps.first()
	age := max(keep.GetKeepFor().AsDuration(), shortestKeep)
	if uint64(s.settledApps.len()) > keep.GetKeepApps() || s.containerCount() > limits.KeptContainers {
		age = shortestKeep
	}
	return oldest.item, later(oldest.owner, age), ok
}
