// Package dag is the built-in master of DAG jobs: it runs each step once all that it needs have
// succeeded, and hands their outputs on. It is not API, and uses nothing of Plyard's but rpc.
//
// A step's ending, the starts and skips that follow from it, and the event that caused it are one
// commit. So a successor finds every step waiting, running or ended, and none is begun twice.
package dag

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"runtime/debug"
	"strings"

	"github.com/plyard/plyard/cmd/internal/apps/mapreduce"
	"github.com/plyard/plyard/rpc/am"
	"github.com/plyard/plyard/rpc/ids"
	pb "github.com/plyard/plyard/rpc/plyardv1"
)

// heapBytes makes the collector work harder well before the master's 128 MiB container is full.
const heapBytes = 80 << 20

// separator follows a step's name in the names of its asks and tasks. No step's name has one.
const separator = "."

// StepOf returns the step that an ask or a task belongs to.
func StepOf(name string) string {
	step, _, _ := strings.Cut(name, separator)
	return step
}

// Main runs the master in the container that a NodeManager started for it. It returns nil once it
// has finished the application, even as a failure.
func Main(ctx context.Context) error {
	debug.SetMemoryLimit(heapBytes)
	config, err := am.FromEnv()
	if err != nil {
		return err
	}
	config.Log = log.New(os.Stderr, "", log.LstdFlags|log.LUTC)
	host, err := mapreduce.Listen(&config)
	if err != nil {
		return err
	}
	defer host.Close()
	return am.Run(ctx, config, func(app *am.App) (am.Handler, error) { return begin(app, host, config.Log) })
}

type master struct {
	app    *am.App
	host   *mapreduce.Host
	log    *log.Logger
	job    *pb.DagJob
	files  []string // the staged ones
	steps  []*step
	byName map[string]*step
	left   int // steps that have not ended
	// link is taken by one fetch at a time, since two steps may read the same outputs.
	link chan *am.Link
}

func begin(app *am.App, host *mapreduce.Host, log *log.Logger) (*master, error) {
	m := &master{app: app, host: host, log: log, job: app.Submission().GetDag(), byName: map[string]*step{}, link: make(chan *am.Link, 1)}
	if m.job == nil {
		return nil, errors.New("the application is not a DAG, and needs a master of its own")
	}
	for _, file := range app.Submission().GetFiles() {
		m.files = append(m.files, file.GetName())
	}
	app.Go(func(_ context.Context, link *am.Link) { m.link <- link })
	if err := m.load(); err != nil {
		return nil, err
	}
	log.Printf("%s begins; %d of %d steps have ended", app.Attempt(), len(m.steps)-m.left, len(m.steps))
	// Each step is reported before any can end, so that the status has them in the job's order.
	for _, s := range m.steps {
		m.app.Report(s.status)
	}
	for _, s := range m.steps {
		if s.state() == pb.StepState_STEP_STATE_RUNNING && s.work == nil {
			// What is running must not be given up for a fault that the next master may not have.
			var err error
			if s.work, err = m.open(s); err != nil {
				return nil, fmt.Errorf("step %s: %w", s.GetName(), err)
			}
		}
	}
	if m.left == 0 {
		m.finish()
	}
	for _, s := range m.steps {
		m.review(s)
	}
	m.reportProgress()
	return m, nil
}

// Command returns nil for a container that its step has left behind, and which is on its way out.
func (m *master) Command(c am.Container) *pb.Command {
	s := m.byName[StepOf(string(c.Ask))]
	if s == nil || s.work == nil {
		return nil
	}
	command := s.work.Command(c)
	if command != nil {
		command.Handovers = s.handovers
	}
	return command
}

func (m *master) Handle(event *pb.Event) {
	c := event.GetContainer()
	s := m.byName[StepOf(c.GetAskId())]
	if s == nil || s.work == nil {
		if event.GetKind() == pb.EventKind_EVENT_KIND_GRANTED { // It was on its way as its step ended.
			m.app.Release(ids.Container(c.GetId()))
		}
		return
	}
	if event.GetKind() == pb.EventKind_EVENT_KIND_ENDED && c.GetEnding().Succeeded() {
		m.keepOutputs(s, c)
	}
	s.work.Handle(event)
	m.changed(s)
}

// changed ends each turn in which a step's work may have moved on.
func (m *master) changed(s *step) {
	m.review(s)
	m.reportProgress()
}

func (m *master) reportProgress() {
	var sum float64
	for _, s := range m.steps {
		if s.state().Ended() {
			sum++
		} else {
			sum += s.status.GetProgress()
		}
	}
	m.app.Progress(sum / float64(len(m.steps)))
}

// finish waits for this turn's commit, or the last steps' reports would be lost.
func (m *master) finish() {
	outcome := m.outcome()
	m.app.After(0, func() { m.app.Finish(outcome) })
}

func (m *master) outcome() *pb.FinishRequest {
	var failed, skipped []string
	for _, s := range m.steps {
		switch s.state() {
		case pb.StepState_STEP_STATE_FAILED:
			failed = append(failed, s.GetName())
		case pb.StepState_STEP_STATE_SKIPPED:
			skipped = append(skipped, s.GetName())
		default:
		}
	}
	if len(failed) == 0 {
		return &pb.FinishRequest{FinalStatus: pb.FinalStatus_FINAL_STATUS_SUCCEEDED, ExitCode: new(int32(0))}
	}
	story := fmt.Sprintf("step %s failed: %s", failed[0], m.byName[failed[0]].status.GetMessage())
	if len(failed) > 1 {
		story += "; also failed: " + strings.Join(failed[1:], ", ")
	}
	if len(skipped) > 0 {
		story += "; skipped: " + strings.Join(skipped, ", ")
	}
	return &pb.FinishRequest{FinalStatus: pb.FinalStatus_FINAL_STATUS_FAILED, ExitCode: new(int32(1)), Diagnostics: story}
}
