package validate_test

import (
	"fmt"
	"math"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"
	"pgregory.net/rapid"

	"github.com/plyard/plyard/rpc/limits"
	pb "github.com/plyard/plyard/rpc/plyardv1"
	"github.com/plyard/plyard/rpc/validate"
)

var (
	digest   = strings.Repeat("ab", 32)
	longName = strings.Repeat("x", limits.NameBytes+1)
)

// refusesEach checks that a message is valid, and that each change makes it invalid in the given words.
func refusesEach[M proto.Message](t *testing.T, check func(M) error, valid M, changes map[string]func(M)) {
	t.Helper()
	if err := check(valid); err != nil {
		t.Fatal(err)
	}
	for words, change := range changes {
		m := proto.CloneOf(valid)
		change(m)
		if err := check(m); err == nil || !strings.Contains(err.Error(), words) || len(err.Error()) > 400 {
			t.Errorf("got %.500v, want a short refusal that says %q", err, words)
		}
	}
}

func TestResources(t *testing.T) {
	type size = *pb.Resources
	refusesEach(t, validate.Resources, &pb.Resources{MemoryMib: limits.Amount, Named: map[string]int64{"yarn.io/gpu": 1}}, map[string]func(size){
		"at least 1MiB":          func(r size) { r.MemoryMib = 0 },
		"memory: 68719476737 is": func(r size) { r.MemoryMib++ },
		"vcores is -1":           func(r size) { r.Vcores = -1 },
		"gpu is -1":              func(r size) { r.Named["gpu"] = -1 },
		`"memory" cannot name`:   func(r size) { r.Named["memory"] = 1 },
		`"VCores" cannot name`:   func(r size) { r.Named["VCores"] = 1 },
		`"a\nb" cannot name`:     func(r size) { r.Named["a\nb"] = 1 },
		"limit on named resources": func(r size) {
			for i := range limits.NamedResources {
				r.Named[fmt.Sprint("r", i)] = 1
			}
		},
	})
}

func TestSubmission(t *testing.T) {
	type job = *pb.Submission
	valid := &pb.Submission{
		Name: longName[1:], Files: []*pb.File{{Name: "in/a", Digest: digest, SizeBytes: limits.FileBytes}, {Name: "in/ab", Digest: digest}},
		Master: &pb.Submission_Shell{Shell: &pb.ShellJob{Argv: []string{"echo", ""}, Tasks: limits.Tasks, Resources: &pb.Resources{Vcores: 2}}},
	}
	refusesEach(t, validate.Submission, valid, map[string]func(job){
		"nothing to run":              func(s job) { s.Master = nil },
		"the master: there is no":     func(s job) { s.Master = &pb.Submission_Command{} },
		"the bytes of a submission":   func(s job) { s.GetShell().Argv[1] = strings.Repeat("x", limits.SubmissionBytes) },
		"the name: 256 is past":       func(s job) { s.Name = longName },
		"must be UTF-8":               func(s job) { s.Queue = "\xff" },
		"the master's size: memory":   func(s job) { s.MasterResources = &pb.Resources{MemoryMib: -1} },
		"a task's size: vcores":       func(s job) { s.GetShell().Resources.Vcores = -1 },
		"the attempts of":             func(s job) { s.MaxAttempts = limits.MaxAttempts + 1 },
		"the attempt window: -1s":     func(s job) { s.AttemptWindow = durationpb.New(-time.Second) },
		"and ten years":               func(s job) { s.Timeout = &durationpb.Duration{Seconds: math.MaxInt64} },
		"the tasks of a shell job":    func(s job) { s.GetShell().Tasks++ },
		"the retries of a task":       func(s job) { s.GetShell().Retries = limits.Retries + 1 },
		"is not a valid name":         func(s job) { s.GetShell().PreferredNodes = []string{"a b"} },
		"cannot run at most once":     func(s job) { s.GetShell().AtMostOnce, s.DiscardContainers = true, true },
		"cannot name a staged file":   func(s job) { s.Files[0].Name = "../a" },
		"would take the same place":   func(s job) { s.Files[1].Name = "in" },
		"64 lower-case hex digits":    func(s job) { s.Files[0].Digest = strings.ToUpper(digest) },
		"the size is -1":              func(s job) { s.Files[0].SizeBytes = -1 },
		"the bytes of a staged file":  func(s job) { s.Files[0].SizeBytes++ },
		"the files of an application": func(s job) { s.Files = make([]*pb.File, limits.Files+1) },
	})
}

