package am_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/plyard/plyard/rpc/am"
	"github.com/plyard/plyard/rpc/ids"
	"github.com/plyard/plyard/rpc/limits"
	pb "github.com/plyard/plyard/rpc/plyardv1"
)

func TestARefusedAskFailsTheApplication(t *testing.T) {
	group := tasks(1)
	group.Ask.Resources.MemoryMib = largestNodeMiB + 1
	newRig(t, group).wantOutcome(failed, 1, "no node could hold it")
}

func TestACommitPastALimitFailsTheApplication(t *testing.T) {
	b := newRig(t, tasks(1))
	b.core.Wake(func() { b.job.app.Put("x", nil) })
	b.core.Decide()
	b.core.Committed(status.Error(codes.ResourceExhausted, "the checkpoint is full"))
	b.settle()
	b.wantOutcome(failed, 1, "the checkpoint is full")
}

func TestARefusedStartIsTheTasksFailureEvenForASuccessor(t *testing.T) {
	b := newRig(t, tasks(1))
	b.answer = func(am.Start) error { return status.Error(codes.InvalidArgument, "no such file") }
	c := b.place("node-1")
	if c.StopCause != released {
		t.Fatalf("the container is kept: %v", c)
	}
	b.killMaster()
	b.end(c, &pb.Ending{Cause: released, NeverRan: true})
	b.settle()
	b.wantOutcome(failed, 1, "task 0 on node-1 could not start: no such file")
}

func TestManyRefusalsDoNotFillTheCheckpoint(t *testing.T) {
	group := tasks(3000)
	group.Command = func(int) *pb.Command { return &pb.Command{Argv: []string{strings.Repeat("\xff", 100)}} }
	b := newRig(t, group)
	for i := range group.Count {
		b.grant(fmt.Sprint("node-", i))
	}
	for b.settle(); b.outcome == nil; b.fireTimers() {
		if n := b.checkpointBytes(); n > limits.CheckpointBytes/10 {
			t.Fatalf("the checkpoint has %d bytes", n)
		}
		for _, c := range b.live() {
			if c.StopCause == released {
				b.end(c, &pb.Ending{Cause: released, NeverRan: true})
			}
		}
	}
	if got := b.job.Counts().Failed; got != group.Count || len(b.commands) > 0 {
		t.Errorf("%d tasks failed and %d started", got, len(b.commands))
	}
}

func TestADeadNodeHoldsUpOnlyItsOwnStartsAndOnlyUntilTheyEnd(t *testing.T) {
	b := newRig(t, tasks(21))
	b.answer = func(s am.Start) error {
		if s.Node == "dead" {
			return status.Error(codes.Unavailable, "connection refused")
		}
		return b.start(s.Request)
	}
	for range 20 {
		b.place("dead")
	}
	if c := b.place("alive"); c.State != running || len(b.timers) != 8 {
		t.Fatalf("the start elsewhere left %v, and %d starts are being retried", c, len(b.timers))
	}
	for range 3 {
		b.fireTimers()
	}
	if !b.locate {
		t.Error("the master does not look for the node's new address")
	}
	for _, c := range b.containers[:20] {
		b.end(c, &pb.Ending{Cause: pb.Cause_CAUSE_NODE_LOST})
	}
	b.settle()
	if b.fireTimers(); len(b.timers) > 0 {
		t.Errorf("%d starts of ended containers are still retried", len(b.timers))
	}
}

func TestTurnsAreMergedInOrderAndSplitAtTheLimit(t *testing.T) {
	b := newRig(t, tasks(1))
	app, before := b.job.app, b.revision
	b.core.Wake(func() { app.Put("gone", []byte("1")); app.Put("back", []byte("1")) })
	b.core.Wake(func() { app.Delete("gone"); app.Delete("back") })
	b.core.Wake(func() { app.Put("back", []byte("2")) })
	for i := range 4 {
		b.core.Wake(func() { app.Put(fmt.Sprint("big", i), make([]byte, 100<<10)) })
	}
	b.settle()
	b.killMaster()
	if diff := cmp.Diff([]string{"back", "big0", "big1", "big2", "big3"}, b.job.app.Keys("")); diff != "" {
		t.Error(diff)
	}
	if back, _ := b.job.app.Get("back"); string(back) != "2" || b.revision != before+2 {
		t.Errorf("back is %q after %d commits", back, b.revision-before)
	}
}

func TestMistakesFailTheApplicationWithTheirReason(t *testing.T) {
	for want, mistake := range map[string]func(*rig, *am.App){
		"belong to rpc/am": func(_ *rig, app *am.App) { app.Put("am/x", nil) },
		"does not hold":    func(_ *rig, app *am.App) { app.Assign("container_1_0001_01_000009", "x") },
		"a second task":    func(b *rig, app *am.App) { app.Assign(ids.Container(b.containers[0].Id), "x") },
		"with no name":     func(b *rig, app *am.App) { app.Assign(ids.Container(b.containers[0].Id), "") },
		"from 0 to 255": func(_ *rig, app *am.App) {
			app.Finish(&pb.FinishRequest{FinalStatus: failed, ExitCode: new(int32(256))})
		},
		"checkpoint change": func(_ *rig, app *am.App) { app.Put("x", make([]byte, limits.CheckpointChangeBytes)) },
	} {
		b := newRig(t, tasks(1))
		b.place("node-1")
		b.core.Wake(func() { mistake(b, b.job.app) })
		b.settle()
		if b.outcome.GetFinalStatus() != failed || !strings.Contains(b.outcome.GetDiagnostics(), want) {
			t.Errorf("the outcome is {%v}, want a failure with %q", b.outcome, want)
		}
	}
}

func TestAnOutcomeWaitsForTheCommitInFlight(t *testing.T) {
	for code, want := range map[codes.Code]error{codes.Aborted: am.ErrAttemptOver, codes.FailedPrecondition: am.ErrStale} {
		b := newRig(t, tasks(1))
		b.core.Wake(func() { b.job.app.Put("x", nil) })
		b.core.Decide()
		b.core.Wake(func() { b.job.app.Finish(b.job.Outcome()) })
		early := b.core.Decide()
		b.core.Committed(status.Error(code, "no"))
		if d := b.core.Decide(); early.Finish != nil || d.Finish != nil || !errors.Is(d.Err, want) {
			t.Errorf("after %s the decisions are %+v and %+v", code, early, d)
		}
	}
}

func TestAGapInTheEventsMeansRegisteringAgain(t *testing.T) {
	b := newRig(t, tasks(2))
	b.grant("node-1")
	b.grant("node-1")
	b.core.Events(b.eventsAfter(1))
	if d := b.core.Decide(); !errors.Is(d.Err, am.ErrStale) || d.Commit != nil {
		t.Errorf("the decisions are %+v", d)
	}
}
