package fsm_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/plyard/plyard/fsm"
	"github.com/plyard/plyard/rpc/ids"
	"github.com/plyard/plyard/rpc/limits"
	pb "github.com/plyard/plyard/rpc/plyardv1"
)

func TestApplicationsWay(t *testing.T) {
	c := newCluster(t)
	a := c.submit()
	want(t, "the id", a.id, "application_1700000000_0001")
	a.wantState("ACCEPTED, attempt 1 SCHEDULED")
	c.do(grant(a.id, "", "n1", 1))
	a.wantState("ACCEPTED, attempt 1 ALLOCATED")
	c.start(a.master())
	a.wantState("ACCEPTED, attempt 1 LAUNCHED")
	c.do(register(a.attempt()))
	a.wantState("RUNNING, attempt 1 RUNNING")

	task := a.runTask("n2")
	want(t, "the task's id", task, "container_1700000000_0001_01_000002")
	c.end(task, exited(0))
	a.wantEvents(ended(task))

	a.succeed()
	a.wantState("FINISHED, attempt 1 FINISHED")
	view := c.AppView(a.record())
	want(t, "the result", fmt.Sprint(view.GetFinalStatus(), view.GetExitCode(), " ", view.GetDiagnostics()), "FINAL_STATUS_SUCCEEDED 7 done")
	want(t, "the queue's load", c.QueueLoad(fsm.DefaultQueue), fsm.Load{})
	want(t, "the story", collect(c.History(a.id), (*pb.HistoryEntry).GetKind), []string{"ACCEPTED", "MASTER_GRANTED", "MASTER_REGISTERED", "FINISHED"})
}

func TestRepeatedSubmissionIsOneApplication(t *testing.T) {
	c := newCluster(t)
	c.do(submit("nightly"))
	c.failOver()
	c.ignores(submit("nightly"))
	c.refuses(submit("nightly", priority(1)), fsm.Exists, "choose a new id")

	c.do(kill(c.Submitted(user, "nightly").ID))
	c.ignores(submit("nightly"))

	c.do(from("another", "nightly", submit("")))
	want(t, "another user's application", c.Submitted("another", "nightly").ID, "application_1700000000_0002")
}

func TestSubmissionLostWithItsLeaderIsAcceptedOnceWhenRepeated(t *testing.T) {
	c := newCluster(t)
	lost := c.stamp(submit("nightly"))
	c.failOver()
	c.do(submit("nightly"))
	c.refuses(lost, fsm.Stale, "term 1")
	want(t, "the applications", collect(c.Apps(), appID), []ids.App{"application_1700000000_0001"})
}

func TestSubmissionToAnUnknownQueueUsesUpNoID(t *testing.T) {
	c := newCluster(t)
	c.refuses(submit("r", func(s *pb.Submission) { s.Queue = "root.none" }), fsm.NotFound, `no queue "root.none"`)
	want(t, "the next id", c.submit().id, "application_1700000000_0001")
}

func TestQueueIsFoundAsUsersNameIt(t *testing.T) {
	c := newCluster(t)
	for _, name := range []string{"", "default", " root.default\n"} {
		path, err := c.FindQueue(name)
		must(t, err)
		want(t, "queue "+name, path, fsm.DefaultQueue)
	}
	_, err := c.FindQueue("dev")
	want(t, "the refusal", fmt.Sprint(err), `there is no queue "dev"; the queues are root.default`)
}

func TestWaitingApplicationsComeByPriorityAndThenAge(t *testing.T) {
	c := newCluster(t)
	low, first, high, second := c.submit(priority(-1<<31)), c.submit(), c.submit(priority(1<<31-1)), c.submit()
	want(t, "who waits", collect(c.WaitingApps(fsm.DefaultQueue), appID), []ids.App{high.id, first.id, second.id, low.id})

	high.runMaster("n1")
	first.runMaster("n1")
	first.commit(asking("work", 1, mib(taskMiB)))
	c.do(kill(low.id))
	want(t, "who waits", collect(c.WaitingApps(fsm.DefaultQueue), appID), []ids.App{first.id, second.id})
}

