package am_test

import (
	"fmt"
	"slices"
	"strconv"
	"testing"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"pgregory.net/rapid"

	"github.com/plyard/plyard/rpc/am"
	pb "github.com/plyard/plyard/rpc/plyardv1"
)

// A simulation runs a Core against the model, with every message a step of its own.
type simulation struct {
	*rapid.T
	*model
	tasks  am.Tasks
	stopAt map[uint64]int // the task that the master stops as it handles an event

	core     *am.Core
	table    *am.Table
	sent     uint64   // the latest event that is on its way
	wire     []func() // messages and timers, which die with the master
	stream   [][]*pb.Event
	orphans  []*pb.StartContainerRequest // starts of dead masters, which may still arrive
	refused  map[string]bool             // containers that their nodes never start
	neverRan map[string]bool             // what the latest master to handle an ending was told
}

type stopper struct {
	*job
	sim *simulation
}

func (s stopper) Handle(e *pb.Event) {
	count, _ := s.app.Get("handled")
	n, _ := strconv.Atoi(string(count))
	s.app.Put("handled", []byte(strconv.Itoa(n+1)))
	if task, ok := s.sim.stopAt[e.Sequence]; ok {
		s.Stop(task)
	}
	if c := e.Container; e.Kind == ended {
		s.sim.neverRan[c.Id] = c.Ending.NeverRan
		if c.Ending.NeverRan && s.sim.commands[c.Id] != nil {
			s.sim.Fatalf("%s ran, and is said not to have", c.Id)
		}
	}
	s.job.Handle(e)
}

func (s *simulation) restart() {
	s.attempts++
	s.wire, s.stream, s.sent = nil, nil, uint64(len(s.events))
	var err error
	s.core, err = am.NewCore(func(app *am.App) (am.Handler, error) {
		j, err := newJob(app, s.tasks)
		s.table = j.Table
		return stopper{j, s}, err
	}, s.register(), fmt.Sprint(s.attempts))
	if err != nil {
		s.Fatal(err)
	}
}

func (s *simulation) later(f func()) { s.wire = append(s.wire, f) }

func (s *simulation) decide() {
	d := s.core.Decide()
	if d.Err != nil {
		s.Fatal(d.Err)
	}
	if d.Commit != nil {
		s.later(func() {
			s.checkedCommit(d.Commit)
			s.later(func() { s.core.Committed(nil) })
		})
	}
	for _, start := range d.Starts {
		c := s.container(start.Request.ContainerId)
		if c.Task == "" || c.Task != start.Request.Command.Argv[1] {
			s.Fatalf("%s is started as %v, but its committed task is %q", c.Id, start.Request.Command.Argv, c.Task)
		}
		s.orphans = append(s.orphans, start.Request)
		s.later(func() {
			err := s.tryStart(start.Request)
			if rapid.IntRange(0, 4).Draw(s.T, "reply") == 4 {
				err = status.Error(codes.Unavailable, "the reply is lost")
			}
			s.later(func() { s.core.Started(start, err) })
		})
	}
	for _, timer := range d.Timers {
		s.later(func() { s.core.Wake(timer.Wake) })
	}
	if d.Finish != nil {
		s.later(func() { s.outcome = d.Finish })
	}
}

func (s *simulation) tryStart(r *pb.StartContainerRequest) error {
	if s.refused[r.ContainerId] {
		return status.Error(codes.InvalidArgument, "refused")
	}
	return s.start(r)
}

// checkedCommit holds a commit to the rules that must be true after each one.
func (s *simulation) checkedCommit(r *pb.CommitRequest) {
	for id, task := range r.Assign {
		if s.container(id).Task != "" {
			s.Fatalf("%s is assigned twice", id)
		}
		if s.stoppedBy(task, s.acknowledged) {
			s.Fatalf("task %s is assigned after it was stopped", task)
		}
	}
	if err := s.commit(r); err != nil {
		s.Fatal(err)
	}
	if n, _ := strconv.Atoi(string(s.checkpoint["handled"])); uint64(n) != s.acknowledged {
		s.Fatalf("%d events are acknowledged, and %d took effect", s.acknowledged, n)
	}
	seen, known := 0, map[*pb.Container]bool{}
	for _, e := range s.events[:s.acknowledged] {
		if e.Kind == granted {
			seen++
		} else {
			known[e.Container] = true
		}
	}
	waiting := 0
	for task := range s.tasks.Count {
		runs := s.runsOf(task)
		if (len(runs) == 0 || known[runs[len(runs)-1]]) && s.verdict(runs) == am.Retrying && !s.stoppedBy(strconv.Itoa(task), s.acknowledged) {
			waiting++
		}
	}
	if count := int(s.asks["tasks"].GetCount()); count > seen+waiting {
		s.Fatalf("the ask is for %d, with %d grants seen and %d tasks waiting", count, seen, waiting)
	}
}

func (s *simulation) stoppedBy(task string, sequence uint64) bool {
	for at, stopped := range s.stopAt {
		if at <= sequence && strconv.Itoa(stopped) == task {
			return true
		}
	}
	return false
}

func (s *simulation) runsOf(task int) []*pb.Container {
	return slices.DeleteFunc(slices.Clone(s.containers), func(c *pb.Container) bool { return c.Task != strconv.Itoa(task) })
}

