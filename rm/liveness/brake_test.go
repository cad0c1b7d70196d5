package liveness_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	pb "github.com/plyard/plyard/rpc/plyardv1"
)

func TestHalfOfTheNodesAreLostWithoutTheBrake(t *testing.T) {
	l := newLeader(t, 4)
	l.silence("n1", "n2")
	l.passExactly(timeouts.Node)
	l.wantLost("n1", "n2")

	only := newLeader(t, 1)
	only.silence("n1")
	only.passExactly(timeouts.Node)
	only.wantLost("n1")
}

func TestMostNodesAreWrittenOffSlowlyAndWithAWarning(t *testing.T) {
	l := newLeader(t, 5)
	l.silence("n1", "n2", "n3")
	l.wantNothing(4 * timeouts.Node)
	if got := l.judge.Warning(); !strings.HasPrefix(got, "3 of 5 nodes are silent, so the brake on node loss is on: 1 will be written off every 2m0s") {
		t.Errorf("the warning is %q", got)
	}
	l.pass(timeouts.Node)
	l.wantLost("n1")
	l.pass(4 * timeouts.Node)
	l.wantLost("n1", "n2")
	l.pass(4 * timeouts.Node)
	l.wantLost("n1", "n2", "n3")
	if got := l.judge.Warning(); got != "" {
		t.Errorf("with no silent node left, the warning is %q", got)
	}
}

func TestLeaderThatWasCutOffLosesNobodyAsTheyComeBackOneByOne(t *testing.T) {
	l := newLeader(t, 5)
	app, outside := l.Run(&pb.Submission{}, "n1"), l.Submit(unmanaged())
	l.Register(outside)
	everyone := []string{"n1", "n2", "n3", l.master(app), "n4", "n5", l.master(outside)}
	l.silence(everyone...)
	l.wantNothing(3 * timeouts.Node)
	for _, name := range everyone {
		l.restore(name)
		l.wantNothing(2 * time.Second)
	}
	l.wantNothing(time.Hour)
}

func TestNodeThatStaysAwayAfterTheOthersAreBackGetsOneMoreTimeout(t *testing.T) {
	l := newLeader(t, 3)
	l.silence("n1", "n2", "n3")
	l.wantNothing(2 * timeouts.Node)
	l.restore("n1", "n2")
	l.passExactly(timeouts.Node)
	l.wantLost("n3")
}

func TestNoNodeIsLostWhileOthersAreStillComingBack(t *testing.T) {
	const nodes = 20
	l := newLeader(t, nodes)
	var names []string
	for i := range nodes {
		names = append(names, fmt.Sprint("n", i+1))
	}
	l.silence(names...)
	for _, name := range names[1:] {
		l.wantNothing(timeouts.Node / 2)
		l.restore(name)
	}
	l.passExactly(timeouts.Node)
	l.wantLost("n1")
}

func TestBrakeGivesAMasterLongerToFindANewLeader(t *testing.T) {
	l := newLeader(t, 3)
	app := l.Run(&pb.Submission{}, "n1")
	l.silence("n2", "n3", l.master(app))
	l.newTerm()
	l.wantNothing(4 * timeouts.Node)
	l.pass(timeouts.Master)
	l.wantFailed(app, true, "its master sent no heartbeat for 2m10s")
}

func TestFlappingNodesDoNotKeepADeadOneForEver(t *testing.T) {
	l := newLeader(t, 3)
	l.silence("n3")
	for range 10 {
		l.silence("n1", "n2")
		l.pass(timeouts.Node / 2)
		l.restore("n1", "n2")
	}
	l.wantLost("n3")
}

func TestBrakeDoesNotSpareASilentMasterOnALiveNode(t *testing.T) {
	l := newLeader(t, 3)
	app := l.Run(&pb.Submission{}, "n1")
	l.silence("n2", "n3", l.master(app))
	l.passExactly(timeouts.Master)
	l.wantFailed(app, true, "its master sent no heartbeat for 10s")
}

func TestDrainedNodesMayAllBeSwitchedOff(t *testing.T) {
	l := newLeader(t, 3)
	l.Drain("n1")
	l.Drain("n2")
	l.silence("n1", "n2")
	l.passExactly(timeouts.Node)
	l.wantLost("n1", "n2")
}
