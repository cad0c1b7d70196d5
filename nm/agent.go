package nm

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/plyard/plyard/nm/internal/localize"
	"github.com/plyard/plyard/nm/reconcile"
	"github.com/plyard/plyard/rpc/ids"
	"github.com/plyard/plyard/rpc/leader"
	"github.com/plyard/plyard/rpc/plyardv1"
	"github.com/plyard/plyard/rpc/wait"
)

// An agent is one run of a NodeManager. All its goroutines meet in step.
type agent struct {
	*machine
	log    *slog.Logger
	leader *leader.Conn

	ctx     context.Context // Ends with the run.
	workers sync.WaitGroup
	saved   savedPeers

	mu        sync.Mutex
	changed   chan struct{} // Closed and replaced by each step.
	node      *reconcile.Node
	transfers map[ids.Container]*transfer
	contact   contact
	pace      time.Duration    // Of its heartbeats, as a leader last gave it.
	replicas  []string         // Their gRPC addresses, as a leader last gave them.
	health    *plyardv1.Health // Nil until the checks have answered.
	sample    sample

	traits      *plyardv1.Traits
	traitsWhole bool // Each provider has answered or failed, in this run or an earlier one.
}

// contact is the span for which the current stream has given all of the node's grants. Without
// such a stream it is zero.
type contact struct {
	since, last time.Time
	wanted      bool // A call waits to hear from the leader, so a heartbeat is due.
}

func newAgent(ctx context.Context, m *machine, conn *leader.Conn) *agent {
	return &agent{
		machine:   m,
		log:       m.config.Logger,
		leader:    conn,
		ctx:       ctx,
		changed:   make(chan struct{}),
		pace:      plyardv1.UsualPace,
		transfers: map[ids.Container]*transfer{},
	}
}

// recover tells a new node what the last run left.
func (a *agent) recover() error {
	highest, err := a.dir.Leadership()
	if err != nil {
		return err
	}
	records, err := a.dir.Records()
	if err != nil {
		return err
	}
	found := map[ids.Container]reconcile.Found{}
	for id, record := range records {
		found[id] = reconcile.Found{Record: record}
		if record.Start != nil {
			for _, file := range record.Start.Files {
				a.cache.Hold(id, a.cacheItem(file))
			}
			a.warn(localize.Hold(a.cache, id, a.dir.Folder(id)), "cannot tell which local resources a container uses", "container", id)
		}
	}
	for _, c := range a.runner.List() {
		found[c.ID] = reconcile.Found{
			Record: records[c.ID], Launched: true, Started: hasStarted(c), Exit: endingOf(c.Exit), EarlierBoot: c.EarlierBoot,
		}
	}
	a.warn(a.dir.Sweep(func(id ids.Container) bool {
		_, held := found[id]
		return held
	}), "cannot clear away all that earlier containers left")

	a.node = reconcile.New(highest)
	a.node.Devices = a.config.Devices
	a.step(func() {
		for id, f := range found {
			a.node.Restore(id, f)
		}
	})
	if len(found) > 0 {
		a.log.Info("took over the containers of an earlier run", "count", len(found))
	}
	return nil
}

// step makes a change under the lock, begins the actions that follow, and wakes whoever waits. Once
// the run is over it does nothing and returns false, so that work which the shutdown cut short is
// not taken for work that failed.
func (a *agent) step(change func()) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.ctx.Err() != nil {
		return false
	}
	change()
	for _, action := range a.node.Actions() {
		a.begin(action)
	}
	close(a.changed)
	a.changed = make(chan struct{})
	return true
}

// look calls read under the lock, and returns a channel that the next step closes.
func (a *agent) look(read func()) <-chan struct{} {
	a.mu.Lock()
	defer a.mu.Unlock()
	read()
	return a.changed
}

// await returns once holds, which is called under the lock, is true.
func (a *agent) await(ctx context.Context, holds func() bool) error {
	for {
		var held bool
		changed := a.look(func() { held = holds() })
		if held {
			return nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// wait returns when every goroutine has ended. The run is over by then.
func (a *agent) wait() {
	a.look(func() {}) // A step that began in time may still be adding workers.
	a.workers.Wait()
}

func (a *agent) warn(err error, message string, details ...any) {
	if err != nil && a.ctx.Err() == nil {
		a.log.Warn(message, append(details, "error", err)...)
	}
}

// backOff returns the pause after a transfer's n-th failure.
func backOff(failures int) time.Duration {
	return wait.Doubled(100*time.Millisecond, failures-1, 5*time.Second)
}
