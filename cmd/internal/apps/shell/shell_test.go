package shell

import (
	"encoding/json"
	"errors"
	"flag"
	"log"
	"maps"
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/testing/protocmp"

	"github.com/plyard/plyard/rpc/am"
	"github.com/plyard/plyard/rpc/ids"
	pb "github.com/plyard/plyard/rpc/plyardv1"
)

var mint = flag.Bool("mint", false, "write the checkpoint of the newest format")

// A scene plays the cluster to a shell master.
type scene struct {
	*testing.T
	core     *am.Core
	attempt  ids.Attempt
	events   uint64
	group    string // of the containers that it tells of
	log      strings.Builder
	asks     []*pb.Ask
	commands []*pb.Command
	outcome  *pb.FinishRequest
	stored   map[string][]byte
}

func open(t *testing.T, submission *pb.Submission) *scene {
	s := &scene{T: t, group: "tasks", attempt: ids.NewApp(1, 1).Attempt(1), stored: map[string][]byte{}}
	s.check(s.newMaster(submission))
	return s
}

func (s *scene) check(err error) {
	if s.Helper(); err != nil {
		s.Fatal(err)
	}
}

func (s *scene) newMaster(submission *pb.Submission) (err error) {
	s.events = 0
	s.core, err = am.NewCore(func(app *am.App) (am.Handler, error) { return begin(app, log.New(&s.log, "", 0)) },
		&pb.RegisterResponse{Registration: &pb.Registration{AttemptId: string(s.attempt), Submission: submission}, Checkpoint: maps.Clone(s.stored)}, "nonce")
	return err
}

func shellJob(job *pb.ShellJob) *pb.Submission {
	job.Resources = &pb.Resources{MemoryMib: 64}
	job.Argv = append([]string{"work"}, job.Argv...)
	return &pb.Submission{Master: &pb.Submission_Shell{Shell: job}}
}

func (s *scene) settle() {
	for {
		d := s.core.Decide()
		s.outcome = d.Finish
		for _, start := range d.Starts {
			s.commands = append(s.commands, start.Request.Command)
		}
		if d.Commit == nil {
			return
		}
		s.asks = append(s.asks, d.Commit.Asks...)
		maps.Copy(s.stored, d.Commit.Put)
		s.core.Committed(nil)
	}
}

func (s *scene) tell(kind pb.EventKind, container uint64, ending *pb.Ending) {
	s.settle()
	s.events++
	s.core.Events([]*pb.Event{{Sequence: s.events, Kind: kind, Container: &pb.Container{
		Id: string(s.attempt.Container(container)), Node: "node-2", AskId: s.group,
		State: pb.ContainerState_CONTAINER_STATE_ALLOCATED, Ending: ending,
	}}})
	s.settle()
}

func (s *scene) grant(containers ...uint64) {
	for _, n := range containers {
		s.tell(pb.EventKind_EVENT_KIND_GRANTED, n, nil)
	}
}

func (s *scene) exit(container uint64, code int32) {
	s.tell(pb.EventKind_EVENT_KIND_ENDED, container, &pb.Ending{Cause: pb.Cause_CAUSE_EXITED, ExitCode: &code})
}

func same[T any](t *testing.T, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got, protocmp.Transform()); diff != "" {
		t.Error(diff)
	}
}

func failure(code int32, why string) *pb.FinishRequest {
	return &pb.FinishRequest{FinalStatus: pb.FinalStatus_FINAL_STATUS_FAILED, ExitCode: &code, Diagnostics: why}
}

