package fsm

import (
	"iter"
	"slices"

	"github.com/plyard/plyard/rpc/ids"
	pb "github.com/plyard/plyard/rpc/plyardv1"
)

// A partition is the nodes with one label, or those with none. A container counts against its queue's
// part of the partition that it asked for. One that runs in another is a guest there, and counts
// against nothing: a shared label's idle room was lent to it, or its node's label has changed.

// guests stands in for a label in the loads of guests.
const guests ids.Label = "*"

// derivePartition leaves out what is at home in the default partition, which is nearly everything.
func (s *State) derivePartition(c *Container, n *Node, sign sign) {
	switch {
	case n == nil: // Check reports it.
	case n.Label != c.NodeLabel:
		addLoad(s.labelLoads, pairOf(c.App, guests), loadOf(c), sign)
		s.guests.setIf(sign == in, pairOf(n.Label, c.ID), none{})
	case n.Label != "":
		addLoad(s.labelLoads, pairOf(c.App, n.Label), loadOf(c), sign)
	}
}

// LoadIn returns what an application's live containers hold at home in one partition.
func (s *State) LoadIn(app ids.App, label ids.Label) Load {
	if label != "" {
		return s.labelLoads.get(pairOf(app, label))
	}
	load := s.AppLoad(app)
	if s.labelLoads.len() > 0 {
		for _, away := range under(s.labelLoads, app) {
			load = load.plus(away, out)
		}
	}
	return load
}

// GuestLoad returns what an application's live containers hold as guests.
func (s *State) GuestLoad(app ids.App) Load { return s.LoadIn(app, guests) }

// Guests ranges over the live containers that are guests in a partition, oldest application first.
func (s *State) Guests(label ids.Label) iter.Seq[*Container] {
	return lookUp(s.live, keys(under(s.guests, label)))
}

// Wanted ranges over the labels for which a master or an ask waits.
func (s *State) Wanted() iter.Seq[ids.Label] { return keys(s.wantedLabels.all()) }

func (s *State) wantLabel(label ids.Label, sign sign) {
	if label != "" {
		addCount(s.wantedLabels, label, sign)
	}
}

// LabelsOf returns the labels that a live application has asked for, in order.
func (s *State) LabelsOf(app *App) []ids.Label {
	labels := []ids.Label{app.NodeLabel, app.MasterLabel}
	for ask := range s.OpenAsks(app.ID) {
		labels = append(labels, ask.NodeLabel)
	}
	return distinct(labels)
}

// LabelsFor returns the labels of a submission's tasks and of its master, in a leaf.
func (q *Queue) LabelsFor(submission *pb.Submission) (tasks, master ids.Label) {
	if submission == nil {
		return "", ""
	}
	tasks = labelOr(submission.NodeLabel, ids.Label(q.Spec.GetDefaultLabel()))
	return tasks, labelOr(submission.MasterNodeLabel, tasks)
}

// LabelFor returns the label of the nodes for one of the application's asks.
func (a *App) LabelFor(ask *pb.Ask) ids.Label { return labelOr(ask.NodeLabel, a.NodeLabel) }

func labelOr(given *string, otherwise ids.Label) ids.Label {
	if given == nil {
		return otherwise
	}
	return ids.Label(*given)
}

// MayUse reports whether the queue's applications may ask for a label.
func (q *Queue) MayUse(label ids.Label) bool {
	return label == "" || q.Spec.GetLabels() == nil || slices.Contains(q.Spec.GetLabels().GetNames(), string(label))
}
