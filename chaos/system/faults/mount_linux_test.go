//go:build system

package faults_test

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"syscall"
	"testing"

	"github.com/plyard/plyard/chaos/system/rig"
)

// A disk is a small file system of a test's own. Make it before the cluster, which must go first.
type disk struct {
	t    *testing.T
	path string
}

func system(t *testing.T, program string, args ...string) {
	t.Helper()
	if out, err := exec.Command(program, args...).CombinedOutput(); err != nil {
		t.Fatalf("%s %q: %v\n%s", program, args, err, out)
	}
}

func mount(t *testing.T, args ...string) disk {
	t.Helper()
	d := disk{t, t.TempDir()}
	system(t, "mount", append(args, d.path)...)
	t.Cleanup(func() { rig.OK(t, syscall.Unmount(d.path, syscall.MNT_DETACH)) })
	return d
}

func smallDisk(t *testing.T) disk {
	rig.NeedRoot(t, "to mount a disk")
	return mount(t, "-t", "tmpfs", "-o", "size=48m", "tmpfs")
}

// realDisk is one that can be frozen, and whose folders can be locked against root.
func realDisk(t *testing.T) disk {
	rig.NeedRoot(t, "to mount a disk")
	image := filepath.Join(t.TempDir(), "image")
	system(t, "mkfs.ext4", "-q", image, "64M")
	return mount(t, "-o", "loop", image)
}

// moveTo puts a daemon's data folder on a disk, of which it is to leave 8 MiB free.
func (c cluster) moveTo(d disk, name string) {
	c.t.Helper()
	c.restart(name, map[string]string{"min-free-disk": "8MiB"}, func() {
		system(c.t, "mv", c.DataDir(name), d.path)
		rig.OK(c.t, os.Symlink(filepath.Join(d.path, name), c.DataDir(name)))
	})
}

// fill leaves not one byte free.
func (d disk) fill() (empty func()) {
	filler := rig.Must(os.CreateTemp(d.path, "filler"))
	defer filler.Close()
	if _, err := filler.Write(make([]byte, 64<<20)); !errors.Is(err, syscall.ENOSPC) {
		d.t.Fatalf("filling the disk gave %v", err)
	}
	return func() { rig.OK(d.t, os.Remove(filler.Name())) }
}

// freeze blocks every write. A shell thaws the disk when its input ends, so even if the test is killed.
func (d disk) freeze() (thaw func()) {
	shell := exec.Command("sh", "-c", `fsfreeze --freeze "$0" && { echo frozen; read -r _; fsfreeze --unfreeze "$0"; }`, d.path)
	shell.Stderr, shell.SysProcAttr = os.Stderr, &syscall.SysProcAttr{Setsid: true}
	input, output := rig.Must(shell.StdinPipe()), rig.Must(shell.StdoutPipe())
	rig.OK(d.t, shell.Start())
	thaw = sync.OnceFunc(func() { rig.OK(d.t, errors.Join(input.Close(), shell.Wait())) })
	d.t.Cleanup(thaw)
	_, err := output.Read(make([]byte, len("frozen\n")))
	rig.OK(d.t, err)
	return thaw
}
