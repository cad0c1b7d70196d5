package cgroup

import (
	"crypto/rand"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/plyard/plyard/nm/internal/cgroup/proc"
	"github.com/plyard/plyard/nm/internal/cgroup/testtask"
)

func newTree(t *testing.T) Path {
	t.Helper()
	parent, err := Parent("")
	tree := parent.Child("plyard-test-" + rand.Text())
	if err == nil {
		err = tree.MakeTree()
	}
	if err != nil && (os.Geteuid() != 0 || len(parent) == 0) {
		t.Skipf("needs root or a delegated cgroup: %v", err)
	}
	check(t, err)
	ctx := testtask.Context(t)
	t.Cleanup(func() { check(t, tree.RemoveTree(ctx)) })
	return tree
}

// A box is a group with one task in it.
type box struct {
	Group
	path Path
	dir  string
	task proc.ID
}

func newBox(t *testing.T, limits Limits, steps ...string) box {
	t.Helper()
	b := box{dir: t.TempDir(), path: newTree(t).Child("box")}
	var err error
	b.Group, err = b.path.Create(limits)
	check(t, err)
	_, b.task = testtask.Start(t, b.dir, append([]string{"await added"}, steps...)...)
	for _, hierarchy := range b.path.hierarchies() {
		check(t, write(b.path.dir(hierarchy), "cgroup.procs", strconv.Itoa(b.task.PID)))
	}
	b.touch(t, "added")
	return b
}

func (b box) touch(t *testing.T, file string) {
	t.Helper()
	check(t, os.WriteFile(filepath.Join(b.dir, file), nil, 0o600))
}

func (b box) await(t *testing.T, file string) proc.ID {
	t.Helper()
	return testtask.AwaitNote(t, filepath.Join(b.dir, file))
}

// setting reads a file of the cgroup, by its name on v1 or on v2.
func (b box) setting(t *testing.T, v1, v2 string) string {
	t.Helper()
	hierarchy, _, _ := strings.Cut(v1, ".")
	dir, name := b.path.dir(hierarchy), v1
	if b.path.isV2() {
		dir, name = b.path.dir(unified), v2
	}
	words, err := readWords(dir, name)
	check(t, err)
	return words[0]
}

func TestOutgrowingTheLimitIsOutOfMemory(t *testing.T) {
	b := newBox(t, Limits{MemoryMiB: 96}, "note small", "await grow", "child hold 400")
	b.await(t, "small")
	if b.OutOfMemory() {
		t.Fatal("out of memory before it grew")
	}
	b.touch(t, "grow")
	check(t, b.task.Wait(testtask.Context(t)))
	if !b.OutOfMemory() {
		t.Error("a child took 400 MiB of 96 unnoticed")
	}
}

func TestSwapIsNoWayOut(t *testing.T) {
	b := newBox(t, Limits{MemoryMiB: 96}, "hang")
	if got := b.setting(t, "memory.swappiness", "memory.swap.max"); got != "0" {
		t.Errorf("swap is set to %s, want 0", got)
	}
	const withSwap = "memory.memsw.limit_in_bytes"
	if dir := b.path.dir("memory"); exists(dir, withSwap) && readNumber(dir, withSwap, 0) != 96<<20 {
		t.Errorf("%s is %d, want 96 MiB", withSwap, readNumber(dir, withSwap, 0))
	}
}

func TestResize(t *testing.T) {
	b := newBox(t, Limits{MemoryMiB: 96, VCores: 1}, "await grow", "hold 128", "note grown", "hang")
	weight := b.setting(t, "cpu.shares", "cpu.weight")

	check(t, b.Resize(Limits{MemoryMiB: 512, VCores: 10, HardCPUCap: true}))
	b.touch(t, "grow")
	b.await(t, "grown")

	if err := b.Resize(Limits{MemoryMiB: 64, VCores: 1}); !errors.Is(err, ErrMemoryInUse) {
		t.Errorf("shrinking below its use: %v, want ErrMemoryInUse", err)
	}
	if b.task.Ended() || b.OutOfMemory() {
		t.Error("the refused shrink killed the task")
	}
	if got := b.setting(t, "cpu.shares", "cpu.weight"); got != weight+"0" {
		t.Errorf("the weight of 10 vcores is %s, and that of 1 is %s", got, weight)
	}
	if got, want := b.path.ceiling().MemoryBytes, uint64(512<<20); got != want {
		t.Errorf("after the refused shrink the limit is %d, want %d", got, want)
	}

	check(t, b.Resize(Limits{MemoryMiB: 256, VCores: 1, HardCPUCap: true}))
	if got, want := b.path.Child("below").ceiling(), (Ceiling{MemoryBytes: 256 << 20, Cores: 1}); got != want {
		t.Errorf("after shrinking, the ceiling is %+v, want %+v", got, want)
	}
	check(t, b.Resize(Limits{MemoryMiB: 256, VCores: 1}))
	if got := b.setting(t, "cpu.cfs_quota_us", "cpu.max"); got != "-1" && got != "max" {
		t.Errorf("without a hard cap the quota is %s", got)
	}
}

