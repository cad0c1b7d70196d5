//go:build system

package mapreduce_test

import (
	"os"
	"path/filepath"
	"regexp"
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
	d.write("list", "in\tnode-2")
	rig.Eventually(t, "a map has met the full disk", func() bool {
		rig.OK(t, os.RemoveAll(d.path("out")))
		run := d.mapreduce("sort", "--input-list", "list", "--split-size=512k").Exits(0)
		d.leaves(1, "cat out/part-*", "sort in")
		return regexp.MustCompile("the shuffle service of node-2 refused: .* no space left on device").MatchString(run.Stderr())
	})
}