func TestEachTaskGetsTheJobAndItsOwnIndex(t *testing.T) {
	submission := shellJob(&pb.ShellJob{
		Tasks: 2, Argv: []string{`a "b" $c`, "é"}, Env: map[string]string{"K": "v w", pb.EnvTaskIndex: "9"},
		Outputs: []string{"out/*"}, PreferredNodes: []string{"node-2"},
	})
	submission.Files = []*pb.File{{Name: "my data"}}
	s := open(t, submission)
	s.grant(2, 3)
	s.exit(3, 0)
	s.exit(2, 0)

	command := func(index string) *pb.Command {
		return &pb.Command{
			Argv: []string{"work", `a "b" $c`, "é"}, Files: []string{"my data"}, Outputs: []string{"out/*"},
			Env: map[string]string{"K": "v w", pb.EnvTaskIndex: index, pb.EnvTaskCount: "2"},
		}
	}
	same(t, s.asks, []*pb.Ask{{Id: "tasks", Count: 2, Resources: &pb.Resources{MemoryMib: 64}, PreferredNodes: []string{"node-2"}}})
	same(t, s.commands, []*pb.Command{command("0"), command("1")})
	same(t, s.outcome, &pb.FinishRequest{FinalStatus: pb.FinalStatus_FINAL_STATUS_SUCCEEDED, ExitCode: new(int32(0))})
}

func TestTasksRunOnAfterOneHasFailedForGood(t *testing.T) {
	s := open(t, shellJob(&pb.ShellJob{Tasks: 2, Retries: 1}))
	s.grant(2, 3)
	s.exit(3, 6)
	s.grant(4)
	s.exit(4, 7)
	same(t, s.outcome, nil)
	s.exit(2, 0)
	same(t, s.outcome, failure(7, "task 1 on node-2 exited with status 7"))
	same(t, s.log.String(), `appattempt_1_0001_000001 begins; tasks: 2 in all, 0 running, 0 succeeded, 0 failed
task 1 on node-2 exited with status 6; retry 1 of 1
task 1 on node-2 exited with status 7
the job failed: task 1 on node-2 exited with status 7
`)
}

func TestTheFirstFailureDecidesWhicheverGroupItIsIn(t *testing.T) {
	s := open(t, shellJob(&pb.ShellJob{Tasks: 2, Placement: "db(1):web(1)"}))
	s.group = "web"
	s.grant(2)
	s.exit(2, 7)
	s.group = "db"
	s.grant(3)
	s.exit(3, 3)
	same(t, s.outcome, failure(7, "task 1 on node-2 exited with status 7 (and 1 failed in other groups)"))
}

func TestACheckpointOfFormat1IsReadAndALaterOneRefused(t *testing.T) {
	const fixture = "testdata/checkpoint-1.json"
	job := shellJob(&pb.ShellJob{Tasks: 2, Placement: "db(1):web(1)"})
	s := open(t, job)
	if *mint {
		s.group = "web"
		s.grant(2)
		s.exit(2, 7)
		text, err := json.MarshalIndent(s.stored, "", "  ")
		s.check(errors.Join(err, os.WriteFile(fixture, text, 0o600)))
	}
	text, err := os.ReadFile(fixture)
	s.check(errors.Join(err, json.Unmarshal(text, &s.stored)))
	s.check(s.newMaster(job))
	s.group = "db"
	s.grant(3)
	s.exit(3, 3)
	same(t, s.outcome, failure(7, "task 1 on node-2 exited with status 7 (and 1 failed in other groups)"))

	s.stored[formatKey] = []byte("2")
	if err := s.newMaster(job); err == nil || !strings.Contains(err.Error(), "has format 2") {
		t.Errorf("got %v", err)
	}
}

func TestFailFastEndsTheJobAtTheFirstFailureForGood(t *testing.T) {
	s := open(t, shellJob(&pb.ShellJob{Tasks: 3, Retries: 1, FailFast: true}))
	s.grant(2, 3)
	s.exit(2, 6)
	same(t, s.outcome, nil)
	s.grant(4)
	s.exit(4, 7)
	same(t, s.outcome, failure(7, "task 0 on node-2 exited with status 7"))
}

func TestAJobThatNoNodeCouldHoldFailsWithTheReason(t *testing.T) {
	s := open(t, shellJob(&pb.ShellJob{Tasks: 1}))
	s.core.Decide()
	s.core.Committed(status.Error(codes.InvalidArgument, "no node has 64MiB"))
	s.settle()
	same(t, s.outcome, failure(1, "no node has 64MiB"))
}

func TestMainOutsideAContainerSaysWhatIsMissing(t *testing.T) {
	t.Setenv(pb.EnvMasterToken, "")
	if err := Main(t.Context()); err == nil || !strings.Contains(err.Error(), pb.EnvMasterToken) {
		t.Errorf("got %v", err)
	}
}
