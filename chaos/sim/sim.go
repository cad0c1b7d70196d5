// Package sim runs a whole cluster on one goroutine, under a virtual clock and seeded faults. It is
// not API.
//
// What decides is the product's own code: packages fsm, scheduler, liveness, presence, steps and
// reconcile, and the core and task table of rpc/am. What acts is a model: the Raft log (raft.go), the
// network (network.go), machines with their disks and shims (machine.go), and the thin loops of the
// daemons. Each check_ file judges one invariant, mostly by what really happened in the model.
//
// A seed replays exactly as long as every choice comes from the world's dice, and nothing that has an
// effect ranges over a map. Tracing and checking must not roll the dice.
package sim

import (
	"fmt"
	"time"
)

// Options say which cluster a seed builds. The seed decides what they leave at zero.
type Options struct {
	Replicas, Nodes int
	// Trace, if set, is given a line for each step that does more than keep in touch.
	Trace func(line string)
}

// A Tally counts what one or more seeds did.
type Tally struct {
	Simulated   time.Duration
	Steps       int64
	Entries     int64 // of the log
	Jobs        int64
	Tasks       int64 // runs of tasks
	Preemptions int64
	// Faults are those that took effect, by name.
	Faults map[string]int64
}

// A Violation is an invariant that did not hold.
type Violation struct {
	Seed    uint64
	Check   string
	Message string
	At      time.Duration
}

func (v *Violation) Error() string {
	return fmt.Sprintf("seed %d breaks the check %q after %s: %s", v.Seed, v.Check, v.At.Round(time.Millisecond), v.Message)
}

// Run simulates one seed: jobs under faults, then the time that it takes to heal. It stops at the
// first violation.
func Run(seed uint64, options Options) (Tally, *Violation) {
	w := newWorld(seed, options)
	w.run()
	w.tally.Simulated, w.tally.Entries = w.now, int64(len(w.log))
	return w.tally, w.violation
}

// LastSteps runs a seed again, and returns the end of its trace.
func LastSteps(seed uint64, options Options, count int) (lines []string) {
	options.Trace = func(line string) { lines = append(lines[max(len(lines)+1-count, 0):], line) }
	_, _ = Run(seed, options) // The trace ends with the verdict.
	return lines
}

// Add adds another tally to t.
func (t *Tally) Add(other Tally) {
	t.Simulated += other.Simulated
	t.Steps += other.Steps
	t.Entries += other.Entries
	t.Jobs += other.Jobs
	t.Tasks += other.Tasks
	t.Preemptions += other.Preemptions
	if t.Faults == nil {
		t.Faults = map[string]int64{}
	}
	for name, count := range other.Faults {
		t.Faults[name] += count
	}
}

// AllFaults returns how many faults took effect.
func (t Tally) AllFaults() (sum int64) {
	for _, count := range t.Faults {
		sum += count
	}
	return sum
}