// verdict says what is due to a task after these runs, and fails if one of them was not allowed.
func (s *simulation) verdict(runs []*pb.Container) am.Verdict {
	verdict, failures, falseStarts := am.Retrying, 0, 0
	for _, c := range runs {
		if verdict != am.Retrying {
			s.Fatalf("task %s runs again in %s after the verdict %d", c.Task, c.Id, verdict)
		}
		cause := c.Ending.GetCause()
		if falseStarts++; cause != pb.Cause_CAUSE_EXPIRED && cause != pb.Cause_CAUSE_NODE_FAULT {
			falseStarts = 0
		}
		switch {
		case c.Ending == nil:
			verdict = 0
		case c.Ending.Succeeded():
			verdict = am.Succeeded
		case cause == released && !s.refused[c.Id]:
			verdict = am.Stopped
		case !cause.PlatformFault():
			if failures++; failures > s.tasks.Retries {
				verdict = am.Failed
			}
		case s.tasks.AtMostOnce && !c.Ending.NeverRan && !s.neverRan[c.Id], falseStarts == 10:
			verdict = am.Failed
		}
	}
	return verdict
}

func (s *simulation) pick(n int) int { return rapid.IntRange(0, n-1).Draw(s.T, "which") }

func (s *simulation) deliver() {
	if len(s.wire) > 0 {
		i := s.pick(len(s.wire))
		f := s.wire[i]
		s.wire = slices.Delete(s.wire, i, i+1)
		f()
	}
}

func (s *simulation) sendEvents() {
	s.stream = append(s.stream, s.eventsAfter(s.sent))
	s.sent = uint64(len(s.events))
}

func (s *simulation) receiveEvents() {
	for _, events := range s.stream {
		s.core.Events(events)
	}
	s.stream = nil
}

func (s *simulation) grantOne() {
	if c := s.grant(fmt.Sprint("node-", s.pick(3))); c != nil {
		s.refused[c.Id] = s.pick(8) == 7
	}
}

// endOne ends a container in one of the ways that its state allows.
func (s *simulation) endOne() {
	live := s.live()
	if len(live) == 0 {
		return
	}
	c := live[s.pick(len(live))]
	endings := []*pb.Ending{exit(0), exit(3), {Cause: pb.Cause_CAUSE_STATUS_LOST}}
	if c.State == allocated {
		endings = []*pb.Ending{{Cause: pb.Cause_CAUSE_EXPIRED, NeverRan: true}, {Cause: pb.Cause_CAUSE_NODE_FAULT, NeverRan: true}}
	}
	endings = append(endings, &pb.Ending{Cause: pb.Cause_CAUSE_NODE_LOST})
	if c.StopCause == released {
		endings = append(endings, &pb.Ending{Cause: released, NeverRan: c.State == allocated})
	}
	s.end(c, endings[s.pick(len(endings))])
}

func (s *simulation) upset() {
	switch n := s.pick(20); {
	case n < 7:
		s.deliver()
	case n < 10:
		s.grantOne()
	case n < 12:
		s.sendEvents()
	case n < 15:
		s.receiveEvents()
	case n < 18:
		s.endOne()
	case n == 18:
		s.restart()
	case len(s.orphans) > 0:
		_ = s.tryStart(s.orphans[s.pick(len(s.orphans))])
	}
}

// calm makes one round of progress with no fault. Nothing expires, so a forgotten start or release hangs the job.
func (s *simulation) calm() {
	s.grant("node-0")
	for _, c := range s.live() {
		if c.StopCause == released {
			s.end(c, &pb.Ending{Cause: released})
		} else if c.State == running {
			s.end(c, exit(0))
		}
	}
	s.sendEvents()
	s.receiveEvents()
	s.deliver()
}

func TestEveryTaskRunsAsOftenAsAllowedWheneverTheMasterDies(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s := &simulation{T: t, model: newModel(), tasks: tasks(rapid.IntRange(1, 12).Draw(t, "tasks")), refused: map[string]bool{}, neverRan: map[string]bool{}}
		s.tasks.Retries = rapid.IntRange(0, 2).Draw(t, "retries")
		s.tasks.AtMostOnce = rapid.Bool().Draw(t, "at most once")
		s.stopAt = rapid.MapOfN(rapid.Uint64Range(1, 30), rapid.IntRange(0, s.tasks.Count-1), 0, 3).Draw(t, "stops")
		s.restart()
		const upsets = 400
		for step := 0; s.outcome == nil; step++ {
			s.decide()
			switch {
			case step < upsets:
				s.upset()
			case step < 10*upsets:
				s.calm()
			default:
				t.Fatalf("the job does not end: %+v", s.table.Counts())
			}
		}

		var least, most am.Counts // a task that is stopped as it ends may count either way
		for task := range s.tasks.Count {
			verdict := s.verdict(s.runsOf(task))
			stopped := s.stoppedBy(strconv.Itoa(task), uint64(len(s.events)))
			switch {
			case verdict == am.Succeeded:
				least.Succeeded++
			case verdict == am.Failed && !stopped:
				least.Failed++
				most.Failed++
			case verdict == am.Failed:
				most.Failed++
			case verdict == 0 || !stopped:
				t.Fatalf("the job ended without task %d, whose verdict is %d", task, verdict)
			}
		}
		got := s.table.Counts()
		if got.Succeeded != least.Succeeded || got.Failed < least.Failed || got.Failed > most.Failed || (got.Failed == 0) != (s.outcome.FinalStatus == succeeded) {
			t.Fatalf("the job ended as %v with %+v, and should have from %+v to %d failed", s.outcome, got, least, most.Failed)
		}
	})
}
