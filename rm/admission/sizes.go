package admission

import (
	"cmp"
	"iter"

	"github.com/plyard/plyard/fsm"
	"github.com/plyard/plyard/rm/scheduler"
	"github.com/plyard/plyard/rpc/ids"
	"github.com/plyard/plyard/rpc/limits"
	pb "github.com/plyard/plyard/rpc/plyardv1"
	"github.com/plyard/plyard/rpc/resources"
)

// tasks ranges over the sizes of a built-in job's tasks, each with the words for it: what, unless it
// is a step's.
func tasks(what string, s *pb.Submission) iter.Seq2[string, resources.Resources] {
	return func(yield func(string, resources.Resources) bool) {
		if s.GetDag() == nil && s.TaskSize() != nil {
			yield(what, resources.FromProto(s.TaskSize()))
			return
		}
		for _, step := range s.GetDag().GetSteps() {
			if !yield("a task of step "+step.GetName(), resources.FromProto(step.TaskSize())) {
				return
			}
		}
	}
}

func checkTasks(leaf *fsm.Queue, what string, s *pb.Submission) (err error) {
	for what, size := range tasks(what, s) {
		err = cmp.Or(err, checkSize(leaf, what, size))
	}
	return err
}

// checkSize refuses a container that is larger than a leaf allows. what names the container.
func checkSize(leaf *fsm.Queue, what string, size resources.Resources) error {
	for _, resource := range size.Kinds() {
		if most, limited := leaf.Spec.GetMaxContainer()[resource]; limited && size.Of(resource) > most {
			limit := resources.FormatNamed(resource, most) + " " + resource
			if resource == resources.Memory {
				limit = resources.FormatMiB(most)
			}
			return refuse(fsm.Invalid, "%s of %s is larger than queue %s allows, which is %s: ask for less, or raise its max-container (Hadoop's maximum-allocation)",
				what, size, leaf.Path, limit)
		}
	}
	return nil
}

// CheckResize refuses to let a container grow past the largest that its queue allows. One that is
// larger already may shrink.
func CheckResize(state *fsm.State, c *fsm.Container, to resources.Resources) error {
	leaf := state.Queue(state.App(c.App).Queue())
	if leaf == nil || to.FitsIn(c.Size) {
		return nil
	}
	return checkSize(leaf, "a container", to)
}

// CheckFit refuses a submission that its leaf has admitted, but that the nodes could never hold.
func CheckFit(state *fsm.State, leaf *fsm.Queue, s *pb.Submission) error {
	if s.GetUnmanaged() != nil {
		return nil
	}
	master := state.Round(leaf, resources.FromProto(s.GetMasterResources()))
	err := scheduler.CheckSize(state, "a master", master)
	for what, size := range tasks("a task", s) {
		task := state.Round(leaf, size)
		err = cmp.Or(err, scheduler.CheckSize(state, what, task), scheduler.CheckPair(state, master, task))
	}
	shell := s.GetShell()
	if err != nil || !shell.GetGang() {
		return err
	}
	label, mastersLabel := leaf.LabelsFor(s)
	if label != mastersLabel {
		master = resources.Resources{}
	}
	return scheduler.CheckGang(state, label, master, state.Round(leaf, resources.FromProto(shell.GetResources())), int64(shell.GetTasks()))
}

// CheckAsk refuses an ask that the queue does not allow, or that the nodes could never hold. It leaves
// alone one that was admitted before: its node may only be away for now.
func CheckAsk(state *fsm.State, app *fsm.App, ask *pb.Ask) error {
	size, label := resources.FromProto(ask.GetResources()), app.LabelFor(ask)
	known := state.Ask(app.ID, ids.Ask(ask.GetId()))
	if known != nil && resources.FromProto(known.Spec.GetResources()).Equal(size) && known.NodeLabel == label {
		return nil
	}
	leaf := state.Queue(app.Queue())
	rounded := state.Round(leaf, size)
	err := cmp.Or(CheckLabel(state, leaf, label), checkSize(leaf, "a container", size), scheduler.CheckSize(state, "a container", rounded))
	if err != nil || !ask.GetGang() || known != nil {
		return err
	}
	return scheduler.CheckGang(state, label, resources.Resources{}, rounded, int64(min(ask.GetCount(), limits.Gang)))
}