func TestProcessLimitRefusesForks(t *testing.T) {
	b := newBox(t, Limits{MemoryMiB: 512, MaxProcesses: 24}, append(slices.Repeat([]string{"spawn hang"}, 30), "note all")...)
	check(t, b.task.Wait(testtask.Context(t)))
	members, err := b.Members()
	check(t, err)
	dir := b.path.dir("pids")
	if b.path.isV2() {
		dir = b.path.dir(unified)
	}
	if refused := readNumber(dir, "pids.events", 1); refused == 0 || len(members) > 24 {
		t.Errorf("%d forks were refused and %d processes run, under a limit of 24", refused, len(members))
	}
}

func TestKillReachesDaemons(t *testing.T) {
	b := newBox(t, Limits{MemoryMiB: 256}, "daemon note daemon,hang", "hang")
	daemon := b.await(t, "daemon")
	members, err := b.Members()
	check(t, err)
	if !slices.Contains(members, daemon) || !slices.Contains(members, b.task) {
		t.Errorf("members are %v, want %v and %v among them", members, b.task, daemon)
	}

	check(t, b.Kill(testtask.Context(t)))
	check(t, b.Remove())

	testtask.Eventually(t, "their end", func() bool { return daemon.Ended() && b.task.Ended() })
	if left, _ := b.path.Child("..").Children(); len(left) > 0 {
		t.Errorf("cgroups %v are left", left)
	}
	if got := b.Usage(); got != (Usage{}) {
		t.Errorf("a removed group has usage %+v, want none", got)
	}
	check(t, b.path.Destroy(testtask.Context(t)))
}

func TestUsageRises(t *testing.T) {
	b := newBox(t, Limits{MemoryMiB: 256}, "hold 48", "spin")
	testtask.Eventually(t, "48 MiB and 200 ms of CPU", func() bool {
		u := b.Usage()
		return *u.MemoryBytes >= 48<<20 && *u.PeakMemoryBytes >= 48<<20 && *u.CPU > 200*time.Millisecond
	})
	if accounted := b.Usage().DiskWrittenBytes != nil; accounted != (b.path.isV2() && exists(b.path.dir(unified), "io.stat")) {
		t.Errorf("writes accounted: %v; only the io controller of v2 can", accounted)
	}
}

func TestTreesShareAParentAndLeaveItAsItWas(t *testing.T) {
	before, err := os.ReadFile("/proc/self/cgroup")
	check(t, err)
	first, second := newTree(t), newTree(t)
	if a, b := first.Child("..").String(), second.Child("..").String(); a != b {
		t.Errorf("the trees lie below %s and %s, want one parent", a, b)
	}

	check(t, first.RemoveTree(testtask.Context(t)))
	_, err = second.Child("box").Create(Limits{MemoryMiB: 64})
	check(t, err)
	check(t, second.RemoveTree(testtask.Context(t)))

	if after, _ := os.ReadFile("/proc/self/cgroup"); string(after) != string(before) && first.isV2() {
		siblings, _ := first.Child("..").Children()
		if len(siblings) <= 1 { // Otherwise other tests' trees still need the arrangement.
			t.Errorf("this process was in %s and is left in %s", before, after)
		}
	}
}

func TestADelegatedParentMustExist(t *testing.T) {
	tree := newTree(t)
	if _, err := Parent(tree.String() + "/missing"); err == nil || !strings.Contains(err.Error(), "missing") {
		t.Errorf("Parent = %v, want an error that names the cgroup", err)
	}
}

func TestADelegatedParentSetsTheCeiling(t *testing.T) {
	b := newBox(t, Limits{MemoryMiB: 96, VCores: 1}, "hang")
	if got := CeilingOf(b.path.String()).MemoryBytes; got != 96<<20 {
		t.Errorf("the ceiling is %d bytes", got)
	}
}
