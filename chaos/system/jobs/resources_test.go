//go:build system

package jobs_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/plyard/plyard/chaos/local"
	"github.com/plyard/plyard/chaos/system/rig"
)

func TestTwoGPUTasksNeverShareADeviceEvenAcrossARestart(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.With(local.Options{Replicas: 1, Nodes: 1}, local.Nodes, "resource", "gpu=4,7"))
	const show = `echo "[$CUDA_VISIBLE_DEVICES $PLYARD_DEVICES_GPU]"`
	holder := c.Plyard("run", "--resource", "gpu=1", "--", "sh", "-c", show+"; exec sleep 1000")
	rig.Eventually(t, "the first task runs", func() bool { return holder.Stdout() != "" })
	same(t, "its devices", holder.Stdout(), "[4 4]\n")

	rig.OK(t, c.Kill("node-1"))
	rig.OK(t, c.Start(t.Context(), "node-1"))
	others := c.Plyard("run", "-n", "3", "--resource", "gpu=1", "--env", "CUDA_VISIBLE_DEVICES=4", "--", "sh", "-c", show).Succeeds()
	same(t, "the tasks that got the other device", strings.Count(others, "[7 7]"), 3)
	same(t, "the devices of a task that asks for none", c.Plyard("run", "--", "sh", "-c", `echo "[${CUDA_VISIBLE_DEVICES-all}]"`).Succeeds(), "[]\n")
}

func TestATaskThatWritesPastItsDiskAmountEndsWithThatCause(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.With(local.Options{Replicas: 1, Nodes: 1}, local.Nodes, "resource", "disk=1GiB,network=1Gbit"))
	run := func(size, then string) *rig.Command {
		return c.Plyard("run", "--resource", "disk=4MiB", "--resource", "network=400Mbit", "--", "sh", "-c", "head -c "+size+" /dev/urandom >data; "+then)
	}
	modest := run("2000000", "sleep 3")
	run("6000000", "exec sleep 1000").Exits(143, "wrote past its disk amount: its limit is 4MiB")
	modest.Succeeds()
	var causes []string
	for _, app := range allApps(c) {
		causes = append(causes, tasksOf(c, app.ID)[0].Ending.Cause)
	}
	same(t, "the causes", slices.Sorted(slices.Values(causes)), []string{"EXITED", "OUT_OF_DISK"})
	c.Plyard("run", "--resource", "network=2Gbit", "--", "true").Exits(1, "2Gbit network")
}
