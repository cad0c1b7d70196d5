//go:build system

// Package sharing_test watches teams share a cluster under each policy, from the files that they bring.
package sharing_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/plyard/plyard/chaos/local"
	"github.com/plyard/plyard/chaos/system/rig"
	"github.com/plyard/plyard/rpc/ids"
	pb "github.com/plyard/plyard/rpc/plyardv1"
)

func TestMain(m *testing.M) {
	if len(os.Args) == 4 && os.Args[1] == gangMasterRole {
		runGangMaster(os.Args[2], rig.Must(strconv.Atoi(os.Args[3])))
		return
	}
	rig.Main(m)
}

type cluster struct {
	*rig.Cluster
	t    *testing.T
	jobs []*job
}

// start brings up nodes that have as many vcores as GiB. No stall of the machine replaces a master.
func start(t *testing.T, o local.Options, nodeGiB int) *cluster {
	o = rig.With(o, local.Nodes, "memory", fmt.Sprint(nodeGiB, "g"), "vcores", fmt.Sprint(nodeGiB))
	return &cluster{Cluster: rig.Start(t, rig.With(o, local.Replicas, "master-timeout", rig.Patience.String())), t: t}
}

var small = local.Options{Replicas: 1, Nodes: 1}

func (c *cluster) file(name, content string) string {
	path := filepath.Join(c.t.TempDir(), name)
	rig.OK(c.t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

func (c *cluster) apply(name, content string, flags ...string) {
	c.t.Helper()
	c.Plyard(append([]string{"queue", "apply", c.file(name, content)}, flags...)...).Succeeds()
}

// properties returns a Hadoop configuration with these names, after a prefix, and values.
func properties(prefix string, pairs ...string) string {
	text := "<configuration>\n"
	for pair := range slices.Chunk(pairs, 2) {
		text += fmt.Sprintf("  <property><name>%s%s</name><value>%s</value></property>\n", prefix, pair[0], pair[1])
	}
	return text + "</configuration>\n"
}

// as adds a user, and returns the flag with which a command is theirs.
func (c *cluster) as(user, groups string) string {
	c.t.Helper()
	path := filepath.Join(c.t.TempDir(), "client.yaml")
	c.Plyard("user", "add", user, "--groups", groups, "--out", path).Succeeds()
	return "--config=" + path
}

type job struct {
	*rig.Job
	c        *cluster
	id       ids.App
	released int // of its starts
}

// run starts a job and waits until it is accepted.
func (c *cluster) run(tasks int, flags ...string) *job {
	c.t.Helper()
	j := &job{Job: c.Job(tasks, flags...), c: c}
	c.jobs = append(c.jobs, j)
	rig.Eventually(c.t, "the job is accepted", func() bool {
		if j.Ended() {
			c.t.Fatalf("the job has ended: %s", j.Stderr())
		}
		apps := rig.Must(c.Admin.Apps(c.t.Context(), true))
		for _, app := range apps {
			j.id = max(j.id, ids.App(app.GetId()))
		}
		return len(apps) == len(c.jobs)
	})
	return j
}

func (j *job) report() *pb.Application { return rig.Must(j.c.Admin.App(j.c.t.Context(), j.id)) }

func (j *job) containers() []*pb.Container {
	return rig.Must(j.c.Admin.Containers(j.c.t.Context(), j.id, true))
}

// grantedAfter returns how long after a moment the job's n-th container, counted from 0, was granted.
func (j *job) grantedAfter(n int, moment time.Time) time.Duration {
	return j.containers()[n].GetGrantTime().AsTime().Sub(moment)
}

// endTasks lets the oldest running tasks succeed.
func (j *job) endTasks(n int) {
	j.c.t.Helper()
	for _, s := range j.AwaitStarts(j.released + n)[j.released:][:n] {
		j.Release(s.Task, 0)
	}
	j.released += n
}

type wait struct{ Code, Reason, Setting string }

// awaitWait waits until "app explain" gives a reason.
func (j *job) awaitWait(reason string) (w wait) {
	j.c.t.Helper()
	rig.Eventually(j.c.t, fmt.Sprintf("%s waits for %s", j.id, reason), func() bool {
		w = append(rig.JSON[struct{ Waits []wait }](j.c.Plyard("app", "explain", string(j.id), "-o", "json")).Waits, wait{})[0]
		return w.Code == reason
	})
	return w
}

func (j *job) awaitAsking() {
	j.c.t.Helper()
	rig.Eventually(j.c.t, "its master asks for tasks", func() bool { return j.report().GetPendingContainers() > 0 })
}

func (j *job) awaitNotice(words string) {
	j.c.t.Helper()
	rig.Eventually(j.c.t, "the attached run says "+words, func() bool { return strings.Contains(j.Stderr(), words) })
}

// awaitGiB waits until each job so far holds this much, its master included.
func (c *cluster) awaitGiB(want ...int64) {
	c.t.Helper()
	var got []int64
	defer func() {
		if c.t.Failed() {
			c.t.Logf("the jobs hold %v GiB", got)
		}
	}()
	rig.Eventually(c.t, fmt.Sprintf("the jobs hold %v GiB", want), func() bool {
		got = nil
		for _, j := range c.jobs {
			got = append(got, j.report().GetAllocated().GetMemoryMib()>>10)
		}
		return slices.Equal(got, want)
	})
}

// finish lets every task go. All jobs must succeed.
func (c *cluster) finish() {
	c.t.Helper()
	for _, j := range c.jobs {
		j.ReleaseAll()
	}
	for _, j := range c.jobs {
		j.Succeeds()
	}
}
