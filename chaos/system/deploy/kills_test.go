//go:build system

package deploy_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/plyard/plyard/chaos/crashpoint"
	"github.com/plyard/plyard/chaos/system/rig"
	"github.com/plyard/plyard/rpc/auth"
)

// killed is the status of a command that a signal has ended.
const killed = -1

func (s *site) initLine() []string {
	return append([]string{"cluster", "init", "--out", "admin.yaml"}, s.settings("rm-1")...)
}

// mortal starts a command that dies at the crash points which have been armed.
func (s *site) mortal(args ...string) *rig.Command {
	return rig.Launch(s.t, s.dir, []string{crashpoint.DirVariable + "=" + s.dir}, rig.Binary, args...)
}

func (s *site) arm(point crashpoint.Point) {
	rig.OK(s.t, os.WriteFile(s.path(string(point)), nil, 0o600))
}

func (s *site) mortalLeader() *rig.Command {
	leader := s.mortal(append([]string{"rm"}, s.settings("rm-1")...)...)
	s.plyard("user", "list").Succeeds()
	return leader
}

// killAt runs a command, which must die at a crash point.
func (s *site) killAt(point crashpoint.Point, args ...string) {
	s.t.Helper()
	s.arm(point)
	s.mortal(args...).Exits(killed)
	if _, err := os.Stat(s.path(string(point))); err == nil {
		s.t.Fatalf("%q did not reach %s", args, point)
	}
}

func (s *site) epoch() uint64 {
	s.t.Helper()
	awaitVoters(s.t, s.plyard, 1)
	return rig.JSON[struct{ Epoch uint64 }](s.plyard("cluster", "status", "-o", "json")).Epoch
}

func TestAnInitThatIsKilledCanBeRunAgain(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	for _, point := range []crashpoint.Point{"rm.init.certified", "rm.folder.filled", "rm.folder.named", "rm.certificate.committed", "rm.folder.filled"} {
		s.killAt(point, s.initLine()...)
		s.try("rm-1").Exits(1, `"plyard cluster init" was cut short`, "run it again")
	}
	s.found()
	s.plyard("user", "list").Succeeds()
}

func TestAnInitThatIsInterruptedFailsAndLeavesNothing(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	// Nothing answers at that address, so the command waits.
	init := s.plyard(append(s.initLine(), "--advertise", s.host("vacant"))...)
	rig.Eventually(t, "it has begun", func() bool { return len(rig.Must(filepath.Glob(s.path("rm-1", "*")))) > 0 })
	init.Signal(syscall.SIGINT)
	init.Exits(1, "interrupted")
	if left := rig.Must(filepath.Glob(s.path("rm-1", "*"))); len(left) > 0 {
		t.Errorf("it left %q", left)
	}
}

func TestAnEnrolmentOutlivesItsLeaderAndItsJoiner(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.plyard(s.initLine()...).Succeeds()
	leader := s.mortalLeader()
	for _, name := range []string{"nm-1", "nm-2", "rm-2"} {
		joining := s.joining(name[:2])
		s.arm("rm.certificate.committed")
		if name == "nm-1" {
			s.start(name, joining...)
			leader.Exits(killed)
		} else {
			joiner := s.try(name, joining...)
			leader.Exits(killed)
			joiner.Signal(syscall.SIGKILL) // It is on record, and has heard nothing.
			joiner.Exits(killed)
			s.start(name, joining...)
		}
		leader = s.mortalLeader()
		rig.Eventually(t, name+" has its credentials", func() bool {
			_, err := auth.Load(s.path(name, "credentials"))
			return err == nil
		})
	}
	awaitVoters(t, s.plyard, 2)
	awaitNodes(t, s.plyard, 2)

	s.arm("rm.certificate.committed")
	adding := s.plyard("user", "add", "ana", "--out", "ana.yaml")
	leader.Exits(killed)
	s.start("rm-1")
	adding.Succeeds()
	s.plyard("run", "--config", "ana.yaml", "--", "true").Succeeds()
}

