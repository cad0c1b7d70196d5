package fsm

import (
	"cmp"
	"fmt"
	"iter"
	"slices"
	"strings"

	"github.com/plyard/plyard/rpc/ids"
	"github.com/plyard/plyard/rpc/limits"
	pb "github.com/plyard/plyard/rpc/plyardv1"
)

// Label returns a node label by name.
func (s *State) Label(name ids.Label) *pb.NodeLabel { return s.labels.get(name) }

// Labels ranges over the node labels by name.
func (s *State) Labels() iter.Seq[*pb.NodeLabel] { return values(s.labels.all()) }

// CheckLabel refuses a label that does not exist. The default partition always does.
func (s *State) CheckLabel(name ids.Label) error {
	if name == "" || s.labels.has(name) {
		return nil
	}
	var known []string
	for label := range s.labels.all() {
		known = append(known, string(label))
	}
	return refuse(NotFound, "there is no node label %.80q (the labels are: %s)", name, limits.Diagnostics(cmp.Or(strings.Join(known, ", "), "none")))
}

// labelOf returns the label that is in force for a node's traits.
func (s *State) labelOf(n *Node) ids.Label {
	source := n.Assigned
	if s.scheduling.GetLabelsFromNodes() {
		source = n.Reported
	}
	return ids.Label(s.Label(ids.Label(source.GetLabel())).GetName())
}

// labelProblem says why the label that a node reports is not in force.
func (s *State) labelProblem(n *Node) string {
	switch reported := ids.Label(n.Reported.GetLabel()); {
	case reported == "" || reported == n.Label:
		return ""
	case !s.scheduling.GetLabelsFromNodes():
		return fmt.Sprintf("it reports the label %s, but here an admin assigns labels: see %s", reported, labelSourceSetting)
	default:
		return s.CheckLabel(reported).Error()
	}
}

const labelSourceSetting = "labels-from in the queue file, which is Hadoop's yarn.node-labels.configuration-type"

// relabel follows a change to the labels or to their source.
func (s *State) relabel() {
	for _, n := range slices.Collect(s.Nodes()) {
		if s.labelOf(n) != n.Label {
			s.putNode(*n)
		}
	}
}

// putNode stores a node with the label that is in force. Its containers are counted by partition and
// by rack, so if either changes they are taken out under the old record and put in under the new one.
func (s *State) putNode(n Node) {
	old := s.Node(n.Name)
	if n.Label = s.labelOf(&n); old == nil || old.Label == n.Label && old.Info.GetRack() == n.Info.GetRack() {
		s.replaceNode(n.Name, &n)
		return
	}
	if old.Label != n.Label {
		s.dropHeldRoom(n.Name)
		s.dropReservations(func(r *Reservation) bool { return r.Node == n.Name })
	}
	containers := slices.Collect(s.ContainersOn(n.Name))
	for _, c := range containers {
		s.replaceContainer(s.App(c.App), c.ID, nil)
	}
	s.replaceNode(n.Name, &n)
	for _, c := range containers {
		s.replaceContainer(s.App(c.App), c.ID, c)
	}
}

func (s *State) changeLabels(op *pb.LabelChange) error {
	after := map[string]*pb.NodeLabel{}
	for label := range s.Labels() {
		after[label.GetName()] = label
	}
	var story []string
	for _, label := range op.GetAdd() {
		if old := after[label.GetName()]; label.GetName() == "" || label.GetName() == string(guests) {
			return refuse(Invalid, "a label needs a name")
		} else if old != nil && old.GetShared() != label.GetShared() {
			return refuse(Exists, "the label %s exists, and cannot change between exclusive and shared: remove it first", label.GetName())
		}
		after[label.GetName()], story = label, append(story, label.GetName()+" was added")
	}
	for _, name := range op.GetRemove() {
		if err := s.checkUnused(ids.Label(name)); err != nil {
			return err
		}
		delete(after, name)
		story = append(story, name+" was removed")
	}
	a := s.newAssignment(op.GetKnownOnly())
	for _, entry := range op.GetAssign() {
		if err := a.assign(entry, after); err != nil {
			return err
		}
		story = append(story, fmt.Sprintf("%s got %s", entry.GetNode(), cmp.Or(entry.GetLabel(), "none")))
	}
	if err := cmp.Or(a.check(), exhausted(limits.Check("node labels", len(after), limits.Labels))); err != nil {
		return err
	}

	for _, label := range op.GetAdd() {
		s.labels.set(ids.Label(label.GetName()), label)
	}
	a.store()
	for _, name := range op.GetRemove() {
		s.removeLabel(name)
	}
	s.relabel()
	s.record(EventLabelsChanged, "", "of the node labels, "+strings.Join(story, ", "))
	return nil
}

func (a *assignment) assign(entry *pb.LabelAssignment, labels map[string]*pb.NodeLabel) error {
	label := entry.GetLabel()
	switch {
	case a.scheduling.GetLabelsFromNodes():
		return refuse(Conflict, "here each node reports its own label, so an admin cannot assign one: see %s", labelSourceSetting)
	case label != "" && labels[label] == nil:
		return cmp.Or(a.CheckLabel(ids.Label(label)), refuse(Invalid, "the label %s cannot be assigned and removed at once", label))
	}
	drafts, err := a.drafts(entry.GetNode())
	for _, traits := range drafts {
		traits.Label = label
	}
	return err
}

// checkUnused refuses to remove a label that a queue names or a live application needs.
func (s *State) checkUnused(name ids.Label) error {
	if name == "" {
		return refuse(Invalid, "a label needs a name")
	}
	for q := range s.Queues() {
		if q.Spec.GetDefaultLabel() == string(name) || slices.Contains(q.Spec.GetLabels().GetNames(), string(name)) || q.Spec.GetLabelShares()[string(name)] != nil {
			return refuse(Conflict, "queue %s names the label %s: take it out of the queue file first", q.Path, name)
		}
	}
	for app := range s.LiveApps() {
		if slices.Contains(s.LabelsOf(app), name) {
			return refuse(Conflict, "%s needs the label %s: wait for it to end", app.ID, name)
		}
	}
	return s.CheckLabel(name)
}

// removeLabel takes a label off its nodes too, or they would have it again if it came back.
func (s *State) removeLabel(name string) {
	s.labels.delete(ids.Label(name))
	for _, found := range slices.Collect(s.Nodes()) {
		if node := *found; node.Assigned.GetLabel() == name {
			node.Assigned = &pb.Traits{Attributes: node.Assigned.GetAttributes()}
			s.putNode(node)
		}
	}
	for _, awaited := range slices.Collect(s.AwaitedNodes()) {
		if awaited.GetTraits().GetLabel() == name {
			s.await(awaited.GetNode(), &pb.Traits{Attributes: awaited.GetTraits().GetAttributes()})
		}
	}
}
