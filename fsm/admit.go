package fsm

import (
	"fmt"
	"slices"

	"github.com/plyard/plyard/fsm/statev1"
	"github.com/plyard/plyard/rpc/ids"
	pb "github.com/plyard/plyard/rpc/plyardv1"
	"github.com/plyard/plyard/rpc/resources"
)

// Admit returns the leaf that an admission names, if it can take one more of a user's applications.
func (s *State) Admit(a *statev1.Admission, user ids.User) (*Queue, error) {
	line, err := s.Lineage(ids.Queue(a.GetQueue()))
	if err != nil {
		return nil, err
	}
	leaf, stopped := line[0], slices.IndexFunc(line, func(q *Queue) bool { return q.Spec.GetStopped() })
	switch apps, own := s.QueueApps(leaf.Path), s.UserApps(leaf.Path, user); {
	case !leaf.Leaf():
		return nil, refuse(Invalid, "queue %s holds other queues, not applications: name one below it", leaf.Path)
	case leaf.Draining:
		return nil, refuse(Conflict, "queue %s was removed, and takes no new applications while it drains", leaf.Path)
	case stopped >= 0:
		return nil, refuse(Conflict, "queue %s is stopped, and takes no new applications", line[stopped].Path)
	case a.MaxApps != nil && apps >= int64(a.GetMaxApps()):
		return nil, refuse(Exhausted, "queue %s may have %d applications and has %d: wait for one to end, or raise its max-apps", leaf.Path, a.GetMaxApps(), apps)
	case a.MaxUserApps != nil && own >= int64(a.GetMaxUserApps()):
		return nil, refuse(Exhausted, "one user may have %d applications in queue %s, and %s has %d: wait for one to end, or raise its max-apps or user-limit-factor",
			a.GetMaxUserApps(), leaf.Path, user, own)
	}
	return leaf, nil
}

// Round returns the size of the container that a request in a leaf gets. Rounding never takes a
// request past the leaf's largest container, or past the largest node.
func (s *State) Round(leaf *Queue, asked resources.Resources) resources.Resources {
	least, steps := resources.FromProto(s.scheduling.GetMinContainer()), resources.FromProto(s.scheduling.GetContainerStep())
	if s.scheduling.GetCalculator() == pb.Calculator_CALCULATOR_MEMORY {
		asked.VCores, least.VCores, steps.VCores = 1, 0, 0
	}
	size := asked.Max(least)
	for _, kind := range size.Kinds() {
		step := max(steps.Of(kind), 1)
		amount := (size.Of(kind) + step - 1) / step * step
		if most, ok := leaf.Spec.GetMaxContainer()[kind]; ok {
			amount = min(amount, max(most, asked.Of(kind)))
		}
		size = size.Set(kind, amount)
	}
	if size.Equal(asked) {
		return size
	}
	var largest *Node
	for n := range s.Nodes() {
		if size.FitsIn(n.Capacity) {
			return size
		}
		if asked.FitsIn(n.Capacity) && (largest == nil || n.Capacity.MemoryMiB > largest.Capacity.MemoryMiB) {
			largest = n
		}
	}
	if largest != nil {
		for _, kind := range size.Kinds() {
			size = size.Set(kind, min(size.Of(kind), largest.Capacity.Of(kind)))
		}
	}
	return size
}

func (s *State) findLiveApp(id string) (*App, error) {
	app, err := s.FindApp(ids.App(id))
	if err == nil && app.State.Ended() {
		return nil, refuse(Conflict, "%s has ended", app.ID)
	}
	return app, err
}

// moveApp charges all that an application holds and waits for to another leaf. Nothing restarts.
func (s *State) moveApp(op *statev1.MoveApp) error {
	old, err := s.findLiveApp(op.GetApp())
	if err != nil || old.queue == ids.Queue(op.GetAdmission().GetQueue()) {
		return err
	}
	leaf, err := s.Admit(op.GetAdmission(), old.User)
	if err != nil {
		return err
	}
	s.makeQueue(leaf.Path)
	app := *old
	app.queue = leaf.Path
	s.noteChange(&app, HistoryMoved, fmt.Sprintf("was moved from queue %s to %s", old.queue, app.queue))
	s.refile(app)
	return nil
}

func (s *State) setPriority(op *statev1.SetPriority) error {
	old, err := s.findLiveApp(op.GetApp())
	if err != nil || old.priority == op.GetPriority() {
		return err
	}
	app := *old
	app.priority = op.GetPriority()
	s.noteChange(&app, HistoryReprioritized, fmt.Sprintf("had its priority changed from %d to %d", old.priority, app.priority))
	s.refile(app)
	return nil
}

// noteChange tells what someone did to an application, and the cluster's story too if it was not
// the owner. The caller stores app.
func (s *State) noteChange(app *App, kind HistoryKind, what string) {
	s.note(app, kind, "", fmt.Sprintf("%s by %s", what, s.caller))
	if s.caller != Caller(app.User) {
		s.record(kind.inCluster(), string(app.ID), fmt.Sprintf("%s of %s %s", app.ID, app.User, what))
	}
}

// refile stores an application whose containers now count elsewhere. They are taken out under the old
// record and put in under the new one.
func (s *State) refile(app App) {
	containers := slices.Collect(s.LiveContainers(app.ID))
	for _, c := range containers {
		s.replaceContainer(s.App(app.ID), c.ID, nil)
	}
	s.putApp(app)
	for _, c := range containers {
		s.replaceContainer(&app, c.ID, c)
	}
}
