package sim

import (
	"slices"
	"time"

	"github.com/plyard/plyard/fsm"
	"github.com/plyard/plyard/fsm/statev1"
	"github.com/plyard/plyard/rm/liveness"
	"github.com/plyard/plyard/rm/presence"
	"github.com/plyard/plyard/rm/scheduler"
	"github.com/plyard/plyard/rm/steps"
	"github.com/plyard/plyard/rpc/ids"
)

// firstDay is the wall time at which every world begins, and so its epoch.
var firstDay = time.Unix(1_700_000_000, 0)

// A leader is one term of one replica. It stands for packages term and duties.
type leader struct {
	w       *world
	replica *replica
	process *process
	term    uint64

	uncommitted, unanswered []*proposal
	replicating, open, over bool
	lastQuorum              time.Duration
	lease                   time.Duration // how long it takes to notice that it has no quorum

	began, clock time.Duration // The cluster's clock read clock when the term began.
	heard        *presence.Book
	nodes        []*nodeStream
	watches      []*eventWatch

	wakePlanner, wakeClock func()
	granting, replan       bool
	ticking                bool
	alarm, planAlarm       time.Duration
	planner                *steps.Planner
	judge                  *liveness.Judge
	judged                 time.Duration
	verdictsOut            int
}

func newLeader(r *replica, term uint64) *leader {
	w := r.w
	l := &leader{
		w: w, replica: r, process: r.process, term: term, heard: presence.New(), judge: liveness.New(w.timeouts),
		lastQuorum: w.now, lease: w.between(300*time.Millisecond, 10*time.Second),
	}
	l.planner = &steps.Planner{Scheduler: w.scheduler, Ready: l.heard.Ready, ReadyLog: l.heard, Limit: w.batchSize}
	l.wakePlanner, l.wakeClock = w.waker(l.process, l.schedule), w.waker(l.process, l.keepTime)
	w.note(l.process, "is elected for term %d", term)
	barrier := uint64(len(w.log))
	l.after(w.between(time.Millisecond, 100*time.Millisecond), func() {
		r.catchUp(barrier)
		l.began, l.clock = w.now, r.state.Now().Clock+w.now-r.clockAt
		l.beat()
		if r.state.Epoch() != 0 {
			l.serve()
			return
		}
		l.decide(&statev1.Command{Operation: &statev1.Command_BeginEpoch{BeginEpoch: &statev1.BeginEpoch{}}}, l.serve)
	})
	return l
}

func (l *leader) serve() {
	l.open, l.judged = true, l.w.now
	l.wakePlanner()
	l.wakeClock()
}

// after plans a step that ends with the term.
func (l *leader) after(wait time.Duration, run func()) {
	l.w.after(l.process, wait, func() {
		if !l.over {
			run()
		}
	})
}

func (l *leader) beat() {
	l.after(liveness.StepEvery, l.beat)
	if l.pulse(); l.open && !l.over {
		l.dropSilentNodes()
		l.judgeSilence()
	}
}

func (l *leader) state() *fsm.State { return l.replica.state }

func (l *leader) now() fsm.Moment {
	return fsm.NewMoment(firstDay.Add(l.w.now+l.replica.host.skew), l.clock+l.w.now-l.began)
}

func (l *leader) leadership() ids.Leadership {
	return ids.Leadership{Epoch: l.state().Epoch(), Term: l.term}
}

// changed wakes those who watch what an entry has touched.
func (l *leader) changed(changes fsm.Changes) {
	l.wakePlanner()
	l.wakeClock()
	for _, s := range l.nodes {
		if slices.Contains(changes.Nodes, s.told.Node) {
			s.wake()
		}
	}
	l.watches = slices.DeleteFunc(l.watches, func(watch *eventWatch) bool { return watch.end.closed })
	for _, watch := range l.watches {
		if slices.Contains(changes.Masters, watch.app) {
			watch.wake()
		}
	}
}

// decide commits a duty's decision, and goes on unless the term has ended.
func (l *leader) decide(cmd *statev1.Command, then func()) {
	l.propose(cmd, func(error) {
		if !l.over {
			then()
		}
	})
}

func (l *leader) schedule() {
	if l.replan = l.granting; l.open && !l.over && !l.granting {
		l.grant()
	}
}

func (l *leader) grant() {
	l.granting = true
	plan := l.planner.Plan(l.state(), l.now().Clock)
	l.auditPlan(plan, true)
	if batch := plan.Command(); batch != nil {
		l.decide(batch, l.grant)
	} else {
		l.preempt(l.planner.Preempt(l.state(), plan, l.now().Clock))
	}
}

func (l *leader) preempt(round scheduler.Plan) {
	l.auditPlan(round, false)
	rest := func() {
		if l.granting = false; l.replan {
			l.wakePlanner()
		} else if now := l.now().Clock; round.Wake != 0 && (l.planAlarm <= now || round.Wake < l.planAlarm) {
			l.planAlarm = round.Wake
			l.after(max(0, round.Wake-now), l.schedule)
		}
	}
	if round.Command() == nil {
		rest()
	} else {
		l.decide(round.Command(), rest)
	}
}

// noticeReadiness follows each call that may have made a node ready.
func (l *leader) noticeReadiness() {
	select {
	case <-l.heard.Changed():
		l.wakePlanner()
	default:
	}
}

func (l *leader) judgeSilence() {
	if l.verdictsOut > 0 {
		return
	}
	verdicts := l.judge.Step(l.state(), l.heard, l.w.now-l.judged)
	l.judged, l.verdictsOut = l.w.now, len(verdicts)
	for _, verdict := range verdicts {
		l.decide(verdict, func() { l.verdictsOut-- })
	}
}

func (l *leader) keepTime() {
	if !l.open || l.over || l.ticking {
		return
	}
	switch wait, pending := steps.UntilTick(l.state(), l.w.keep, l.now().Clock); {
	case !pending:
	case wait == 0:
		l.ticking = true
		l.decide(&statev1.Command{Operation: &statev1.Command_Tick{Tick: l.w.keep}}, func() {
			l.ticking = false
			l.keepTime()
		})
	case l.alarm <= l.w.now || l.w.now+wait < l.alarm:
		l.alarm = l.w.now + wait
		l.after(wait, l.keepTime)
	}
}
