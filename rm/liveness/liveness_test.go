package liveness_test

import (
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/plyard/plyard/fsm/fsmtest"
	"github.com/plyard/plyard/fsm/statev1"
	"github.com/plyard/plyard/rpc/ids"
	pb "github.com/plyard/plyard/rpc/plyardv1"
)

func TestSilentNodeIsLostAtItsTimeoutAndEachSignStartsItAgain(t *testing.T) {
	l := newLeader(t, 3)
	l.silence("n2")
	l.wantNothing(timeouts.Node - step)
	l.signs["n2"]++
	l.passExactly(step + timeouts.Node)
	l.wantLost("n2")
	l.wantNothing(time.Hour)

	l.AddNode("n2", fsmtest.MiB(100))
	l.passExactly(step + timeouts.Node)
	l.wantLost("n2")
}

func TestSilentMasterExpiresAtItsTimeout(t *testing.T) {
	l := newLeader(t, 3)
	app := l.Run(&pb.Submission{}, "n1")
	l.wantNothing(time.Hour)
	l.silence(l.master(app))
	l.passExactly(timeouts.Master)
	l.wantFailed(app, true, "its master sent no heartbeat for 10s")
	l.wantNothing(time.Hour)
}

func TestMasterMustRegisterInTimeFromItsStart(t *testing.T) {
	l := newLeader(t, 3)
	app := l.Submit(&pb.Submission{})
	l.silence(l.master(app))
	l.wantNothing(time.Hour)
	l.Launch(app, "n1")
	l.passExactly(step + timeouts.Register)
	l.wantFailed(app, true, "its master did not register within 1m0s")
}

func TestSubmissionsOwnTimeoutHoldsBeforeAndAfterRegistering(t *testing.T) {
	const own = 10 * time.Minute
	l := newLeader(t, 3)
	app := l.Submit(&pb.Submission{MasterTimeout: durationpb.New(own)})
	l.silence(l.master(app))
	l.Launch(app, "n1")
	l.wantNothing(own - step)
	l.Register(app)
	l.passExactly(step + own)
	l.wantFailed(app, true, "its master sent no heartbeat for 10m0s")
}

func TestSlowStartIsNotHeldAgainstAMasterThatHasRegistered(t *testing.T) {
	l := newLeader(t, 3)
	app := l.Submit(&pb.Submission{})
	l.silence(l.master(app))
	l.Launch(app, "n1")
	l.wantNothing(timeouts.Register / 2)
	l.Register(app)
	l.passExactly(step + timeouts.Master)
	l.wantFailed(app, true, "its master sent no heartbeat for 10s")
}

func TestMasterOnASilentNodeIsReplacedEarlyAtNoCost(t *testing.T) {
	l := newLeader(t, 3)
	app := l.Run(&pb.Submission{}, "n1")
	l.silence("n1", l.master(app))
	l.passExactly(timeouts.Master)
	l.wantFailed(app, false, "its master sent no heartbeat for 10s, and its node n1 is silent too")
	l.wantLost()
}

func TestMasterThatIsCostlyToReplaceSharesItsNodesFate(t *testing.T) {
	for _, s := range []*pb.Submission{{MaxAttempts: 1}, {DiscardContainers: true}} {
		l := newLeader(t, 3)
		app := l.Run(s, "n1")
		l.silence("n1", l.master(app))
		l.wantNothing(timeouts.Node - step)

		// The two do not find the leader again in the same instant.
		l.restore("n1")
		l.wantNothing(timeouts.Master - step)
		l.restore(l.master(app))

		l.silence("n1", l.master(app))
		l.passExactly(timeouts.Node)
		l.wantFailed(app, false, "its master on n1 was lost with its node: n1 was silent for 30s")
	}
}

func TestOnlyUnstartedGrantsExpireAndInBoundedCommands(t *testing.T) {
	const count = 2002
	l := newLeader(t, 1)
	l.AddNode("n1", fsmtest.MiB(2*count))
	app := l.Run(&pb.Submission{}, "n1")
	l.Commit(app, &pb.Ask{Id: "work", Count: count, Resources: fsmtest.MiB(1).Proto()})
	for range count {
		l.Grant(&statev1.Placement{App: string(app), Ask: "work", Node: "n1"})
	}
	started := l.Attempt(app).ID.Container(2)
	l.Start(started)

	l.passExactly(step + timeouts.Grant)
	if got := len(l.Log[len(l.Log)-1].GetExpireGrants().GetContainers()); got != 2000 {
		t.Errorf("the first command expires %d grants, want 2000", got)
	}
	l.pass(step)
	for c := range l.LiveContainers(app) {
		if expired := c.Stop == pb.Cause_CAUSE_EXPIRED; expired == (c.Master || c.ID == started) {
			t.Fatalf("%s is asked to stop with %s", c.ID, c.Stop)
		}
	}
	l.wantNothing(time.Hour)
}

// everyoneSilent has a silent node, a silent master, one that does not register and an unstarted grant.
func everyoneSilent(t *testing.T) (l *leader, running ids.App) {
	l = newLeader(t, 3)
	running, launched, granted := l.Run(&pb.Submission{}, "n1"), l.Submit(&pb.Submission{}), l.Submit(&pb.Submission{})
	l.Launch(launched, "n1")
	l.Grant(&statev1.Placement{App: string(granted), Node: "n1"})
	l.silence("n3", l.master(running), l.master(launched))
	return l, running
}

func TestNewTermGivesEveryoneAFreshTimeout(t *testing.T) {
	l, running := everyoneSilent(t)
	for range 100 {
		l.wantNothing(timeouts.Master - step)
		l.newTerm()
	}
	l.passExactly(timeouts.Master)
	l.wantFailed(running, true, "its master sent no heartbeat for 10s")
}

func TestFrozenLeaderBlamesNobody(t *testing.T) {
	l, _ := everyoneSilent(t)
	if verdicts := l.judge.Step(l.State, l, time.Hour); len(verdicts) > 0 {
		t.Fatalf("got %v, want no verdict", verdicts)
	}
	l.wantNothing(timeouts.Master - time.Second)
}

func TestVerdictIsRepeatedUntilTheStateShowsIt(t *testing.T) {
	l := newLeader(t, 3)
	l.silence("n1")
	l.wantNothing(timeouts.Node - step)
	for range 2 {
		if verdicts := l.judge.Step(l.State, l, step); len(verdicts) != 1 || verdicts[0].GetLoseNode().GetNode() != "n1" {
			t.Fatalf("got %v, want the loss of n1", verdicts)
		}
	}
}

func TestAVerdictThatWaitsItsTurnLapsesAtASignOfLife(t *testing.T) {
	l := newLeader(t, 2)
	master := l.master(l.Run(&pb.Submission{}, "n1"))
	l.silence("n2", master)
	var verdicts []*statev1.Command
	for range timeouts.Node / step {
		verdicts = l.judge.Step(l.State, l, step)
	}
	if len(verdicts) != 2 {
		t.Fatalf("the verdicts are %v, want one on the node and one on the master", verdicts)
	}
	for i, name := range []string{"n2", master} {
		before := l.judge.Stands(verdicts[i], l)
		if l.restore(name); !before || l.judge.Stands(verdicts[i], l) {
			t.Errorf("%v does not stand for just as long as %s is silent", verdicts[i], name)
		}
	}
}
