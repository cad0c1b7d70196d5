package liveness

import (
	"fmt"
	"slices"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/plyard/plyard/fsm"
	"github.com/plyard/plyard/fsm/statev1"
	"github.com/plyard/plyard/rpc/ids"
	pb "github.com/plyard/plyard/rpc/plyardv1"
)

// Under the brake, one node in brakeShare is written off every brakeTimeouts node timeouts.
const (
	brakeShare    = 20
	brakeTimeouts = 4
)

// The brake is on while most nodes are silent. Machines seldom die together: more likely the leader
// is cut off from them, their tasks still run, and writing them off would run each a second time.
// When the network heals they come back one by one, so it lets none go while they do, and stays on for
// the rest for one more timeout.
type brake struct {
	on            bool
	silent, nodes int
	most, fewest  int           // that have been silent; fewest is since most, in steps of a batch
	waited        time.Duration // since it came on, last let nodes go, or fewest fell
	easing        time.Duration // since most nodes were last silent, or fewest fell
	// released are the nodes that it let go. They still count as silent: otherwise each would bring
	// the rest nearer to being written off at once.
	released []ids.Node
}

// Warning says that the brake is on, or is empty.
func (j *Judge) Warning() string {
	if !j.brake.on {
		return ""
	}
	return fmt.Sprintf("%d of %d nodes are silent, so the brake on node loss is on: %d will be written off every %s. "+
		"Check the leader's network; if the machines are really gone, use plyard node remove",
		j.brake.silent, j.brake.nodes, j.brake.batch(), brakeTimeouts*j.timeouts.Node)
}

func (b *brake) batch() int { return max(b.nodes/brakeShare, 1) }

func (j *Judge) judgeNodes(state *fsm.State, heard Heard, passed time.Duration) (verdicts []*statev1.Command) {
	defer j.nodes.sweep()
	var due, retired []ids.Node
	var nodes, silent int
	for n := range state.Nodes() {
		if n.Lost {
			continue
		}
		j.members++
		overdue := j.nodes.advance(n.Name, heard.FromNode(n.Name), passed) >= j.timeouts.Node+j.slack
		// A drained machine is expected to be switched off, and has nothing to lose.
		if state.NodeState(n) == pb.NodeState_NODE_STATE_DECOMMISSIONED {
			if overdue {
				retired = append(retired, n.Name)
			}
			continue
		}
		nodes++
		if j.quiet(n.Name) {
			silent++
		}
		if overdue {
			due = append(due, n.Name)
		}
	}
	j.brake.update(state, nodes, silent, passed, j.timeouts.Node+j.slack)
	for _, name := range slices.Concat(retired, j.brake.release(due, brakeTimeouts*j.timeouts.Node)) {
		lose := &statev1.LoseNode{Node: string(name), Silence: durationpb.New(j.nodes.read(name))}
		verdicts = append(verdicts, &statev1.Command{Operation: &statev1.Command_LoseNode{LoseNode: lose}})
	}
	return verdicts
}

func (b *brake) update(state *fsm.State, nodes, silent int, passed, timeout time.Duration) {
	b.released = slices.DeleteFunc(b.released, func(name ids.Node) bool {
		n := state.Node(name)
		return n == nil || !n.Lost
	})
	b.nodes, b.silent = nodes+len(b.released), silent+len(b.released)
	if b.silent > b.most {
		b.most, b.fewest = b.silent, b.silent
	} else if b.silent <= b.fewest-b.batch() { // Nodes that come and go cannot repeat this.
		b.fewest, b.waited, b.easing = b.silent, 0, 0
	}
	b.waited += passed
	b.easing += passed
	if b.silent > 1 && 2*b.silent > b.nodes {
		b.on, b.easing = true, 0
	}
	if !b.on || silent == 0 || b.easing >= timeout {
		*b = brake{}
	}
}

// release returns those of the overdue nodes that may be written off now.
func (b *brake) release(due []ids.Node, every time.Duration) []ids.Node {
	switch {
	case !b.on:
		return due
	case b.waited < every:
		return nil
	}
	due = due[:min(len(due), b.batch())]
	b.waited, b.released = 0, append(b.released, due...)
	return due
}
