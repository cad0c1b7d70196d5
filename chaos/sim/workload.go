package sim

import (
	"encoding/binary"
	"fmt"
	"strconv"
	"syscall"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/plyard/plyard/rpc/am"
	"github.com/plyard/plyard/rpc/ids"
	pb "github.com/plyard/plyard/rpc/plyardv1"
)

// A job is one submission, and how its tasks and its master behave.
type job struct {
	user       ids.User
	submission *pb.Submission // Its name is also its request id.
	ask        *pb.Ask

	longest   time.Duration // of its tasks' runs
	failRate  float64
	impatient bool // Its master stops the last task as soon as another has succeeded.

	// What its client knows.
	submitted time.Duration
	app       ids.App // once it is told
	answered  bool
	doomed    bool // Somebody has asked to kill it.
}

// traits are the ways in which a job differs from a plain one. Each job gets a few. A new feature of
// the scheduler or the state joins the simulation with a line here.
var traits = []func(*world, *job){
	func(w *world, j *job) { j.failRate, j.shell().Retries = 0.3, w.Uint32N(4) },
	func(w *world, j *job) { j.failRate, j.shell().FailFast = 0.15, w.chance(0.5) },
	func(_ *world, j *job) { j.shell().AtMostOnce = true },
	func(_ *world, j *job) { j.shell().Outputs = []string{"part-*"} },
	func(_ *world, j *job) { j.impatient = true },
	func(_ *world, j *job) { j.longest = time.Minute },
	func(_ *world, j *job) { j.submission.DiscardContainers = true },
	func(w *world, j *job) { j.submission.MaxAttempts = 1 + w.Uint32N(2) },
	func(w *world, j *job) { j.submission.Priority = w.Int32N(5) },
	func(w *world, j *job) { j.submission.Timeout = durationpb.New(w.between(time.Second, time.Minute)) },
	func(w *world, j *job) {
		j.submission.MasterResources = &pb.Resources{MemoryMib: 1024, Vcores: w.Int64N(2)}
	},
	func(w *world, j *job) { j.shell().Resources.MemoryMib = pick[int64](w, 2048, 3072) },
	func(w *world, j *job) { j.ask.PreferredNodes = []string{string(pick(w, w.machines...).name)} },
}

// plainJob returns a job that succeeds on any cluster that works.
func (w *world) plainJob(tasks uint32) *job {
	size, name := &pb.Resources{MemoryMib: 1024, Vcores: 1}, fmt.Sprint("job-", len(w.jobs)+1)
	shell := &pb.ShellJob{Argv: []string{"work"}, Tasks: tasks, Resources: size}
	j := &job{
		user:       pick[ids.User](w, "ana", "bo"),
		submission: &pb.Submission{Name: name, Master: &pb.Submission_Shell{Shell: shell}},
		ask:        &pb.Ask{Id: "tasks", Resources: size},
		longest:    time.Second,
	}
	w.jobs[name] = j
	w.tally.Jobs++
	return j
}

func (w *world) randomJob() *job {
	j := w.plainJob(1 + w.Uint32N(pick[uint32](w, 3, 6, 10)))
	j.longest = 16 * time.Second
	w.enqueue(j)
	for range w.IntN(4) {
		pick(w, traits...)(w, j)
	}
	w.place(j)
	return j
}

func (j *job) shell() *pb.ShellJob { return j.submission.GetShell() }

// nextRun decides how long a run of a task takes if it is left alone, and how it ends.
func (j *job) nextRun(w *world) (time.Duration, *pb.Ending) {
	span := w.between(j.longest/32, j.longest)
	if w.chance(j.failRate) {
		return span, pick(w, exitedWith(3), killedBy(syscall.SIGSEGV), &pb.Ending{Cause: pb.Cause_CAUSE_OUT_OF_MEMORY})
	}
	return span, exitedWith(0)
}

// A handler uses the task table as the built-in shell master does. It also notes each event in its
// checkpoint, for checkEvents.
type handler struct {
	*am.Table
	app *am.App
	job *job
}

const handledKey = "handled"

func (j *job) begin(app *am.App) (_ am.Handler, err error) {
	h, shell := &handler{app: app, job: j}, j.shell()
	h.Table, err = am.NewTable(app, am.Tasks{
		Ask: j.ask, Count: int(shell.GetTasks()), Retries: int(shell.GetRetries()), AtMostOnce: shell.GetAtMostOnce(),
		Command: func(task int) *pb.Command {
			return &pb.Command{Argv: []string{"work", strconv.Itoa(task)}, Outputs: shell.GetOutputs()}
		},
	})
	if err == nil {
		h.review()
	}
	return h, err
}

func (h *handler) Handle(event *pb.Event) {
	handled, _ := h.app.Get(handledKey)
	h.app.Put(handledKey, binary.BigEndian.AppendUint16(handled, uint16(event.GetSequence())))
	if result, _ := h.Table.Handle(event); result.Verdict == am.Succeeded && h.job.impatient {
		h.Stop(int(h.job.shell().GetTasks()) - 1)
	}
	h.review()
}

func (h *handler) review() {
	if h.Done() || h.job.shell().GetFailFast() && h.Counts().Failed > 0 {
		h.app.Finish(h.Outcome())
	}
}

// task returns the number of the task that a container runs.
func (c *claim) task() string { return c.Start.Command.GetArgv()[1] }
