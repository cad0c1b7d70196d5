//go:build system

package rig

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/gofrs/flock"

	"github.com/plyard/plyard/chaos/local"
	"github.com/plyard/plyard/rpc/ids"
	pb "github.com/plyard/plyard/rpc/plyardv1"
)

// taskScript notes its start, waits at its own gate, and exits as it is told to.
const taskScript = `echo "$PLYARD_TASK_INDEX $PLYARD_APP_ID $PLYARD_CONTAINER_ID $PLYARD_NODE $$" >>"$0/starts"
echo "task $PLYARD_TASK_INDEX begins"
flock --shared "$0/gate.$PLYARD_TASK_INDEX" true
echo "task $PLYARD_TASK_INDEX ends"
exit "$(cat "$0/status.$PLYARD_TASK_INDEX")"`

// A Job is an attached "plyard run" whose tasks each note their start in a file outside the cluster,
// print "task N begins", wait until the test lets them go, and print "task N ends".
type Job struct {
	*Command
	cluster *Cluster
	dir     string
	gates   []*flock.Flock
}

// A TaskStart is what a task wrote down as it started.
type TaskStart struct {
	Task      int
	App       ids.App
	Container ids.Container
	Node      string
	PID       int
}

// Job starts a job with more flags of "plyard run", and does not wait for it.
func (c *Cluster) Job(tasks int, flags ...string) *Job {
	c.t.Helper()
	j := &Job{cluster: c, dir: c.t.TempDir()}
	OK(c.t, os.WriteFile(filepath.Join(j.dir, "starts"), nil, 0o600))
	for task := range tasks {
		gate := flock.New(filepath.Join(j.dir, fmt.Sprint("gate.", task)))
		OK(c.t, gate.Lock())
		c.t.Cleanup(func() { gate.Close() })
		j.gates = append(j.gates, gate)
	}
	j.Command = c.Plyard(slices.Concat([]string{"run", "-n", strconv.Itoa(tasks)}, flags, []string{"--", "sh", "-c", taskScript, j.dir})...)
	return j
}

// Starts returns every start so far, in order.
func (j *Job) Starts() (starts []TaskStart) {
	for line := range strings.Lines(string(Must(os.ReadFile(filepath.Join(j.dir, "starts"))))) {
		var s TaskStart
		Must(fmt.Sscan(line, &s.Task, &s.App, &s.Container, &s.Node, &s.PID))
		starts = append(starts, s)
	}
	return starts
}

// AwaitStarts waits until there have been n starts, and returns them.
func (j *Job) AwaitStarts(n int) []TaskStart {
	j.t.Helper()
	Eventually(j.t, fmt.Sprintf("%d tasks have started", n), func() bool {
		if ended := j.Ended(); ended && len(j.Starts()) < n {
			j.t.Fatalf("the job ended with status %d after the starts %v\n%s", j.Status(), j.Starts(), j.Stderr())
		}
		return len(j.Starts()) >= n
	})
	return j.Starts()
}

// ID waits for the first task's start, and returns the application.
func (j *Job) ID() ids.App {
	j.t.Helper()
	return j.AwaitStarts(1)[0].App
}

// App returns the application's report.
func (j *Job) App() *pb.Application {
	j.t.Helper()
	app, err := j.cluster.Admin.App(context.Background(), j.ID())
	OK(j.t, err)
	return app
}

// Master waits until the newest attempt's master has registered, and returns that attempt.
func (j *Job) Master() (attempt *pb.Attempt) {
	j.t.Helper()
	Eventually(j.t, "a master is registered", func() bool {
		attempts := j.App().GetAttempts()
		attempt = attempts[len(attempts)-1]
		return attempt.GetState() == pb.AttemptState_ATTEMPT_STATE_RUNNING
	})
	return attempt
}

// Release lets a task, and any later run of it, exit with a status.
func (j *Job) Release(task, status int) {
	j.t.Helper()
	OK(j.t, os.WriteFile(filepath.Join(j.dir, fmt.Sprint("status.", task)), []byte(strconv.Itoa(status)), 0o600))
	OK(j.t, j.gates[task].Unlock())
}

// ReleaseAll lets the tasks that are still held succeed.
func (j *Job) ReleaseAll() {
	j.t.Helper()
	for task, gate := range j.gates {
		if gate.Locked() {
			j.Release(task, 0)
		}
	}
}

// SucceedsOnce is the promise: it lets the tasks go, and the job must succeed, with each task
// started once and each of its lines delivered to the user once.
func (j *Job) SucceedsOnce() {
	j.t.Helper()
	j.ReleaseAll()
	output, runs := j.Succeeds(), make([]int, len(j.gates))
	for _, start := range j.Starts() {
		runs[start.Task]++
	}
	for task, n := range runs {
		begins, ends := strings.Count(output, fmt.Sprintf("task %d begins\n", task)), strings.Count(output, fmt.Sprintf("task %d ends\n", task))
		if n != 1 || begins != 1 || ends != 1 {
			j.t.Fatalf("task %d started %d times, and the user saw it begin %d and end %d times\nstarts: %v\nstdout: %s\nstderr: %s",
				task, n, begins, ends, j.Starts(), output, j.Stderr())
		}
	}
}

// PIDs waits until a container's process has started on a node, and returns it and its shim.
func (c *Cluster) PIDs(node string, id ids.Container) (process, shim int) {
	c.t.Helper()
	var found local.Container
	Eventually(c.t, fmt.Sprintf("%s has started", id), func() (started bool) {
		found, started = c.Container(node, id)
		return started
	})
	return found.Process.PID(), found.Shim.PID()
}
