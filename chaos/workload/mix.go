package workload

import (
	"fmt"
	"math/rand/v2"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/plyard/plyard/chaos/history"
	"github.com/plyard/plyard/chaos/witness"
	"github.com/plyard/plyard/rpc/limits"
	pb "github.com/plyard/plyard/rpc/plyardv1"
	"github.com/plyard/plyard/rpc/wait"
)

const (
	canaryTasks = 4
	canaryLife  = 10 * time.Second

	// These keep three nodes of four vcores busy, with now and then a task that waits.
	jobEvery     = 700 * time.Millisecond
	jobsAtOnce   = 12
	mostTasks    = 4
	longestTask  = 4 * time.Second
	largestInput = 512 << 10

	// jobTimeout ends what a harness that was killed has left. No drill comes near it, unless a wall
	// clock that jumps is taken for time that has passed.
	jobTimeout = time.Hour
)

// runCanaries keeps one canary running.
func (w *Workload) runCanaries(first *job) {
	w.follow(first)
	for n := 2; w.submitting.Err() == nil; n++ {
		if j := w.newCanary(n); w.submit(w.ctx, j) == nil {
			w.follow(j)
		} else {
			wait.For(w.submitting, time.Second)
		}
	}
}

func (w *Workload) newCanary(n int) *job {
	j := w.newJob(fmt.Sprint("canary-", n), n)
	j.canary, j.Tasks, j.Longest = true, canaryTasks, canaryLife
	if w.Queues {
		j.owner, j.submission.Priority = w.clients[0], 1
	}
	master := &pb.Command{}
	if w.gentle() {
		j.Program, master.Files = "./"+stagedProgram, []string{stagedProgram}
	}
	master.Argv = j.Argv(witness.Master)
	j.submission.Master = &pb.Submission_Command{Command: master}
	j.submission.MasterResources = &pb.Resources{MemoryMib: witness.Size().GetMemoryMib()}
	return j
}

// runJobs submits shell jobs at a steady pace, whether or not earlier ones have ended.
func (w *Workload) runJobs() {
	dice, room, n := rand.New(rand.NewPCG(w.Seed, 0)), make(chan struct{}, jobsAtOnce), 0
	w.every(w.submitting, jobEvery, func() {
		select {
		case room <- struct{}{}:
		case <-w.submitting.Done():
			return
		}
		n++
		j := w.drawJob(n, dice)
		w.jobs.Go(func() {
			defer func() { <-room }()
			if w.submit(w.ctx, j) == nil {
				w.follow(j)
			}
		})
	})
}

func (w *Workload) drawJob(n int, dice *rand.Rand) *job {
	j := w.newJob(fmt.Sprint("job-", n), n)
	j.Tasks, j.Longest = 1+dice.IntN(mostTasks), time.Duration(dice.Int64N(int64(longestTask)))
	shell := &pb.ShellJob{Tasks: uint32(j.Tasks), Resources: witness.Size()}
	w.enqueue(j, dice)
	w.place(j, shell, dice)
	switch dice.IntN(6) {
	case 0:
		j.Copies, j.inputBytes, shell.Outputs = true, 1+dice.IntN(largestInput), []string{witness.OutputFile}
	case 1:
		j.Fails, j.Retries, j.Longest = true, 1, j.Longest/4
	case 2:
		j.AtMostOnce = true
	case 3:
		j.killAfter = 1 + time.Duration(dice.Int64N(int64(j.Longest)+1))
	}
	shell.Argv, shell.Retries, shell.AtMostOnce = j.Argv(witness.Task), uint32(j.Retries), j.AtMostOnce
	j.submission.Master = &pb.Submission_Shell{Shell: shell}
	return j
}

func (w *Workload) newJob(name string, n int) *job {
	name, owners := w.name+"-"+name, w.clients
	if w.Queues {
		owners = owners[1:] // The first is the canary's.
	}
	return &job{
		Job:   &history.Job{Script: witness.Script{Job: name, Program: w.Program, Ledger: w.Ledger}},
		owner: owners[n%len(owners)],
		// A drill may kill one job's master many times, and the backoff would then be all that it measures.
		submission: &pb.Submission{
			Name: name, Queue: w.Queue, Timeout: durationpb.New(jobTimeout),
			MaxAttempts: limits.MaxAttempts, AttemptWindow: durationpb.New(time.Second),
		},
	}
}
