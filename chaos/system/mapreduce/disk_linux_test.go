//go:build system

package mapreduce_test

import (
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/plyard/plyard/chaos/local"
	"github.com/plyard/plyard/chaos/system/rig"
)

func mountSmallDisk(t *testing.T, path string) {
	rig.OK(t, os.MkdirAll(path, 0o700))
	rig.OK(t, syscall.Mount("tmpfs", path, "tmpfs", 0, "size=64k"))
	t.Cleanup(func() { rig.OK(t, syscall.Unmount(path, syscall.MNT_DETACH)) })
}

func TestAFullDiskIsWorkedAroundOrReported(t *testing.T) {
	rig.NeedRoot(t, "to mount disks")
	c := start(t, local.Options{Replicas: 1, Nodes: 2})
	d := newDesk(t, c)
	d.writeText("in", 1<<20)

	mountSmallDisk(t, d.path("small"))
	d.mapreduce("sort", "--input", "in", "--output", "small/out", "--retries=1").Exits(1, "reducer 0", "no space left on device")
	same(t, "what is left", d.shell("ls -A small"), "")

	mountSmallDisk(t, filepath.Join(c.DataDir("node-2"), "shuffle"))
	run := d.mapreduce("sort", "--input", "in", "--split-size=256k")
	run.Exits(0, "the shuffle service of node-2 refused", "no space left on device")
	d.leaves(1, "cat out/part-*", "sort in")
}
