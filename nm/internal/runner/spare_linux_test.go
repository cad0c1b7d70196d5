package runner

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/plyard/plyard/nm/internal/cgroup/proc"
)

func TestASpareShimIsReplacedWhetherItIsUsedOrDies(t *testing.T) {
	n := newNode(t, CgroupsOff)
	r, spares := n.open(), filepath.Join(n.config.Dir, sparesDir)
	awaitSpare := func() (waiting proc.ID) {
		check(t, proc.Until(t.Context(), func() bool {
			all, _ := proc.All()
			for _, p := range all {
				if log, _ := os.Readlink(fmt.Sprintf("/proc/%d/fd/2", p.PID)); strings.HasPrefix(log, spares) && p.Parent != os.Getpid() {
					parent, _ := proc.Lookup(p.Parent) // That of the starter.
					waiting = parent.ID
				}
			}
			return waiting.PID != 0
		}))
		return waiting
	}
	for _, dies := range []bool{true, false} {
		spare, j := awaitSpare(), n.job("exit 7")
		if dies {
			check(t, errors.Join(spare.Signal(syscall.SIGKILL), spare.Wait(t.Context())))
		}
		j.expect(j.run(r), Exited, 7, 1)
	}
	awaitSpare()
	check(t, r.Close())
	if left, err := os.ReadDir(spares); err != nil || len(left) > 0 {
		t.Errorf("a closed runner leaves the spares %v, %v", left, err)
	}
}
