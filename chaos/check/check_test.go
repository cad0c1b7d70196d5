package check_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/plyard/plyard/chaos/check"
	"github.com/plyard/plyard/chaos/history"
	"github.com/plyard/plyard/chaos/witness"
	"github.com/plyard/plyard/rm/scheduler/audit"
	"github.com/plyard/plyard/rpc/ids"
	pb "github.com/plyard/plyard/rpc/plyardv1"
	"github.com/plyard/plyard/rpc/resources"
)

const (
	accepted = pb.ApplicationState_APPLICATION_STATE_ACCEPTED
	running  = pb.ApplicationState_APPLICATION_STATE_RUNNING
	finished = pb.ApplicationState_APPLICATION_STATE_FINISHED
	killed   = pb.ApplicationState_APPLICATION_STATE_KILLED

	app     = ids.App("application_1700000000_0001")
	other   = ids.App("application_1700000000_0002")
	first   = ids.Attempt("appattempt_1700000000_0001_000001")
	second  = ids.Attempt("appattempt_1700000000_0001_000002")
	jobName = "canary"
)

// A story is a history with one job of one task, told a line at a time.
type story struct {
	*history.History
	job *history.Job
}

// goodStory has a master and a node die, and the task run again.
func goodStory() story {
	job := &history.Job{
		Script: witness.Script{Job: jobName, Tasks: 1, Ledger: "ledger"}, App: app, Containers: map[ids.Container]*history.Container{},
		Final: &pb.Application{Id: string(app), Name: jobName, State: finished, FinalStatus: pb.FinalStatus_FINAL_STATUS_SUCCEEDED},
	}
	s := story{&history.History{
		Jobs: []*history.Job{job}, Listed: []*pb.Application{job.Final}, Faults: []history.Fault{{Kind: "kill"}},
		Nodes:   map[ids.Node]history.Room{"node-1": {Capacity: resources.FromProto(witness.Size())}},
		Check:   &pb.CheckClusterResponse{Replicas: []*pb.ReplicaHash{{Name: "rm-1", Hash: "a"}, {Name: "rm-2", Hash: "a"}}},
		Audit:   &history.Audit{Granted: audit.Tally{Containers: 4}, Passes: 9, Hash: "a"},
		Changes: []history.Change{{Setting: labels(0, 1, "gpu", ""), Answered: true}, {Setting: labels(4, 6, "", "gpu"), Answered: true}},
	}, job}
	s.call(history.Submit, 0, 1, app, 0)
	s.call(history.Read, 2, 3, app, running)
	s.master(first, witness.Ticked, 1, 0)
	s.master(first, witness.Handled, 1, 1)
	s.run(2, &pb.Ending{Cause: pb.Cause_CAUSE_NODE_LOST})
	s.master(second, witness.Ticked, 3, 0) // The note of the second commit died with its master.
	s.master(second, witness.Handled, 3, 3)
	s.run(3, exit(0))
	s.call(history.Read, 10, 11, app, finished)
	return s
}

func labels(from, to time.Duration, first, second string) history.Setting {
	return history.Setting{Span: history.Span{From: from, To: to, Subject: "labels"}, Values: map[ids.Node]string{"node-1": first, "node-2": second}}
}

func reads(readings ...history.Setting) func(story) { return func(s story) { s.Readings = readings } }

func exit(code int32) *pb.Ending { return &pb.Ending{Cause: pb.Cause_CAUSE_EXITED, ExitCode: &code} }

func (s story) call(call history.Call, from, to time.Duration, app ids.App, state pb.ApplicationState) *history.Operation {
	s.Operations = append(s.Operations, history.Operation{Call: call, Job: jobName, From: from, To: to, Answered: true, App: app, State: state})
	return &s.Operations[len(s.Operations)-1]
}

func (s story) note(n witness.Note) {
	n.At, n.Job, n.Node = time.Unix(int64(len(s.Notes)), 0), jobName, "node-1"
	s.Notes = append(s.Notes, n)
}

func (s story) master(attempt ids.Attempt, deed witness.Deed, count, sequence uint64) {
	s.note(witness.Note{Deed: deed, Attempt: attempt, Container: attempt.Container(1), Count: count, Sequence: sequence})
}

func (s story) run(number uint64, ending *pb.Ending) {
	id := first.Container(number)
	c := &history.Container{Container: &pb.Container{Id: string(id), Ending: ending}}
	for _, deed := range []witness.Deed{witness.Began, witness.Ended} {
		if deed == witness.Began || ending.GetCause() == pb.Cause_CAUSE_EXITED {
			s.note(witness.Note{Deed: deed, Container: id})
			c.Stdout += fmt.Sprintf(`{"deed":%q,"container":%q}`+"\n", deed, id)
		}
	}
	s.job.Containers[id] = c
}

