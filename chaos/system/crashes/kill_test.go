//go:build system

package crashes_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/plyard/plyard/chaos/local"
	"github.com/plyard/plyard/chaos/system/rig"
	pb "github.com/plyard/plyard/rpc/plyardv1"
)

// A scene is a job with a task on each of three nodes, and a fourth task that waits for room.
type scene struct {
	*rig.Cluster
	t   *testing.T
	job *rig.Job

	leader    string
	followers []string
	master    *pb.Attempt
	// tasks begins with the one on the master's node. NodeManagers are taken from the front and shims
	// from the back, so that no task loses both.
	tasks    []rig.TaskStart
	running  []rig.TaskStart
	attempts int
}

func newScene(t *testing.T, c *rig.Cluster, flags ...string) *scene {
	s := &scene{Cluster: c, t: t, job: c.Job(4, append(flags, wholeNode)...), attempts: 1}
	s.running, s.master = s.job.AwaitStarts(3), s.job.Master()
	s.leader, s.followers = c.Leader(), c.Followers()
	beside := slices.IndexFunc(s.running, func(task rig.TaskStart) bool { return task.Node == s.master.GetNode() })
	s.tasks = slices.Concat(s.running[beside:], s.running[:beside])
	return s
}

func (s *scene) kill(victim string) {
	switch victim {
	case "leader":
		if !rig.Must(s.Process(s.leader)).Running {
			s.leader = s.Leader()
		}
		rig.OK(s.t, s.Kill(s.leader))
	case "follower":
		rig.OK(s.t, s.Kill(s.followers[0]))
		s.followers = s.followers[1:]
	case "master":
		if s.attempts > 1 {
			s.master = awaitAttempt(s.t, s.Cluster, s.job.ID(), uint64(s.attempts))
		}
		master, _ := masterPIDs(s.Cluster, s.master)
		kill(s.t, master)
		s.attempts++
	case "nm":
		rig.OK(s.t, s.Kill(s.tasks[0].Node))
		s.tasks = s.tasks[1:]
	case "shim":
		task := s.tasks[len(s.tasks)-1]
		_, shim := s.PIDs(task.Node, task.Container)
		kill(s.t, shim)
		s.tasks = s.tasks[:len(s.tasks)-1]
	}
}

// finish lets the tasks end while the victims are dead, and brings back only those that the job needs.
func (s *scene) finish() {
	s.job.ReleaseAll()
	for _, task := range s.running {
		awaitEnd(s.t, task.PID)
	}
	replicas := daemons(s.Cluster, "rm")
	if dead := s.dead(replicas); 2*len(dead) > len(replicas) {
		s.Plyard("cluster", "status").Exits(1)
		if s.job.Ended() {
			s.t.Fatalf("the job ended without a quorum: %s", s.job.Stderr())
		}
		rig.OK(s.t, s.Spawn(dead[0]))
	}
	each(s.t, s.dead(daemons(s.Cluster, "node")), s.Spawn)
	s.job.SucceedsOnce()
	wantAttempts(s.t, s.Cluster, s.job.ID(), s.attempts)
	s.Revive()
	awaitIdle(s.t, s.Cluster)
}

func (s *scene) dead(names []string) []string {
	return slices.DeleteFunc(slices.Clone(names), func(name string) bool { return rig.Must(s.Process(name)).Running })
}

// A pair of one kind is two of that kind or, for the leader and the master, one and then its successor.
func TestAnyOneOrTwoProcessesDieUnderAJob(t *testing.T) {
	t.Parallel()
	kinds := []string{"leader", "follower", "master", "nm", "shim"}
	var cases [][]string
	for i, first := range kinds {
		cases = append(cases, []string{first})
		for _, second := range kinds[i:] {
			cases = append(cases, []string{first, second})
		}
	}
	for _, replicas := range []int{3, 5} {
		t.Run(fmt.Sprint(replicas, " replicas"), func(t *testing.T) {
			t.Parallel()
			c := rig.Start(t, local.Options{Replicas: replicas})
			for _, victims := range cases {
				runOrStop(t, strings.Join(victims, " and "), func(t *testing.T) {
					s := newScene(t, c.For(t))
					for _, victim := range victims {
						s.kill(victim)
					}
					s.finish()
				})
			}
		})
	}
}

func TestAMasterOutlivesItsShimAndItsNodeManager(t *testing.T) {
	t.Parallel()
	s := newScene(t, rig.Start(t, local.Options{}))
	_, shim := masterPIDs(s.Cluster, s.master)
	kill(t, shim)
	s.kill("nm")
	s.finish()
}

func TestAnExitStatusIsLostWithTheShimAndItsNodeManager(t *testing.T) {
	t.Parallel()
	const lost = "ended, but its exit status was lost"
	cluster := rig.Start(t, local.Options{})
	// lose has a task exit with 0 after both have died, and returns it.
	lose := func(s *scene, endsUnwatched bool) rig.TaskStart {
		task := s.tasks[2]
		s.kill("shim")
		rig.OK(s.t, s.Kill(task.Node))
		if endsUnwatched {
			s.job.Release(task.Task, 0)
			awaitEnd(s.t, task.PID)
		}
		s.Revive()
		if !endsUnwatched && !alive(task.PID) {
			s.t.Fatal("the task did not outlive the NodeManager's return")
		}
		s.job.ReleaseAll()
		return task
	}
	wantLost := func(s *scene, task rig.TaskStart, starts int) {
		if ending := rig.Must(s.Admin.Container(s.t.Context(), task.Container)).GetEnding(); ending.GetCause() != pb.Cause_CAUSE_STATUS_LOST || ending.ExitCode != nil {
			s.t.Errorf("its ending is %v", ending)
		}
		if got := s.job.Starts(); len(got) != starts {
			s.t.Errorf("want %d starts, got %v", starts, got)
		}
		if events := s.Plyard("app", "events", string(task.App)).Succeeds(); !strings.Contains(events, lost) {
			s.t.Errorf("the events do not tell of it:\n%s", events)
		}
		awaitIdle(s.t, s.Cluster)
	}
	for when, endsUnwatched := range map[string]bool{"before": true, "after": false} {
		runOrStop(t, "the task ends "+when+" the return, and runs again", func(t *testing.T) {
			s := newScene(t, cluster.For(t))
			task := lose(s, endsUnwatched)
			s.job.Exits(0, fmt.Sprintf("task %d on %s %s", task.Task, task.Node, lost), fmt.Sprintf("task %d runs again", task.Task))
			wantLost(s, task, 5)
		})
		runOrStop(t, "the task ends "+when+" the return, and is to run at most once", func(t *testing.T) {
			s := newScene(t, cluster.For(t), "--at-most-once")
			task := lose(s, endsUnwatched)
			s.job.Exits(1, fmt.Sprintf("task %d on %s %s", task.Task, task.Node, lost), "is to run at most once")
			wantLost(s, task, 4)
		})
	}
}
