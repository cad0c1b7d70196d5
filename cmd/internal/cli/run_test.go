package cli

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"google.golang.org/protobuf/testing/protocmp"
	"google.golang.org/protobuf/types/known/durationpb"

	pb "github.com/plyard/plyard/rpc/plyardv1"
)

func endedApp(final pb.FinalStatus, exitCode int32, diagnostics string) *pb.Application {
	return &pb.Application{
		Id: scriptedApp, User: "test", Queue: "root.default", Type: "shell", State: pb.ApplicationState_APPLICATION_STATE_FINISHED,
		FinalStatus: final, ExitCode: &exitCode, Diagnostics: diagnostics,
	}
}

func (got exchange) want(t *testing.T, want exchange) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestRunSubmitsWhatItsFlagsSay(t *testing.T) {
	l := new(scriptedLeader).start(t)
	args := strings.Fields(`run --detach -n 010 --memory 2g --vcores 3 --resource gpu=1 --am-memory 256 --queue etl --priority -2
		--env A=b=c,d --output *.csv --retries 2 --max-attempts 1 --at-most-once --fail-fast --timeout 90s --prefer-node node-2
		--request-id nightly -- /bin/tool --memory`)
	converse(t, l.config, append(args, `a "b" $é`, "")...).want(t, exchange{Stdout: scriptedApp + "\n"})

	want := &pb.SubmitApplicationRequest{RequestId: "nightly", Submission: &pb.Submission{
		Name: "tool", Queue: "etl", Priority: -2, MaxAttempts: 1, Timeout: durationpb.New(90 * time.Second),
		MasterResources: &pb.Resources{MemoryMib: 256},
		Master: &pb.Submission_Shell{Shell: &pb.ShellJob{
			Argv: []string{"/bin/tool", "--memory", `a "b" $é`, ""}, Env: map[string]string{"A": "b=c,d"}, Tasks: 10,
			Resources: &pb.Resources{MemoryMib: 2048, Vcores: 3, Named: map[string]int64{"gpu": 1}},
			Retries:   2, AtMostOnce: true, FailFast: true, Outputs: []string{"*.csv"}, PreferredNodes: []string{"node-2"},
		}},
	}}
	if diff := cmp.Diff(want, l.submitted.Load(), protocmp.Transform()); diff != "" {
		t.Error(diff)
	}
}

func TestRunPassesOnOneTasksBytesAndStatus(t *testing.T) {
	logs := map[pb.LogStream]string{pb.LogStream_LOG_STREAM_STDOUT: "\x00\xff\r\nno newline", pb.LogStream_LOG_STREAM_STDERR: "oops"}
	l := (&scriptedLeader{app: endedApp(pb.FinalStatus_FINAL_STATUS_FAILED, 7, "task 0 exited with status 7"), logs: logs}).start(t)
	converse(t, l.config, "run", "--", "x").want(t, exchange{7, "\x00\xff\r\nno newline", "oops\nplyard: " + scriptedApp + " failed: task 0 exited with status 7\n"})
}

func TestAFailedJobNeverReturnsWhatAShellReadsAsSuccess(t *testing.T) {
	for _, code := range []int32{0, 256, -1} {
		l := (&scriptedLeader{app: endedApp(pb.FinalStatus_FINAL_STATUS_FAILED, code, "")}).start(t)
		if got := converse(t, l.config, "run", "--", "x"); got.Status != statusFailed {
			t.Errorf("the exit code %d gave %+v", code, got)
		}
	}
}

func TestAnInterruptKillsTheJobAndSaysSo(t *testing.T) {
	l := (&scriptedLeader{onWatch: func() { _ = syscall.Kill(os.Getpid(), syscall.SIGINT) }}).start(t)
	got := converse(t, l.config, "run", "--", "x")
	if got.Status != 130 || !strings.HasSuffix(got.Stderr, "plyard: interrupted: "+scriptedApp+" was killed\n") {
		t.Errorf("got %+v", got)
	}
	if killed := l.killed.Load(); killed.GetApplicationId() != scriptedApp || killed.GetReason() != "its client received SIGINT" {
		t.Errorf("the leader was asked to kill {%v}", killed)
	}
}

func TestBadInputGetsOneLineAndSubmitsNothing(t *testing.T) {
	l := new(scriptedLeader).start(t)
	t.Chdir(t.TempDir())
	for _, c := range []struct {
		line   string
		status int
		want   string
	}{
		{"run", statusUsage, "there is no command to run"},
		{"run -n 0 x", statusUsage, "1 or more"},
		{"run -n 100001 x", statusUsage, "limit on the tasks of a shell job, which is 100000"},
		{"run --memory -1 x", statusUsage, "--memory"},
		{"run --timeout 60 x", statusUsage, "positive duration"},
		{"run --env A x", statusUsage, "write NAME=VALUE"},
		{"run --output ../x x", statusUsage, "../x"},
		{"run --file a/x --file b/x x", statusUsage, "would take the same place"},
		{"run --file gone x", statusFailed, "cannot stage gone: no such file"},
		{"run --file .#here x", statusFailed, "it is a folder"},
		{"run --output x --output-dir " + l.config + " x", statusFailed, "it is not a folder"},
		{"submit gone.yaml", statusFailed, "cannot read the description"},
		{"app status", statusUsage, "the application's id is missing"},
		{"app status 17", statusUsage, `"17"`},
		{"app lst", statusUsage, `did you mean "list"`},
		{"app list --final-status lost", statusUsage, "choose among SUCCEEDED"},
		{"app priority application_1_0001 -5", statusUsage, "--priority -5"},
		{"cluster profile --kind disk p", statusUsage, "choose cpu, heap"},
		{"app list -o xml", statusUsage, "choose text or json"},
		{"app list --config " + filepath.Join("no", "such.yaml"), statusFailed, "no/such.yaml does not exist"},
		{"logs node-1", statusUsage, "neither an application's id nor a container's"},
		{"container list", statusUsage, "give either --app or --node"},
		{"container signal " + scriptedContainer + " LOUD", statusUsage, "LOUD"},
		{"container resize " + scriptedContainer, statusUsage, "give --memory, --vcores or both"},
		{"node drain node-1 --timeout -1s", statusUsage, "--timeout"},
		{"completion csh", statusUsage, "choose bash, zsh or fish"},
	} {
		got := converse(t, l.config, strings.Fields(c.line)...)
		if got.Status != c.status || got.Stdout != "" || !strings.Contains(got.Stderr, c.want) || strings.Count(got.Stderr, "\n") != 1 {
			t.Errorf("%s: got %+v, want status %d and one line with %q", c.line, got, c.status, c.want)
		}
	}
	if submitted := l.submitted.Load(); submitted != nil {
		t.Errorf("{%v} was submitted", submitted)
	}
}
