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

func TestASpareShimIsReplacedIfItDiesAndWokenIfItIsFrozen(t *testing.T) {
	n := newNode(t, CgroupsOff)
	r, spares := n.open(), filepath.Join(n.config.Dir, sparesDir)
	awaitSpare := func() (waiting proc.ID) {
		check(t, proc.Until(t.Context(), func() bool {
			all, _ := proc.All()
			for _, p := range all {
				if log, _ := os.Readlink(fmt.Sprintf("/proc/%d/fd/2", p.PID)); strings.HasPrefix(log, spares) && p.Parent != os.Getpid() {
					if parent, _ := proc.Lookup(p.Parent); p.Session == p.PID && parent.Parent == os.Getpid() && !parent.Ended {
						waiting = parent.ID // That of the starter.
					}
				}
			}
			return waiting.PID != 0
		}))
		return waiting
	}
	spare := awaitSpare()
	check(t, spare.Signal(syscall.SIGKILL))
	check(t, proc.Until(t.Context(), func() bool { _, err := spare.Info(); return errors.Is(err, proc.ErrGone) }))

	spare = awaitSpare()
	all, err := proc.All()
	check(t, err)
	for _, p := range all {
		if p.ID == spare || p.Parent == spare.PID {
			_ = p.Signal(syscall.SIGSTOP) // One may be the runtime's own probe, and gone.
		}
	}
	j := n.job("exit 7")
	j.expect(j.run(r), Exited, 7, 1)
	awaitSpare()
	check(t, r.Close())
	if left, err := os.ReadDir(spares); err != nil || len(left) > 0 {
		t.Errorf("a closed runner leaves the spares %v, %v", left, err)
	}
}
