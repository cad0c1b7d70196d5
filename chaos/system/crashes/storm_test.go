//go:build system

package crashes_test

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/shirou/gopsutil/v4/process"

	"github.com/plyard/plyard/chaos/local"
	"github.com/plyard/plyard/chaos/system/rig"
)

var (
	seed   = flag.Uint64("seed", 1, "chooses the victims and the moments of the storms")
	faults = flag.Int("faults", 24, "how many processes each storm kills")
)

// A storm kills processes at random under tasks that note their starts in one file.
type storm struct {
	*rig.Cluster
	t      *testing.T
	random *rand.Rand
	starts string
}

func newStorm(t *testing.T) *storm {
	t.Logf("-seed %d -faults %d", *seed, *faults)
	s := &storm{rig.Start(t, local.Options{}), t, rand.New(rand.NewPCG(*seed, 0)), filepath.Join(t.TempDir(), "starts")}
	rig.OK(t, os.WriteFile(s.starts, nil, 0o600))
	return s
}

// dither only picks a moment. Nothing depends on what has happened by then.
func (s *storm) dither(most time.Duration) { time.Sleep(time.Duration(s.random.Int64N(int64(most)))) }

func (s *storm) noted() []string { return strings.Fields(contentOf(s.starts)) }

func (s *storm) wantStartedOnce(want []string) {
	s.t.Helper()
	if got := slices.Sorted(slices.Values(s.noted())); !slices.Equal(got, slices.Sorted(slices.Values(want))) {
		s.t.Errorf("each of %d tasks should have started once, but these %d did: %v", len(want), len(got), got)
	}
}

// strike kills one of some processes, which may have ended by itself since it was found.
func (s *storm) strike(pids []int) bool {
	if len(pids) == 0 {
		return false
	}
	pid := pids[s.random.IntN(len(pids))]
	killed := syscall.Kill(pid, syscall.SIGKILL) == nil
	awaitEnd(s.t, pid)
	return killed
}

func (s *storm) masters() []int {
	residents := s.Residents()
	maps.DeleteFunc(residents, func(_ int, line string) bool { return !strings.HasSuffix(line, " master shell") })
	return slices.Sorted(maps.Keys(residents))
}

// children returns the processes that the running NodeManagers are the parents of.
func (s *storm) children() (shims, others []int) {
	var managers []int32
	atWork := s.Residents() // A spare shim is not among them.
	for _, name := range daemons(s.Cluster, "node") {
		managers = append(managers, int32(rig.Must(s.Process(name)).PID))
	}
	for _, p := range rig.Must(process.Processes()) {
		if parent, _ := p.Ppid(); !slices.Contains(managers, parent) {
			continue
		}
		if line, _ := p.Cmdline(); !strings.HasSuffix(line, " shim watch") {
			others = append(others, int(p.Pid))
		} else if atWork[int(p.Pid)] != "" {
			shims = append(shims, int(p.Pid))
		}
	}
	return shims, others
}

// fault kills one process, and returns when the cluster has got over that. Only then may the next die: the
// loss of a shim and of the NodeManager that started it, in either order, is the promise's exception.
func (s *storm) fault(victim string, submitter *rig.Command) (killed bool) {
	daemon := func(names ...string) bool {
		rig.OK(s.t, s.Kill(names[s.random.IntN(len(names))]))
		s.dither(300 * time.Millisecond)
		s.Revive()
		return true
	}
	// Submitting more instead of waiting would only slow a slow machine further.
	await := func(find func() []int) (pids []int) {
		rig.Eventually(s.t, "there is a "+victim+", or no job", func() bool {
			pids = find()
			return len(pids) > 0 || submitter.Ended() && len(rig.Must(s.Admin.Apps(s.t.Context(), false))) == 0
		})
		return pids
	}
	switch victim {
	case "leader":
		killed = daemon(s.Leader())
	case "follower":
		killed = daemon(s.Followers()...)
	case "nm":
		killed = daemon(daemons(s.Cluster, "node")...)
	case "master":
		killed = s.strike(await(s.masters))
	case "shim":
		killed = s.strike(await(func() []int { shims, _ := s.children(); return shims }))
		rig.Eventually(s.t, "the orphan has been collected", func() bool { _, orphans := s.children(); return len(orphans) == 0 })
	case "submitter":
		killed = !submitter.Ended() && s.strike([]int{submitter.PID()})
	}
	return killed
}

