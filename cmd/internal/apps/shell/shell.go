// Package shell is the built-in master of shell jobs: it runs copies of one command. It is not API,
// and uses nothing of Plyard's but rpc, which shows that the public API is enough for a master.
package shell

import (
	"context"
	"errors"
	"fmt"
	"log"
	"maps"
	"os"
	"runtime/debug"
	"strconv"

	"github.com/plyard/plyard/rpc/am"
	"github.com/plyard/plyard/rpc/plyardv1"
)

// heapBytes makes the collector work harder well before the master's 128 MiB container is full.
const heapBytes = 80 << 20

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

type master struct {
	*am.Table
	app *am.App
	job *plyardv1.ShellJob
	log *log.Logger
}

func begin(app *am.App, log *log.Logger) (am.Handler, error) {
	job := app.Submission().GetShell()
	if job == nil {
		return nil, errors.New("the application is not a shell job, and needs a master of its own")
	}
	m := &master{app: app, job: job, log: log}
	var err error
	m.Table, err = am.NewTable(app, am.Tasks{
		Ask:        &plyardv1.Ask{Id: "tasks", Resources: job.GetResources(), PreferredNodes: job.GetPreferredNodes()},
		Count:      int(job.GetTasks()),
		Command:    m.command,
		Retries:    int(job.GetRetries()),
		AtMostOnce: job.GetAtMostOnce(),
	})
	if err != nil {
		return nil, err
	}
	n := m.Counts()
	log.Printf("%s begins; tasks: %d in all, %d running, %d succeeded, %d failed", app.Attempt(), job.GetTasks(), n.Running, n.Succeeded, n.Failed)
	m.review()
	return m, nil
}

func (m *master) command(task int) *plyardv1.Command {
	c := &plyardv1.Command{Argv: m.job.GetArgv(), Env: map[string]string{}, Outputs: m.job.GetOutputs()}
	maps.Copy(c.Env, m.job.GetEnv())
	c.Env[plyardv1.EnvTaskIndex] = strconv.Itoa(task)
	c.Env[plyardv1.EnvTaskCount] = fmt.Sprint(m.job.GetTasks())
	for _, file := range m.app.Submission().GetFiles() {
		c.Files = append(c.Files, file.GetName())
	}
	return c
}

func (m *master) Handle(event *plyardv1.Event) {
	if result, ended := m.Table.Handle(event); ended && result.Verdict != am.Succeeded {
		m.log.Print(result.Story)
	}
	m.review()
}

// review finishes the job if its outcome is settled. Finishing stops the tasks that still run.
func (m *master) review() {
	m.app.Progress(m.Progress())
	if m.Done() || m.job.GetFailFast() && m.Counts().Failed > 0 {
		m.finish(m.Outcome())
	}
}

func (m *master) finish(outcome *plyardv1.FinishRequest) {
	if outcome.GetFinalStatus() == plyardv1.FinalStatus_FINAL_STATUS_SUCCEEDED {
		m.log.Print("the job succeeded")
	} else {
		m.log.Print("the job failed: ", outcome.GetDiagnostics())
	}
	m.app.Finish(outcome)
}
