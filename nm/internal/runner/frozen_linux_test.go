package runner

import (
	"os"
	"slices"
	"syscall"
	"testing"

	"github.com/plyard/plyard/nm/internal/cgroup/proc"
	"github.com/plyard/plyard/nm/internal/cgroup/testtask"
	"github.com/plyard/plyard/nm/internal/shim"
)

// freezingTwice returns a command whose shim is frozen again after its first waking, before it has done anything.
func freezingTwice(command []string) []string {
	return slices.Concat([]string{"/bin/sh", "-c", `kill -STOP $$; kill -STOP $$; exec "$@"`, "sh"}, command)
}

func TestAShimThatFreezesBeforeItsClaimIsWoken(t *testing.T) {
	t.Parallel()
	n := newNode(t, CgroupsOff)
	n.config.ShimCommand = freezingTwice(n.config.ShimCommand)
	j := n.job("exit 7")
	j.expect(j.run(n.open()), Exited, 7, 1)
}

func TestAShimThatFreezesAsItIsDismissedIsWoken(t *testing.T) {
	t.Parallel()
	spare, err := shim.NewSpare(freezingTwice(newNode(t, CgroupsOff).config.ShimCommand), t.TempDir(), nil)
	check(t, err)
	go spare.Dismiss()
	check(t, spare.Wait(testtask.Context(t)))
}

func TestAStartThatFreezesBeforeTheTaskIsRecordedIsWoken(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct{ shimToo, restart bool }{
		"the starter":           {},
		"both":                  {shimToo: true},
		"both, after a restart": {shimToo: true, restart: true},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			n := newNode(t, CgroupsOff)
			r, j := n.open(), n.job("exit 7")
			// The starter opens one log after the other, and waits at each for a reader.
			check(t, syscall.Mkfifo(j.Stdout, 0o600))
			check(t, syscall.Mkfifo(j.Stderr, 0o600))
			_, err := r.admit(j.Spec)
			check(t, err)
			stdout, err := os.Open(j.Stdout)
			check(t, err)
			defer stdout.Close()
			if test.restart {
				check(t, r.Close())
				r = n.open()
			}

			claim, err := j.folder.Claim()
			check(t, err)
			all, err := proc.All()
			check(t, err)
			for _, p := range all {
				if p.Parent == claim.Shim.PID || test.shimToo && p.ID == claim.Shim {
					check(t, p.Signal(syscall.SIGSTOP))
					t.Cleanup(func() { _ = p.Signal(syscall.SIGKILL) }) // A failure must leave none behind.
				}
			}
			stderr, err := os.OpenFile(j.Stderr, os.O_RDONLY|syscall.O_NONBLOCK, 0)
			check(t, err)
			defer stderr.Close()
			j.expect(j.wait(r), Exited, 7, 1)
		})
	}
}
