package sim

import (
	"slices"
	"time"
)

const (
	// ambushPatience is how long a fault waits for its victim to do something.
	ambushPatience = 3 * time.Second
	mostMisses     = 4
)

// A storm is the first part of a run: jobs arrive and faults strike. Each seed draws on only some
// kinds of fault, so that rare combinations of them come up often.
type storm struct {
	kinds      []*fault
	faultsLeft int
	lull       time.Duration // the longest pause between two faults
	misses     int           // tries in a row that had no effect
	ambush     *ambush
	// harsh is set by the first fault that may cost a running task.
	harsh bool
	// healedAt is when the last fault wears off.
	healedAt time.Duration
}

// An ambush strikes a process right after one of its steps. At a random time a fault would seldom
// fall between two steps that are microseconds apart.
type ambush struct {
	*fault
	steps  int
	victim *process
}

func (w *world) beginStorm() {
	rough, share := w.chance(0.75), pick(w, 0.1, 0.2, 0.4)
	for len(w.kinds) < 2 {
		w.kinds = nil
		for i := range faults {
			if f := &faults[i]; w.chance(share) && (rough || !f.harsh) {
				w.kinds = append(w.kinds, f)
			}
		}
	}
	if w.chance(0.5) {
		w.shareOut()
	}
	if w.chance(0.5) && len(w.machines) > 1 {
		w.furnish()
	}
	w.faultsLeft, w.lull = 4+w.IntN(14), pick(w, 2*time.Second, 12*time.Second)
	w.submitJobs(3 + w.IntN(4))
	w.after(nil, w.between(100*time.Millisecond, 4*time.Second), w.nextFault)
}

func (w *world) submitJobs(count int) {
	if w.client.submit(w.randomJob()); count > 1 {
		w.after(nil, w.between(500*time.Millisecond, 16*time.Second), func() { w.submitJobs(count - 1) })
		w.healedAt = max(w.healedAt, w.now+16*time.Second)
	}
}

func (w *world) nextFault() {
	if w.faultsLeft == 0 {
		w.awaitHealing()
		return
	}
	f := pick(w, w.kinds...)
	if w.misses >= mostMisses {
		f = pick(w, &faults[0], &faults[1]) // Its own kinds find no victim any more, and these always do.
	}
	if w.chance(0.3) {
		w.strike(f, w.victim(f))
		return
	}
	a := &ambush{fault: f, steps: 1 + w.IntN(12)}
	w.ambush = a
	w.after(nil, ambushPatience, func() {
		if w.ambush == a {
			w.strike(f, w.victim(f))
		}
	})
}

// stalk is told of each step that matters.
func (w *world) stalk(p *process) {
	if a := w.ambush; a != nil && a.victim == nil && a.strikes(p) {
		if a.steps--; a.steps == 0 {
			a.victim = p
		}
	}
}

func (w *world) springAmbush() {
	if a := w.ambush; a != nil && a.victim != nil {
		w.strike(a.fault, a.victim)
	}
}

func (w *world) victim(f *fault) *process {
	all := []*process{w.client.process}
	for _, r := range w.replicas {
		all = append(all, r.process)
	}
	for _, m := range w.machines {
		all = append(all, m.agent.process)
		for _, c := range inOrder(m.claims) {
			if c.master != nil {
				all = append(all, c.master.process)
			}
		}
	}
	return pick(w, slices.DeleteFunc(all, func(p *process) bool { return !p.running() || !f.strikes(p) })...)
}

func (w *world) strike(f *fault, victim *process) {
	w.ambush = nil
	if victim == nil || !victim.running() || !f.strikes(victim) || !f.inject(w, victim) {
		w.misses++
		w.after(nil, 100*time.Millisecond, w.nextFault)
		return
	}
	w.note(nil, "FAULT %s, at %s", f.name, victim.name)
	w.faultsLeft, w.misses = w.faultsLeft-1, 0
	w.tally.Faults[f.name]++
	w.harsh = w.harsh || f.harsh
	w.after(nil, w.between(50*time.Millisecond, w.lull), w.nextFault)
}

// lasting has a fault wear off after some time.
func (w *world) lasting(span time.Duration, undo func()) {
	w.healedAt = max(w.healedAt, w.now+span)
	w.after(nil, span, undo)
}

func (w *world) awaitHealing() {
	if w.now <= w.healedAt {
		w.after(nil, w.healedAt-w.now+time.Millisecond, w.awaitHealing)
		return
	}
	w.note(nil, "every fault has worn off")
	w.client.submit(w.plainJob(1))
	w.every(nil, time.Second, w.checkHealing)
}
