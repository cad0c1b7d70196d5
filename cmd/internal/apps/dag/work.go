package dag

import (
	"fmt"
	"log"
	"maps"
	"strconv"

	"google.golang.org/protobuf/proto"

	"github.com/plyard/plyard/cmd/internal/apps/mapreduce"
	"github.com/plyard/plyard/rpc/am"
	pb "github.com/plyard/plyard/rpc/plyardv1"
)

// work is what a running step does. It keeps its own state in the checkpoint until Forget.
type work interface {
	am.Handler
	Progress() float64
	// Outcome is nil until it has ended.
	Outcome() *pb.FinishRequest
	Forget()
	describe() string
}

// open begins a step's work, or takes it up where an earlier attempt left it.
func (m *master) open(s *step) (_ work, err error) {
	if s.handovers, err = m.handoversFor(s); err != nil {
		return nil, err
	}
	if s.GetShell() != nil {
		return m.openShell(s)
	}
	return m.openMapReduce(s)
}

// place says where a step's containers may run.
func (s *step) place(ask *pb.Ask) {
	ask.Constraint, ask.NodeLabel, ask.Tags = s.GetConstraint(), s.NodeLabel, []string{s.GetName()}
}

func (m *master) environment(own map[string]string) map[string]string {
	env := map[string]string{}
	maps.Copy(env, m.job.GetEnv())
	maps.Copy(env, own)
	return env
}

type shellWork struct {
	*am.Table
	tasks int
	log   *log.Logger
}

func (m *master) openShell(s *step) (work, error) {
	shell := s.GetShell()
	ask := &pb.Ask{Id: s.GetName(), Resources: shell.GetResources(), PreferredNodes: shell.GetPreferredNodes()}
	s.place(ask)
	table, err := am.NewTable(m.app, am.Tasks{
		Ask: ask, Prefix: s.GetName() + separator,
		Count: int(shell.GetTasks()), Retries: int(shell.GetRetries()), AtMostOnce: shell.GetAtMostOnce(),
		Command: func(task int) *pb.Command {
			env := m.environment(shell.GetEnv())
			env[pb.EnvTaskIndex], env[pb.EnvTaskCount] = strconv.Itoa(task), fmt.Sprint(shell.GetTasks())
			return &pb.Command{Argv: shell.GetArgv(), Env: env, Files: m.files, Outputs: shell.GetOutputs()}
		},
	})
	return shellWork{table, int(shell.GetTasks()), m.log}, err
}

func (w shellWork) Handle(event *pb.Event) {
	if result, ended := w.Table.Handle(event); ended && result.Verdict != am.Succeeded {
		w.log.Print(result.Story)
	}
}

func (w shellWork) Outcome() *pb.FinishRequest {
	if !w.Done() {
		return nil
	}
	return w.Table.Outcome()
}

func (w shellWork) describe() string {
	switch n := w.Counts(); {
	case n.Running == 0:
		return "it waits for a container"
	case w.tasks == 1:
		return ""
	default:
		return fmt.Sprintf("of %d tasks, %d running, %d succeeded, %d failed", w.tasks, n.Running, n.Succeeded, n.Failed)
	}
}

type mapReduceWork struct{ *mapreduce.Job }

func (mapReduceWork) describe() string { return "" }

func (m *master) openMapReduce(s *step) (work, error) {
	spec := proto.CloneOf(s.GetMapReduce())
	spec.Env = m.environment(spec.GetEnv())
	var folders []string
	for _, needed := range s.needs {
		folders = append(folders, needed.GetName())
	}
	job, err := m.host.Open(m.app, mapreduce.Step{
		Prefix: s.GetName() + separator, Job: spec, Files: m.files,
		Place: s.place, Folders: folders, Fetch: m.fetchInputs(s), Changed: func() { m.changed(s) },
		Log: log.New(m.log.Writer(), "step "+s.GetName()+": ", m.log.Flags()|log.Lmsgprefix),
	})
	return mapReduceWork{job}, err
}
