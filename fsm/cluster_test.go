package fsm_test

import (
	"bytes"
	"errors"
	"fmt"
	"iter"
	"strings"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/plyard/plyard/fsm"
	"github.com/plyard/plyard/fsm/statev1"
	"github.com/plyard/plyard/rpc/ids"
	pb "github.com/plyard/plyard/rpc/plyardv1"
)

// A tester is a *testing.T, a *testing.B or a *rapid.T.
type tester interface {
	Helper()
	Fatalf(format string, args ...any)
}

// A cluster is a state with a leader's clocks. Every step of a scenario is also a test of recovery:
// a replica that has just restarted from a snapshot takes the same step, and must end up the same.
type cluster struct {
	*fsm.State
	t    tester
	term uint64
	now  fsm.Moment
	keep *statev1.Tick
	log  []*command

	trusting bool // steps are not checked
}

// newCluster returns a cluster with the nodes n1, n2 and n3.
func newCluster(t tester) *cluster {
	t.Helper()
	c := &cluster{
		State: fsm.New(), t: t, term: 1, now: fsm.NewMoment(time.Unix(1_700_000_000, 0), 0),
		keep: &statev1.Tick{KeepApps: 1000, KeepFor: durationpb.New(24 * time.Hour), KeepFileBytes: 1 << 40},
	}
	c.do(beginEpoch(), registerNode("n1", mib(nodeMiB)), registerNode("n2", mib(nodeMiB)), registerNode("n3", mib(nodeMiB)))
	return c
}

// stamp fills in what a leader would and the scenario has not.
func (c *cluster) stamp(cmd *command) *command {
	cmd = proto.CloneOf(cmd)
	if cmd.Term == 0 {
		cmd.Term = c.term
	}
	if cmd.Version == 0 {
		cmd.Version = 1
	}
	cmd.At = c.now.Proto()
	return cmd
}

// apply applies an entry as it is, and holds the step to the rules that are true of every step.
func (c *cluster) apply(cmd *command) error {
	c.t.Helper()
	index := c.Index() + 1
	if c.log = append(c.log, cmd); c.trusting {
		return c.Apply(index, c.term, cmd)
	}
	before, stored := c.Clone(), snapshot(c.t, c.State)
	restarted := restore(c.t, stored)
	c.TakeChanges()

	err := c.Apply(index, c.term, cmd)
	c.check()
	want(c.t, "a restarted replica's answer", fmt.Sprint(restarted.Apply(index, c.term, throughTheLog(c.t, cmd))), fmt.Sprint(err))
	want(c.t, "a restarted replica's hash", hash(c.t, restarted), hash(c.t, c.State))
	if !bytes.Equal(snapshot(c.t, before), stored) {
		c.t.Fatalf("%v changed an older state", cmd)
	}
	if err != nil && !bytes.Equal(records(snapshot(c.t, c.State)), records(stored)) {
		c.t.Fatalf("%v was refused (%v) and yet changed the state", cmd, err)
	}
	return err
}

func (c *cluster) check() {
	c.t.Helper()
	if violations := c.Check(); len(violations) > 0 {
		c.t.Fatalf("at index %d:\n%s", c.Index(), strings.Join(violations, "\n"))
	}
}

// inBulk checks only the last of many steps, since a check takes time in proportion to the state.
func (c *cluster) inBulk(steps func()) {
	c.t.Helper()
	c.trusting = true
	steps()
	c.trusting = false
	c.check()
}

func (c *cluster) do(commands ...*command) {
	c.t.Helper()
	for _, cmd := range commands {
		if err := c.apply(c.stamp(cmd)); err != nil {
			c.t.Fatalf("%.300v was refused: %v", cmd, err)
		}
	}
}

func (c *cluster) refuses(cmd *command, kind fsm.Kind, words string) {
	c.t.Helper()
	err := c.apply(c.stamp(cmd))
	if refusal, ok := errors.AsType[*fsm.Refusal](err); !ok || refusal.Kind != kind || !strings.Contains(refusal.Message, words) {
		c.t.Fatalf("%.300v: got %#v, want a refusal of kind %d that says %q", cmd, err, kind, words)
	}
}

// ignores applies a command that must succeed and change no record.
func (c *cluster) ignores(cmd *command) {
	c.t.Helper()
	before := records(snapshot(c.t, c.State))
	c.do(cmd)
	if !bytes.Equal(records(snapshot(c.t, c.State)), before) {
		c.t.Fatalf("%.300v changed the state", cmd)
	}
}

// wait lets time pass, and ticks only as a leader would: while NextTick says that one is due.
func (c *cluster) wait(d time.Duration) {
	c.t.Helper()
	c.now = c.now.Add(d)
	for at, ok := c.NextTick(c.keep); ok && at <= c.now.Clock; at, ok = c.NextTick(c.keep) {
		c.do(tick(c.keep))
	}
}

// failOver goes on under a new leader, which has only what a snapshot holds.
func (c *cluster) failOver() {
	c.t.Helper()
	c.State = restore(c.t, snapshot(c.t, c.State))
	c.term++
}

func (c *cluster) tellOf(id ids.Container, r *pb.ContainerReport) *command {
	r.ContainerId = string(id)
	return report(c.Container(id).Node, r)
}

func (c *cluster) start(id ids.Container) {
	c.t.Helper()
	c.do(c.tellOf(id, &pb.ContainerReport{Started: true}))
}

func (c *cluster) end(id ids.Container, ending *pb.Ending) {
	c.t.Helper()
	c.do(c.tellOf(id, &pb.ContainerReport{Ending: ending}))
}

// confirm has the node report that it has stopped a container, which it must have been asked to do for this cause.
func (c *cluster) confirm(id ids.Container, cause pb.Cause) {
	c.t.Helper()
	c.wantStop(id, cause)
	c.end(id, &pb.Ending{Cause: cause})
}

func (c *cluster) wantStop(id ids.Container, cause pb.Cause) {
	c.t.Helper()
	want(c.t, "whether "+string(id)+" is live", c.Container(id).Live(), true)
	want(c.t, "why "+string(id)+" is asked to stop", c.Container(id).Stop, cause)
}

func (c *cluster) wantHeld(node ids.Node, memoryMiB int64) {
	c.t.Helper()
	want(c.t, "the MiB held on "+string(node), c.NodeLoad(node).Allocated.MemoryMiB, memoryMiB)
}

func (c *cluster) wantNode(node ids.Node, state pb.NodeState) {
	c.t.Helper()
	want(c.t, "the state of "+string(node), c.NodeView(c.Node(node)).GetState(), state)
}

func want[T any](t tester, what string, got, wanted T) {
	t.Helper()
	if diff := cmp.Diff(wanted, got, cmpopts.EquateEmpty(), cmpopts.EquateComparable(fsm.Moment{})); diff != "" {
		t.Fatalf("%s (-want +got):\n%s", what, diff)
	}
}

func collect[T, U any](items iter.Seq[T], part func(T) U) []U {
	var parts []U
	for item := range items {
		parts = append(parts, part(item))
	}
	return parts
}
