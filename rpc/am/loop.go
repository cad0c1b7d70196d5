package am

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/plyard/plyard/rpc/plyardv1"
	"github.com/plyard/plyard/rpc/wait"
)

const (
	// locateInterval spaces out registrations that only look for a node's address.
	locateInterval = 3 * time.Second
)

// A loop carries out a Core's decisions. The goroutine in run owns the Core and the fields after
// it; the others make the calls, and post their results to it.
type loop struct {
	*master
	rm           plyardv1.MasterServiceClient
	conversation *Conversation
	ctx          context.Context
	cancel       context.CancelFunc
	group        sync.WaitGroup
	inbox        chan func()
	// pulse rises when the loop takes up work and when it is done, so it is odd while a turn runs.
	pulse    atomic.Uint64
	headroom atomic.Pointer[plyardv1.Resources]

	core     *Core
	timers   map[*time.Timer]bool
	locating bool
	err      error
}

func newLoop(ctx context.Context, m *master) *loop {
	l := &loop{master: m, rm: plyardv1.NewMasterServiceClient(m.leader), inbox: make(chan func()), timers: map[*time.Timer]bool{}}
	l.conversation = NewConversation(m.leader)
	l.ctx, l.cancel = context.WithCancel(ctx)
	return l
}

func (l *loop) stop() {
	l.cancel()
	for timer := range l.timers {
		timer.Stop()
	}
	l.group.Wait()
}

// post has the loop run f, and reports false if the loop has ended.
func (l *loop) post(f func()) bool {
	select {
	case l.inbox <- f:
		return true
	case <-l.ctx.Done():
		return false
	}
}

func (l *loop) fail(what string, err error) {
	l.post(func() { l.err = callError(what, err) })
}

func (l *loop) run() error {
	for l.err == nil {
		var d Decisions
		l.work(func() { d = l.core.Decide() })
		l.carryOut(d)
		if d.Err != nil {
			return d.Err
		}
		if d.Finish != nil {
			return l.finish(d.Finish)
		}
		select {
		case f := <-l.inbox:
			l.work(f)
		case <-l.ctx.Done():
			return l.ctx.Err()
		}
	}
	return l.err
}

// work runs code that may call the handler.
func (l *loop) work(f func()) {
	l.pulse.Add(1)
	f()
	l.pulse.Add(1)
}

func (l *loop) carryOut(d Decisions) {
	for _, line := range d.Notes {
		l.note(line)
	}
	if d.Progress != nil {
		l.progress.Store(d.Progress)
	}
	if d.Commit != nil {
		l.group.Go(func() { l.commit(d.Commit) })
	}
	for _, s := range d.Starts {
		l.group.Go(func() { l.start(s) })
	}
	for _, t := range d.Timers {
		l.after(t)
	}
	for _, job := range d.Jobs {
		l.group.Go(func() { job(l.ctx, &Link{l}) })
	}
	if d.Locate {
		l.locate()
	}
}

func (l *loop) commit(request *plyardv1.CommitRequest) {
	err := l.conversation.Commit(l.ctx, request)
	l.post(func() { l.core.Committed(err) })
}

// finish leaves the inbox unread: once the application has ended, the other calls fail with ABORTED.
func (l *loop) finish(request *plyardv1.FinishRequest) error {
	defer l.leader.Hurry()()
	if _, err := l.rm.Finish(l.ctx, request); err != nil {
		return callError("finish the application", err)
	}
	return nil
}

func (l *loop) start(s Start) {
	err := l.nodes.call(l.ctx, endpoint{s.Node, s.Address}, func(ctx context.Context, node plyardv1.ContainerServiceClient) error {
		_, err := node.StartContainer(ctx, s.Request)
		return err
	})
	l.post(func() { l.core.Started(s, err) })
}

func (l *loop) after(t Timer) {
	var timer *time.Timer
	timer = time.AfterFunc(t.Delay, func() {
		l.post(func() {
			delete(l.timers, timer)
			l.core.Wake(t.Wake)
		})
	})
	l.timers[timer] = true
}

func (l *loop) locate() {
	if l.locating {
		return
	}
	l.locating = true
	l.group.Go(func() {
		// A failure that matters also reaches the heartbeat.
		if registered, err := l.register(l.ctx); err == nil {
			l.post(func() { l.core.Located(registered.GetContainers()) })
		}
		wait.For(l.ctx, locateInterval)
		l.post(func() { l.locating = false })
	})
}

// heartbeat is silent while a turn blocks. A master whose handler hangs is then replaced like one
// whose process does, instead of holding its application for ever.
func (l *loop) heartbeat() {
	ticker := time.NewTicker(plyardv1.UsualPace)
	defer ticker.Stop()
	var last, told uint64
	for {
		select {
		case <-ticker.C:
		case <-l.ctx.Done():
			return
		}
		pulse := l.pulse.Load()
		blocked := pulse%2 == 1 && pulse == last
		if last = pulse; blocked {
			if told != pulse {
				told = pulse
				l.note("a turn is blocked, so the master sends no heartbeats: move whatever waits to App.Go")
			}
			continue
		}
		reply, err := l.rm.Heartbeat(l.ctx, &plyardv1.HeartbeatRequest{Progress: l.progress.Load()})
		if status.Code(err) == codes.Aborted {
			l.fail("send a heartbeat", err)
			return
		}
		if err == nil {
			l.headroom.Store(reply.GetHeadroom())
			l.leader.Pace(reply.Pace())
			ticker.Reset(reply.Pace())
		}
	}
}

func (l *loop) watch(after uint64) {
	err := l.conversation.Listen(l.ctx, after, func(events []*plyardv1.Event) { l.post(func() { l.core.Events(events) }) })
	l.fail("watch the application's events", err)
}
