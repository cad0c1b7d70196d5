//go:build system

package jobs_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/plyard/plyard/chaos/local"
	"github.com/plyard/plyard/chaos/system/rig"
)

func TestAModuleOutsideTheRepositoryRunsAJob(t *testing.T) {
	t.Parallel()
	c, dir := rig.Start(t, local.Options{}), t.TempDir()
	write(t, dir, "main.go", read("testdata", "outsider", "main.go"))
	write(t, dir, "go.sum", read(checkout, "go.sum"))
	// Offline, "go mod tidy" cannot list the indirect requirements, so they are taken from ours.
	const module = "github.com/plyard/plyard"
	header := fmt.Sprintf("module example.com/outsider\nrequire %[1]s v0.0.0\nreplace %[1]s => %[2]q", module, checkout)
	write(t, dir, "go.mod", strings.Replace(read(checkout, "go.mod"), "module "+module, header, 1))
	write(t, dir, "greeting", "hello from outside\n")
	rig.Launch(t, dir, []string{"GOPROXY=off", "GOWORK=off", "CGO_ENABLED=0"}, "go", "build", "-ldflags=-s -w").Succeeds()
	same(t, "the output", c.Exec(dir, "./outsider", "greeting").Succeeds(), "FINAL_STATUS_SUCCEEDED\nhello from outside\n")
}

// grpcPage returns the shell blocks of the manual's page on gRPC, and a shell in which the cluster
// is the default development cluster.
func grpcPage(t *testing.T, c *rig.Cluster) (blocks []string, shell func(script ...string) *rig.Command) {
	if _, err := exec.LookPath("grpcurl"); err != nil {
		t.Skip("needs grpcurl")
	}
	for _, block := range regexp.MustCompile("(?s)```sh\n(.*?)```").FindAllStringSubmatch(read(checkout, "docs", "grpc.md"), -1) {
		blocks = append(blocks, block[1])
	}
	home := t.TempDir()
	rig.OK(t, os.Mkdir(filepath.Join(home, "plyard"), 0o700))
	rig.OK(t, os.Symlink(c.Dir(), filepath.Join(home, "plyard", "dev")))
	env := []string{"XDG_STATE_HOME=" + home, "XDG_CONFIG_HOME=" + home, "PLYARD_CONFIG=", "PATH=" + filepath.Dir(rig.Binary) + ":" + os.Getenv("PATH")}
	return blocks, func(script ...string) *rig.Command {
		return rig.Launch(t, home, env, "bash", "-eo", "pipefail", "-c", strings.Join(script, "\n"))
	}
}

// steady keeps one leader even on a machine that stalls, since grpcurl repeats no call.
var steady = rig.With(local.Options{Nodes: 1}, local.Replicas, "election-timeout", "3s")

func TestGrpcurlSubmitsAJobAsTheManualShows(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, steady)
	blocks, shell := grpcPage(t, c)
	for range 2 {
		output := shell(blocks...).Succeeds()
		for _, want := range []string{"plyard.v1.ClientService\n", `"SERVING"`, `"FINAL_STATUS_SUCCEEDED"`, "\nhello from gRPC\nhello from gRPC\n"} {
			if !strings.Contains(output, want) {
				t.Errorf("%q is missing from\n%s", want, output)
			}
		}
		same(t, "the number of applications", len(allApps(c)), 1)
	}

	leader, follower := rig.Must(c.Process(c.Leader())).GRPCAddress, rig.Must(c.Process(c.Followers()[0])).GRPCAddress
	const submit, health = "plyard.v1.ClientService/SubmitApplication", "grpc.health.v1.Health/Check"
	for _, call := range []struct{ to, method, request, answer string }{
		{follower, health, `{"service": "plyard.v1.ClientService"}`, `"NOT_SERVING"`},
		{follower, health, `{}`, `"SERVING"`},
		{follower, submit, `{}`, "Code: Unavailable"},
		{follower, submit, `{}`, "plyard-leader: " + leader},
		{leader, submit, `{}`, "Code: InvalidArgument"},
		{leader, submit, `{"submission": {"shell": {"argv": ["true"], "resources": {"memoryMib": -1}}}}`, "Code: InvalidArgument"},
		{leader, submit, `{"submission": {"shell": {"argv": ["true"], "resources": {"vcores": 1000}}}}`, "Code: InvalidArgument"},
		{leader, submit, `{"submission": {"queue": "absent", "shell": {"argv": ["true"]}}}`, "Code: NotFound"},
		{leader, submit, `{"requestId": "hello-1", "submission": {"shell": {"argv": ["true"]}}}`, "Code: AlreadyExists"},
		{leader, "plyard.v1.MasterService/Heartbeat", `{}`, "Code: PermissionDenied"},
	} {
		r := shell(blocks[0], fmt.Sprintf("call -v -d '%s' %s %s 2>&1", call.request, call.to, call.method))
		if r.Status(); !strings.Contains(r.Stdout(), call.answer) {
			t.Errorf("%+v got\n%s%s", call, r.Stdout(), r.Stderr())
		}
	}
}