func TestAStormLosesAndDoublesNoJob(t *testing.T) {
	t.Parallel()
	const tasks = 3
	s := newStorm(t)
	submit := func(job int) *rig.Command {
		return s.Plyard("run", "--detach", "--request-id", fmt.Sprint("job-", job), "--max-attempts", "100", "-n", strconv.Itoa(tasks), "--",
			"sh", "-c", `echo "$1/$PLYARD_TASK_INDEX" >>"$0"; sleep 0.3; echo "$1/$PLYARD_TASK_INDEX"`, s.starts, strconv.Itoa(job))
	}
	kinds := []string{"leader", "follower", "nm", "master", "shim", "submitter"}
	victims := slices.Repeat(kinds, max(*faults/len(kinds), 1))
	s.random.Shuffle(len(victims), func(i, j int) { victims[i], victims[j] = victims[j], victims[i] })
	var submitters []*rig.Command
	for len(victims) > 0 {
		submitter := submit(len(submitters))
		submitters = append(submitters, submitter)
		s.dither(150 * time.Millisecond)
		if s.fault(victims[0], submitter) {
			t.Logf("job %d: a %s died", len(submitters)-1, victims[0])
			victims = victims[1:]
		}
	}

	var all []string
	for job, first := range submitters {
		// A script that cannot know whether its submission arrived makes it again.
		id := strings.TrimSpace(submit(job).Succeeds())
		if first.Status() != -1 && strings.TrimSpace(first.Succeeds()) != id {
			t.Errorf("job %d is both %s and %s", job, first.Stdout(), id)
		}
		s.Plyard("app", "wait", id).Succeeds()
		var want []string
		for task := range tasks {
			want = append(want, fmt.Sprintf("%d/%d", job, task))
		}
		if got := strings.Fields(s.Plyard("logs", id).Succeeds()); !slices.Equal(slices.Sorted(slices.Values(got)), want) {
			t.Errorf("the logs of %s are %v, want %v", id, got, want)
		}
		all = append(all, want...)
	}
	if apps := rig.Must(s.Admin.Apps(t.Context(), true)); len(apps) != len(submitters) {
		t.Errorf("%d jobs became %d applications", len(submitters), len(apps))
	}
	s.wantStartedOnce(all)
	awaitIdle(t, s.Cluster)
}

// Package am can have no crash points, as rpc imports nothing else of ours. So its steps are hit by chance.
func TestAMasterOfManyShortTasksDiesAtRandomMoments(t *testing.T) {
	t.Parallel()
	const tasksPerFault = 5
	s, tasks := newStorm(t), (*faults)*tasksPerFault
	gate := filepath.Join(t.TempDir(), "gate")
	// The window is short so that crashes bring no backoff, and the first task keeps the job from ending early.
	app := submit(t, s.Cluster, fmt.Sprintf(`
attempt-window: 1ms
shell:
  tasks: %d
  vcores: 4
  at-most-once: true
  command: [sh, -c, 'echo $PLYARD_TASK_INDEX >>"$0"; until [ $PLYARD_TASK_INDEX != 0 ] || [ -e "$1" ]; do sleep 0.1; done', %q, %q]
`, tasks, s.starts, gate))
	for death := range uint64(*faults) {
		pid := actAs(t, s.Cluster, app.Attempt(death+1)).pid
		if s.random.IntN(4) > 0 { // Otherwise it dies about when it registers.
			noted := len(s.noted())
			rig.Eventually(t, "another task starts", func() bool { return len(s.noted()) > min(noted, tasks-1) })
		}
		s.dither(30 * time.Millisecond)
		kill(t, pid)
	}
	rig.OK(t, os.WriteFile(gate, nil, 0o600))
	s.Plyard("app", "wait", string(app)).Succeeds()
	var all []string
	for task := range tasks {
		all = append(all, strconv.Itoa(task))
	}
	s.wantStartedOnce(all)
	awaitIdle(t, s.Cluster)
}
