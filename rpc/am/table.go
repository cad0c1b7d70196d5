package am

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/plyard/plyard/rpc/ids"
	"github.com/plyard/plyard/rpc/limits"
	"github.com/plyard/plyard/rpc/plyardv1"
)

// Tasks describes a group of tasks of one size, numbered from 0. It must be the same in every attempt.
type Tasks struct {
	// Ask gives the tasks' size and where they may run. Its id names the group; its counts are ignored.
	// The tasks of a gang start together, and find each other's hosts in plyardv1.EnvGangHosts.
	Ask *plyardv1.Ask
	// Count is how many tasks there are, up to limits.Tasks.
	Count int
	// Command returns what a task runs.
	Command func(task int) *plyardv1.Command
	// Retries is how often a task may fail by its own fault and run again, up to limits.Retries.
	Retries int
	// AtMostOnce fails a task that the platform took away after it may have started. Otherwise
	// such a task runs again at no cost.
	AtMostOnce bool
	// Prefix comes before a task's number in its name, to tell an application's groups apart.
	Prefix string
	// First is added to a task's number in its name, which does so too.
	First int
}

// A Table runs a group of tasks: it asks for containers, assigns them and retries what fails. It
// keeps its own state in the checkpoint. An application may have several, made at any time.
type Table struct {
	app   *App
	tasks Tasks
	tally tally
	marks []mark // by task

	running map[int]ids.Container
	resting map[int]bool // waiting tasks that are not asked for until their timer fires
	reruns  []int        // waiting tasks that are asked for, and some that were stopped since

	idle []Container // of a gang, granted and waiting for the rest
	runs []run       // of a gang, oldest first
}

// NewTable starts a group of tasks, or takes it up where an earlier attempt left it. Pass it the
// application's events, and the containers of its ask that need a command.
func NewTable(app *App, tasks Tasks) (*Table, error) {
	t := &Table{app: app, tasks: tasks, running: map[int]ids.Container{}, resting: map[int]bool{}}
	if err := t.open(); err != nil {
		return nil, fmt.Errorf("tasks %.80q: %w", tasks.Ask.GetId(), err)
	}
	t.save()
	return t, nil
}

func (t *Table) open() error {
	switch {
	case t.tasks.Ask.GetId() == "" || t.tasks.Command == nil:
		return errors.New("they need a command, and an ask with an id")
	case t.tasks.Count < 0 || t.tasks.Retries < 0:
		return errors.New("their count and retries must not be negative")
	}
	err := cmp.Or(
		limits.Check("the tasks of a group", t.tasks.Count, limits.Tasks),
		limits.Check("the retries of a task", t.tasks.Retries, limits.Retries),
	)
	if err != nil {
		return err
	}
	if err := cmp.Or(t.load(), t.loadRuns()); err != nil {
		return err
	}
	for _, c := range t.app.Containers() {
		switch task, ok := t.number(c.Task); {
		case string(c.Ask) != t.tasks.Ask.GetId():
		case ok:
			t.running[task] = c.ID
		case t.tasks.Ask.GetGang() && !t.app.containers[c.ID].settled:
			t.idle = append(t.idle, c)
		}
	}
	for task, m := range t.marks {
		if m.waiting {
			t.reruns = append(t.reruns, task)
		}
	}
	return nil
}

func (t *Table) name(task int) string { return t.tasks.Prefix + strconv.Itoa(t.tasks.First+task) }

func (t *Table) number(name string) (int, bool) {
	task, err := strconv.Atoi(strings.TrimPrefix(name, t.tasks.Prefix))
	task -= t.tasks.First
	return task, err == nil && task >= 0 && task < t.tasks.Count
}

// Command returns the command of the task in one of the table's containers.
func (t *Table) Command(c Container) *plyardv1.Command {
	task, ok := t.number(c.Task)
	if !ok {
		return nil
	}
	command := t.tasks.Command(task)
	if command != nil && t.tasks.Ask.GetGang() {
		command = proto.CloneOf(command)
		env := map[string]string{}
		maps.Copy(env, command.GetEnv())
		env[plyardv1.EnvGangHosts], command.Env = t.hosts(c.ID), env
	}
	return command
}

