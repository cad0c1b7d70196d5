package am_test

import (
	"fmt"
	"strconv"
	"testing"

	"github.com/plyard/plyard/rpc/am"
	pb "github.com/plyard/plyard/rpc/plyardv1"
)

func tasks(count int) am.Tasks {
	return am.Tasks{
		Ask:     &pb.Ask{Id: "tasks", Resources: &pb.Resources{MemoryMib: 64}},
		Count:   count,
		Command: func(task int) *pb.Command { return &pb.Command{Argv: []string{"task", strconv.Itoa(task)}} },
	}
}

// A job is the least master: one table, run to its end.
type job struct {
	*am.Table
	app *am.App
}

func newJob(app *am.App, tasks am.Tasks) (*job, error) {
	table, err := am.NewTable(app, tasks)
	if err == nil && table.Done() {
		app.Finish(table.Outcome())
	}
	return &job{table, app}, err
}

func (j *job) Handle(e *pb.Event) {
	if j.Table.Handle(e); j.Done() {
		j.app.Finish(j.Outcome())
	}
}

// A rig runs a job's Core against the model, and delivers every message at once.
type rig struct {
	testing.TB
	*model
	tasks  am.Tasks
	core   *am.Core
	job    *job
	sent   uint64
	timers []am.Timer
	locate bool
	// answer, if set, stands in for the nodes.
	answer func(am.Start) error
}

func newRig(t testing.TB, tasks am.Tasks) *rig {
	b := &rig{TB: t, model: newModel(), tasks: tasks}
	b.begin()
	return b
}

func (b *rig) begin() {
	b.Helper()
	var err error
	b.core, err = am.NewCore(func(app *am.App) (am.Handler, error) {
		b.job, err = newJob(app, b.tasks)
		return b.job, err
	}, b.register(), fmt.Sprint(b.attempts))
	if err != nil {
		b.Fatal(err)
	}
	b.sent, b.timers = uint64(len(b.events)), nil
	b.settle()
}

func (b *rig) killMaster() {
	b.attempts++
	b.begin()
}

// settle runs until the master has nothing to do but wait.
func (b *rig) settle() {
	b.Helper()
	b.core.Events(b.eventsAfter(b.sent))
	b.sent = uint64(len(b.events))
	for {
		d := b.core.Decide()
		if d.Err != nil {
			b.Fatal(d.Err)
		}
		b.timers, b.locate = append(b.timers, d.Timers...), b.locate || d.Locate
		if d.Finish != nil {
			b.outcome = d.Finish
		}
		if d.Commit == nil && len(d.Starts) == 0 {
			return
		}
		if d.Commit != nil {
			b.core.Committed(b.commit(d.Commit))
		}
		for _, s := range d.Starts {
			if b.answer != nil {
				b.core.Started(s, b.answer(s))
			} else {
				b.core.Started(s, b.start(s.Request))
			}
		}
	}
}

func (b *rig) fireTimers() {
	timers := b.timers
	b.timers = nil
	for _, timer := range timers {
		b.core.Wake(timer.Wake)
	}
	b.settle()
}

// place grants a container and lets the master deal with it.
func (b *rig) place(node string) *pb.Container {
	b.Helper()
	c := b.grant(node)
	if c == nil {
		b.Fatalf("the master asks for nothing: %v", b.asks)
	}
	b.settle()
	return c
}

// run places a task and ends it.
func (b *rig) run(ending *pb.Ending) *pb.Container {
	b.Helper()
	c := b.place("node-1")
	b.end(c, ending)
	b.settle()
	return c
}

func (b *rig) wantOutcome(final pb.FinalStatus, exitCode int32, diagnostics string) {
	b.Helper()
	if got := b.outcome; got.GetFinalStatus() != final || got.GetExitCode() != exitCode || got.GetDiagnostics() != diagnostics {
		b.Fatalf("the outcome is {%v}, want %v, exit code %d, %q", got, final, exitCode, diagnostics)
	}
}

func BenchmarkTable(b *testing.B) {
	for _, count := range []int{1_000, 100_000} {
		b.Run(fmt.Sprint(count), func(b *testing.B) {
			for b.Loop() {
				for run := newRig(b, tasks(count)); run.outcome == nil; {
					run.run(exit(0))
				}
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*count), "ns/task")
		})
	}
}
