package am

import (
	"context"
	"errors"
	"fmt"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/plyard/plyard/rpc/ids"
	"github.com/plyard/plyard/rpc/plyardv1"
	"github.com/plyard/plyard/rpc/validate"
)

// ErrStale means that a [Core] no longer knows the application. Register again and make a new one.
var ErrStale = errors.New("the application has changed since this master registered")

// A Core is a master without its connections. Tell it what happened, then carry out what
// [Core.Decide] returns. The same calls always give the same decisions.
type Core struct {
	app     *App
	handler Handler
	nonce   string

	revision     uint64 // of the latest commit that succeeded
	acknowledged uint64 // by the latest commit that was sent
	handled      uint64 // the latest event that the handler has had

	// The handler runs ahead of the cluster by these changes. They are committed in order, one at a time.
	sending *change
	queue   []*change

	nodes     map[ids.Node]*node
	stirred   []ids.Node // nodes that may have a start to make
	refusals  int        // those in the checkpoint
	finishing bool
	out       Decisions
}

// Decisions are what a [Core] wants done. Each is given once.
type Decisions struct {
	// Commit is to be repeated until the leader answers. The answer goes to [Core.Committed].
	Commit *plyardv1.CommitRequest
	// Finish is to be repeated until the leader answers. Nothing follows it.
	Finish *plyardv1.FinishRequest
	// Starts are to be tried once each, side by side. Their answers go to [Core.Started].
	Starts []Start
	// Timers go to [Core.Wake] when they are due.
	Timers []Timer
	// Jobs come from [App.Go].
	Jobs []func(context.Context, *Link)
	// Locate says that a node may have moved: register again, and give the containers to [Core.Located].
	Locate bool
	// Progress, if set, is for the heartbeats from now on.
	Progress *float64
	// Notes are lines for the master's log.
	Notes []string
	// Err, if set, ends this Core. It may wrap [ErrAttemptOver] or [ErrStale].
	Err error
}

// A Timer is a turn to run later.
type Timer struct {
	Delay time.Duration
	Wake  func()
}

// NewCore begins a master from a whole registration, with its messages merged into one, and handles
// the events in it. The nonce goes into request ids; no other Core of the application may share it.
func NewCore(begin Begin, registered *plyardv1.RegisterResponse, nonce string) (*Core, error) {
	r := registered.GetRegistration()
	c := &Core{
		app: restore(registered), nonce: nonce, nodes: map[ids.Node]*node{},
		revision: r.GetRevision(), acknowledged: r.GetAcknowledged(), handled: r.GetAcknowledged(),
	}
	c.Located(registered.GetContainers())
	inherited := c.app.Containers()
	var err error
	if c.handler, err = begin(c.app); err != nil {
		return nil, err
	}
	c.endTurn()
	for _, container := range inherited {
		if _, refused := c.app.checkpoint[refusalKey(container.ID)]; refused {
			c.refusals++
		} else if container.Task != "" {
			c.enqueueStart(container.ID)
		}
	}
	c.Events(registered.GetEvents())
	return c, nil
}

// Events gives each event a turn, and skips those that have had one.
func (c *Core) Events(events []*plyardv1.Event) {
	for _, e := range events {
		switch {
		case c.over() || e.GetSequence() <= c.handled:
		case e.GetSequence() > c.handled+1:
			c.out.Err = fmt.Errorf("%w: event %d came after event %d", ErrStale, e.GetSequence(), c.handled)
		default:
			c.handled++
			c.app.turn.acknowledge = c.handled
			c.handle(e)
			c.endTurn()
		}
	}
}

func (c *Core) handle(e *plyardv1.Event) {
	id := ids.Container(e.GetContainer().GetId())
	if e.GetKind() == plyardv1.EventKind_EVENT_KIND_GRANTED {
		c.app.hold(e.GetContainer())
		c.locate(e.GetContainer())
		if known := c.app.asks[ids.Ask(e.GetContainer().GetAskId())]; known != nil {
			known.seen++
		}
	}
	container := c.app.containers[id]
	if container == nil {
		return
	}
	e = proto.CloneOf(e)
	// The event may have been sent before the assignment was committed.
	e.Container.Task = container.Task
	if e.GetKind() == plyardv1.EventKind_EVENT_KIND_ENDED {
		delete(c.app.containers, id)
		if ending := e.GetContainer().GetEnding(); ending != nil && container.unsent {
			ending.NeverRan = true
		}
		c.recallRefusal(e.GetContainer())
	}
	c.handler.Handle(e)
}

// Wake runs f as a turn.
func (c *Core) Wake(f func()) {
	if !c.over() {
		f()
		c.endTurn()
	}
}

func (c *Core) over() bool { return c.app.finish != nil || c.out.Err != nil }

func (c *Core) endTurn() {
	if n := len(c.queue); n == 0 || !c.queue[n-1].absorb(c.app.turn) {
		c.queue = append(c.queue, c.app.turn)
	}
	c.app.turn = newChange()
}

// Committed takes the leader's answer to the latest [Decisions.Commit].
func (c *Core) Committed(err error) {
	sent := c.sending
	c.sending = nil
	switch status.Code(err) {
	case codes.OK:
		c.revision++
		c.follow(sent)
	case codes.FailedPrecondition:
		c.out.Err = fmt.Errorf("%w: %s", ErrStale, status.Convert(err).Message())
	case codes.InvalidArgument, codes.ResourceExhausted:
		// An outcome reached since then rests on the turns that were refused.
		c.app.finish = nil
		c.app.fail(status.Convert(err).Message())
	default:
		c.out.Err = callError("commit", err)
	}
}

// follow lets out what was waiting for a change to be committed.
func (c *Core) follow(committed *change) {
	for _, id := range committed.starts {
		c.enqueueStart(id)
	}
	c.out.Timers = append(c.out.Timers, committed.timers...)
	c.out.Jobs = append(c.out.Jobs, committed.jobs...)
}

// Decide returns what there is to do now.
func (c *Core) Decide() Decisions {
	c.dispatchStarts()
	for c.sending == nil && len(c.queue) > 0 && !c.over() {
		next := c.queue[0]
		c.queue[0], c.queue = nil, c.queue[1:]
		if next.needsCommit() {
			c.send(next)
		} else {
			c.follow(next)
		}
	}
	out := c.out
	c.out = Decisions{Err: out.Err}
	if c.over() {
		out = Decisions{Notes: out.Notes, Err: out.Err}
	}
	// The commit in flight may yet show that the outcome was reached from a stale state.
	if c.app.finish != nil && out.Err == nil && c.sending == nil && !c.finishing {
		out.Finish, c.finishing = c.app.finish, true
	}
	out.Progress, c.app.progress = c.app.progress, nil
	return out
}

func (c *Core) send(next *change) {
	c.acknowledged = max(c.acknowledged, next.acknowledge)
	r := next.request()
	r.Revision, r.Acknowledge = c.revision+1, c.acknowledged
	r.RequestId = fmt.Sprintf("%s-%d", c.nonce, r.GetRevision())
	if err := validate.Commit(r); err != nil {
		c.app.fail("the master made a change that cannot be committed: " + err.Error())
		return
	}
	c.sending, c.out.Commit = next, r
}

// callError says which call failed, and marks the failure that ends an attempt.
func callError(what string, err error) error {
	if status.Code(err) == codes.Aborted {
		return fmt.Errorf("%w: %s", ErrAttemptOver, status.Convert(err).Message())
	}
	return fmt.Errorf("cannot %s: %w", what, err)
}
