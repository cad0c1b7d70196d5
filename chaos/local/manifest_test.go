package local

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestFormat1IsRead(t *testing.T) {
	t.Setenv("PLYARD_CONFIG", "the caller's")
	c := must(Open("testdata/format1"))
	want := []Process{
		{Name: "rm-1", Role: "rm", GRPCAddress: "127.0.0.1:12000", GossipAddress: "127.0.0.1:12002", MetricsURL: "http://127.0.0.1:12003/metrics"},
		{Name: "node-1", Role: "nm", GRPCAddress: "127.0.0.2:23004", GossipAddress: "127.0.0.2:23006", MetricsURL: "http://127.0.0.2:23007/metrics"},
	}
	want[0].Host, want[0].TCPPorts, want[0].UDPPort = "127.0.0.1", []int{12000, 12001, 12002}, 12002
	want[1].Host, want[1].TCPPorts, want[1].UDPPort = "127.0.0.2", []int{23004, 23005, 23006}, 23006
	if diff := cmp.Diff(want, must(c.Processes())); diff != "" {
		t.Error(diff)
	}
	m := must(c.read())
	if args := strings.Join(c.arguments(m, m.Members[1]), " "); strings.Contains(args, "--join") || !strings.Contains(args, "--seeds=127.0.0.1:12002") {
		t.Errorf("node-1 is started with %s", args)
	}
	env := slices.DeleteFunc(m.Members[1].environment(), func(v string) bool { return !strings.HasPrefix(v, "PLYARD_") })
	if !slices.Equal(env, []string{"PLYARD_LOG_LEVEL=debug"}) {
		t.Errorf("node-1 is started with %v", env)
	}
}

func TestAManifestThatCannotBeTrustedIsRefused(t *testing.T) {
	good := string(must(os.ReadFile("testdata/format1/cluster.json")))
	for text, want := range map[string]string{
		good[:len(good)/2]:   "is damaged",
		`{"name": "theirs"}`: "is damaged",
		strings.Replace(good, `"node-1"`, `"../other"`, 1):     "not a valid name",
		strings.Replace(good, `"format": 1`, `"format": 2`, 1): "has format 2",
	} {
		dir := t.TempDir()
		ok(t, os.WriteFile(filepath.Join(dir, manifestFile), []byte(text), 0o600))
		_, err := Open(dir)
		refused(t, err, want)
	}
	if _, err := Open(t.TempDir()); !errors.Is(err, ErrNoCluster) {
		t.Errorf("an empty folder gave %v", err)
	}
}

func TestALaterOwnerOfAPidIsNotSignalled(t *testing.T) {
	child := exec.CommandContext(t.Context(), "sleep", "600")
	ok(t, child.Start())
	start, _, err := inspect(child.Process.Pid)
	ok(t, err)
	earlier, now := identity{child.Process.Pid, start + "0"}, identity{child.Process.Pid, start}
	if err := earlier.signal(syscall.SIGKILL); !errors.Is(err, os.ErrProcessDone) || earlier.running() {
		t.Errorf("the earlier owner of the pid gave %v", err)
	}
	ok(t, now.signal(syscall.SIGTERM))
	ok(t, now.await(endPatience)) // As a zombie.
	refused(t, child.Wait(), "terminated")
}

func TestClaimedPortsAreNotHandedOutAgain(t *testing.T) {
	taken := map[int]bool{}
	for range 300 { // Chance alone would repeat about nine.
		p := member{Host: loopback}
		defer must(p.claimPorts()).Close()
		if taken[p.Port] || p.Port < lowestPort || p.port(metricsPort) > highestPort {
			t.Fatalf("got port %d", p.Port)
		}
		taken[p.Port] = true
	}
}
