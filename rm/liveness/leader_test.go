package liveness_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/plyard/plyard/fsm/fsmtest"
	"github.com/plyard/plyard/rm/liveness"
	"github.com/plyard/plyard/rpc/ids"
	pb "github.com/plyard/plyard/rpc/plyardv1"
)

const step = liveness.StepEvery

var timeouts = liveness.Timeouts{Node: 30 * time.Second, Master: 10 * time.Second, Register: time.Minute, Grant: 2 * time.Minute}

// A leader commits its judge's verdicts to a real state. It hears from everyone who is not silent.
type leader struct {
	*fsmtest.Cluster
	judge  *liveness.Judge
	signs  map[string]uint64
	silent map[string]bool // by a node's name or an attempt's id
}

// newLeader returns the leader of the nodes n1, n2 and so on.
func newLeader(t *testing.T, nodes int) *leader {
	l := &leader{Cluster: fsmtest.New(t), silent: map[string]bool{}}
	for i := range nodes {
		l.AddNode(ids.Node(fmt.Sprint("n", i+1)), fsmtest.MiB(100))
	}
	l.newTerm()
	return l
}

func (l *leader) newTerm() {
	l.judge, l.signs = liveness.New(timeouts), map[string]uint64{}
	l.pass(step)
}

func (l *leader) FromNode(node ids.Node) uint64         { return l.hear(string(node)) }
func (l *leader) FromMaster(attempt ids.Attempt) uint64 { return l.hear(string(attempt)) }

func (l *leader) hear(name string) uint64 {
	if !l.silent[name] {
		l.signs[name]++
	}
	return l.signs[name]
}

// silence lets the judge hear from these once more, and then no longer.
func (l *leader) silence(names ...string) {
	l.pass(step)
	for _, name := range names {
		l.silent[name] = true
	}
}

func (l *leader) restore(names ...string) {
	for _, name := range names {
		delete(l.silent, name)
	}
}

func (l *leader) master(app ids.App) string { return string(l.Attempt(app).ID) }

func (l *leader) pass(d time.Duration) {
	for range d / step {
		l.Do(l.judge.Step(l.State, l, step)...)
	}
}

// wantNothing lets time pass in which no verdict may fall.
func (l *leader) wantNothing(d time.Duration) {
	l.T.Helper()
	before := len(l.Log)
	if l.pass(d); len(l.Log) > before {
		l.T.Fatalf("got %v, want no verdict for %s", l.Log[before:], d)
	}
}

// passExactly lets time pass in which verdicts may fall only at the last step.
func (l *leader) passExactly(d time.Duration) {
	l.T.Helper()
	l.wantNothing(d - step)
	l.pass(step)
}

func (l *leader) wantLost(want ...ids.Node) {
	l.T.Helper()
	var lost []ids.Node
	for n := range l.Nodes() {
		if n.Lost {
			lost = append(lost, n.Name)
		}
	}
	if !slices.Equal(lost, want) {
		l.T.Fatalf("the lost nodes are %v, want %v", lost, want)
	}
}

func (l *leader) wantFailed(app ids.App, counted bool, why string) {
	l.T.Helper()
	if first := l.App(app).Attempts[0]; first.State != pb.AttemptState_ATTEMPT_STATE_FAILED || first.Counted != counted || first.Diagnostics != why {
		l.T.Fatalf("the first attempt is %+v, want it failed with counted=%t because %q", first, counted, why)
	}
}

func unmanaged() *pb.Submission {
	return &pb.Submission{Master: &pb.Submission_Unmanaged{Unmanaged: &pb.UnmanagedMaster{}}}
}
