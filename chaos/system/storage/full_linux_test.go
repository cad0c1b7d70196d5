//go:build system

package storage_test

import (
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/plyard/plyard/chaos/local"
	"github.com/plyard/plyard/chaos/system/rig"
)

func TestAFullFolderRefusesWhatDoesNotFitAndKeepsNoPartOfIt(t *testing.T) {
	rig.NeedRoot(t, "to mount a small file system")
	t.Parallel()
	store := t.TempDir()
	rig.OK(t, unix.Mount("tmpfs", store, "tmpfs", 0, "size=1m"))
	t.Cleanup(func() { rig.OK(t, unix.Unmount(store, unix.MNT_DETACH)) })
	c := cluster{rig.Start(t, rig.With(local.Options{Replicas: 1, Nodes: 1}, local.Replicas, "file-store", store)), t}

	large, small := strings.Repeat("x", 2<<20), strings.Repeat("y", 400<<10)
	c.submit(large).Exits(1, "cannot use its file store", "no space left")
	c.wantResults(c.finished(c.submit(small)), small)

	// The first upload has left its lease, which must not pass for the file.
	rig.OK(t, unix.Mount("tmpfs", store, "tmpfs", unix.MS_REMOUNT, "size=8m"))
	c.wantResults(c.finished(c.submit(large)), large)
}
