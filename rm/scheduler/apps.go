package scheduler

import (
	"slices"

	"github.com/plyard/plyard/fsm"
	"github.com/plyard/plyard/rpc/constraint"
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
	orphan bool
	tasks  []task // that it is known to need
	// shell is what a built-in master will ask for, and shellTask the size of each of those tasks.
	shell     []demand
	shellTask resources.Resources
	hasGang   bool
	gang      *demand // the first that it has asked for, even if it is between masters
	// borrowedMiB is what it holds as a guest.
	borrowedMiB int64
	stale       bool
	turn        slot[*app, wishes]
}

// A demand is containers of one size that an application waits for.
type demand struct {
	app   *app
	ask   *fsm.Ask // nil for its master
	size  resources.Resources
	needs resources.Resources // the part of size that a node must have free
	count uint64
	least bound   // of the needs of this demand and those after it
	lines lineSet // of the same
	line  *line
	rule
	unmet bool // no node meets its constraint
	gang  bool

	reservation *fsm.Reservation // a plain one that it holds
	claims      []*fsm.Reservation
	local       bool // a grant of this pass has begun its wait for locality anew

	// A gang has its room held, and wait says so; or it has been let go, for this pass.
	held  uint64
	wait  *pb.Wait
	letGo bool
}

// spec is nil for a master.
func (d *demand) spec() *pb.Ask {
	if d.master() {
		return nil
	}
	return d.ask.Spec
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
	m.inquiry.doubtApp(id)
	old := m.apps[id]
	a := m.newApp(id, old)
	if old != nil {
		m.unfileApp(old)
		m.count(old, -1)
		m.countTaskSizes(old, -1)
		m.watch(old, false)
		m.lines.leave(old)
		delete(m.apps, id)
		delete(m.asking, old)
	}
	if a != nil {
		m.apps[id] = a
		m.count(a, 1)
		m.countTaskSizes(a, 1)
		m.watch(a, true)
		m.fileApp(a)
		if a.asking > 0 {
			m.asking[a] = true
		}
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

// newApp returns nil for an application that has ended and holds nothing, or has nothing to do with a
// labelled partition. old is its last reading, if any.
func (m *Memo) newApp(id ids.App, old *app) *app {
	record, load := m.state.App(id), m.state.LoadIn(id, m.label)
	if record == nil || load.Containers == 0 && (record.State.Ended() || m != m.home && !slices.Contains(m.state.LabelsOf(record), m.label)) {
		return nil
	}
	a := &app{App: record, user: m.userIn(record.Queue(), record.User), eventRoom: record.EventRoom()}
	a.usage, a.borrowedMiB = usage{used: load.Allocated, masters: load.Masters, apps: 1}, m.state.GuestLoad(id).Allocated.MemoryMiB
	if record.State.Ended() {
		return a
	}
	if a.live = 1; record.HasStarted() {
		a.started = 1
	}
	if record.HeldNode != "" && record.MasterLabel == m.label {
		a.used, a.masters = a.used.Add(record.MasterSize()), a.masters.Add(record.MasterSize())
	}
	if record.NeedsMaster() && record.MasterLabel == m.label {
		a.demands = []demand{{app: a, size: record.MasterSize(), needs: m.state.Counted(record.MasterSize()), count: 1, rule: masterRule(record)}}
		a.demands[0].unmet = m.unmet(&a.demands[0])
		a.orphan = a.started > 0 && !m.wasPreempted(record)
	}
	a.hasGang = record.Submission.GetShell().GetGang()
	m.foresee(a, old)
	open := 0
	for range m.state.OpenAsks(id) {
		open++
	}
	a.demands = slices.Grow(a.demands, open) // An application may have thousands.
	for ask := range m.state.OpenAsks(id) {
		if ask.NodeLabel != m.label {
			continue
		}
		d := m.newDemand(a, ask, ask.Size)
		if d.unmet = m.unmet(&d); !d.unmet {
			a.knowTask(&d)
		}
		if d.gang && !d.unmet && a.gang == nil {
			a.gang = new(d)
		}
		if record.Attempt().State == pb.AttemptState_ATTEMPT_STATE_RUNNING {
			a.demands, a.asking = append(a.demands, d), 1
		}
	}
	least, lines := nothing, lineSet(0)
	for i := range slices.Backward(a.demands) {
		d := &a.demands[i]
		if m.lines.join(d); !d.unmet {
			lines |= d.line.set()
		}
		switch {
		case d.unmet:
		case d.gang:
			least = bound{} // It needs its turn when there is no room at all, to have some kept.
		default:
			least = least.min(boundOf(d.needs))
		}
		d.least, d.lines, a.pending = least, lines, a.pending.Add(d.size.Times(int64(d.count)))
	}
	return a
}

func (m *Memo) newDemand(a *app, ask *fsm.Ask, size resources.Resources) demand {
	a.hasGang = a.hasGang || ask.Spec.GetGang()
	return demand{app: a, ask: ask, size: size, needs: m.state.Counted(size), count: ask.Pending(), rule: ruleOf(a.App, ask), gang: ask.Spec.GetGang()}
}

// foresee notes what a built-in job will ask for. A placement is parsed only at the first reading.
func (m *Memo) foresee(a, old *app) {
	size := resources.FromProto(a.Submission.TaskSize())
	if size.IsZero() || a.NodeLabel != m.label {
		return
	}
	size = m.state.Round(m.state.Queue(a.Queue()), size)
	a.shellTask = m.state.Counted(size)
	if old != nil && old.Submission == a.Submission && old.shell != nil {
		for _, d := range old.shell {
			a.shell = append(a.shell, m.newDemand(a, d.ask, size))
		}
	} else {
		specs, _ := constraint.Asks(a.Submission.GetShell()) // Admission has read it. Any other job has one plain ask.
		for _, spec := range specs {
			where, _ := fsm.ConstraintOf(spec, nil)
			a.shell = append(a.shell, m.newDemand(a, &fsm.Ask{Spec: spec, Where: where}, size))
		}
	}
	for i := range a.shell {
		a.knowTask(&a.shell[i])
	}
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
		if !d.master() {
			a.used = a.used.Add(d.size)
		} else if a.HeldNode == "" {
			a.used, a.masters = a.used.Add(d.size), a.masters.Add(d.size)
		}
		m.serveOne(d)
	})
	if whole := m.whole(a); whole != a {
		m.home.change(whole, func() { m.home.noteGrant(whole, d) })
	}
}

// serveOne is the part of a grant that does not depend on whose room it takes.
func (m *Memo) serveOne(d *demand) {
	a := d.app
	if d.count, a.pending = d.count-1, a.pending.Sub(d.size); a.pending.IsZero() {
		a.asking = 0
	}
	m.noteGrant(a, d)
}

func (m *Memo) noteGrant(a *app, d *demand) {
	if !d.master() && a.eventRoom > 0 {
		a.eventRoom--
	}
	if a.started == 0 {
		a.started = 1
		m.countTaskSizes(a, 1)
	}
}

// demandFor returns what a reservation is for, or nil if that is no longer asked.
func (m *Memo) demandFor(r *fsm.Reservation) *demand {
	if a := m.apps[r.App]; a != nil {
		for i := range a.demands {
			if d := &a.demands[i]; d.askID() == r.Ask && d.count+d.held > 0 {
				return d
			}
		}
	}
	return nil
}
