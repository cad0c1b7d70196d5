//go:build crashpoints

package runner

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/plyard/plyard/nm/internal/cgroup/proc"
	"github.com/plyard/plyard/nm/internal/cgroup/testtask"
	"github.com/plyard/plyard/nm/internal/starter"
)

// Each script begins while the first job runs, and takes the steps of [handOver.take]. Then the last job is started.
func TestADeathAtAHandOverLosesAndDoublesNothing(t *testing.T) {
	const onVeteran, onAnother, never = "on the veteran", "on another shim", "never"
	for script, want := range map[string]string{
		"end pass": onVeteran,

		"shim.free.unlocked end dead pass":  onAnother,
		"shim.free.said end dead pass":      onAnother,
		"end shim.spare.received pass dead": onAnother,
		"end kill dead":                     onAnother,
		"end nm.spare.sent pass dead":       onAnother,
		"end pass nm.spare.planned":         onAnother,
		"end pass nm.spare.renamed":         onVeteran,

		"end pass shim.start.launched":    never,
		"end pass shim.start.claimed":     never,
		"end pass shim.start.forked":      onVeteran,
		"end pass shim.start.running":     onVeteran,
		"end pass shim.finish.ended":      onVeteran,
		"end pass shim.finish.emptied":    onVeteran,
		"end pass shim.finish.recorded":   onVeteran,
		"end pass starter.start.forked":   never,
		"end pass starter.start.confined": never,
		"end pass starter.start.recorded": never,

		"end freeze":                       onAnother,
		"end freeze pass":                  onVeteran,
		"end freeze kill dead":             onAnother,
		"end freeze pass nm.spare.renamed": onVeteran,

		"end pass freeze-starter shim.start.claimed": never,
	} {
		t.Run(script, func(t *testing.T) {
			h := newHandOver(t)
			for step := range strings.FieldsSeq(script) {
				h.take(step)
			}
			last := h.job("exit 8")
			h.manager.order(orders{Start: []Spec{last.Spec}})
			h.manager.exits()

			exits := h.spawn(orders{Start: []Spec{h.first.Spec, last.Spec}}).exits()

			h.first.expect(exits[h.first.ID], Exited, 7, 1)
			if want == never {
				last.expect(exits[last.ID], NeverRan, starter.CodeNone, 0)
			} else {
				last.expect(exits[last.ID], Exited, 8, 1)
			}
			if claim, _ := last.folder.Claim(); claim != nil && (claim.Shim == h.veteran) == (want == onAnother) {
				t.Errorf("the last job had the shim %v, and the first %v", claim.Shim, h.veteran)
			}
			testtask.Eventually(t, "every shim and starter to end", func() bool { return len(h.processes()) == 0 })
			h.expectNothingLeft()
		})
	}
}

// A handOver is a NodeManager process, and the shim of its first job on the way to a second.
type handOver struct {
	*node
	manager *manager
	first   job
	veteran proc.ID
}

func newHandOver(t *testing.T) *handOver {
	h := &handOver{node: newNode(t, CgroupsRequired)}
	h.arm()
	t.Cleanup(func() {
		for _, p := range h.processes() {
			_ = p.Signal(syscall.SIGCONT) // A failure must leave none frozen.
		}
	})
	h.manager, h.first = h.spawn(orders{}), h.job("await end", "exit 7")
	h.start(h.first)
	h.veteran = h.first.shim()
	testtask.Eventually(t, "the spare to have its starter", func() bool {
		return len(slices.DeleteFunc(h.processes(), func(p proc.Info) bool { return p.Session != p.PID })) == 3
	})
	return h
}

func (h *handOver) take(step string) {
	switch step {
	case "end": // The first job ends, and its shim is free.
		h.first.touch("end")
		h.awaitNoContainer()
	case "pass": // A job uses up the spare, so that the free shim becomes the next.
		h.start(h.job())
		h.awaitNoContainer()
	case "freeze":
		check(h.t, h.veteran.Signal(syscall.SIGSTOP))
	case "freeze-starter":
		testtask.Eventually(h.t, "the veteran's starter", func() bool {
			return slices.ContainsFunc(h.processes(), func(p proc.Info) bool {
				args, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", p.PID))
				return p.Parent == h.veteran.PID && strings.Contains(string(args), starter.Command) && p.Signal(syscall.SIGSTOP) == nil
			})
		})
	case "kill":
		check(h.t, h.manager.cmd.Process.Kill())
	case "dead":
		testtask.Eventually(h.t, "the veteran to end", h.veteran.Ended)
	default:
		h.arm(step)
	}
}

// start returns when the job has started and a spare waits for the next, or the NodeManager is dead.
func (h *handOver) start(j job) {
	h.manager.order(orders{Start: []Spec{j.Spec}, Spared: j.path("spared")})
	h.await("a spare", func() bool { _, err := os.Stat(j.path("spared")); return err == nil })
}

func (h *handOver) awaitNoContainer() {
	h.await("the last cgroup to go", func() bool { left, err := h.tree().Children(); return err == nil && len(left) == 0 })
}

// await also ends with the NodeManager.
func (h *handOver) await(what string, holds func() bool) {
	testtask.Eventually(h.t, what, func() bool {
		manager, _ := proc.Lookup(h.manager.cmd.Process.Pid)
		return manager.Ended || holds()
	})
}

// processes returns the node's NodeManagers, shims and starters, which have its environment.
func (h *handOver) processes() []proc.Info {
	all, err := proc.All()
	check(h.t, err)
	return slices.DeleteFunc(all, func(p proc.Info) bool {
		env, _ := os.ReadFile(fmt.Sprintf("/proc/%d/environ", p.PID))
		return !strings.Contains(string(env), h.env[0])
	})
}
