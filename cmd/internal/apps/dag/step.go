package dag

import (
	"fmt"
	"math"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/plyard/plyard/rpc/limits"
	pb "github.com/plyard/plyard/rpc/plyardv1"
)

const (
	// formatKey is where the checkpoint holds the format of stepKeys and outputKeys. A step's work has its own.
	formatKey, checkpointFormat = "format", "1"
	// stepKeys is where it holds each step that no longer waits, as an encoded Step.
	stepKeys = "step/"
)

type step struct {
	*pb.DagStep
	needs, neededBy []*step
	status          *pb.Step // as last reported

	// These are set while it runs.
	work      work
	handovers []*pb.Handover
}

func (s *step) state() pb.StepState { return s.status.GetState() }

func (m *master) load() error {
	if format, ok := m.app.Get(formatKey); !ok {
		m.app.Put(formatKey, []byte(checkpointFormat))
	} else if string(format) != checkpointFormat {
		return fmt.Errorf("the job's checkpoint has format %.20s, and this master reads format %s: run it with the release that began it", format, checkpointFormat)
	}
	for _, spec := range m.job.GetSteps() {
		s := &step{DagStep: spec, status: &pb.Step{Name: spec.GetName(), State: pb.StepState_STEP_STATE_WAITING}}
		if stored, ok := m.app.Get(stepKeys + s.GetName()); ok && proto.Unmarshal(stored, s.status) != nil {
			return fmt.Errorf("the checkpoint of step %s is damaged: submit the job again", s.GetName())
		}
		if !s.state().Ended() {
			m.left++
		}
		m.steps, m.byName[s.GetName()] = append(m.steps, s), s
	}
	for _, s := range m.steps {
		for _, name := range s.GetNeeds() {
			needed := m.byName[name]
			s.needs, needed.neededBy = append(s.needs, needed), append(needed.neededBy, s)
		}
	}
	return nil
}

// review takes a step as far as it can go now, and with it those that need it.
func (m *master) review(s *step) {
	if s.state() == pb.StepState_STEP_STATE_WAITING {
		m.startIfReady(s)
	}
	if s.work == nil {
		return
	}
	switch outcome := s.work.Outcome(); {
	case outcome == nil:
		m.set(s, pb.StepState_STEP_STATE_RUNNING, s.work.Progress(), s.work.describe())
	case outcome.GetFinalStatus() != pb.FinalStatus_FINAL_STATUS_SUCCEEDED:
		m.end(s, pb.StepState_STEP_STATE_FAILED, outcome.GetDiagnostics())
	default:
		if err := m.checkParts(s, outcome); err != nil {
			m.end(s, pb.StepState_STEP_STATE_FAILED, err.Error())
		} else {
			m.end(s, pb.StepState_STEP_STATE_SUCCEEDED, m.missingOutputs(s))
		}
	}
}

func (m *master) startIfReady(s *step) {
	var awaited []string
	for _, needed := range s.needs {
		switch needed.state() {
		case pb.StepState_STEP_STATE_SUCCEEDED:
		case pb.StepState_STEP_STATE_FAILED:
			m.end(s, pb.StepState_STEP_STATE_SKIPPED, fmt.Sprintf("it needs %s, which failed", needed.GetName()))
			return
		case pb.StepState_STEP_STATE_SKIPPED:
			m.end(s, pb.StepState_STEP_STATE_SKIPPED, fmt.Sprintf("it needs %s, which was skipped", needed.GetName()))
			return
		default:
			awaited = append(awaited, needed.GetName())
		}
	}
	if len(awaited) > 0 {
		m.set(s, pb.StepState_STEP_STATE_WAITING, 0, "for "+strings.Join(awaited, ", "))
		return
	}
	work, err := m.open(s)
	if err != nil {
		m.end(s, pb.StepState_STEP_STATE_FAILED, err.Error())
		return
	}
	s.work = work
	m.set(s, pb.StepState_STEP_STATE_RUNNING, 0, "")
}

func (m *master) end(s *step, state pb.StepState, why string) {
	var progress float64
	if s.work != nil {
		progress = s.work.Progress()
		s.work.Forget()
	}
	s.work, s.handovers = nil, nil
	m.set(s, state, progress, why)
	if m.left--; m.left == 0 {
		m.finish()
	}
	for _, next := range s.neededBy {
		m.review(next)
	}
}

// set reports what has changed. Progress goes by whole percents, as each report is a commit.
func (m *master) set(s *step, state pb.StepState, progress float64, message string) {
	status := &pb.Step{Name: s.GetName(), State: state, Progress: math.Floor(progress*100) / 100, Message: limits.Cut(message, limits.StepMessageBytes)}
	if proto.Equal(status, s.status) {
		return
	}
	if state != s.state() {
		encoded, _ := proto.Marshal(status) // Cut has made its text valid.
		m.app.Put(stepKeys+s.GetName(), encoded)
		m.log.Print(strings.TrimSuffix(fmt.Sprintf("step %s: %s: %s", s.GetName(), pb.EnumName(state), message), ": "))
	}
	s.status = status
	m.app.Report(status)
}
