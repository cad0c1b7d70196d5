package liveness_test

import (
	"testing"
	"time"

	"github.com/plyard/plyard/rm/steps"
	"github.com/plyard/plyard/rpc/ids"
	pb "github.com/plyard/plyard/rpc/plyardv1"
)

func (l *leader) wantPace(want time.Duration) {
	l.T.Helper()
	if got := l.judge.Pace(); got != want {
		l.T.Fatalf("the pace is %s, want %s", got, want)
	}
}

func TestALargeClusterBeatsMoreSeldomAndWaitsLonger(t *testing.T) {
	newLeader(t, 2000).wantPace(time.Second)

	l := newLeader(t, 7999)
	app := l.Run(&pb.Submission{}, "n1")
	l.silence(l.master(app))
	l.wantPace(4 * time.Second)
	l.passExactly(19 * time.Second)
	l.wantFailed(app, true, "its master sent no heartbeat for 19s")
}

func TestJobsThatWaitDoNotSlowThePace(t *testing.T) {
	l := newLeader(t, 1)
	for range 4000 {
		l.Submit(&pb.Submission{})
	}
	l.pass(step)
	l.wantPace(time.Second)
}

func TestThoseWhoWereToldASlowPaceStayInTimeWhenTheClusterShrinks(t *testing.T) {
	l := newLeader(t, 1)
	var apps []ids.App
	for i := range 7999 {
		apps = append(apps, l.Submit(unmanaged()))
		l.Register(apps[i])
	}
	l.silence(l.master(apps[0]))
	l.pass(step)
	for _, app := range apps[1:] {
		l.Do(steps.Finish(l.Attempt(app).ID, &pb.FinishRequest{FinalStatus: pb.FinalStatus_FINAL_STATUS_SUCCEEDED}))
	}
	l.wantNothing(14 * time.Second)
	l.wantPace(time.Second)
}