func TestCommand(t *testing.T) {
	type command = *pb.Command
	check := func(c command) error { return validate.Command(c, []*pb.File{{Name: "input"}}) }
	valid := &pb.Command{Argv: []string{"sort"}, Env: map[string]string{"A": "b=c"}, Files: []string{"input"}, Outputs: []string{"out/*"}}
	refusesEach(t, check, valid, map[string]func(command){
		"no command to run":      func(c command) { c.Argv[0] = "" },
		"the argument":           func(c command) { c.Argv[0] = "a\x00" },
		"the bytes of a command": func(c command) { c.Argv[0] = strings.Repeat("x", limits.CommandBytes) },
		`"A=" cannot name`:       func(c command) { c.Env["A="] = "" },
		"the value":              func(c command) { c.Env["A"] = "\x00" },
		"no staged file named":   func(c command) { c.Files[0] = "Input" },
		"the output patterns":    func(c command) { c.Outputs = make([]string, limits.Outputs+1) },
		"../out":                 func(c command) { c.Outputs[0] = "../out" },
	})
}

func TestCommit(t *testing.T) {
	type commit = *pb.CommitRequest
	valid := &pb.CommitRequest{
		Put:  map[string][]byte{"k": make([]byte, limits.CheckpointChangeBytes-1000)},
		Asks: []*pb.Ask{{Id: "a", Resources: &pb.Resources{MemoryMib: 1}}},
	}
	refusesEach(t, validate.Commit, valid, map[string]func(commit){
		"checkpoint change":     func(c commit) { c.Put["l"] = make([]byte, 999) },
		"the bytes of a commit": func(c commit) { c.Release = []string{strings.Repeat("x", limits.CommitBytes)} },
		"must not be empty":     func(c commit) { c.Put[""] = nil },
		"the checkpoint key":    func(c commit) { c.Put[longName] = nil },
		"the request id":        func(c commit) { c.RequestId = longName },
		"the task":              func(c commit) { c.Assign = map[string]string{"container": longName} },
		"two asks with the id":  func(c commit) { c.Asks = append(c.Asks, c.Asks[0]) },
		"needs an id":           func(c commit) { c.Asks[0] = nil },
		`ask "a": memory`:       func(c commit) { c.Asks[0].Resources = nil },
		"the label":             func(c commit) { c.Asks[0].Label = longName },
		"the bytes of an ask":   func(c commit) { c.Asks[0].PreferredRacks = []string{strings.Repeat("x", limits.AskBytes)} },
	})
}

func TestRegistrationAndFinish(t *testing.T) {
	refusesEach(t, validate.Registration, &pb.RegisterRequest{Address: strings.Repeat("x", limits.AddressBytes)}, map[string]func(*pb.RegisterRequest){
		"1025 is past": func(r *pb.RegisterRequest) { r.TrackingUrl = r.GetAddress() + "x" },
	})
	valid := &pb.FinishRequest{FinalStatus: pb.FinalStatus_FINAL_STATUS_FAILED, ExitCode: proto.Int32(255)}
	refusesEach(t, validate.Finish, valid, map[string]func(*pb.FinishRequest){
		"the final status":    func(f *pb.FinishRequest) { f.FinalStatus = 0 },
		"FAILED or KILLED":    func(f *pb.FinishRequest) { f.FinalStatus = 99 },
		"the exit code is 25": func(f *pb.FinishRequest) { f.ExitCode = proto.Int32(256) },
		"the exit code is -1": func(f *pb.FinishRequest) { f.ExitCode = proto.Int32(-1) },
	})
}

func TestSignalsAsPeopleNameThem(t *testing.T) {
	for name, want := range map[string]syscall.Signal{"TERM": syscall.SIGTERM, "\tsigkill\n": syscall.SIGKILL, "Usr1": syscall.SIGUSR1, "": 0, "SIG": 0, "NOPE": 0} {
		if got, err := validate.Signal(name); got != want || (err != nil) != (want == 0) {
			t.Errorf("%q: got %d, %v; want %d", name, got, err, want)
		}
	}
}

func TestFileNameHasOneSpellingAndStaysInItsFolder(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		name := strings.Join(rapid.SliceOfN(rapid.SampledFrom([]string{"a", "b c", "..a", "", ".", ".."}), 0, 4).Draw(t, "parts"), "/")
		if plain := filepath.Join("/work", name) == "/work/"+name; (validate.FileName(name) == nil) != plain {
			t.Fatalf("whether %q is taken: want %t", name, plain)
		}
	})
}
