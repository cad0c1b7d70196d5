//go:build system

package deploy_test

import (
	"os"
	"strings"
	"testing"

	"github.com/plyard/plyard/chaos/system/rig"
)

// The cgroup with limits is a container's: one NodeManager runs another as its task.
func TestANodeOffersNoMoreThanItsCgroupAllows(t *testing.T) {
	t.Parallel()
	if os.Geteuid() != 0 {
		t.Skip("only root is sure to have cgroups")
	}
	s := newSite(t)
	s.found()
	s.start("nm-1", append(s.joining("nm"), "--hard-cpu-cap")...)
	inner := append([]string{"run", "--detach", "--memory=768MiB", "--vcores=1", "--", rig.Binary, "nm",
		"--name=inner", "--data-dir=data", "--bind", s.host("inner"), "--run-as=0"}, s.joining("nm")...)
	id := strings.TrimSpace(s.plyard(inner...).Succeeds())
	awaitNodes(t, s.plyard, 2)

	type node struct {
		Capacity struct{ MemoryMib, Vcores int }
	}
	if got := rig.JSON[node](s.plyard("node", "status", "inner", "-o", "json")).Capacity; got.MemoryMib != 768 || got.Vcores != 1 {
		t.Errorf("it offers %+v", got)
	}
	if log := s.plyard("logs", id).Exits(0).Stderr(); !strings.Contains(log, "level=INFO") || strings.Contains(log, "PLYARD_") {
		t.Errorf("a task's variables should go unmentioned in:\n%s", log)
	}
}
