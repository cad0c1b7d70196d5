package sim

import (
	"cmp"
	"slices"

	"github.com/plyard/plyard/fsm"
	"github.com/plyard/plyard/rpc/ids"
	pb "github.com/plyard/plyard/rpc/plyardv1"
)

// A check judges one invariant. It is told of whatever it has a function for, at the step at which
// that happens, and returns an error if the invariant no longer holds.
type check struct {
	name     string
	applied  func(applied) error     // an entry is applied for the first time
	started  func(*claim) error      // a container's process begins
	grown    func(*machine) error    // more runs on a machine than before
	answered func(*job, error) error // a client has the answer to a submission
	settled  func() error            // all work has ended
}

func newChecks(w *world) []check {
	return []check{
		checkJobs(w), checkRequests(), checkIDs(), checkMasters(), checkEvents(), checkStarts(w), checkReruns(w),
		checkRoom(), checkEndings(w), checkOutcomes(w), checkPromise(w), checkState(w), checkEffort(w),
	}
}

// applied is an entry with what came of it.
type applied struct {
	*entry
	state   *fsm.State
	changes fsm.Changes
	refusal error
}

func (a applied) tookEffect() bool {
	return len(a.changes.Apps)+len(a.changes.Nodes) > 0
}

// A ledger remembers what the state may prune and the machines forget.
type ledger struct {
	latest     *fsm.State // that of a replica which has applied the most
	index      uint64
	hashes     map[uint64]string
	jobs       map[string]*job // by name
	apps       map[ids.App]*fsm.App
	containers map[ids.Container]*fsm.Container
	runs       map[ids.Container]*claim
	diskFilled map[*machine]bool
}

func newLedger() ledger {
	return ledger{
		latest: fsm.New(), hashes: map[uint64]string{}, jobs: map[string]*job{}, apps: map[ids.App]*fsm.App{},
		containers: map[ids.Container]*fsm.Container{}, runs: map[ids.Container]*claim{}, diskFilled: map[*machine]bool{},
	}
}

func (l *ledger) jobOf(app ids.App) *job { return l.jobs[l.apps[app].Submission.GetName()] }

func (w *world) observe(r *replica, a applied) {
	if a.state.Index() <= w.index {
		return
	}
	w.latest, w.index = a.state, a.state.Index()
	if a.refusal != nil {
		w.note(r.process, "refuses entry %d: %v", w.index, a.refusal)
	}
	a.changes.Apps = slices.Compact(slices.Sorted(slices.Values(a.changes.Apps)))
	for _, id := range a.changes.Apps {
		w.apps[id] = cmp.Or(a.state.App(id), w.apps[id])
	}
	for _, c := range a.changes.Containers {
		if c.Stop == pb.Cause_CAUSE_PREEMPTED && (w.containers[c.ID] == nil || w.containers[c.ID].Stop != c.Stop) {
			w.tally.Preemptions++
		}
		w.containers[c.ID] = c.Container
	}
	for _, c := range w.checks {
		if c.applied != nil {
			w.judge(c.name, c.applied(a))
		}
	}
}

func (w *world) observeStart(started *claim) {
	for _, c := range w.checks {
		if c.started != nil {
			w.judge(c.name, c.started(started))
		}
	}
	w.runs[started.ID] = started
	w.observeGrowth(started.machine)
}

func (w *world) observeGrowth(m *machine) {
	for _, c := range w.checks {
		if c.grown != nil {
			w.judge(c.name, c.grown(m))
		}
	}
}

func (w *world) observeAnswer(j *job, err error) {
	for _, c := range w.checks {
		if c.answered != nil {
			w.judge(c.name, c.answered(j, err))
		}
	}
}

func (w *world) observeSettling() {
	for _, c := range w.checks {
		if c.settled != nil {
			w.judge(c.name, c.settled())
		}
	}
}
