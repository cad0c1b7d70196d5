package sim

import (
	"errors"
	"slices"
	"strconv"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/plyard/plyard/nm/reconcile"
	"github.com/plyard/plyard/rm/steps"
	"github.com/plyard/plyard/rpc/am"
	"github.com/plyard/plyard/rpc/ids"
	pb "github.com/plyard/plyard/rpc/plyardv1"
)

// As in package am.
const (
	startTimeout   = 10 * time.Second
	locateInterval = 3 * time.Second
	stalePause     = 100 * time.Millisecond
)

// A master is the process of one attempt. It stands for am.Run.
type master struct {
	*seeker
	claim   *claim
	attempt ids.Attempt
	loop    *loop // nil while it registers
	beating bool
	// troubled says that a fault has struck this very process.
	troubled bool
}

// A loop carries out one Core's decisions.
type loop struct {
	*master
	core                *am.Core
	after               uint64 // the last event received
	watch               *end
	locating, finishing bool
}

func startMaster(c *claim) *master {
	w, attempt := c.machine.w, c.ID.Attempt()
	m := &master{seeker: &seeker{w: w, process: w.spawn(string(attempt), c.machine.host)}, claim: c, attempt: attempt}
	m.process.machine, m.process.claim = c.machine, c
	m.onDoubt = func() {
		if l := m.loop; l != nil && l.watch != nil {
			l.rewatch(errNoAnswer)
		}
	}
	w.after(m.process, w.between(5*time.Millisecond, 500*time.Millisecond), m.begin)
	w.every(m.process, heartbeatEvery, m.heartbeat)
	return m
}

func (m *master) exit(err error) {
	m.w.note(m.process, "exits: %v", err)
	if err != nil {
		m.claim.end(exitedWith(1))
	} else {
		m.claim.end(exitedWith(0))
	}
}

func (m *master) register(done reply[*pb.RegisterResponse]) {
	ask(m.seeker, func(l *leader, answer reply[*pb.RegisterResponse]) { l.register(m.attempt, answer) }, done)
}

func (m *master) begin() {
	m.register(func(registered *pb.RegisterResponse, err error) {
		l := &loop{master: m}
		if err == nil {
			l.core, err = am.NewCore(m.w.jobOf(m.attempt.App()).begin, registered, strconv.FormatUint(m.w.Uint64(), 36))
		}
		if err != nil {
			m.exit(err)
			return
		}
		m.w.note(m.process, "has registered at revision %d", registered.GetRegistration().GetRevision())
		m.loop, l.after = l, registered.GetRegistration().GetAcknowledged()+uint64(len(registered.GetEvents()))
		l.watchEvents()
		l.turn(func() {})
	})
}

func (m *master) heartbeat() {
	if m.beating {
		return
	}
	m.beating = true
	ask(m.seeker, func(l *leader, answer reply[none]) { l.hearMaster(m.attempt, answer) }, func(_ none, err error) {
		if m.beating = false; status.Code(err) == codes.Aborted && m.loop != nil {
			m.loop.fail(err)
		}
	})
}

// listening is false once the loop reads no more of what is posted to it.
func (l *loop) listening() bool { return l.loop == l && !l.finishing }

func (l *loop) fail(err error) {
	if l.listening() {
		l.exit(err)
	}
}

func (l *loop) watchEvents() {
	if !l.listening() {
		return
	}
	r, after := l.leader(), l.after
	near, far := l.w.dial(l.process, r.process)
	l.watch, near.onBreak = near, l.rewatch
	near.send(func() {
		if leader := r.serving(); leader != nil {
			leader.watchEvents(l.attempt, after, far, l.receive)
		} else {
			far.close(errFollower)
		}
	})
}

func (l *loop) rewatch(why error) {
	l.watch.onBreak = nil
	l.watch.close(why)
	if l.watch = nil; status.Code(why) != codes.Unavailable {
		l.fail(why)
		return
	}
	l.doubt(l.known)
	l.w.after(l.process, l.w.between(10*time.Millisecond, time.Second), l.watchEvents)
}

func (l *loop) receive(events []*pb.Event) {
	l.after = events[len(events)-1].GetSequence()
	l.w.note(l.process, "gets events %d to %d", events[0].GetSequence(), l.after)
	l.turn(func() { l.core.Events(events) })
}

// turn tells the core something, and carries out what it decides.
func (l *loop) turn(tell func()) {
	if !l.listening() {
		return
	}
	tell()
	d := l.core.Decide()
	if d.Commit != nil {
		l.commit(d.Commit)
	}
	for _, s := range d.Starts {
		l.start(s)
	}
	for _, timer := range d.Timers {
		l.w.after(l.process, timer.Delay, func() { l.turn(func() { l.core.Wake(timer.Wake) }) })
	}
	if d.Locate {
		l.locate()
	}
	switch {
	case errors.Is(d.Err, am.ErrStale):
		l.w.note(l.process, "registers again: %v", d.Err)
		l.loop = nil
		l.w.after(l.process, stalePause, l.begin)
	case d.Err != nil:
		l.exit(d.Err)
	case d.Finish != nil:
		l.finishing = true
		finish := func(leader *leader, answer reply[none]) {
			leader.change(callerOf(l.attempt), steps.Finish(l.attempt, d.Finish), answer.fail)
		}
		ask(l.seeker, finish, func(_ none, err error) { l.exit(err) })
	}
}

func (l *loop) commit(request *pb.CommitRequest) {
	ask(l.seeker, func(leader *leader, answer reply[none]) { leader.commitMaster(l.attempt, request, answer) }, func(_ none, err error) {
		l.w.note(l.process, "has committed revision %d: %v", request.GetRevision(), err)
		l.turn(func() { l.core.Committed(err) })
	})
}

func (l *loop) start(s am.Start) {
	w := l.w
	a := w.machines[slices.IndexFunc(w.machines, func(m *machine) bool { return m.name == s.Node })].agent
	caller := reconcile.Caller{Epoch: w.latest.Epoch(), Attempt: l.attempt}
	call(w, l.process, a.process, startTimeout, func(answer reply[none]) { a.serveStart(caller, s.Request, answer) }, func(_ none, err error) {
		l.turn(func() { l.core.Started(s, err) })
	})
}

func (l *loop) locate() {
	if l.locating {
		return
	}
	l.locating = true
	l.register(func(registered *pb.RegisterResponse, _ error) {
		l.turn(func() { l.core.Located(registered.GetContainers()) })
		l.w.after(l.process, locateInterval, func() { l.locating = false })
	})
}
