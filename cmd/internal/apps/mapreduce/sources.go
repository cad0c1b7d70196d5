package mapreduce

import (
	"context"
	"maps"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/plyard/plyard/cmd/internal/apps/mapreduce/wire"
	"github.com/plyard/plyard/rpc/ids"
	"github.com/plyard/plyard/rpc/plyardv1"
)

const (
	// cutOff is how long a reducer may fail to reach a node that the leader still hears. Any shorter
	// absence is for the leader to judge, so a NodeManager that restarts in time costs no map.
	cutOff  = 5 * time.Minute
	finders = 8
	// lostPerTurn keeps the ledger's pages that one turn changes within a commit.
	lostPerTurn = 128
)

type nodeFinder interface {
	Node(ctx context.Context, name ids.Node) (*plyardv1.Node, error)
}

// A node is as the leader last described it.
type node struct {
	name          ids.Node
	address, rack string
	state         plyardv1.NodeState // unspecified if there is no such node
	asking        bool
	askedAt       time.Duration
}

func (n *node) takesWork() bool { return n != nil && n.state == plyardv1.NodeState_NODE_STATE_RUNNING }

// gone reports whether a node that does not answer is not expected to.
func (n *node) gone() bool {
	return n.state == plyardv1.NodeState_NODE_STATE_UNSPECIFIED || n.state == plyardv1.NodeState_NODE_STATE_LOST || n.state == plyardv1.NodeState_NODE_STATE_DECOMMISSIONED
}

func findNodes(ctx context.Context, finder nodeFinder, names []ids.Node) ([]*node, error) {
	names = slices.Compact(slices.Sorted(slices.Values(names)))
	found := make([]*node, len(names))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(finders)
	for i, name := range names {
		group.Go(func() error {
			view, err := finder.Node(ctx, name)
			found[i] = &node{name: name, address: view.GetInfo().GetAddress(), rack: view.GetInfo().GetRack(), state: view.GetState()}
			if status.Code(err) == codes.NotFound {
				return nil
			}
			return err
		})
	}
	return found, group.Wait()
}

// knownNodes returns the nodes that have a worker, or have had map output.
func (j *Job) knownNodes() []ids.Node {
	names := slices.Collect(maps.Keys(j.tasks.byName))
	for _, w := range j.workers {
		names = append(names, w.node)
	}
	return names
}

// meet takes the address that came with a grant. Only a job whose input names nodes needs the rack.
func (j *Job) meet(name ids.Node, address string) {
	if j.nodes[name] == nil {
		j.nodes[name] = &node{name: name}
		if j.state.Homes > 1 {
			j.lookUp(name, false)
		}
	}
	j.nodes[name].address = address
}

func (j *Job) sameRack(a, b ids.Node) bool {
	return j.nodes[a] != nil && j.nodes[b] != nil && j.nodes[a].rack != "" && j.nodes[a].rack == j.nodes[b].rack
}

// lookUp asks the leader about a node, at most once a tick. A suspect that is gone loses its outputs.
func (j *Job) lookUp(name ids.Node, suspect bool) {
	n := j.nodes[name]
	if n == nil || n.asking || suspect && n.askedAt == j.now {
		return
	}
	n.asking, n.askedAt = true, j.now
	j.do(func(ctx context.Context, finder nodeFinder) func() {
		found, err := findNodes(ctx, finder, []ids.Node{name})
		return func() {
			if n.asking = false; err != nil || j.backlog == nil {
				return // Whoever cannot reach it says so again.
			}
			if n.address, n.rack, n.state = found[0].address, found[0].rack, found[0].state; suspect && n.gone() {
				j.loseAllOn(name, "is gone")
			}
		}
	})
}

// sources takes a reducer's troubles, and says where the outputs are that it asks for.
func (j *Job) sources(query wire.Query) (reply wire.Sources) {
	if j.backlog == nil {
		return reply
	}
	for _, run := range query.Lost[:min(len(query.Lost), lostPerTurn)] { // It finds the others lost again.
		if run.Task >= 0 && run.Task < j.state.Maps && run.Number > 0 && j.tasks.marks[run.Task].winner == run.Number {
			name := j.tasks.keepers[j.tasks.marks[run.Task].keeper].name
			j.Log.Printf("%s runs again: %s has lost its output", j.describe(run.Task), name)
			j.lose(run.Task, name)
		}
	}
	for name, absent := range query.Unreachable {
		if absent > cutOff {
			j.loseAllOn(name, "has been out of a reducer's reach for "+cutOff.String())
		} else {
			j.lookUp(name, true)
		}
	}
	if len(query.Lost) > 0 {
		j.advance()
	}

	places := map[int]int{} // by keeper, in reply.Nodes
	for _, task := range query.Maps {
		if task < 0 || task >= j.state.Maps || j.tasks.marks[task].keeper == 0 {
			continue
		}
		m := j.tasks.marks[task]
		if _, listed := places[m.keeper]; !listed {
			name := j.tasks.keepers[m.keeper].name
			places[m.keeper], reply.Nodes = len(reply.Nodes), append(reply.Nodes, wire.Source{Node: name, Address: j.nodes[name].address})
		}
		source := &reply.Nodes[places[m.keeper]]
		source.Outputs = append(source.Outputs, wire.Run{Task: task, Number: m.winner})
	}
	return reply
}

func (j *Job) loseAllOn(name ids.Node, why string) {
	if number := j.tasks.byName[name]; number > 0 && j.tasks.keepers[number].outputs > 0 {
		j.Log.Printf("%s %s, so the maps that left their output there run again: %d", name, why, j.tasks.keepers[number].outputs)
		j.loseFrom(0, number)
	}
}

// loseFrom takes several turns if a node's outputs are spread over many pages of the ledger.
func (j *Job) loseFrom(first, keeper int) {
	if j.backlog == nil {
		return
	}
	last := min(first+lostPerTurn*marksPerPage, j.state.Maps)
	for task := first; task < last; task++ {
		if j.tasks.marks[task].keeper == keeper {
			j.lose(task, j.tasks.keepers[keeper].name)
		}
	}
	if last < j.state.Maps {
		j.app.After(0, func() { j.loseFrom(last, keeper) })
	}
	j.advance()
}

func (j *Job) lose(task int, on ids.Node) {
	j.tasks.change(task, func(m *mark) { m.winner, m.keeper = 0, 0 })
	j.count(counterLost)
	j.faulty[task] = on
	j.requeue(task)
}
