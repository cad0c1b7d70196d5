//go:build system

package jobs_test

import (
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/plyard/plyard/chaos/local"
	"github.com/plyard/plyard/chaos/system/rig"
)

func TestATaskThatOutgrowsItsMemoryIsToldItsLimit(t *testing.T) {
	t.Parallel()
	rig.NeedRoot(t, "for cgroups")
	c := rig.Start(t, local.Options{})
	c.Plyard("run", "--memory", "48m", "--", "dd", "if=/dev/zero", "of=/dev/null", "bs=16M", "count=1").Succeeds()
	refused(t, c.Plyard("run", "--memory", "48m", "--", "dd", "if=/dev/zero", "of=/dev/null", "bs=96M", "count=1"), 137, "ran out of memory", "48MiB")
	same(t, "the cause", tasksOf(c, allApps(c)[1].ID)[0].Ending.Cause, "OUT_OF_MEMORY")
	// A child that outgrows the limit takes the whole container along.
	c.Plyard("run", "--memory", "48m", "--", "sh", "-c", "dd if=/dev/zero of=/dev/null bs=96M count=1; sleep 600").Exits(137, "ran out of memory", "48MiB")
	awaitEmpty(t, c)
}

func TestABusyTasksFiguresRise(t *testing.T) {
	rig.NeedRoot(t, "for cgroups")
	c, dir := rig.Start(t, small), t.TempDir()
	rig.OK(t, syscall.Mkfifo(filepath.Join(dir, "go"), 0o600))
	id := printedID(c.Plyard("run", "--detach", "--", "sh", "-c", `read _ <"$0/go"; exec dd if=/dev/zero of=/dev/null bs=100M`, dir))
	figures := func(holds func(cores, mib float64) bool) func() bool {
		measured := func(u usage) bool { return u.CPUCores != nil && u.MemoryMiB != nil && holds(*u.CPUCores, *u.MemoryMiB) }
		return func() bool {
			tasks := tasksOf(c, id)
			return len(tasks) == 1 && measured(tasks[0].Usage) && measured(report[node](c, "node", "status", "node-1").ContainerUsage)
		}
	}
	rig.Eventually(t, "the task is seen to idle", figures(func(cores, mib float64) bool { return cores < 0.03 && mib < 50 }))
	write(t, dir, "go", "\n")
	rig.Eventually(t, "the task is seen to be busy", figures(func(cores, mib float64) bool { return cores > 0.06 && mib >= 100 }))
	if machine := report[node](c, "node", "status", "node-1").Usage; machine.CPUCores == nil || machine.MemoryMiB == nil || *machine.MemoryMiB < 100 {
		t.Errorf("the machine uses %+v", machine)
	}

	c.Plyard("app", "kill", id).Succeeds()
	awaitEmpty(t, c)
	same(t, "what an ended task uses", tasksOf(c, id)[0].Usage, usage{})
}

func TestASignalReachesItsContainerAndNoOther(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, local.Options{})
	run := c.Plyard("run", "-n", "2", "--", "sh", "-c", `
		trap 'echo "$PLYARD_TASK_INDEX got USR1"' USR1
		trap 'exit 0' TERM
		echo "$PLYARD_TASK_INDEX listens"
		while :; do sleep 600 & wait; done`)
	awaitOutput(t, run, "0 listens")
	awaitOutput(t, run, "1 listens")
	tasks := tasksOf(c, allApps(c)[0].ID)

	c.Plyard("container", "signal", tasks[1].ID, "USR1").Succeeds()
	awaitOutput(t, run, "1 got USR1")
	c.Plyard("container", "signal", tasks[0].ID, "SIGTERM").Succeeds()
	c.Plyard("container", "signal", tasks[1].ID, "KILL").Succeeds()
	same(t, "the output", sortedLines(run.Exits(137, "task 1").Stdout()), []string{"0 listens", "1 got USR1", "1 listens"})
	refused(t, c.Plyard("container", "signal", tasks[0].ID, "TERM"), 1, "is not running")
}

// daemonise leaves a process in a session of its own, with no parent and deaf to SIGTERM, and prints its pid.
const daemonise = `(setsid sh -c 'trap "" TERM HUP; cd /; echo "$$ is a daemon"; exec sleep 600' &); exec sleep 600`

func awaitDaemon(t *testing.T, run *rig.Command) (runs func() bool) {
	t.Helper()
	awaitOutput(t, run, "is a daemon")
	pid := rig.Must(strconv.Atoi(strings.Fields(run.Stdout())[0]))
	rig.OK(t, syscall.Kill(pid, 0))
	return func() bool { return syscall.Kill(pid, 0) == nil }
}

func TestAKilledContainerLeavesNoDaemonisedProcess(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, small)
	for i, kill := range []func(id string) *rig.Command{
		func(id string) *rig.Command { return c.Plyard("app", "kill", id) },
		func(id string) *rig.Command { return c.Plyard("container", "signal", tasksOf(c, id)[0].ID, "KILL") },
	} {
		run := c.Plyard("run", "--", "sh", "-c", daemonise)
		runs := awaitDaemon(t, run)
		kill(allApps(c)[i].ID).Succeeds()
		if run.Status() == 0 {
			t.Error("a killed job succeeded")
		}
		awaitEmpty(t, c)
		rig.Eventually(t, "the daemon is gone", func() bool { return !runs() })
	}
}
