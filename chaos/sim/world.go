package sim

import (
	"cmp"
	"fmt"
	"maps"
	"math/bits"
	"math/rand/v2"
	"runtime/debug"
	"slices"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/plyard/plyard/fsm/statev1"
	"github.com/plyard/plyard/rm/liveness"
	"github.com/plyard/plyard/rm/scheduler"
	"github.com/plyard/plyard/rm/steps"
	"github.com/plyard/plyard/rpc/ids"
)

// A world is everything in one seed's run.
type world struct {
	dice
	timeline
	raft
	storm
	ledger
	settings

	seed      uint64
	hosts     []*host
	lossiness float64 // the share of messages with which the network takes liberties
	machines  []*machine
	client    *client
	operator  *seeker

	checks    []check
	trace     func(line string)
	tally     Tally
	violation *Violation
	finished  bool
}

// settings are what an operator would configure.
type settings struct {
	scheduler scheduler.Scheduler
	timeouts  liveness.Timeouts
	keep      *statev1.Tick
	batchSize int

	sharesLabel bool
	// drawsGangs rules out a limit on users, which a gang might never fit.
	drawsGangs bool
}

func newWorld(seed uint64, options Options) *world {
	w := &world{dice: dice{rand.New(rand.NewPCG(seed, 0))}, seed: seed, ledger: newLedger(), trace: options.Trace}
	w.tally.Faults = map[string]int64{}
	w.settings = settings{
		scheduler: scheduler.Configured{},
		timeouts: liveness.Timeouts{
			Node: pick(w, 15*time.Second, 30*time.Second), Master: 10 * time.Second,
			Register: pick(w, 15*time.Second, 2*time.Minute), Grant: pick(w, 5*time.Second, time.Minute),
		},
		keep:      &statev1.Tick{KeepApps: pick[uint64](w, 1, 1000), KeepFor: durationpb.New(time.Hour)},
		batchSize: pick(w, 2, steps.Batch),

		sharesLabel: w.chance(0.5), drawsGangs: w.chance(0.6),
	}
	w.checks = newChecks(w)
	for i := range cmp.Or(options.Replicas, pick(w, 3, 3, 5)) {
		w.addReplica(fmt.Sprint("rm-", i+1))
	}
	for i := range cmp.Or(options.Nodes, pick(w, 2, 3, 3, 4)) {
		w.addMachine(ids.Node(fmt.Sprint("node-", i+1)))
	}
	w.client = newClient(w)
	w.operator = &seeker{w: w, process: w.spawn("operator", w.addHost("office"))}
	w.watchForElections()
	w.beginStorm()
	return w
}

// run takes steps until the cluster has settled or a check fails.
func (w *world) run() {
	defer func() {
		if cause := recover(); cause != nil {
			w.judge("panic", fmt.Errorf("%v\n%s", cause, debug.Stack()))
		}
	}()
	for !w.finished && w.violation == nil {
		w.tally.Steps++
		w.step()
		w.springAmbush()
	}
}

// judge ends the run if err, the finding of a check, is not nil.
func (w *world) judge(check string, err error) {
	if err != nil && w.violation == nil {
		w.note(nil, "VIOLATION of %s: %v", check, err)
		w.violation, w.trace = &Violation{Seed: w.seed, Check: check, Message: err.Error(), At: w.now}, nil
	}
}

// note marks the current step as one that matters: it is traced, and an ambush may follow it. p is
// nil for what no process does.
func (w *world) note(p *process, format string, args ...any) {
	who := "*"
	if p != nil {
		who = p.name
		w.stalk(p)
	}
	if w.trace != nil {
		w.trace(fmt.Sprintf("%10.6f %-8s %s", w.now.Seconds(), shorten(who), shorten(fmt.Sprintf(format, spell(args)...))))
	}
}

// dice are a world's only source of chance.
type dice struct{ *rand.Rand }

func (d dice) chance(p float64) bool { return d.Float64() < p }

// between returns a span in which each order of magnitude is as likely as any other.
func (d dice) between(least, most time.Duration) time.Duration {
	// Whole numbers only: floating point differs between processors.
	top := max(most>>d.IntN(bits.Len64(uint64(most/least))), least)
	bottom := max(top/2, least)
	return bottom + time.Duration(d.Int64N(int64(top-bottom)+1))
}

// pick returns one of the items, or the zero value if there is none.
func pick[T any](w *world, items ...T) (item T) {
	if len(items) == 0 {
		return item
	}
	return items[w.IntN(len(items))]
}

// inOrder returns a map's values by container id.
func inOrder[V any](m map[ids.Container]V) (values []V) {
	for _, id := range slices.Sorted(maps.Keys(m)) {
		values = append(values, m[id])
	}
	return values
}
