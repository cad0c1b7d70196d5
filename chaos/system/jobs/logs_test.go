//go:build system

package jobs_test

import (
	"crypto/rand"
	"fmt"
	"strings"
	"testing"

	"github.com/plyard/plyard/chaos/local"
	"github.com/plyard/plyard/chaos/system/rig"
)

func TestLogsCanBeReadDuringAndAfterARun(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, local.Options{Nodes: 2})
	job := c.Job(2)
	id := string(job.ID())
	follower := c.Plyard("logs", "-f", id)
	awaitOutput(t, follower, "task 0 begins")
	awaitOutput(t, follower, "task 1 begins")
	same(t, "the logs so far", sortedLines(c.Plyard("logs", id).Succeeds()), []string{"task 0 begins", "task 1 begins"})

	job.SucceedsOnce()
	whole := []string{"task 0 begins", "task 0 ends", "task 1 begins", "task 1 ends"}
	same(t, "the followed logs", sortedLines(follower.Succeeds()), whole)

	awaitEmpty(t, c)
	rig.OK(t, c.Stop("node-1"))
	rig.OK(t, c.Stop("node-2"))
	same(t, "the logs with no node left", sortedLines(c.Plyard("logs", id).Succeeds()), whole)
	same(t, "one container's log", c.Plyard("logs", tasksOf(c, id)[1].ID).Succeeds(), "task 1 begins\ntask 1 ends\n")
	if masters := c.Plyard("logs", id, "--masters", "--stream", "stderr", "--prefix").Succeeds(); !strings.HasPrefix(masters, "[master] ") {
		t.Errorf("the master's log is %q", masters)
	}
}

func TestOneTasksBytesPassThroughUnchanged(t *testing.T) {
	t.Parallel()
	c, content := rig.Start(t, small), make([]byte, 1<<20)
	rand.Read(content)
	run := c.Plyard("run", "--", "sh", "-c", `cat "$0"; printf 'no line end' >&2`, write(t, t.TempDir(), "random", string(content)))
	run.Succeeds()
	for _, r := range []*rig.Command{run, c.Plyard("logs", tasksOf(c, allApps(c)[0].ID)[0].ID)} {
		if r.Succeeds() != string(content) || notices(r) != "no line end" {
			t.Errorf("got %d other bytes, and %q", len(r.Stdout()), r.Stderr())
		}
	}
}

func TestALogPastItsCapKeepsItsEndAndSaysWhatWasDropped(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.With(small, local.Nodes, "log-size", "1MiB"))
	var written strings.Builder
	for n := range 500_000 {
		fmt.Fprintln(&written, n+1)
	}
	dropped := written.Len() - 1<<20
	id := printedID(c.Plyard("run", "--detach", "--", "sh", "-c", "seq 500000; echo written >&2; exec sleep 600"))
	awaitOutput(t, c.Plyard("logs", "-f", "--stream", "stderr", id), "written")
	wantTheEnd := func() {
		t.Helper()
		logs := c.Plyard("logs", tasksOf(c, id)[0].ID).Exits(0, fmt.Sprintf("dropped %d bytes of the stdout of task 0", dropped))
		if logs.Stdout() != written.String()[dropped:] {
			t.Errorf("got %d bytes that are not the log's last MiB", len(logs.Stdout()))
		}
	}
	wantTheEnd()
	c.Plyard("app", "kill", id).Succeeds()
	awaitEmpty(t, c)
	wantTheEnd()
}
