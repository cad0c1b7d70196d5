//go:build system

package drills_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/plyard/plyard/chaos/drill"
	"github.com/plyard/plyard/chaos/fault"
	"github.com/plyard/plyard/chaos/local"
	"github.com/plyard/plyard/chaos/system/rig"
	"github.com/plyard/plyard/rpc/ids"
)

// Each drill takes its steps for a few seconds, and at least once, on three or five replicas in turn. "make soak" runs all on both.
func TestEveryDrillPasses(t *testing.T) {
	t.Parallel()
	for i, d := range drill.BuiltIn() {
		if d.Name == "mixed" {
			continue
		}
		t.Run(d.Name, func(t *testing.T) {
			if d.Needs()&fault.Disks != 0 {
				rig.NeedRoot(t, "to mount disks")
			}
			result := newOperator(t).passes("run", d.Name, "--seed=1", "--duration=5s", "--replicas", strconv.Itoa(3+i%2*2))
			if len(result.Skipped) > 0 {
				t.Errorf("it skipped %v", result.Skipped)
			}
		})
	}
}

func TestMixedDoesEnoughInHalfAMinute(t *testing.T) {
	result := newOperator(t).passes("run", "mixed", "--seed=1", "--duration=30s")
	if result.Faults < 5 || result.Operations < 100 {
		t.Errorf("it had %d faults and %d operations", result.Faults, result.Operations)
	}
	if !strings.Contains(fmt.Sprint(result.Checks), "computed result") {
		t.Errorf("it checked the output of no framework's job: %v", result.Checks)
	}
	if evidence := fmt.Sprint(result.Checks); strings.Contains(evidence, "no journal") || strings.Contains(evidence, "{0 changes") {
		t.Errorf("it audited or changed nothing: %s", evidence)
	}
}

func TestWithoutRootTheNetworkFailsAndDisksAreSkipped(t *testing.T) {
	rig.NeedRoot(t, "to become another user")
	o := newOperator(t)
	program := filepath.Join(o.dir, "plyard")
	rig.OK(t, os.Link(rig.Binary, program))
	rig.OK(t, os.Chown(o.dir, 65534, -1))
	o.program = []string{"setpriv", "--reuid=65534", "--regid=65534", "--clear-groups", program}

	run := o.chaos("run", o.write("my.yaml", "- {full-disk: leader, for: 1s}\n- {partition: leader, during: [{kill: leader}], for: 1s}\n- {wait: 1s}\n"), "-o", "json")
	result := o.outcome(run, 0)
	if len(result.Skipped) != 1 || !strings.Contains(result.Skipped[0].Reason, "root") || !result.injected("partition") {
		t.Errorf("got %+v", result)
	}
	o.leftNothingRunning()
}

func TestABadDrillIsRefusedBeforeAnythingStarts(t *testing.T) {
	o := newOperator(t)
	o.chaos("run", "leader-kil").Exits(2, "no such drill", "leader-kill")
	o.chaos("run", o.write("typo.yaml", "- kill: leader\r\n- frieze: node\r\n")).Exits(1, `typo.yaml:2: unknown key "frieze"`)
	o.chaos("run", o.write("far.yaml", "- kill: rm-5\n")).Exits(1, "far.yaml:1: there is no rm-5")
	o.chaos("run", "mixed", "--replicas=1").Exits(2, "3 or 5 replicas")
	o.chaos("run", "mixed", "--report=nowhere/report.html").Exits(1, "cannot write the report")
	o.chaos("run", "leader-kill", "--live").Exits(2, "no step of leader-kill")
	o.leftNothing()
}

func TestADrillWithNoEffectFailsAndKeepsItsLogs(t *testing.T) {
	o := newOperator(t)
	result := o.outcome(o.chaos("run", o.write("it's idle.yaml", "- transfer: leader\n"), "--seed=9", "-o", "json"), 1)
	if result.Passed || result.Faults != 0 || result.Checks[0].Violations[0] != "no fault took effect" {
		t.Errorf("got %+v", result)
	}
	if want := `plyard chaos run 'it'\''s idle.yaml' --seed 9 --replicas 3 --nodes 3`; result.Repeat != want {
		t.Errorf("it is repeated by %q, want %q", result.Repeat, want)
	}
	for _, path := range []string{result.Report, result.Kept + "/cluster/logs/rm-1.log", result.Kept + "/history.json"} {
		if len(rig.Must(os.ReadFile(path))) == 0 {
			t.Errorf("%s is empty", path)
		}
	}
	o.leftNothingRunning()
}

func TestADaemonThatDiesByItselfFailsTheDrill(t *testing.T) {
	o := newOperator(t)
	run := o.chaos("run", o.write("my.yaml", "- kill: shim\n- {kill: rm-3, for: 1s}\n"), "--duration=10m")
	o.awaitNews(run, "whole again")
	cluster := rig.Must(local.Open(rig.Must(filepath.Glob(o.dir + "/plyard-drill-*/cluster"))[0]))
	rig.OK(t, cluster.Kill("rm-2"))
	if said := run.Exits(1).Stdout(); !strings.Contains(said, "recovery: the cluster did not come back") || !strings.Contains(said, "rm-2 is not running") {
		t.Errorf("it said:\n%s", said)
	}
	o.leftNothingRunning()
}

func TestAnInterruptHealsAndCleansUp(t *testing.T) {
	rig.NeedRoot(t, "to mount disks")
	o := newOperator(t)
	run := o.chaos("run", o.write("my.yaml", `
- slow-disk: node
  by: 5m
  during:
    - freeze: follower
      during: [{partition: leader, for: 5m}]`))
	o.awaitNews(run, "partition leader")
	cgroups := rig.Must(local.Open(rig.Must(filepath.Glob(o.dir + "/plyard-drill-*/cluster"))[0])).Cgroups()
	run.Signal(syscall.SIGINT)
	run.Exits(130, "interrupted: everything is healed and cleaned up")
	o.leftNothing()
	for _, folder := range cgroups {
		if _, err := os.Stat(folder); err == nil {
			t.Errorf("cgroup %s outlives the drill", folder)
		}
	}
}

func TestAJumpOfTheClockReachesTheLog(t *testing.T) {
	t.Parallel()
	clock := filepath.Join(t.TempDir(), "clock")
	c := rig.Start(t, rig.With(local.Options{Replicas: 1, Nodes: 1}, local.Replicas, fault.ClockFlag, clock))
	rig.OK(t, os.WriteFile(clock, []byte("-48h"), 0o600))
	id := ids.App(strings.TrimSpace(c.Plyard("run", "--detach", "--", "true").Succeeds()))
	if age := time.Since(rig.Must(c.Admin.Wait(t.Context(), id)).GetSubmitTime().AsTime()); age < 48*time.Hour {
		t.Errorf("the job is %s old", age)
	}
}