func TestARenewalOutlivesItsLeaderAndItsHolder(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.plyard(s.initLine()...).Succeeds()
	leader := s.mortalLeader()

	// This node's certificate is past the half of its life, and far from its end.
	authority := rig.Must(rig.Must(auth.Load(s.path("rm-1", "credentials"))).Authority())
	aged := rig.Must(authority.Issue(auth.Identity{Role: auth.RoleNM, Name: "nm-1"}, time.Now().Add(-2*time.Hour), 3*time.Hour))
	rig.OK(t, aged.Save(s.path("nm-1", "credentials")))
	join, before := []string{"--join", s.address("rm-1")}, rig.Must(os.ReadFile(s.path("admin.yaml")))
	for _, holder := range [][]string{{"user", "renew"}, append([]string{"nm"}, s.settings("nm-1", join...)...)} {
		s.arm("rm.renewal.committed")
		renewing := s.plyard(holder...)
		leader.Exits(killed)
		renewing.Signal(syscall.SIGKILL)
		renewing.Exits(killed)
		leader = s.mortalLeader()
	}

	s.plyard("user", "renew").Succeeds()
	if slices.Equal(before, rig.Must(os.ReadFile(s.path("admin.yaml")))) {
		t.Error("the renewal has not changed the file")
	}
	s.arm("rm.renewal.committed")
	s.start("nm-1", join...)
	leader.Exits(killed)
	s.start("rm-1")
	rig.Eventually(t, "the node has renewed", func() bool {
		renewed, err := auth.Load(s.path("nm-1", "credentials"))
		return err == nil && renewed.Expiry().After(aged.Expiry())
	})
	s.plyard("run", "--", "true").Succeeds()
}

func TestARestoreThatIsKilledCanBeRunAgain(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	stop := s.found()
	s.start("nm-1", s.joining("nm")...)
	app := strings.TrimSpace(s.plyard("run", "--detach", "--", "echo", "before").Succeeds())
	s.plyard("logs", "-f", app).Succeeds()
	s.plyard("snapshot", "save", "backup").Succeeds()
	stop()
	rig.OK(t, os.Rename(s.path("rm-1"), s.path("lost")))

	restore := append([]string{"snapshot", "restore", "backup", "--credentials", s.path("lost", "credentials")}, s.settings("rm-1")...)
	for _, point := range []crashpoint.Point{"rm.restore.unpacked", "rm.folder.prepared", "rm.folder.filled"} {
		s.killAt(point, restore...)
		s.try("rm-1").Exits(1, `"plyard snapshot restore" was cut short`, "run it again")
	}
	s.plyard(append([]string{"cluster", "init", "--out", "second.yaml"}, s.settings("rm-1")...)...).Exits(1, `"plyard snapshot restore" was cut short`)
	s.plyard(restore...).Succeeds()
	s.start("rm-1")
	if log := s.plyard("logs", app).Succeeds(); log != "before\n" {
		t.Errorf("the restored log is %q", log)
	}
}

func TestARecoveryThatIsKilledIsFinishedOrHasNotHappened(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	stop := s.found()
	epoch, recovery := s.epoch(), append([]string{"cluster", "recover"}, s.settings("rm-1")...)
	for _, kill := range []struct {
		at             crashpoint.Point
		again, renewed bool
	}{
		{at: "rm.folder.prepared"},
		{at: "rm.recover.seeded"},
		{at: "rm.recover.seeded", again: true, renewed: true},
		{at: "rm.recover.retired", renewed: true},
		{at: "rm.recover.retired", again: true, renewed: true},
	} {
		stop()
		s.killAt(kill.at, recovery...)
		if kill.again {
			s.plyard(recovery...).Succeeds()
			s.plyard(append(recovery, "--join", s.address("rm-1"))...).Exits(1, "yet to be started")
		}
		stop = s.start("rm-1")
		before := epoch
		if epoch = s.epoch(); (epoch > before) != kill.renewed {
			t.Errorf("after %+v, epoch %d has become %d", kill, before, epoch)
		}
		if left := rig.Must(filepath.Glob(s.path("rm-1", "*.next"))); len(left) > 0 {
			t.Errorf("%+v left %q", kill, left)
		}
		s.plyard("cluster", "check").Succeeds()
	}
}
