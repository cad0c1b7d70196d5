// Package liveness decides when a silent node, a silent master or an unstarted grant has had its
// time. It is pure: the state, what was heard and the time that passed go in, and commands come out.
// It is not API.
package liveness

import (
	"cmp"
	"fmt"
	"time"

	"github.com/plyard/plyard/fsm"
	"github.com/plyard/plyard/fsm/statev1"
	"github.com/plyard/plyard/rpc/ids"
	pb "github.com/plyard/plyard/rpc/plyardv1"
)

// StepEvery is how often a Judge expects to be asked, at the usual pace.
const StepEvery = 250 * time.Millisecond

// expiriesPerStep keeps one command well within a log entry.
const expiriesPerStep = 2000

// Timeouts say how long each may stay silent.
type Timeouts struct {
	Node     time.Duration
	Master   time.Duration // once it has registered
	Register time.Duration // from its start until it registers
	Grant    time.Duration
}

// Heard counts the signs of life that the leader has had in its term.
type Heard interface {
	FromNode(ids.Node) uint64
	FromMaster(ids.Attempt) uint64
}

// A Judge serves one term, so a new leader gives everyone a fresh timeout.
type Judge struct {
	timeouts Timeouts
	nodes    stopwatches[ids.Node]
	masters  stopwatches[phase]
	grants   stopwatches[ids.Container]
	brake    brake
	members  int // the nodes and masters that owe heartbeats
	slack    time.Duration
}

// A phase is a state of an attempt. Each is timed afresh, since each has a timeout of its own.
type phase struct {
	attempt ids.Attempt
	state   pb.AttemptState
}

// New returns a Judge that has heard no silence yet.
func New(timeouts Timeouts) *Judge { return &Judge{timeouts: timeouts} }

// Step returns the verdicts that are due, after some time has passed since the last step. It returns
// each again until the state shows it.
func (j *Judge) Step(state *fsm.State, heard Heard, passed time.Duration) []*statev1.Command {
	// A leader that was frozen or starved could not hear anyone. That time is held against nobody.
	passed = min(passed, 2*j.Every())
	j.keepSlack(passed)
	j.members = 0
	verdicts := j.judgeNodes(state, heard, passed)
	verdicts = append(verdicts, j.judgeMasters(state, heard, passed)...)
	return append(verdicts, j.judgeGrants(state, passed)...)
}

// Stands reports whether nothing has been heard since the last step from whom one of its verdicts falls on.
// Thousands of verdicts take seconds to commit. Between steps it is safe for concurrent use.
func (j *Judge) Stands(verdict *statev1.Command, heard Heard) bool {
	switch op := verdict.GetOperation().(type) {
	case *statev1.Command_LoseNode:
		node := ids.Node(op.LoseNode.GetNode())
		return heard.FromNode(node) == j.nodes.signs(node)
	case *statev1.Command_ExpireMaster:
		attempt := ids.Attempt(op.ExpireMaster.GetAttempt())
		launched, running := phase{attempt, pb.AttemptState_ATTEMPT_STATE_LAUNCHED}, phase{attempt, pb.AttemptState_ATTEMPT_STATE_RUNNING}
		return heard.FromMaster(attempt) == max(j.masters.signs(launched), j.masters.signs(running))
	}
	return true
}

// quiet reports whether a node has missed enough heartbeats to be in doubt. That is so well before
// any timeout runs out.
func (j *Judge) quiet(node ids.Node) bool {
	return j.nodes.read(node) >= max((min(j.timeouts.Node, j.timeouts.Master)+j.slack)/2, 1500*time.Millisecond)
}

func (j *Judge) judgeMasters(state *fsm.State, heard Heard, passed time.Duration) (verdicts []*statev1.Command) {
	defer j.masters.sweep()
	for app := range state.LiveApps() {
		attempt := app.Attempt()
		timeout, complaint := j.timeouts.Master, "its master sent no heartbeat for %s"
		switch attempt.State {
		case pb.AttemptState_ATTEMPT_STATE_RUNNING:
		case pb.AttemptState_ATTEMPT_STATE_LAUNCHED:
			timeout, complaint = j.timeouts.Register, "its master did not register within %s"
		default:
			continue
		}
		j.members++
		timeout = cmp.Or(app.Submission.GetMasterTimeout().AsDuration(), timeout) + j.slack
		// Where the silence may be the network's, and ending the attempt would cost running tasks,
		// the verdict on the node decides. The master is not timed meanwhile, so it has a whole timeout
		// in which to follow its node back.
		nodeSilent, signs := j.quiet(attempt.Node), heard.FromMaster(attempt.ID)
		costly := app.Submission.GetMaxAttempts() == 1 || app.Submission.GetDiscardContainers()
		if nodeSilent && costly || j.brake.on && (nodeSilent || attempt.Node == "") {
			continue
		}
		if j.brake.on && signs == 0 { // It has yet to find this leader, and may be in the same crowd.
			timeout += brakeTimeouts * j.timeouts.Node
		}
		if j.masters.advance(phase{attempt.ID, attempt.State}, signs, passed) < timeout {
			continue
		}
		expire := &statev1.ExpireMaster{Attempt: string(attempt.ID), Diagnostics: fmt.Sprintf(complaint, timeout.Round(time.Millisecond)), NodeSilent: nodeSilent}
		if nodeSilent {
			expire.Diagnostics += fmt.Sprintf(", and its node %s is silent too", attempt.Node)
		}
		verdicts = append(verdicts, &statev1.Command{Operation: &statev1.Command_ExpireMaster{ExpireMaster: expire}})
	}
	return verdicts
}

func (j *Judge) judgeGrants(state *fsm.State, passed time.Duration) []*statev1.Command {
	defer j.grants.sweep()
	expire := &statev1.ExpireGrants{}
	for id := range state.Unstarted() {
		if j.grants.advance(id, 0, passed) >= j.timeouts.Grant+j.slack && len(expire.Containers) < expiriesPerStep {
			expire.Containers = append(expire.Containers, string(id))
		}
	}
	if len(expire.Containers) == 0 {
		return nil
	}
	return []*statev1.Command{{Operation: &statev1.Command_ExpireGrants{ExpireGrants: expire}}}
}
