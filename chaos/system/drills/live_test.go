//go:build system

package drills_test

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/plyard/plyard/chaos/local"
	"github.com/plyard/plyard/chaos/system/rig"
)

func TestALiveDrillAsksFirstAndHarmsOnlyItsCanary(t *testing.T) {
	o := newOperator(t)
	c := rig.Start(t, local.Options{})
	bystander, before := c.Job(2), rig.Must(c.Processes())
	bystander.AwaitStarts(2)
	drill := []string{"run", "mixed", "--live", "--duration=1ms", "--config", c.ConfigPath()}

	o.chaos(drill...).Exits(1, "Go ahead?", "nothing was done")
	user := filepath.Join(o.dir, "user.yaml")
	rig.OK(t, c.WriteUserConfig(user, "analyst"))
	o.chaos("run", "mixed", "--live", "--yes", "--config", user).Exits(1, "admin")
	if apps := rig.Must(c.Admin.Apps(t.Context(), true)); len(apps) != 1 {
		t.Fatalf("the cluster has %d applications", len(apps))
	}

	o.program = []string{"sh", "-c", `echo " Y" | "$0" "$@"`, rig.Binary}
	result := o.passes(drill...)
	if !result.injected("transfer") || !result.injected("kill") || len(result.Skipped) == 0 {
		t.Errorf("got %+v", result)
	}
	for i, p := range rig.Must(c.Processes()) {
		if p.PID != before[i].PID {
			t.Errorf("%s was restarted", p.Name)
		}
	}
	bystander.SucceedsOnce()
	if attempts := rig.Must(c.Admin.App(t.Context(), bystander.ID())).GetAttempts(); len(attempts) != 1 {
		t.Errorf("the other job has had %d masters", len(attempts))
	}
}

func TestAnInterruptedLiveDrillKillsItsCanary(t *testing.T) {
	o := newOperator(t)
	c := rig.Start(t, local.Options{Nodes: 1})
	// The canary's tasks wait for ever, since its master takes the last vcore.
	hog := c.Job(1, "--vcores=7")
	hog.AwaitStarts(1)
	for moment, duration := range map[string]string{"kill master": "10m", "waiting for all work to end": "1ms"} {
		run := o.chaos("run", o.write("my.yaml", "- kill: master\n"), "--live", "--yes", "--duration", duration, "--config", c.ConfigPath())
		o.awaitNews(run, moment)
		run.Signal(syscall.SIGINT)
		run.Exits(130)
		if apps := rig.Must(c.Admin.Apps(t.Context(), false)); len(apps) != 1 {
			t.Errorf("an interrupt at %q has left %v", moment, apps)
		}
	}
	o.leftNothing()
}

func TestWatchJudgesThePlugsThatAreBeingPulled(t *testing.T) {
	o := newOperator(t)
	c := rig.Start(t, local.Options{})
	run := o.chaos("watch", "--config", c.ConfigPath(), "-o", "json")
	o.awaitNews(run, "press Ctrl-C")
	// The watch has seen the leader by the time that it has noticed anything else.
	rig.OK(t, c.Kill("node-2"))
	o.awaitNews(run, "node-2 is not connected")
	leader := c.Leader()
	rig.OK(t, c.Kill(leader))
	o.awaitNews(run, leader+" is not answering")
	c.Revive()
	run.Signal(syscall.SIGINT)

	result := o.outcome(run, 0)
	if !result.injected("new leader") || !result.injected("not connected") || !result.injected("not answering") {
		t.Errorf("got %+v", result)
	}
	if page := string(rig.Must(os.ReadFile(result.Report))); !strings.Contains(page, "took over from "+leader) {
		t.Errorf("the report does not tell that %s was replaced", leader)
	}
}