func (s story) container(number uint64) *history.Container {
	return s.job.Containers[first.Container(number)]
}

func (s story) violations() (all []string) {
	for _, verdict := range check.All(s.History) {
		for _, violation := range verdict.Violations {
			all = append(all, verdict.Name+": "+violation)
		}
	}
	return all
}

func TestEachCheckerCatchesWhatItIsFor(t *testing.T) {
	cases := []struct {
		want  string
		spoil func(story)
	}{
		{"effect: no fault", func(s story) { s.Faults[0].Missed = "nobody was there" }},
		{"effect: no task", func(s story) { s.Notes = nil }},

		{"jobs: application_1700000000_0001 is lost", func(s story) { s.job.Lost = "not found" }},
		{"jobs: job canary is doubled", func(s story) { s.Listed = append(s.Listed, &pb.Application{Id: string(other), Name: jobName}) }},
		{"ended as FINAL_STATUS_KILLED", func(s story) { s.job.Final.FinalStatus = pb.FinalStatus_FINAL_STATUS_KILLED }},
		{"ended as FINAL_STATUS_FAILED", func(s story) { s.job.Final.FinalStatus = pb.FinalStatus_FINAL_STATUS_FAILED }},
		{"ended as FINAL_STATUS_SUCCEEDED", func(s story) { s.job.Fails = true }},
		{"task 1 never ran to its end", func(s story) { s.job.Tasks = 2 }},

		{"has no committed ending", func(s story) { s.container(2).Ending = nil }},
		{"started again after it exited with status 0", func(s story) { s.run(4, exit(0)) }},
		{"started again after it exited with status 1", func(s story) { s.container(2).Ending = exit(1) }},
		{"started again after it was released", func(s story) { s.container(2).Ending.Cause = pb.Cause_CAUSE_RELEASED }},
		{"at most once", func(s story) { s.job.AtMostOnce = true }},
		{"should cost no task its run", func(s story) { s.Strict = true }},
		{"never having run", func(s story) { s.container(2).Ending.NeverRan = true }},

		{"masters: application_1700000000_0001: attempt 1 committed after attempt 2", func(s story) { s.master(first, witness.Ticked, 4, 0) }},
		{"both made commit 3", func(s story) { s.master(first, witness.Ticked, 3, 0) }},
		{"acted in both", func(s story) {
			s.note(witness.Note{Deed: witness.Ticked, Attempt: second, Container: second.Container(9), Count: 4})
		}},
		{"handled event 1 2 times", func(s story) { s.master(second, witness.Handled, 4, 1) }},
		{"had handled 3 events before event 5", func(s story) { s.master(second, witness.Handled, 4, 5) }},

		{"capacity: the leader granted", func(s story) { s.Nodes["node-1"] = history.Room{Peak: resources.Resources{VCores: 1}} }},
		{"ran at once on node-1", func(s story) { s.note(witness.Note{Deed: witness.Ended, Container: first.Container(2)}) }},
		{"queues: too much", func(s story) { s.Audit.PastLimits = []string{"too much"} }},
		{"queues: no grant was audited", func(s story) { s.Audit.Granted.Containers = 0 }},
		{"queues: the journal does not lead", func(s story) { s.Audit.Hash = "b" }},
		{"idling: it waits", func(s story) { s.Audit.Idling = []string{"it waits"} }},
		{"idling: no pass", func(s story) { s.Audit.Passes = 0 }},
		{"placement: half a gang", func(s story) { s.Audit.Misplaced = []string{"half a gang"} }},
		{"labels were map[node-1:gpu node-2:], after", reads(labels(7, 8, "gpu", ""))},
		{"labels were map[node-1: node-2:gpu], after", reads(labels(2, 3, "", "gpu"))},
		{"labels were map[node-1:gpu node-2:gpu], after", reads(labels(5, 5, "gpu", "gpu"))},
		{"changes: a change of the labels failed", func(s story) { s.Changes[1].Failure = "no" }},
		{"ids: application_1700000000_0001 was given to both", func(s story) { s.Jobs = append(s.Jobs, &history.Job{App: app}) }},
		{"began 2 times", func(s story) { s.run(3, exit(0)) }},

		{"not found", func(s story) { s.call(history.Read, 4, 5, "", 0) }},
		{"ACCEPTED", func(s story) { s.call(history.Read, 4, 5, app, accepted) }},
		{"clients: no order", func(s story) { s.call(history.Submit, 4, 5, other, 0) }},
		{"clients: no order", func(s story) { s.call(history.Kill, 4, 5, app, killed) }},
		{"clients: no order", func(s story) { s.call(history.Kill, 4, 5, app, running) }},
		{"clients: no order", func(s story) { s.Operations[2].State = killed }},
		{"failed: no", func(s story) { s.Operations = append(s.Operations, history.Operation{Failure: "no"}) }},

		{"results: the outputs", func(s story) { s.job.BadOutputs = "they differ" }},
		{"its log was followed as", func(s story) { s.container(3).Stdout += s.container(3).Stdout }},
		{"rm-1 and rm-2 have different states", func(s story) { s.Check.Replicas[1].Hash = "b" }},
		{"rm-2 gave no hash", func(s story) { s.Check.Replicas[1].Hash = "" }},
		{"replicas: totals", func(s story) { s.Check.Violations = []string{"totals"} }},
		{"could not be compared", func(s story) { s.Check = nil }},
		{"recovery: application_1700000000_0001 has not ended", func(s story) { s.job.Final.State = running }},
		{"left behind: a cgroup", func(s story) { s.Leftovers = []string{"a cgroup"} }},
		{"recovery: rm-1 failed", func(s story) { s.Mishaps = []string{"rm-1 failed"} }},
	}
	for _, c := range cases {
		s := goodStory()
		c.spoil(s)
		if got := s.violations(); !slices.ContainsFunc(got, func(v string) bool { return strings.Contains(v, c.want) }) {
			t.Errorf("want a violation with %q, got %q", c.want, got)
		}
	}
}