func TestKillIsOneStepThatSurvivesAFailover(t *testing.T) {
	c := newCluster(t)
	a := c.running()
	task := a.runTask("n2")
	a.commit(&pb.CommitRequest{Put: map[string][]byte{"k": {1}}})
	c.do(kill(a.id))
	c.failOver()

	a.wantState("KILLED, attempt 1 KILLED")
	want(t, "the checkpoint", a.checkpoint(), nil)
	c.ignores(kill(a.id))
	c.refuses(register(a.attempt()), fsm.Superseded, "killed by tester")

	c.wantHeld("n2", taskMiB)
	c.confirm(task, pb.Cause_CAUSE_APPLICATION_ENDED)
	c.confirm(a.master(), pb.Cause_CAUSE_APPLICATION_ENDED)
	a.wantState("KILLED, attempt 1 KILLED")
	want(t, "the queue's load", c.QueueLoad(fsm.DefaultQueue), fsm.Load{})
}

func TestKillWinsOverTheNextAttempt(t *testing.T) {
	c := newCluster(t)
	a := c.running()
	a.crash()
	c.do(kill(a.id))
	c.ignores(grant(a.id, "", "n1", 1))
	a.wantState("KILLED, attempt 2 KILLED")
	c.wantHeld("n1", 0)
	c.refuses(kill("application_1_0001"), fsm.NotFound, "pruned")
}

func TestFinishCanBeRepeatedAndIsNeverRerun(t *testing.T) {
	c := newCluster(t)
	a := c.running()
	done := finish(a.attempt(), pb.FinalStatus_FINAL_STATUS_FAILED)
	c.do(done)
	c.ignores(done)
	c.failOver()
	c.ignores(done)
	c.wantStop(a.master(), pb.Cause_CAUSE_MASTER_FINISHED)

	a.crash()
	c.ignores(kill(a.id))
	c.ignores(grant(a.id, "", "n1", 1))
	a.wantState("FINISHED, attempt 1 FINISHED")
	want(t, "the final status", a.record().FinalStatus, pb.FinalStatus_FINAL_STATUS_FAILED)
}

func TestFinishedApplicationAdoptsNothing(t *testing.T) {
	c := newCluster(t)
	a := c.running()
	task := a.grantTask("n2")
	c.do(finish(a.attempt(), pb.FinalStatus_FINAL_STATUS_SUCCEEDED))
	c.failOver()
	c.start(task)
	c.confirm(task, pb.Cause_CAUSE_APPLICATION_ENDED)
	c.ignores(c.tellOf(task, &pb.ContainerReport{Started: true}))
	a.wantEvents()
}

func TestRecoveryJudgesNothingAgain(t *testing.T) {
	c := newCluster(t)
	c.do(from("a user who has left", "r", submit("", attempts(limits.MaxAttempts+1, 0), func(s *pb.Submission) { s.Master = nil })))
	c.failOver()
	a := application{c, c.Submitted("a user who has left", "r").ID}
	a.runMaster("n1")
	a.wantState("RUNNING, attempt 1 RUNNING")
}

func TestLongDiagnosticsAreCut(t *testing.T) {
	c := newCluster(t)
	a := c.running()
	cmd := kill(a.id)
	cmd.GetKill().Diagnostics = strings.Repeat("é", limits.DiagnosticsBytes)
	c.do(cmd)
	for _, text := range append(collect(c.History(a.id), (*pb.HistoryEntry).GetMessage), a.record().Diagnostics, a.record().Attempt().Diagnostics) {
		want(t, "whether a message fits", len(text) <= limits.DiagnosticsBytes, true)
	}
}

func TestLiveApplicationsAreLimited(t *testing.T) {
	c := newCluster(t)
	first, one := c.submit(), c.stamp(submit(""))
	c.trusting = true
	for range limits.LiveApps - 1 {
		must(t, c.apply(one))
	}
	c.refuses(submit("extra"), fsm.Exhausted, "the limit on live applications, which is 100000")
	c.do(kill(first.id), submit("extra"))
	want(t, "the oldest live application", collect(c.LiveApps(), appID)[0], "application_1700000000_0002")
}

func appID(a *fsm.App) ids.App { return a.ID }
