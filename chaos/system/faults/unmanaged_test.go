//go:build system

package faults_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/plyard/plyard/chaos/local"
	"github.com/plyard/plyard/chaos/system/rig"
	"github.com/plyard/plyard/rpc/ids"
)

// A localRun is "plyard submit" with an unmanaged master, whose one task runs until finish is called.
type localRun struct {
	*rig.Command
	app          ids.App
	master, task int
	finish       func()
}

func (c cluster) submitUnmanaged() (r localRun) {
	c.t.Helper()
	note := filepath.Join(c.t.TempDir(), "note")
	script := `echo $PLYARD_APP_ID $$ >>$0; while [ -e $0 ]; do sleep 0.1; done; echo the task is done`
	r.Command = c.submit("master: {unmanaged: true, command: " + role("master", "sh", "-c", script, note) + "}")
	rig.Eventually(c.t, "the task runs", func() bool {
		text, _ := os.ReadFile(note)
		_, err := fmt.Sscan(string(text), &r.app, &r.task)
		return err == nil
	})
	address := rig.Must(c.Admin.App(c.t.Context(), r.app)).GetAttempts()[0].GetAddress()
	rig.Must(fmt.Sscanf(address, "pid-%d", &r.master))
	r.finish = func() { rig.OK(c.t, os.Remove(note)) }
	return r
}

func TestAnUnmanagedMasterCarriesOnThroughAFailover(t *testing.T) {
	c := start(t, local.Options{Nodes: 1})
	run := c.submitUnmanaged()
	c.failover()
	if !alive(run.task) {
		t.Fatal("the task has died")
	}
	run.finish()
	if output := run.Succeeds(); strings.Count(output, "the task is done") != 1 {
		t.Errorf("the user saw %q", output)
	}
	c.tells("app status "+string(run.app), "unmanaged", "SUCCEEDED")
}

func TestAnUnmanagedMasterHasNoSuccessor(t *testing.T) {
	c := start(t, local.Options{Nodes: 1}, "master-timeout", "6s")
	crashed, hung := c.submitUnmanaged(), c.submitUnmanaged()
	rig.OK(t, syscall.Kill(crashed.master, syscall.SIGKILL))
	rig.OK(t, syscall.Kill(hung.master, syscall.SIGSTOP))

	for why, run := range map[string]localRun{"its master failed": crashed, "no heartbeat for 6s": hung} {
		says(t, run.Exits(1).Stderr(), why)
		awaitDeath(t, "the task", run.task)
		awaitDeath(t, "the master", run.master)
		if a := c.app(run.app); len(a.Attempts) != 1 || !strings.Contains(a.Diagnostics, why) {
			t.Errorf("it ended as %+v", a)
		}
	}
}
