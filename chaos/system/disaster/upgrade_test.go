//go:build system

package disaster_test

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/shirou/gopsutil/v4/process"

	"github.com/plyard/plyard/chaos/local"
	"github.com/plyard/plyard/chaos/system/rig"
	"github.com/plyard/plyard/fsm"
)

// buildNext builds the program as it would be with the next cluster version.
func buildNext(t *testing.T) string {
	dir, source := rig.Must(filepath.EvalSymlinks(t.TempDir())), rig.Must(filepath.Abs("../../../fsm/state.go"))
	const declaration = "\nconst Version = %d\n"
	head, tail, found := strings.Cut(string(rig.Must(os.ReadFile(source))), fmt.Sprintf(declaration, fsm.Version))
	if !found {
		t.Fatalf("%s does not declare the cluster version", source)
	}
	edited, overlay, program := filepath.Join(dir, "state.go"), filepath.Join(dir, "overlay.json"), filepath.Join(dir, "plyard")
	rig.OK(t, os.WriteFile(edited, []byte(head+fmt.Sprintf(declaration, fsm.Version+1)+tail), 0o600))
	rig.OK(t, os.WriteFile(overlay, rig.Must(json.Marshal(map[string]map[string]string{"Replace": {source: edited}})), 0o600))
	build := exec.Command("go", "build", "-overlay", overlay, "-buildvcs=false", "-tags=crashpoints", "-ldflags=-s -w", "-o", program, "github.com/plyard/plyard/cmd/plyard")
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	if out, err := build.CombinedOutput(); err != nil {
		t.Fatalf("build the next version: %v\n%s", err, out)
	}
	return program
}

func TestAClusterRollsToAHigherVersionUnderLoad(t *testing.T) {
	t.Parallel()
	next := buildNext(t)
	c := cluster{rig.Start(t, rig.With(local.Options{Nodes: 2}, "rm-2", "snapshot-every", "8")), t}
	long := c.Job(4, "--memory", "2g") // Too much for one node.
	long.AwaitStarts(4)
	jobs := []*rig.Job{long}

	// At each restart one job is being submitted, and the tasks of another are ending.
	roll := func(name, program string, wantVersion uint32) {
		t.Helper()
		ending := c.Job(2, "--memory", "64m")
		ending.AwaitStarts(2)
		beginning := c.Job(2, "--memory", "64m")
		ending.ReleaseAll()
		beginning.ReleaseAll()
		jobs = append(jobs, ending, beginning)

		rig.OK(t, c.SetBinary(program))
		rig.OK(t, c.Stop(name))
		rig.OK(t, c.Start(t.Context(), name))
		if runs := rig.Must(rig.Must(process.NewProcess(int32(rig.Must(c.Process(name)).PID))).Exe()); (runs == next) != (program == next) {
			t.Fatalf("%s runs %s", name, runs)
		}
		var status clusterStatus
		rig.Eventually(t, "the leader knows what "+name+" supports", func() bool {
			status = c.status()
			for _, r := range status.Replicas {
				if r.Name == name && (r.MaxClusterVersion > fsm.Version) != (program == next) {
					return false
				}
			}
			return true
		})
		if status.ClusterVersion != wantVersion {
			t.Fatalf("after the restart of %s the cluster is %+v, want version %d", name, status, wantVersion)
		}
	}
	roll("rm-1", next, fsm.Version)
	c.handOver("rm-1") // The newer binary leads the older ones.
	c.Check()
	contains(t, c.askStatus().Stdout(), "rises with the upgrade of rm-2, rm-3")
	roll("rm-1", rig.Binary, fsm.Version) // There is still a way back.
	roll("rm-1", next, fsm.Version)
	roll("node-1", next, fsm.Version)
	roll("rm-2", next, fsm.Version)
	roll("rm-3", next, fsm.Version+1)
	roll("node-2", next, fsm.Version+1)
	contains(t, c.Plyard("cluster", "events").Succeeds(), fmt.Sprintf("cluster version %d, which is now in force", fsm.Version+1))

	// The old binary meets the new version in its log, in its snapshot, and as it joins with no data.
	raised := rig.Must(c.Admin.Check(t.Context())).GetIndex()
	rig.Eventually(t, "rm-2 has a snapshot of the new version", func() bool {
		rig.Must(c.Admin.Check(t.Context())) // It adds an entry.
		return c.status().Replicas[1].SnapshotIndex >= raised
	})
	for name, stop := range map[string]func(string) error{"rm-1": c.Stop, "rm-2": c.Stop, "rm-3": c.Wipe} {
		rig.OK(t, stop(name))
		rig.OK(t, c.SetBinary(rig.Binary))
		c.wantRefusesToRun(fmt.Sprintf("cluster version %d, and this binary supports %d: upgrade it", fsm.Version+1, fsm.Version), name)
		rig.OK(t, c.SetBinary(next))
		c.Revive()
	}

	for _, job := range jobs {
		job.SucceedsOnce()
		if attempts := job.App().GetAttempts(); len(attempts) != 1 {
			t.Errorf("the master of %s was restarted: %v", job.ID(), attempts)
		}
	}
	file, credentials := filepath.Join(t.TempDir(), "plyard.backup"), filepath.Join(c.DataDir("rm-1"), "credentials")
	c.Exec("", next, "snapshot", "save", file).Succeeds()
	c.restore(file, credentials, append(c.settingsOf("rm-1"), "--data-dir", t.TempDir())...).Exits(1, "upgrade it")
}
