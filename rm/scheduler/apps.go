package scheduler

import (
	"cmp"
	"slices"

	"github.com/plyard/plyard/fsm"
	"github.com/plyard/plyard/rpc/ids"
	pb "github.com/plyard/plyard/rpc/plyardv1"
	"github.com/plyard/plyard/rpc/resources"
)

// An app is an application as a pass has left it so far.
type app struct {
	*fsm.App
	user *user
	usage
	// demands is what could be granted now: its master, or else its tasks by priority. Those before
	// next have had their turn in this pass.
	demands   []demand
	next      int
	eventRoom uint64
	// orphan says that it is between masters, with tasks that may run and nobody to look after them.
	orphan    bool
	taskSizes []resources.Resources // that it is known to need
	shellTask resources.Resources   // known before the master asks; zero for any other kind of application
	stale     bool
	turn      slot[*app, wishes]
}

// A demand is containers of one size that an application waits for.
type demand struct {
	app   *app
	ask   *fsm.Ask // nil for its master
	size  resources.Resources
	needs resources.Resources // the part of size that a node must have free
	count uint64
	least bound // of the needs of this demand and those after it

	reservation *fsm.Reservation // a plain one that it holds
	claims      []*fsm.Reservation
	local       bool // a grant of this pass has begun its wait for locality anew
}

func (d *demand) master() bool { return d.ask == nil }

func (d *demand) askID() ids.Ask {
	if d.master() {
		return ""
	}
	return d.ask.ID
}

// readApp replaces what is known of an application.
func (m *Memo) readApp(id ids.App) {
	old, a := m.apps[id], m.newApp(id)
	if old != nil {
		m.unfileApp(old)
		m.count(old, -1)
		m.countTaskSizes(old, -1)
		delete(m.apps, id)
	}
	if a != nil {
		m.apps[id] = a
		m.count(a, 1)
		m.countTaskSizes(a, 1)
		m.fileApp(a)
	}
	stays := old != nil && a != nil && old.user == a.user
	if old != nil && !stays {
		if m.fileUser(old.user); old.user.apps == 0 {
			delete(old.user.leaf.users, old.user.name)
		}
	}
	if stays && old.live == a.live {
		return
	}
	if old != nil && old.live > 0 && old.user.leaf.live == 0 || a != nil && a.live > 0 && a.user.leaf.live == 1 {
		m.activity++
	}
}

// newApp returns nil for an application that has ended and holds nothing.
func (m *Memo) newApp(id ids.App) *app {
	record, load := m.state.App(id), m.state.AppLoad(id)
	if record == nil || record.State.Ended() && load.Containers == 0 {
		return nil
	}
	a := &app{App: record, user: m.userIn(record.Queue(), record.User), eventRoom: record.EventRoom()}
	a.usage = usage{used: load.Allocated, masters: load.Masters, apps: 1}
	if record.State.Ended() {
		return a
	}
	if a.live = 1; record.HasStarted() {
		a.started = 1
	}
	if record.HeldNode != "" {
		a.used, a.masters = a.used.Add(record.MasterSize()), a.masters.Add(record.MasterSize())
	}
	if record.NeedsMaster() {
		a.demands = []demand{{app: a, size: record.MasterSize(), count: 1}}
		a.orphan = a.started > 0 && !m.wasPreempted(record)
	}
	if size := resources.FromProto(record.Submission.TaskSize()); !size.IsZero() {
		a.shellTask = m.state.Counted(m.state.Round(m.state.Queue(record.Queue()), size))
		a.knowTask(a.shellTask)
	}
	for ask := range m.state.OpenAsks(id) {
		a.knowTask(m.state.Counted(ask.Size))
		if record.Attempt().State == pb.AttemptState_ATTEMPT_STATE_RUNNING {
			a.demands, a.asking = append(a.demands, demand{app: a, ask: ask, size: ask.Size, count: ask.Pending()}), 1
		}
	}
	least := nothing
	for i := range slices.Backward(a.demands) {
		d := &a.demands[i]
		d.needs = m.state.Counted(d.size)
		least = least.min(boundOf(d.needs))
		d.least, a.pending = least, a.pending.Add(d.size.Times(int64(d.count)))
	}
	return a
}

// wasPreempted reports whether an application's last master was. Its successor waits its turn, or
// it would take back the next room that falls free.
func (m *Memo) wasPreempted(record *fsm.App) bool {
	if len(record.Attempts) < 2 {
		return false
	}
	c := m.state.Container(record.Attempts[len(record.Attempts)-2].Container)
	return c != nil && c.Ending.GetCause() == pb.Cause_CAUSE_PREEMPTED
}

func (a *app) knowTask(size resources.Resources) {
	if !size.IsZero() && len(a.taskSizes) < keptTaskSizes && !slices.ContainsFunc(a.taskSizes, size.Equal) {
		a.taskSizes = append(a.taskSizes, size)
	}
}

// keptTaskSizes bounds what a flood of different asks can cost.
const keptTaskSizes = 64

// sizes counts the task sizes of the applications that have started, largest first.
type sizes []sizeCount

type sizeCount struct {
	size resources.Resources
	apps int
}

func (m *Memo) countTaskSizes(a *app, sign int) {
	if a.started == 0 {
		return
	}
	for _, size := range a.taskSizes {
		i, found := slices.BinarySearchFunc(m.taskSizes, size, func(s sizeCount, size resources.Resources) int {
			if order := cmp.Or(cmp.Compare(size.MemoryMiB, s.size.MemoryMiB), cmp.Compare(size.VCores, s.size.VCores)); order != 0 || size.Equal(s.size) {
				return order
			}
			return cmp.Compare(size.String(), s.size.String())
		})
		if !found {
			m.taskSizes = slices.Insert(m.taskSizes, i, sizeCount{size: size})
		}
		if m.taskSizes[i].apps += sign; m.taskSizes[i].apps == 0 {
			m.taskSizes = slices.Delete(m.taskSizes, i, i+1)
		}
	}
}

// change is how a pass alters an application.
func (m *Memo) change(a *app, alter func()) {
	if !a.stale {
		a.stale, m.staleApps = true, append(m.staleApps, a)
	}
	m.count(a, -1)
	alter()
	m.count(a, 1)
	m.fileApp(a)
}

// charge counts one container of a demand as granted.
func (m *Memo) charge(d *demand) {
	a := d.app
	m.change(a, func() {
		d.count--
		if a.pending = a.pending.Sub(d.size); !d.master() {
			a.used, a.eventRoom = a.used.Add(d.size), a.eventRoom-1
		} else if a.HeldNode == "" {
			a.used, a.masters = a.used.Add(d.size), a.masters.Add(d.size)
		}
		if a.pending.IsZero() {
			a.asking = 0
		}
		if a.started == 0 {
			a.started = 1
			m.countTaskSizes(a, 1)
		}
	})
}

// demandFor returns what a reservation is for, or nil if that is no longer asked.
func (m *Memo) demandFor(r *fsm.Reservation) *demand {
	if a := m.apps[r.App]; a != nil {
		for i := range a.demands {
			if d := &a.demands[i]; d.askID() == r.Ask && d.count > 0 {
				return d
			}
		}
	}
	return nil
}
