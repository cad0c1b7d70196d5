//go:build crashpoints

package runner

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/plyard/plyard/chaos/crashpoint"
	"github.com/plyard/plyard/nm/internal/starter"
)

// arm makes one process die at each point, and checks in the end that one did.
func (n *node) arm(points ...string) {
	dir := filepath.Join(n.config.Dir, "armed")
	check(n.t, os.MkdirAll(dir, 0o700))
	n.env = []string{crashpoint.DirVariable + "=" + dir}
	for _, point := range points {
		check(n.t, os.WriteFile(filepath.Join(dir, point), nil, 0o600))
	}
	n.t.Cleanup(func() {
		if left, _ := os.ReadDir(dir); len(left) > 0 {
			n.t.Errorf("never reached: %v", left)
		}
	})
}

func TestADeathAtAnyStepDoublesNothing(t *testing.T) {
	for points, want := range map[string]Outcome{
		"nm.start.prepared":      Exited,
		"nm.start.launched":      Exited,
		"nm.finish.recorded":     Exited,
		"shim.start.launched":    NeverRan,
		"shim.start.claimed":     NeverRan,
		"shim.start.forked":      Exited,
		"shim.start.running":     Exited,
		"shim.finish.ended":      Exited,
		"shim.finish.emptied":    Exited,
		"shim.finish.recorded":   Exited,
		"starter.start.forked":   NeverRan,
		"starter.start.confined": NeverRan,
		"starter.start.recorded": NeverRan,

		"shim.start.forked starter.start.confined": NeverRan,
		"nm.start.launched starter.start.confined": NeverRan,
		"nm.start.launched shim.start.claimed":     NeverRan,
		"nm.start.launched shim.start.forked":      StatusLost,
		"nm.start.launched shim.finish.emptied":    StatusLost,
		"nm.start.launched shim.finish.recorded":   Exited,
		"shim.finish.ended nm.finish.collected":    StatusLost,
		"shim.finish.ended nm.finish.recorded":     Exited,
	} {
		t.Run(points, func(t *testing.T) {
			inBothModes(t, func(_ *testing.T, n *node) {
				n.arm(strings.Fields(points)...)
				j := n.job("exit 7")
				n.spawn(orders{Start: []Spec{j.Spec}}).exits()

				exit := n.spawn(orders{Start: []Spec{j.Spec}}).exits()[j.ID]

				switch want {
				case Exited:
					j.expect(exit, want, 7, 1)
				case NeverRan:
					j.expect(exit, want, starter.CodeNone, 0)
				default:
					j.expect(exit, want, starter.CodeNone, 1)
				}
			})
		})
	}
}

func TestADeathWhileOpeningOrRemovingLeavesNothing(t *testing.T) {
	n := newNode(t, CgroupsRequired)
	n.arm("nm.open.recorded", "nm.remove.renamed")
	j := n.job()
	for range 2 {
		if exits := n.spawn(orders{Start: []Spec{j.Spec}, Remove: true}).exits(); exits != nil {
			t.Fatalf("the NodeManager lived to report %v", exits)
		}
	}
	list := n.open().List()
	if left, _ := os.ReadDir(filepath.Join(n.config.Dir, containersDir)); len(left) > 0 || len(list) > 0 || j.starts() != 1 {
		t.Errorf("%v and %v are left after %d starts", left, list, j.starts())
	}
}
