package sim

import (
	"slices"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/plyard/plyard/rm/steps"
)

var (
	errReset    = status.Error(codes.Unavailable, "the connection was reset")
	errRefused  = status.Error(codes.Unavailable, "the connection was refused")
	errNoAnswer = status.Error(codes.Unavailable, "there was no answer in time")
)

// MostNodes is the largest cluster that is simulated.
const MostNodes = 50

const mostHosts = MostNodes + 5 + 2 // with the replicas, the client and the operator

// A host is a machine as the network and the calendar see it.
type host struct {
	name   string
	number int
	// cutUntil says, by the other host's number, until when nothing that this one sends gets there.
	cutUntil [mostHosts]time.Duration
	skew     time.Duration // of its wall clock
}

func (w *world) addHost(name string) *host {
	h := &host{name: name, number: len(w.hosts)}
	w.hosts = append(w.hosts, h)
	return h
}

func (w *world) cut(from, to *host, span time.Duration) {
	if from != to {
		from.cutUntil[to.number] = max(from.cutUntil[to.number], w.now+span)
	}
}

func (w *world) isolate(h *host, span time.Duration) {
	for _, other := range w.hosts {
		w.cut(h, other, span)
		w.cut(other, h, span)
	}
}

// outage returns for how much longer nothing gets from one host to another.
func (w *world) outage(from, to *host) time.Duration { return max(from.cutUntil[to.number]-w.now, 0) }

func (w *world) latency() time.Duration {
	if w.lossiness > 0 && w.chance(w.lossiness) {
		return w.between(10*time.Millisecond, 5*time.Second)
	}
	return w.between(100*time.Microsecond, 2*time.Millisecond)
}

// mishap reports whether a lossy network spoils one message.
func (w *world) mishap() bool { return w.lossiness > 0 && w.chance(w.lossiness/3) }

// transmit carries one message of a call. It may be lost, doubled, overtaken, or outlast a partition.
func (w *world) transmit(from *host, to *process, deliver func()) {
	outage := w.outage(from, to.host)
	if outage > 0 && w.chance(0.8) || w.mishap() {
		return
	}
	w.after(to, outage+w.latency(), deliver)
	if w.mishap() {
		w.after(to, outage+w.between(time.Millisecond, 20*time.Second), deliver)
	}
}

// A reply answers a call.
type reply[R any] func(R, error)

func (r reply[R]) fail(err error) {
	var none R
	r(none, err)
}

// call makes one try at a unary call. done runs exactly once, and serve any number of times.
func call[R any](w *world, from, to *process, patience time.Duration, serve func(reply[R]), done reply[R]) {
	answered := false
	var once reply[R] = func(answer R, err error) {
		if !answered {
			answered = true
			done(answer, err)
		}
	}
	var answer reply[R] = func(answer R, err error) {
		w.transmit(to.host, from, func() { once(answer, steps.Coded(err)) })
	}
	w.after(from, patience, func() { once.fail(errNoAnswer) })
	if to.dead {
		answer.fail(errRefused)
		return
	}
	w.transmit(from.host, to, func() { serve(answer) })
}

// An end is one side of a stream. As with gRPC, messages arrive in order and once, or the stream breaks.
type end struct {
	w       *world
	owner   *process
	peer    *end
	closed  bool
	arrival time.Duration // of the last message that it sent
	// onBreak is called if the stream ends other than by this end's own close.
	onBreak func(error)
}

func (w *world) dial(from, to *process) (near, far *end) {
	near, far = &end{w: w, owner: from}, &end{w: w, owner: to}
	near.peer, far.peer = far, near
	for _, e := range []*end{near, far} {
		e.owner.ends = append(slices.DeleteFunc(e.owner.ends, func(e *end) bool { return e.closed }), e)
	}
	if to.dead {
		far.close(errRefused)
	}
	return near, far
}

func (e *end) send(deliver func()) {
	if e.closed {
		return
	}
	if e.w.mishap() {
		e.close(errReset)
		e.w.soon(e.owner, func() { e.broken(errReset) })
		return
	}
	e.carry(func() {
		if !e.peer.closed {
			deliver()
		}
	})
}

func (e *end) close(why error) {
	if e.closed {
		return
	}
	e.closed = true
	e.carry(func() {
		if !e.peer.closed {
			e.peer.closed = true
			e.peer.broken(why)
		}
	})
}

func (e *end) broken(why error) {
	if e.onBreak != nil {
		e.onBreak(why)
	}
}

func (e *end) carry(arrive func()) {
	w := e.w
	e.arrival = max(e.arrival, w.now+w.outage(e.owner.host, e.peer.owner.host)+w.latency())
	w.after(e.peer.owner, e.arrival-w.now, arrive)
}
