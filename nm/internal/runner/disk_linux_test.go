package runner

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/plyard/plyard/nm/internal/cgroup/testtask"
	"github.com/plyard/plyard/nm/internal/starter"
)

func TestAFullDiskRefusesNewWorkAndLosesNoExit(t *testing.T) {
	disk := t.TempDir()
	if err := syscall.Mount("tmpfs", disk, "tmpfs", 0, "size=256k"); err != nil {
		t.Skipf("needs root to mount a small file system: %v", err)
	}
	t.Cleanup(func() { check(t, syscall.Unmount(disk, syscall.MNT_DETACH)) })
	fill := func(name string) {
		if err := os.WriteFile(filepath.Join(disk, name), make([]byte, 1<<20), 0o600); !errors.Is(err, syscall.ENOSPC) {
			t.Fatalf("filling the disk: %v", err)
		}
	}
	n := newNode(t, CgroupsRequired)
	n.config.Dir = disk
	accepted, refused := n.job("await end", "exit 7"), n.job()
	n.abandon(accepted)

	fill("first")
	accepted.touch("end")
	check(t, accepted.shim().Wait(testtask.Context(t)))
	fill("second")

	r := n.open()
	accepted.expect(accepted.wait(r), Exited, 7, 1)
	wantRefused := func(j job) {
		exit := j.run(r)
		if j.expect(exit, NeverRan, starter.CodeNone, 0); !strings.Contains(exit.Message, "no space left") {
			t.Errorf("the message is %q, want the cause in it", exit.Message)
		}
	}
	wantRefused(refused)

	// One page holds the plan, and then neither the claim nor a complaint.
	fill("third")
	info, err := os.Stat(filepath.Join(disk, "first"))
	check(t, err)
	check(t, os.Truncate(filepath.Join(disk, "first"), info.Size()-int64(os.Getpagesize())))
	wantRefused(n.job())
}
