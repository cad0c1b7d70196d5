package sim

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"syscall"
	"time"

	"github.com/plyard/plyard/nm/reconcile"
	"github.com/plyard/plyard/rpc/ids"
	pb "github.com/plyard/plyard/rpc/plyardv1"
)

// As in package nm.
const (
	stopGrace     = 2 * time.Second
	masterGrace   = 5 * time.Second
	grantPatience = 3 * time.Second
	startPatience = 10 * time.Second
)

// An agent is one run of a NodeManager. It stands for the loops of package nm.
type agent struct {
	*machine
	link
	process   *process
	node      *reconcile.Node
	waiters   []waiter
	cancelled map[ids.Container]bool // Its Prepare or Store under way is to stop.
	// wake has the agent look at the machine, and at whether there is something to say.
	wake func()
}

type waiter struct {
	holds func() bool
	then  func()
}

func (m *machine) startAgent() {
	w := m.w
	a := &agent{machine: m, process: w.spawn(string(m.name), m.host), node: reconcile.New(m.leadership), cancelled: map[ids.Container]bool{}}
	a.process.machine, a.wake, m.agent = m, w.waker(a.process, a.look), a
	found := map[ids.Container]reconcile.Found{}
	for id, record := range m.records {
		found[id] = reconcile.Found{Record: throughDisk(record)}
	}
	for id, c := range m.claims {
		found[id] = reconcile.Found{Record: found[id].Record, Launched: true, Started: c.started, Exit: c.exit, EarlierBoot: c.kernel != m.kernel}
	}
	w.note(a.process, "starts, and finds %d containers", len(found))
	for _, id := range slices.Sorted(maps.Keys(found)) {
		a.node.Restore(id, found[id])
	}
	a.act()
	a.followLeader()
}

// throughDisk returns what a restart reads of a saved record.
func throughDisk(saved reconcile.Record) (read *reconcile.Record) {
	data, err := json.Marshal(saved)
	if err = cmp.Or(err, json.Unmarshal(data, &read)); err != nil {
		panic(err)
	}
	return read
}

// act follows each change to the node.
func (a *agent) act() {
	for _, action := range a.node.Actions() {
		a.begin(action)
	}
	a.wake()
}

// await runs then as a step of its own once holds is true.
func (a *agent) await(holds func() bool, then func()) {
	a.waiters = append(a.waiters, waiter{holds, then})
	a.wake()
}

func (a *agent) look() {
	a.waiters = slices.DeleteFunc(a.waiters, func(waiter waiter) bool {
		held := waiter.holds()
		if held {
			a.w.soon(a.process, waiter.then)
		}
		return held
	})
	a.speak()
}

// work takes steps one after another, each within some time, so that a crash can fall between any two.
func (a *agent) work(what string, id ids.Container, most time.Duration, parts ...func()) {
	a.w.after(a.process, a.w.between(100*time.Microsecond, most), func() {
		if parts[0](); len(parts) > 1 {
			a.w.stalk(a.process)
			a.work(what, id, time.Millisecond, parts[1:]...)
			return
		}
		a.w.note(a.process, "has %s %s", what, id)
		a.act()
	})
}

func (a *agent) begin(action reconcile.Action) {
	const quick, slow = 20 * time.Millisecond, time.Second
	switch do := action.(type) {
	case reconcile.Save:
		var err error
		a.work("saved", do.ID, quick, func() { err = a.save(do) }, func() { a.node.Saved(do.ID, err) })
	case reconcile.Prepare:
		a.work("prepared", do.ID, slow, func() { a.node.Prepared(do.ID, a.prepare(do.ID)) })
	case reconcile.Launch:
		a.work("launched", do.ID, quick, func() { a.launch(do) }, func() { a.watch(do.ID) })
	case reconcile.Watch:
		a.watch(do.ID)
	case reconcile.Resize:
		var err error
		a.work("resized", do.ID, quick, func() { err = a.resize(do) }, func() { a.node.Resized(do, err) })
	case reconcile.Linger:
		c, until := a.claims[do.ID], a.w.now+masterGrace
		a.await(func() bool { return c.exit != nil || a.w.now >= until }, func() { a.work("waited for", do.ID, quick, func() { a.node.Lingered(do.ID) }) })
	case reconcile.Stop:
		var inTime bool
		a.work("stopped", do.ID, quick, func() { inTime = a.stop(a.claims[do.ID]) }, func() { a.node.Stopped(do.ID, inTime) })
	case reconcile.Store:
		delete(a.cancelled, do.ID)
		// Results go to the leader, so they wait for one.
		a.await(func() bool { return a.contactSince != 0 || a.cancelled[do.ID] }, func() {
			a.work("stored", do.ID, slow, func() { a.node.Stored(do.ID, reconcile.Kept{}) })
		})
	case reconcile.Hurry:
	case reconcile.Cancel:
		a.cancelled[do.ID] = true
	case reconcile.Remove:
		a.work("removed", do.ID, quick, func() { delete(a.records, do.ID) }, func() { a.remove(do.ID) }, func() { a.node.Removed(do.ID) })
	default:
		panic(fmt.Sprintf("the simulation cannot carry out a %T", action))
	}
}

func (m *machine) save(do reconcile.Save) error {
	if m.diskFull {
		return errDiskFull
	}
	m.records[do.ID] = do.Record
	return nil
}

func (a *agent) prepare(id ids.Container) (failure *pb.Ending) {
	if a.diskFull || a.cancelled[id] {
		return reconcile.NeverRan(pb.Cause_CAUSE_NODE_FAULT, "its folder could not be made")
	}
	return nil
}

func (a *agent) watch(id ids.Container) {
	c := a.claims[id]
	a.await(func() bool { return c.started || c.exit != nil }, func() {
		if c.started {
			a.node.Started(id)
			a.act()
		}
		a.await(func() bool { return c.exit != nil }, func() {
			a.node.Exited(id, c.exit)
			a.act()
		})
	})
}

func (a *agent) resize(do reconcile.Resize) error {
	c := a.claims[do.ID]
	if !c.running() || do.To.MemoryMiB < c.Size.MemoryMiB && a.w.chance(0.3) {
		return errors.New("it has ended, or uses more memory than that")
	}
	c.Size = do.To
	a.w.observeGrowth(a.machine)
	return nil
}

func (a *agent) stop(c *claim) (inTime bool) {
	c.signal(syscall.SIGTERM)
	a.w.after(a.process, stopGrace, func() { c.signal(syscall.SIGKILL) })
	return c.running()
}

// remove leaves a claim whose processes run, as the runner does.
func (m *machine) remove(id ids.Container) {
	if c := m.claims[id]; c != nil && c.exit != nil {
		delete(m.claims, id)
	}
}

// serveStart answers a master's StartContainer.
func (a *agent) serveStart(caller reconcile.Caller, request *pb.StartContainerRequest, answer reply[none]) {
	id, began := ids.Container(request.GetContainerId()), a.w.now
	var err error
	a.await(func() bool {
		err = a.node.Admit(caller, id)
		if !errors.Is(err, reconcile.ErrTooEarly) || a.contactLast-max(began, a.contactSince) >= grantPatience {
			return true
		}
		err = errNoAnswer
		return a.w.now-began >= startPatience
	}, func() {
		if err == nil {
			err = a.node.Start(caller, id, request.GetCommand())
			a.act()
		}
		a.w.note(a.process, "is asked by %s to start %s: %v", caller.Attempt, id, err)
		a.await(func() bool { return err != nil || a.node.Durable(id) }, func() { answer(none{}, reconcile.Coded(id, err)) })
	})
}