// Handle takes an event, and ignores one about another ask. If the event ends a run of a task, it
// returns the result.
func (t *Table) Handle(event *plyardv1.Event) (result Result, ended bool) {
	c := event.GetContainer()
	if c.GetAskId() != t.tasks.Ask.GetId() {
		return Result{}, false
	}
	switch event.GetKind() {
	case plyardv1.EventKind_EVENT_KIND_GRANTED:
		t.fill(c)
	case plyardv1.EventKind_EVENT_KIND_ENDED:
		t.idle = slices.DeleteFunc(t.idle, func(idle Container) bool { return string(idle.ID) == c.GetId() })
		if task, ok := t.number(c.GetTask()); ok {
			result, ended = t.end(task, c), true
		}
	default:
	}
	t.save()
	return result, ended
}

func (t *Table) fill(c *plyardv1.Container) {
	id := ids.Container(c.GetId())
	switch {
	case !startable(c):
		// It is on its way out, and save asks for another.
	case t.ready() == 0:
		t.app.Release(id)
	case t.tasks.Ask.GetGang():
		t.idle = append(t.idle, t.app.containers[id].Container)
	default:
		t.assign(id)
	}
}

func (t *Table) assign(id ids.Container) (task int) {
	task = t.take()
	t.running[task] = id
	t.app.Assign(id, t.name(task))
	return task
}

// ready counts the tasks that could use a container now.
func (t *Table) ready() int {
	return t.tasks.Count - t.Counts().ended() - len(t.running) - len(t.resting)
}

// take returns one of the ready tasks. Reruns go first, so that few tasks are ever half done.
func (t *Table) take() int {
	for len(t.reruns) > 0 {
		task := t.reruns[0]
		t.reruns = t.reruns[1:]
		if m := t.marks[task]; m.waiting {
			m.waiting = false
			t.mark(task, m)
			return task
		}
	}
	for t.marks[t.tally.Next].stopped {
		t.tally.Next++
	}
	t.tally.Next++
	return t.tally.Next - 1
}

// Stop makes sure that a task does not run again, and stops it if it runs. A running task has its
// result when its container ends; one that waits is counted as stopped at once, with no result.
func (t *Table) Stop(task int) {
	if task < 0 || task >= t.tasks.Count || t.marks[task].stopped {
		return
	}
	if id, running := t.running[task]; running {
		t.app.Release(id)
	} else if t.marks[task].waiting || task >= t.tally.Next {
		delete(t.resting, task)
		t.tally.Stopped++
	} else {
		return
	}
	t.mark(task, mark{stopped: true})
	t.save()
}

// Container returns the container that a task has now, if any, as for [Link.Signal] and
// [Link.Resize]. A resize lasts for that run: a task that runs again has its ask's size.
func (t *Table) Container(task int) (id ids.Container, ok bool) {
	id, ok = t.running[task]
	return id, ok
}

// Counts says how a table's tasks stand.
type Counts struct {
	Running   int // tasks that have a container
	Succeeded int
	Failed    int // for good
	Stopped   int
}

func (c Counts) ended() int { return c.Succeeded + c.Failed + c.Stopped }

// Counts returns how the tasks stand.
func (t *Table) Counts() Counts {
	return Counts{Running: len(t.running), Succeeded: t.tally.Succeeded, Failed: t.tally.Failed, Stopped: t.tally.Stopped}
}

// Done reports whether every task has succeeded, failed for good or been stopped.
func (t *Table) Done() bool { return t.Counts().ended() == t.tasks.Count }

// Progress returns the share of the tasks that are done with, from 0 to 1.
func (t *Table) Progress() float64 {
	if t.Done() {
		return 1
	}
	return float64(t.Counts().ended()) / float64(t.tasks.Count)
}

// Outcome returns an outcome for [App.Finish]: a success with exit code 0 unless a task has failed
// for good, and otherwise a failure with the status and the story of the first that did.
func (t *Table) Outcome() *plyardv1.FinishRequest {
	if t.tally.Failed == 0 {
		return &plyardv1.FinishRequest{FinalStatus: plyardv1.FinalStatus_FINAL_STATUS_SUCCEEDED, ExitCode: new(int32(0))}
	}
	story := t.tally.Story
	if more := t.tally.Failed - 1; more == 1 {
		story += " (and 1 more task failed)"
	} else if more > 1 {
		story += fmt.Sprintf(" (and %d more tasks failed)", more)
	}
	return &plyardv1.FinishRequest{FinalStatus: plyardv1.FinalStatus_FINAL_STATUS_FAILED, Diagnostics: story, ExitCode: new(t.tally.Status)}
}
