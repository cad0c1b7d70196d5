package audit

import (
	"iter"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/plyard/plyard/fsm"
	"github.com/plyard/plyard/rpc/ids"
)

// These stand in for the state's methods, so that the rules see one partition as if it were the cluster.

func (r rules) Nodes() iter.Seq[*fsm.Node] {
	return slices.Values(slices.DeleteFunc(slices.Collect(r.State.Nodes()), func(n *fsm.Node) bool { return n.Label != r.label }))
}

func (r rules) Queue(path ids.Queue) *fsm.Queue {
	q := r.State.Queue(path)
	if q == nil || r.label == "" {
		return q
	}
	spec, share := proto.CloneOf(q.Spec), q.Spec.GetLabelShares()[string(r.label)]
	spec.Guarantee, spec.Maximum, spec.Minimum = share.GetGuarantee(), share.GetMaximum(), nil
	if share != nil && share.MasterShare != nil {
		spec.MasterShare = share.MasterShare
	}
	return &fsm.Queue{Path: path, Spec: spec}
}

func (r rules) Children(path ids.Queue) iter.Seq[*fsm.Queue] {
	var children []*fsm.Queue
	for q := range r.State.Children(path) {
		children = append(children, r.Queue(q.Path))
	}
	return slices.Values(children)
}

// AppLoad includes the room that is held for a master.
func (r rules) AppLoad(id ids.App) (load fsm.Load) {
	if app := r.App(id); app.HeldNode != "" && app.MasterLabel == r.label {
		load.Allocated, load.Masters = app.MasterSize(), app.MasterSize()
	}
	for c := range r.LiveContainers(id) {
		if c.NodeLabel == r.label && r.Node(c.Node).Label == r.label {
			if load.Allocated, load.Containers = load.Allocated.Add(c.Holds()), load.Containers+1; c.Master {
				load.Masters = load.Masters.Add(c.Holds())
			}
		}
	}
	return load
}

func (r rules) QueueLoad(path ids.Queue) (sum fsm.Load) {
	for app := range r.Apps() {
		if below(path)(app) {
			load := r.AppLoad(app.ID)
			sum.Allocated, sum.Masters = sum.Allocated.Add(load.Allocated), sum.Masters.Add(load.Masters)
		}
	}
	return sum
}

func (r rules) QueueApps(path ids.Queue) (n int64) {
	for app := range r.LiveApps() {
		if below(path)(app) && (r.label == "" || slices.Contains(r.LabelsOf(app), r.label) || r.AppLoad(app.ID).Containers > 0) {
			n++
		}
	}
	return n
}
