// Package shell is the built-in master of shell jobs: it runs copies of one command. It is not API,
// and uses nothing of Plyard's but rpc, which shows that the public API is enough for a master.
package shell

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log"
	"maps"
	"os"
	"runtime/debug"
	"strconv"

	"github.com/plyard/plyard/rpc/am"
	"github.com/plyard/plyard/rpc/constraint"
	"github.com/plyard/plyard/rpc/ids"
	"github.com/plyard/plyard/rpc/plyardv1"
)

// heapBytes makes the collector work harder well before the master's 128 MiB container is full.
const heapBytes = 80 << 20

const (
	// firstFailed is the checkpoint's key for the group whose task was the first to fail for good.
	firstFailed = "first-failed"
	// formatKey is stored with it, and holds its format. The tables have their own.
	formatKey, checkpointFormat = "format", "1"
)

// Main runs the master in the container that a NodeManager started for it. It returns nil once it
// has finished the application, even as a failure.
func Main(ctx context.Context) error {
	debug.SetMemoryLimit(heapBytes)
	config, err := am.FromEnv()
	if err != nil {
		return err
	}
	config.Log = log.New(os.Stderr, "", log.LstdFlags|log.LUTC)
	return am.Run(ctx, config, func(app *am.App) (am.Handler, error) { return begin(app, config.Log) })
}

// A master has a table for each group of the job's placement. The tasks are numbered through all of them.
type master struct {
	groups map[ids.Ask]*am.Table
	tables []*am.Table // the same, in order
	app    *am.App
	job    *plyardv1.ShellJob
	log    *log.Logger
}

func begin(app *am.App, log *log.Logger) (am.Handler, error) {
	job := app.Submission().GetShell()
	if job == nil {
		return nil, errors.New("the application is not a shell job, and needs a master of its own")
	}
	if format, ok := app.Get(formatKey); ok && string(format) != checkpointFormat {
		return nil, fmt.Errorf("the job's checkpoint has format %.20s, and this master reads format %s: run it with the release that began it", format, checkpointFormat)
	}
	asks, err := constraint.Asks(job)
	if err != nil {
		return nil, err
	}
	m, first := &master{groups: map[ids.Ask]*am.Table{}, app: app, job: job, log: log}, 0
	for _, ask := range asks {
		table, err := am.NewTable(app, m.tasks(ask, first))
		if err != nil {
			return nil, err
		}
		m.groups[ids.Ask(ask.GetId())], m.tables = table, append(m.tables, table)
		first += int(ask.GetCount())
	}
	n := m.counts()
	log.Printf("%s begins; tasks: %d in all, %d running, %d succeeded, %d failed", app.Attempt(), job.GetTasks(), n.Running, n.Succeeded, n.Failed)
	m.review()
	return m, nil
}

func (m *master) tasks(ask *plyardv1.Ask, first int) am.Tasks {
	command := func(task int) *plyardv1.Command {
		c := &plyardv1.Command{Argv: m.job.GetArgv(), Env: map[string]string{}, Outputs: m.job.GetOutputs()}
		maps.Copy(c.Env, m.job.GetEnv())
		c.Env[plyardv1.EnvTaskIndex] = strconv.Itoa(first + task)
		c.Env[plyardv1.EnvTaskCount] = fmt.Sprint(m.job.GetTasks())
		for _, tag := range ask.GetTags() {
			c.Env[plyardv1.EnvTaskTag] = tag
		}
		for _, file := range m.app.Submission().GetFiles() {
			c.Files = append(c.Files, file.GetName())
		}
		return c
	}
	return am.Tasks{Ask: ask, Count: int(ask.GetCount()), First: first, Command: command, Retries: int(m.job.GetRetries()), AtMostOnce: m.job.GetAtMostOnce()}
}

func (m *master) Command(c am.Container) *plyardv1.Command { return m.groups[c.Ask].Command(c) }

func (m *master) Handle(event *plyardv1.Event) {
	group := event.GetContainer().GetAskId()
	if table := m.groups[ids.Ask(group)]; table != nil {
		if result, ended := table.Handle(event); ended && result.Verdict != am.Succeeded {
			m.log.Print(result.Story)
			if result.Verdict == am.Failed && m.counts().Failed == 1 {
				m.app.Put(formatKey, []byte(checkpointFormat))
				m.app.Put(firstFailed, []byte(group))
			}
		}
	}
	m.review()
}

func (m *master) counts() (sum am.Counts) {
	for _, table := range m.tables {
		n := table.Counts()
		sum = am.Counts{Running: sum.Running + n.Running, Succeeded: sum.Succeeded + n.Succeeded, Failed: sum.Failed + n.Failed}
	}
	return sum
}

// review finishes the job if its outcome is settled. Finishing stops the tasks that still run.
func (m *master) review() {
	n, all := m.counts(), int(m.job.GetTasks())
	m.app.Progress(float64(n.Succeeded+n.Failed) / float64(max(all, 1)))
	if n.Succeeded+n.Failed == all || m.job.GetFailFast() && n.Failed > 0 {
		m.finish(m.outcome())
	}
}

// outcome is that of the group whose task failed first.
func (m *master) outcome() *plyardv1.FinishRequest {
	group, _ := m.app.Get(firstFailed)
	table := cmp.Or(m.groups[ids.Ask(group)], m.tables[0])
	outcome := table.Outcome()
	if others := m.counts().Failed - table.Counts().Failed; others > 0 {
		outcome.Diagnostics += fmt.Sprintf(" (and %d failed in other groups)", others)
	}
	return outcome
}

func (m *master) finish(outcome *plyardv1.FinishRequest) {
	if outcome.GetFinalStatus() == plyardv1.FinalStatus_FINAL_STATUS_SUCCEEDED {
		m.log.Print("the job succeeded")
	} else {
		m.log.Print("the job failed: ", outcome.GetDiagnostics())
	}
	m.app.Finish(outcome)
}
