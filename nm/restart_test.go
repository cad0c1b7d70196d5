package nm

import (
	"context"
	"net"
	"os"
	"path/filepath"
	"testing"

	"github.com/plyard/plyard/nm/internal/record"
	"github.com/plyard/plyard/nm/internal/shim"
	"github.com/plyard/plyard/rpc/auth"
	"github.com/plyard/plyard/rpc/ids"
	pb "github.com/plyard/plyard/rpc/plyardv1"
)

// refuses checks that the node does not start, and says why.
func (n *node) refuses(parts ...string) {
	n.t.Helper()
	ctx, cancel := context.WithTimeout(n.t.Context(), patience)
	defer cancel()
	err := Run(ctx, n.config)
	if err == nil {
		n.t.Fatalf("it ran, want an error about %q", parts)
	}
	expectText(n.t, err.Error(), parts...)
}

func TestARestartAdoptsCollectsAndResumes(t *testing.T) {
	n := newNode(t).up()
	running, ending := n.run(n.script("note a; await end-a; exit 1")), n.run(n.script("note b; await end-b; echo away; note done; exit 2"))
	n.awaitNote("a")
	n.awaitNote("b")
	n.with(func() { n.stallDownloads = true })
	command := n.script("note c; exit $(cat f)")
	command.Files = []string{"f"}
	loading := n.run(command, n.stage(&pb.File{Name: "f"}, []byte("3\n")))
	n.until("the download begins", func() bool { return len(n.downloads) > 0 })
	n.stop()

	n.order("end-b")
	n.awaitNote("done")
	n.with(func() { n.stallDownloads = false })
	check(t, os.MkdirAll(filepath.Join(n.config.DataDir, "containers", string(app.Attempt(1).Container(99)), "work"), 0o755))
	n.up()
	n.order("end-a")
	n.ended(running, "exited with status 1")
	expectText(t, n.stored(n.ended(ending, "exited with status 2").GetResults().GetStdout()), "away")
	n.ended(loading, "exited with status 3")
	n.awaitClean()
	if starts := n.notes("a") + n.notes("b") + n.notes("c"); starts != 3 {
		t.Errorf("three tasks started %d times", starts)
	}
	n.with(func() {
		if first, last := n.hellos[0], n.hellos[len(n.hellos)-1]; first.GetInfo().GetInstanceId() != last.GetInfo().GetInstanceId() || last.GetLeadership().GetTerm() != 1 {
			t.Errorf("it said %v and then %v", first, last)
		}
	})
}

func TestARebootIsToldFromARestart(t *testing.T) {
	n := newNode(t).up()
	owing := n.script("note start; await end; echo torn > result")
	owing.Outputs = []string{"result"}
	succeeded, failed := n.run(n.script("note start; await end")), n.run(n.script("note start; await end; exit 3"))
	shutDown, unstored := n.run(n.script("note start; await end; kill -TERM $$")), n.run(owing)
	eventually(t, "all have started", func() bool { return n.notes("start") == 4 })
	n.stop()
	n.order("end")
	for _, id := range []ids.Container{succeeded, failed, shutDown, unstored} {
		folder := shim.Folder(filepath.Join(n.config.DataDir, "runner", "containers", string(id)))
		eventually(t, "the shim has gone", func() bool { return !folder.Busy() })
		claim := must(folder.Claim())
		claim.BootID = "an earlier boot"
		check(t, record.Write(filepath.Join(string(folder), "claim.json"), claim))
	}

	n.up()
	n.ended(succeeded, "exited with status 0")
	n.ended(failed, "exited with status 3")
	n.ended(shutDown, "was lost as its node rebooted")
	if outputs := n.ended(unstored, "was lost as its node rebooted").GetResults().GetOutputs(); outputs != nil {
		t.Errorf("outputs that were never synced are stored as %v", outputs)
	}
	n.awaitClean()
}

func TestACacheOfNoSizeKeepsOnlyWhatIsInUse(t *testing.T) {
	n := newNode(t)
	n.config.CacheBytes = 0
	command := n.script("exit $(cat f)")
	command.Files = []string{"f"}
	n.up().ended(n.run(command, n.stage(&pb.File{Name: "f"}, []byte("3"))), "exited with status 3")
	eventually(t, "the cache is empty", func() bool {
		return len(must(os.ReadDir(filepath.Join(n.config.DataDir, "cache", "v1", "files")))) == 0
	})
}

func TestPurgedContainersAreThePlatformsFault(t *testing.T) {
	n := newNode(t).up()
	id := n.run(n.script("note ready; await never"))
	n.awaitNote("ready")
	expectText(t, Purge(n.config.DataDir).Error(), "in use")
	n.stop()
	check(t, Purge(n.config.DataDir))
	n.up().ended(id, "was lost as its node rebooted")
	check(t, Purge(filepath.Join(n.shared, "missing")))
}

func TestADamagedFileIsNamedWithTheWayOut(t *testing.T) {
	n := newNode(t).up()
	id := n.run(n.script("note start; await never"))
	n.awaitNote("start")
	n.stop()
	for _, name := range []string{"state/" + string(id) + ".json", "peers.json", "leader", "node.json"} {
		path := filepath.Join(n.config.DataDir, name)
		check(t, os.Remove(path))
		check(t, os.WriteFile(path, []byte(`{"version":1,"cr`), 0o600))
		n.refuses(path, "delete")
		check(t, os.Remove(path))
	}
	n.up().ended(id, "ended, but its exit status was lost")
	n.awaitClean()
}

func TestWhatCannotWorkIsRefusedAtOnce(t *testing.T) {
	n := newNode(t)
	taken := must(net.Listen("tcp", "127.0.0.1:0"))
	defer taken.Close()
	port, good := portOf(taken.Addr().String()), n.config
	replica := t.TempDir()
	check(t, n.issue(auth.RoleRM, "rm-1").Save(filepath.Join(replica, "credentials")))
	for want, spoil := range map[string]func(*Config){
		"cannot serve gRPC":        func(c *Config) { c.Port = port },
		"cannot serve metrics":     func(c *Config) { c.MetricsPort = port },
		taken.Addr().String():      func(c *Config) { c.GossipPort = port },
		"not of nm node-2":         func(c *Config) { c.Name = "node-2" },
		"are those of rm rm-1":     func(c *Config) { c.DataDir = replica },
		"there are no credentials": func(c *Config) { c.DataDir = n.shared },
		"--allow-no-cgroups":       func(c *Config) { c.AllowNoCgroups, c.CgroupParent = false, "/no/such/cgroup" },
		"HOST:PORT":                func(c *Config) { c.Join = []string{"rm-1"} },
		"nobody can dial":          func(c *Config) { c.Advertise = "0.0.0.0" },
		"must not be negative":     func(c *Config) { c.Capacity.VCores = -1 },
		`as "no-such-account"`:     func(c *Config) { c.RunAs = "no-such-account" },
	} {
		spoil(&n.config)
		n.refuses(want)
		n.config = good
	}
	n.with(func() {
		if len(n.hellos) > 0 {
			t.Error("a node that was refused said hello")
		}
	})
	n.up().refuses("is in use by another process")
}

func TestWithoutCgroupsTasksRunAfterOneWarning(t *testing.T) {
	n := newNode(t)
	n.config.CgroupParent = "/no/such/cgroup"
	n.up().ended(n.run(n.script("exit 5")), "exited with status 5")
	expectText(t, n.log.String(), "limits are not enforced")
	n.with(func() { expectText(t, n.hellos[0].GetInfo().GetEnforcement(), "none") })
}