func TestWhatIsAllowedPasses(t *testing.T) {
	for name, change := range map[string]func(story){
		"nothing":              func(story) {},
		"a master's late note": func(s story) { s.master(first, witness.Ticked, 2, 0) },
		"a retry":              func(s story) { s.job.Retries, s.container(2).Ending = 1, exit(1) },
		"vcores that are no limit": func(s story) {
			s.SharesVCores, s.Nodes["node-1"] = true, history.Room{Capacity: resources.Resources{MemoryMiB: 128}, Peak: resources.Resources{VCores: 9}}
		},
		"a log that found no room": func(s story) {
			s.container(3).Stdout, s.container(3).Results = "", &pb.Results{Problem: "the store is full"}
		},
		"no journal":               func(s story) { s.Audit = nil },
		"readings beside a change": reads(labels(2, 3, "gpu", ""), labels(5, 9, "gpu", ""), labels(3, 5, "", "gpu"), labels(7, 8, "", "gpu")),
		"a change of unknown outcome": func(s story) {
			s.Changes[1].Answered, s.Readings = false, []history.Setting{labels(7, 8, "gpu", ""), labels(8, 9, "", "gpu")}
		},
		"a slow read":               func(s story) { s.call(history.Read, 1, 20, app, accepted) },
		"a kill that never arrived": func(s story) { s.call(history.Kill, 4, 5, "", 0).Answered = false },
		"a kill that came too late": func(s story) { s.call(history.Kill, 4, 5, app, finished) },
		"a kill of unknown outcome": func(s story) {
			s.Operations[2].State, s.job.Final.FinalStatus = killed, pb.FinalStatus_FINAL_STATUS_KILLED
			s.call(history.Kill, 4, 5, "", 0).Answered = false
		},
	} {
		s := goodStory()
		if change(s); s.violations() != nil {
			t.Errorf("with %s: %q", name, s.violations())
		}
	}
}

// Calls that each take effect at one moment of a job's life are linearizable, however they overlap.
func TestAnyTrueHistoryIsLinearizable(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s, state := goodStory(), accepted
		s.Operations = s.Operations[:1]
		for moment := range time.Duration(rapid.IntRange(1, 15).Draw(t, "calls")) {
			call := rapid.SampledFrom([]history.Call{history.Read, history.Read, history.Submit, history.Kill}).Draw(t, "call")
			if !state.Ended() {
				state += pb.ApplicationState(rapid.IntRange(0, 1).Draw(t, "progress"))
			}
			if call == history.Kill && !state.Ended() {
				state = killed
			}
			slack := func() time.Duration { return time.Duration(rapid.IntRange(0, 40).Draw(t, "slack")) }
			at := 50 + 10*moment
			s.call(call, at-slack(), at+slack(), app, state).Answered = rapid.IntRange(0, 5).Draw(t, "fate") > 0
		}
		if got := s.violations(); got != nil {
			t.Fatal(got)
		}
	})
}
