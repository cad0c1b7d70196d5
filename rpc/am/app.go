package am

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/plyard/plyard/rpc/ids"
	"github.com/plyard/plyard/rpc/limits"
	"github.com/plyard/plyard/rpc/plyardv1"
	"github.com/plyard/plyard/rpc/validate"
)

// ownKeys starts the checkpoint keys that this package keeps for itself.
const ownKeys = "am/"

// An App is the application as of the event being handled. Use it only during a turn.
//
// A mistake that every successor would repeat, such as a turn too large for one commit or an ask
// that the cluster refuses, finishes the application as FAILED with the reason.
type App struct {
	attempt    ids.Attempt
	submission *plyardv1.Submission
	checkpoint map[string][]byte
	asks       map[ids.Ask]*ask
	containers map[ids.Container]*held
	progress   *float64
	finish     *plyardv1.FinishRequest
	turn       *change
}

// A Container is one that the application holds, from its GRANTED event until its ENDED event.
type Container struct {
	ID    ids.Container
	Node  ids.Node
	Ask   ids.Ask
	Label string
	Task  string // empty until it is assigned
	// Address is where its node served when this master heard of it.
	Address string
}

type held struct {
	Container
	settled bool // it runs, is stopping or has ended, so it needs no start
	unsent  bool // this master assigned it and has sent no start, so it cannot have run
}

type ask struct {
	sent *plyardv1.Ask
	seen uint64 // its grants whose events have been handled
}

// Attempt returns the attempt that this master is.
func (a *App) Attempt() ids.Attempt { return a.attempt }

// Submission returns what the user submitted, with its defaults filled in. Do not change it.
func (a *App) Submission() *plyardv1.Submission { return a.submission }

// Containers returns the containers that the application holds, oldest first.
func (a *App) Containers() []Container {
	list := make([]Container, 0, len(a.containers))
	for _, c := range a.containers {
		list = append(list, c.Container)
	}
	slices.SortFunc(list, func(c, d Container) int { return c.ID.Compare(d.ID) })
	return list
}

// Get returns a value from the checkpoint.
func (a *App) Get(key string) (value []byte, ok bool) {
	value, ok = a.checkpoint[key]
	return bytes.Clone(value), ok
}

// Keys returns the checkpoint's keys that start with prefix, in order.
func (a *App) Keys(prefix string) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(a.checkpoint)), func(key string) bool {
		return !strings.HasPrefix(key, prefix) || strings.HasPrefix(key, ownKeys)
	})
}

// Put stores a value in the checkpoint, which holds limits.CheckpointBytes. Keys that start with
// "am/" belong to this package.
func (a *App) Put(key string, value []byte) {
	if a.mayChange(key) {
		a.put(key, bytes.Clone(value))
	}
}

// Delete removes a key from the checkpoint.
func (a *App) Delete(key string) {
	if a.mayChange(key) {
		a.delete(key)
	}
}

func (a *App) mayChange(key string) bool {
	if strings.HasPrefix(key, ownKeys) {
		a.fail(fmt.Sprintf("the master changed the checkpoint key %.80q, but keys that start with %q belong to rpc/am", key, ownKeys))
		return false
	}
	return true
}

func (a *App) put(key string, value []byte) {
	if old, ok := a.checkpoint[key]; !ok || !bytes.Equal(old, value) {
		a.checkpoint[key] = value
		a.turn.put(key, value)
	}
}

func (a *App) delete(key string) {
	if _, ok := a.checkpoint[key]; ok {
		delete(a.checkpoint, key)
		a.turn.delete(key)
	}
}

// Want says how many more containers the master needs for an ask, beyond those whose GRANTED
// events it has had. Each grant lowers that number by one, and saying it again changes nothing.
// After lowering it, release any grant that was already on its way. The ask's own counts are ignored.
func (a *App) Want(more int, want *plyardv1.Ask) {
	id := ids.Ask(want.GetId())
	known := cmp.Or(a.asks[id], &ask{})
	next := &plyardv1.Ask{}
	proto.Merge(next, want)
	next.Count, next.Granted = known.seen+uint64(max(more, 0)), 0
	if known.sent == nil && more <= 0 || proto.Equal(known.sent, next) {
		return
	}
	known.sent, a.asks[id] = next, known
	a.turn.ask(next)
}

// Withdraw forgets an ask, which frees one of the application's limits.Asks. Do not use its id again.
func (a *App) Withdraw(id ids.Ask) {
	if a.asks[id] != nil {
		delete(a.asks, id)
		a.turn.withdraw(id)
	}
}

// Assign gives a container its one task, and starts [Handler.Command] in it. The container's ENDED
// event names the task. A start that its node refuses for good ends with CAUSE_START_FAILED.
func (a *App) Assign(id ids.Container, task string) {
	switch c := a.containers[id]; {
	case c == nil:
		a.fail(fmt.Sprintf("the master assigned a task to %.80q, which it does not hold", id))
	case task == "":
		a.fail(fmt.Sprintf("the master assigned a task with no name to %s", id))
	case c.Task != "":
		a.fail(fmt.Sprintf("the master assigned a second task to %s, which has task %.80q", id, c.Task))
	default:
		c.Task, c.unsent = task, true
		a.turn.assign(id, task)
	}
}

// Release gives a container back, and stops it if it runs. Its ENDED event follows.
func (a *App) Release(id ids.Container) {
	if c := a.containers[id]; c != nil {
		c.settled = true
		a.turn.release(id)
	}
}

// Progress reports how far along the application is, from 0 to 1.
func (a *App) Progress(fraction float64) {
	if !math.IsNaN(fraction) {
		a.progress = new(min(max(fraction, 0), 1))
	}
}

// After runs f as a turn, once this turn is committed and the delay has passed. A timer dies with
// its master, so [Begin] sets again those that are still needed.
func (a *App) After(delay time.Duration, f func()) {
	a.turn.timers = append(a.turn.timers, Timer{Delay: delay, Wake: f})
}

// Go runs job on its own goroutine once this turn is committed. It is the place for whatever
// blocks, and must return when its context ends. Like a timer, a job dies with its master.
func (a *App) Go(job func(context.Context, *Link)) {
	a.turn.jobs = append(a.turn.jobs, job)
}

// Report shows a step in the application's status, in place of any earlier one of its name. A
// report in the turn that calls Finish is lost with the rest of that turn: finish from [App.After].
func (a *App) Report(step *plyardv1.Step) {
	step = proto.CloneOf(step)
	step.Message = limits.Cut(step.GetMessage(), limits.StepMessageBytes)
	a.turn.report(step)
}

// Finish ends the application, which stops all of its containers. It takes the place of whatever
// is not yet committed, and there are no more turns. The first call counts.
func (a *App) Finish(outcome *plyardv1.FinishRequest) {
	if a.finish != nil {
		return
	}
	if err := validate.Finish(outcome); err != nil {
		a.fail("the master gave a wrong outcome: " + err.Error())
		return
	}
	a.finish = proto.CloneOf(outcome)
	a.finish.Diagnostics = limits.Diagnostics(outcome.GetDiagnostics())
}

func (a *App) fail(why string) {
	a.Finish(&plyardv1.FinishRequest{FinalStatus: plyardv1.FinalStatus_FINAL_STATUS_FAILED, Diagnostics: why, ExitCode: new(int32(1))})
}
