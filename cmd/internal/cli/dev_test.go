package cli

import (
	"encoding/json"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/plyard/plyard/chaos/local"
)

// TestMain lets the test binary stand in for plyard, which a development cluster starts.
func TestMain(m *testing.M) {
	if len(os.Args) > 1 && slices.Contains([]string{"rm", "nm", "shim", "master"}, os.Args[1]) {
		os.Exit(Main())
	}
	os.Exit(m.Run())
}

// ownDevFolder keeps the test away from its user's own clusters, and returns the default folder.
func ownDevFolder(t *testing.T) string {
	home := t.TempDir()
	for _, name := range []string{"HOME", "XDG_CONFIG_HOME", "XDG_STATE_HOME"} {
		t.Setenv(name, home)
	}
	dir := filepath.Join(home, "plyard", "dev")
	t.Cleanup(func() {
		if cluster, err := local.Open(dir); err == nil {
			if err := cluster.Down(true); err != nil {
				t.Error(err)
			}
		}
	})
	return dir
}

// expect runs a command line, and checks its status and a part of its standard error.
func expect(t *testing.T, status int, stderr string, args ...string) exchange {
	t.Helper()
	got := converse(t, "", args...)
	if got.Status != status || !strings.Contains(got.Stderr, stderr) {
		t.Fatalf("plyard %s gives %+v, want status %d and %q", strings.Join(args, " "), got, status, stderr)
	}
	return got
}

func devProcesses(t *testing.T) []devProcessView {
	t.Helper()
	var view devView
	if err := json.Unmarshal([]byte(expect(t, 0, "", "dev", "status", "-o", "json").Stdout), &view); err != nil {
		t.Fatal(err)
	}
	return view.Processes
}

func TestADevelopmentClustersLife(t *testing.T) {
	dir := ownDevFolder(t)
	expect(t, 1, `start one with "plyard dev up"`, "dev", "status")
	up := expect(t, 0, "", "dev", "up", "--replicas=1", "--nodes=2", "--node-memory=1g", "--node-timeout=1m")
	node := expect(t, 0, "", "node", "status", "node-1", "-o", "json").Stdout
	if warned := strings.Count(up.Stderr, "\n"); warned > 1 || (warned == 1) != strings.Contains(node, `"none"`) || !strings.Contains(node, ": 1024") {
		t.Errorf("dev up says %q of a node that is %s", up.Stderr, node)
	}
	if got := expect(t, 7, "", "run", "--", "sh", "-c", "echo hello; exit 7"); got.Stdout != "hello\n" {
		t.Errorf("the task printed %q", got.Stdout)
	}

	before := devProcesses(t)
	expect(t, 1, "it has rm-1, node-1, node-2", "dev", "kill", "node-3")
	expect(t, 0, "", "dev", "kill", "node-2")
	if stopped := devProcesses(t)[2]; stopped.Running || stopped.PID != 0 {
		t.Errorf("a stopped process is shown as %+v", stopped)
	}
	expect(t, 1, "it has rm-1, node-1, node-2", "dev", "start", "node-3")
	expect(t, 0, "", "dev", "start", "node-2")
	expect(t, 0, "", "dev", "up")
	if after := devProcesses(t); !slices.Equal(before[:2], after[:2]) || !after[2].Running || syscall.Kill(after[2].PID, 0) != nil {
		t.Errorf("the processes were %+v, and are %+v", before, after)
	}

	expect(t, 0, "rm-1 led", "dev", "kill", "leader")
	if after := devProcesses(t); after[0].Running || !after[1].Running {
		t.Errorf("after the leader was killed the processes are %+v", after)
	}

	expect(t, 2, "--dir is empty", "dev", "down", "--purge", "--dir=")
	expect(t, 0, "", "dev", "down")
	expect(t, 1, `is stopped: start it with "plyard dev up"`, "app", "list")
	expect(t, 1, "no replica answers", "cluster", "status")
	if after := devProcesses(t); slices.ContainsFunc(after, func(p devProcessView) bool { return p.Running }) {
		t.Errorf("after down the processes are %+v", after)
	}
	expect(t, 0, "", "dev", "down", "--purge", "--dir", dir)
	expect(t, 0, "there is no cluster", "dev", "down")
}

func TestADaemonRefusesAFolderOrAPortInUse(t *testing.T) {
	ownDevFolder(t)
	expect(t, 0, "", "dev", "up", "--replicas=1", "--nodes=1")
	processes := devProcesses(t)
	refused := func(p devProcessView, want, port string) {
		t.Helper()
		own := map[string][]string{"rm": {"--raft-port", port}, "nm": {"--allow-no-cgroups", "--run-as", strconv.Itoa(os.Geteuid())}}
		got := expect(t, 1, want, append([]string{
			p.Role, "--data-dir", p.DataDir, "--log-level=error",
			"--bind=127.0.0.1", "--grpc-port", port, "--metrics-port", port, "--gossip-port", port,
		}, own[p.Role]...)...)
		if strings.Count(got.Stderr, "\n") != 1 {
			t.Errorf("want one line, got %q", got.Stderr)
		}
	}
	stranger, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer stranger.Close()
	_, port, _ := net.SplitHostPort(stranger.Addr().String())
	for _, p := range processes {
		refused(p, "in use by another process", port)
	}
	expect(t, 0, "", "dev", "down")
	for _, p := range processes {
		refused(p, "address already in use", port)
	}
}

func TestWrongUsageStartsNothing(t *testing.T) {
	dir := ownDevFolder(t)
	for line, want := range map[string]string{
		"dev up --replicas 2":      "1, 3 or 5 replicas",
		"dev up --nodes 0":         "from 1 to",
		"dev up --nodes 101":       "1 to 100 nodes",
		"dev up --node-memory -1g": "not a size",
		"dev up --node-timeout 1s": "at least 2s",
		"dev start":                "NAME is missing",
		"rm":                       "--data-dir is missing",
		"nm --log-level loud":      "choose debug, info, warn or error",
	} {
		expect(t, 2, want, strings.Fields(line)...)
	}
	expect(t, 2, "at least 2s", "rm", "--data-dir", dir, "--master-timeout=1s")
	expect(t, 1, "no such file", "nm", "--config", filepath.Join(dir, "nm.yaml"))
	if _, err := os.Stat(dir); err == nil {
		t.Errorf("%s was made", dir)
	}
}
