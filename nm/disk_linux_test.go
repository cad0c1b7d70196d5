package nm

import (
	"errors"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/plyard/plyard/rpc/auth"
	pb "github.com/plyard/plyard/rpc/plyardv1"
)

func TestAFullDiskRefusesNewWorkAndLosesNothing(t *testing.T) {
	disk := t.TempDir()
	if err := syscall.Mount("tmpfs", disk, "tmpfs", 0, "size=1m"); err != nil {
		t.Skipf("needs root to mount a small file system: %v", err)
	}
	t.Cleanup(func() { check(t, syscall.Unmount(disk, syscall.MNT_DETACH)) })
	n := newNode(t)
	n.config.DataDir, n.config.MinFreeDiskBytes = disk, 64<<10
	check(t, n.issue(auth.RoleNM, "node-1").Save(filepath.Join(disk, "credentials")))
	command := n.script("echo kept | tee result; note ready; await end")
	command.Outputs = []string{"result"}
	accepted := n.up().run(command)
	n.awaitNote("ready")

	if err := os.WriteFile(filepath.Join(disk, "filler"), make([]byte, 1<<20), 0o600); !errors.Is(err, syscall.ENOSPC) {
		t.Fatalf("filling the disk: %v", err)
	}
	n.stop()
	n.elect(2)
	n.up().heartbeat("a full disk", func(h *pb.NodeHeartbeat) bool { return h.GetHealth().GetState() == pb.HealthState_HEALTH_STATE_FULL })
	refused := n.ended(n.run(n.script("note refused")), "could not be run by its node").GetEnding()
	if expectText(t, refused.GetMessage(), "no space left"); !refused.GetNeverRan() || n.notes("refused") > 0 {
		t.Errorf("the ending is %v", refused)
	}
	n.order("end")
	results := n.ended(accepted, "exited with status 0").GetResults()
	expectText(t, n.stored(results.GetStdout()), "kept")
	expectText(t, n.stored(results.GetOutputs()), "kept")
	n.awaitClean()
}

func TestANodeWithoutInodesFollowsANewLeader(t *testing.T) {
	disk := t.TempDir()
	if err := syscall.Mount("tmpfs", disk, "tmpfs", 0, "nr_inodes=200"); err != nil {
		t.Skipf("needs root to mount a small file system: %v", err)
	}
	t.Cleanup(func() { check(t, syscall.Unmount(disk, syscall.MNT_DETACH)) })
	n := newNode(t)
	n.config.DataDir = disk
	check(t, n.issue(auth.RoleNM, "node-1").Save(filepath.Join(disk, "credentials")))
	id := n.up().run(n.script("i=0; while touch $i; do i=$((i+1)); done; note full; await never"))
	n.awaitNote("full")

	n.crash()
	n.change(id, func(g *pb.Grant) { g.StopCause = pb.Cause_CAUSE_APPLICATION_ENDED })
	n.elect(2)
	n.ended(id, "was stopped")
	n.awaitClean()
}
