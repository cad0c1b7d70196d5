package runner

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/plyard/plyard/nm/internal/cgroup"
	"github.com/plyard/plyard/nm/internal/cgroup/proc"
	"github.com/plyard/plyard/nm/internal/cgroup/testtask"
	"github.com/plyard/plyard/nm/internal/record"
	"github.com/plyard/plyard/nm/internal/shim"
	"github.com/plyard/plyard/nm/internal/starter"
)

// abandon starts jobs from a NodeManager process, and kills that once they run.
func (n *node) abandon(jobs ...job) {
	var o orders
	for _, j := range jobs {
		o.Start = append(o.Start, j.Spec)
	}
	m := n.spawn(o)
	for _, j := range jobs {
		j.await("starts")
	}
	m.kill()
}

func TestContainersOutliveTheNodeManager(t *testing.T) {
	inBothModes(t, func(t *testing.T, n *node) {
		early, late := n.job("await end", "exit 3"), n.job("await end", "exit 4")
		n.abandon(early, late)
		early.touch("end")
		check(t, early.shim().Wait(testtask.Context(t)))

		r := n.open()
		if list := r.List(); len(list) != 2 || list[0].Exit == nil || list[1].Started.IsZero() || r.containers[late.ID].task.Process.PID != late.await("starts").PID {
			t.Fatalf("List = %+v, want one ended and one running", list)
		}
		early.expect(*r.List()[0].Exit, Exited, 3, 1)
		late.touch("end")
		late.expect(late.run(r), Exited, 4, 1)
	})
}

func TestWithoutShimAndNodeManagerTheStatusIsLost(t *testing.T) {
	inBothModes(t, func(t *testing.T, n *node) {
		early, late, probe := n.job("await end"), n.job("await end", "note finished"), n.job()
		n.abandon(early, late)
		kill(t, early.shim())
		kill(t, late.shim())
		early.touch("end")
		check(t, early.await("starts").Wait(testtask.Context(t)))

		m := n.spawn(orders{Start: []Spec{early.Spec, late.Spec, probe.Spec}})
		probe.await("starts")
		late.touch("end")
		late.await("finished")

		exits := m.exits()
		early.expect(exits[early.ID], StatusLost, starter.CodeNone, 1)
		late.expect(exits[late.ID], StatusLost, starter.CodeNone, 1)
	})
}

func TestAStrangerWithARecordedPidIsLeftAlone(t *testing.T) {
	thisBoot, err := proc.BootID()
	check(t, err)
	for outcome, tc := range map[Outcome]struct {
		boot    string
		earlier uint64
	}{
		StatusLost: {thisBoot, 1},
		Rebooted:   {"another boot", 0}, // Across boots, even the start time can repeat.
	} {
		n := newNode(t, CgroupsOff)
		j := n.job()
		_, stranger := testtask.Start(t, j.WorkDir, "await end", "note unharmed")
		recorded := proc.ID{PID: stranger.PID, Start: stranger.Start - tc.earlier}
		check(t, os.MkdirAll(string(j.folder), 0o700))
		check(t, record.Write(string(j.folder)+"/claim.json", shim.Claim{BootID: tc.boot, Shim: recorded, Command: shim.Digest(j.Argv)}))
		check(t, record.Write(string(j.folder)+"/task.json", starter.Task{Process: recorded}))

		r := n.open()
		check(t, r.Stop(j.ID, 0))
		j.expect(j.run(r), outcome, starter.CodeNone, 0)

		j.touch("end")
		j.await("unharmed")
	}
}

func TestADamagedRecordIsNamedWithTheWayOut(t *testing.T) {
	n := newNode(t, CgroupsRequired)
	damaged, sound := n.job("hang"), n.job("await end")
	n.abandon(damaged, sound)
	claim, tree := string(damaged.folder)+"/claim.json", filepath.Join(n.config.Dir, treeFile)
	check(t, os.Truncate(claim, 20))
	check(t, os.Truncate(tree, 0))

	for _, step := range []struct{ file, wayOut string }{{tree, tree}, {claim, string(damaged.folder)}} {
		if _, err := Open(n.config); err == nil || !strings.HasPrefix(err.Error(), step.file) || !strings.Contains(err.Error(), "delete the") {
			t.Fatalf("Open = %v, want it to name %s and the way out", err, step.file)
		}
		check(t, os.RemoveAll(step.wayOut))
	}

	r := n.open()
	testtask.Eventually(t, "the orphaned cgroup to be swept", damaged.await("starts").Ended)
	sound.touch("end")
	sound.expect(sound.wait(r), Exited, 0, 1)
}

func TestTheOldCgroupIsFoundFromAnywhere(t *testing.T) {
	n := newNode(t, CgroupsRequired)
	old, fresh := n.job("await end"), n.job()
	n.abandon(old)
	tree := n.tree()

	n.config.Name, n.config.CgroupParent = "renamed", "/somewhere/else"
	r := n.open()

	fresh.expect(fresh.run(r), Exited, 0, 1)
	if children, _ := tree.Children(); !cmp.Equal(n.tree(), tree) || !cmp.Equal(children, []string{string(old.ID)}) {
		t.Errorf("the tree moved from %s to %s, and holds %v", tree, n.tree(), children)
	}
}

