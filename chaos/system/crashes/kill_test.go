//go:build system

package crashes_test

import (
	"syscall"
	"testing"

	"github.com/plyard/plyard/chaos/local"
	"github.com/plyard/plyard/chaos/system/rig"
	"github.com/plyard/plyard/rpc/ids"
)

func TestTheLeaderAndTheMasterDieUnderAJob(t *testing.T) {
	c := rig.Start(t, local.Options{})
	job := c.Job(4)
	job.AwaitStarts(4)
	master := job.Master()
	pid, _ := c.PIDs(master.GetNode(), ids.Container(master.GetContainerId()))
	if len(c.Cgroups()) == 0 || len(c.Residents()) < 14 {
		t.Fatal(c.Cgroups(), c.Residents())
	}
	rig.OK(t, c.Kill(c.Leader()))
	rig.OK(t, syscall.Kill(pid, syscall.SIGKILL))
	job.SucceedsOnce()
	c.Revive()
}
