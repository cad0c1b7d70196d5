package ui

import (
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/plyard/plyard/cmd/internal/overview"
	"github.com/plyard/plyard/cmd/internal/wording"
	"github.com/plyard/plyard/rpc/ids"
	pb "github.com/plyard/plyard/rpc/plyardv1"
)

// A timeline has an application's attempts and some of its containers on one axis, from its submission
// to its last ending or to the present.
type timeline struct {
	From, To   string
	Attempts   []attemptLane
	Containers []containerLane
}

type attemptLane struct {
	*pb.Attempt
	Number uint64
	Lane   lane
}

type containerLane struct {
	*pb.Container
	Lane lane
}

// A lane is the wait for a start, and then the run.
type lane struct {
	Tone      overview.Tone
	Wait, Run *stretch
}

type stretch struct{ X, Width string }

func drawTimeline(app *pb.Application, containers []*pb.Container, now time.Time) timeline {
	from, to := app.GetSubmitTime().AsTime(), now
	if app.GetState().Ended() && app.GetLiveContainers() == 0 {
		to = app.GetFinishTime().AsTime()
	}
	for _, c := range containers {
		if finish := wording.TimeOf(c.GetFinishTime()); finish.After(to) {
			to = finish
		}
	}
	between := func(start, finish *timestamppb.Timestamp) *stretch {
		if start == nil {
			return nil
		}
		end, whole := to, to.Sub(from).Seconds()
		if finish != nil {
			end = finish.AsTime()
		}
		// The shortest run still shows.
		length := max(end.Sub(start.AsTime()).Seconds(), whole/200)
		return &stretch{percentOf(min(start.AsTime().Sub(from).Seconds(), whole-length), whole), percentOf(length, whole)}
	}

	t := timeline{From: wording.Clock(from), To: wording.Clock(to)}
	for _, a := range app.GetAttempts() {
		l := lane{Tone: overview.ToneOf(a.GetState()), Run: between(a.GetStartTime(), a.GetFinishTime())}
		if a.GetState() == pb.AttemptState_ATTEMPT_STATE_FINISHED {
			l.Tone = overview.ToneOf(app.Standing())
		}
		t.Attempts = append(t.Attempts, attemptLane{a, ids.Attempt(a.GetId()).Number(), l})
	}
	for _, c := range containers {
		l := lane{containerTone(c), between(c.GetGrantTime(), c.GetFinishTime()), between(c.GetStartTime(), c.GetFinishTime())}
		t.Containers = append(t.Containers, containerLane{c, l})
	}
	return t
}

func containerTone(c *pb.Container) overview.Tone {
	switch e := c.GetEnding(); {
	case e == nil:
		return overview.ToneOf(c.GetState())
	case e.Succeeded():
		return overview.Good
	case !wording.WentWrong(e):
		return overview.Quiet
	case e.GetCause().PlatformFault():
		return overview.Warn
	default:
		return overview.Bad
	}
}