func TestNodesOfOneNameKeepApart(t *testing.T) {
	a, b := newNode(t, CgroupsRequired), newNode(t, CgroupsRequired)
	r, j, twin := a.open(), a.job("await end"), b.job("hang")
	check(t, r.Start(j.Spec))
	b.abandon(twin)
	b.purge()
	j.touch("end")
	j.expect(j.wait(r), Exited, 0, 1)
}

func TestACopiedFolderLeavesItsOriginalsContainersAlone(t *testing.T) {
	original, copied := newNode(t, CgroupsRequired), newNode(t, CgroupsOff)
	check(t, os.CopyFS(copied.config.Dir, os.DirFS(original.config.Dir)))
	copied.config.Cgroups = CgroupsRequired
	r, j := original.open(), original.job("await end")
	check(t, r.Start(j.Spec))

	check(t, Purge(copied.config.Dir))
	twin := copied.job()
	twin.expect(twin.run(copied.open()), Exited, 0, 1)

	j.touch("end")
	j.expect(j.wait(r), Exited, 0, 1)
}

func TestWithoutCgroupsOnlyThePreferredModeOpens(t *testing.T) {
	n := newNode(t, CgroupsPreferred)
	n.config.CgroupParent = "/no/such/cgroup"
	strict := n.config
	strict.Cgroups = CgroupsRequired
	if _, err := Open(strict); !errors.Is(err, ErrNoCgroups) {
		t.Errorf("Open = %v, want ErrNoCgroups", err)
	}
	r, j := n.open(), n.job()
	if enforced, reason := r.Enforced(); enforced || reason == "" {
		t.Errorf("Enforced = %v, %q", enforced, reason)
	}
	j.expect(j.run(r), Exited, 0, 1)
}

func TestPurgeEndsEverything(t *testing.T) {
	inBothModes(t, func(t *testing.T, n *node) {
		plain, shimless, frozen := n.job("child note child,hang"), n.job("hang"), n.job("hang")
		n.abandon(plain, shimless, frozen)
		kill(t, shimless.shim())
		check(t, frozen.shim().Signal(syscall.SIGSTOP))
		child := plain.await("child")

		n.purge()

		for _, p := range []proc.ID{child, plain.shim(), frozen.shim(), shimless.await("starts"), frozen.await("starts")} {
			if !p.Ended() {
				t.Errorf("process %d is left", p.PID)
			}
		}
		plain.expect(plain.wait(n.open()), Signalled, starter.CodeNone, 1)
	})
}

func TestAFolderInUseIsRefused(t *testing.T) {
	n := newNode(t, CgroupsOff)
	n.open()
	if err := Purge(n.config.Dir); err == nil || !strings.Contains(err.Error(), "in use by another NodeManager") {
		t.Errorf("Purge = %v, want a refusal", err)
	}
}

func TestFormat1Opens(t *testing.T) {
	n := newNode(t, CgroupsOff)
	check(t, os.CopyFS(n.config.Dir, os.DirFS("testdata/format1")))
	tree, err := record.Read[treeRecord](filepath.Join(n.config.Dir, treeFile))
	check(t, err)
	if want := (&treeRecord{"00000000-0000-4000-8000-000000000001", cgroup.Path{"unified": "/plyard.service/plyard-n1-0123456789ab"}, "/var/lib/plyard-nm/runner"}); !cmp.Equal(tree, want) {
		t.Errorf("the tree is %+v, want %+v", tree, want)
	}
	r := n.open()

	list := r.List()
	started := time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC)
	want := Exit{Outcome: Exited, Code: 7, Started: started, Ended: started.Add(time.Minute), Usage: cgroup.Usage{CPU: new(time.Second)}}
	killed := Exit{Outcome: OutOfMemory, Code: 137, Signal: syscall.SIGKILL, Message: "it ran out of memory", Started: started, Ended: want.Ended, Usage: cgroup.Usage{
		CPU: new(2 * time.Second), MemoryBytes: new(uint64(1)), PeakMemoryBytes: new(uint64(2)), DiskReadBytes: new(uint64(3)), DiskWrittenBytes: new(uint64(4)),
	}}
	if len(list) != 3 || !cmp.Equal(list[0].Exit, &want) || list[1].Exit.Outcome != Rebooted || !cmp.Equal(list[2].Exit, &killed) {
		t.Fatalf("List = %+v, want an exit with code 7, a reboot and a want of memory", list)
	}
	place := "/plyard-n1-0123456789ab/" + string(list[2].ID)
	onV1 := &shim.Claim{
		BootID: tree.BootID, Shim: proc.ID{PID: 300, Start: 5000}, Cgroup: cgroup.Path{"blkio": place, "cpu": place, "cpuacct": place, "memory": place, "pids": place},
		Command: "b5bea41b6c623f7c09f1bf24dcae58ebab3c0cdd90ad966bc43a45b44867e12b",
	}
	if claim, err := r.newContainer(list[2].ID).folder.Claim(); err != nil || !cmp.Equal(claim, onV1) {
		t.Errorf("Claim = %+v, %v", claim, err)
	}
	if task, err := n.job().folder.Task(); err != nil || *task != (starter.Task{Process: proc.ID{PID: 101, Start: 5001}, Started: started}) {
		t.Errorf("Task = %+v, %v", task, err)
	}
}
