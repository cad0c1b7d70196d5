// Package admission decides, from the state alone, into which queue an application goes and on what
// terms: placement, ACLs, sizes, priority and lifetime. Its answers are commands, which the state
// checks once more for what may have changed since. It is not API.
package admission

import (
	"cmp"
	"fmt"
	"slices"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/plyard/plyard/fsm"
	"github.com/plyard/plyard/fsm/statev1"
	"github.com/plyard/plyard/rm/scheduler"
	"github.com/plyard/plyard/rpc/ids"
	pb "github.com/plyard/plyard/rpc/plyardv1"
	"github.com/plyard/plyard/rpc/resources"
)

// A Person is who asks, as their certificate has it. The first group is the primary one.
type Person struct {
	User   ids.User
	Groups []string
	Admin  bool
}

// A line is a leaf and the queues above it. Some of them may be yet to be made.
type line []*fsm.Queue

func refuse(kind fsm.Kind, format string, args ...any) error {
	return &fsm.Refusal{Kind: kind, Message: fmt.Sprintf(format, args...)}
}

// Submit admits a submission whose defaults are filled in. It also returns the leaf.
func Submit(state *fsm.State, who Person, s *pb.Submission) (*statev1.Submit, *fsm.Queue, error) {
	queues, err := place(state, who, s.GetQueue())
	if err != nil {
		return nil, nil, err
	}
	leaf := queues[0]
	if !queues.lets(state, who, (*pb.Queue).GetSubmitAcl) && !queues.lets(state, who, (*pb.Queue).GetAdministerAcl) {
		return nil, nil, refuse(fsm.Denied, "%s may not submit to queue %s: no submit ACL of it or of a queue above it has them", who, leaf.Path)
	}
	submit := &statev1.Submit{Submission: s, Lifetime: lifetime(leaf.Spec, s.GetTimeout())}
	if submit.Admission, err = admit(state, leaf, who.User); err != nil {
		return nil, nil, err
	}
	if submit.Priority = defaultPriority(state, leaf.Spec, who); s.GetPriority() != 0 {
		submit.Priority, err = priority(state, leaf, who, s.GetPriority())
	}
	for _, step := range s.GetDag().GetSteps() {
		if step.NodeLabel != nil {
			err = cmp.Or(err, CheckLabel(state, leaf, ids.Label(step.GetNodeLabel())))
		}
	}
	label, mastersLabel := leaf.LabelsFor(s)
	return submit, leaf, cmp.Or(err,
		CheckLabel(state, leaf, label),
		CheckLabel(state, leaf, mastersLabel),
		checkSize(leaf, "a master", resources.FromProto(s.GetMasterResources())),
		checkTasks(leaf, "a task", s))
}

// Move admits a live application to another queue. It keeps its priority and its deadline.
func Move(state *fsm.State, who Person, app *fsm.App, queue string) (*statev1.MoveApp, error) {
	queues, err := named(state, queue)
	if err != nil {
		return nil, err
	}
	leaf := queues[0]
	move := &statev1.MoveApp{App: string(app.ID), Admission: &statev1.Admission{Queue: string(leaf.Path)}}
	if leaf.Path == app.Queue() || app.State.Ended() {
		return move, nil // The state has the answer to both.
	}
	if !queues.lets(state, who, (*pb.Queue).GetSubmitAcl) && !queues.lets(state, who, (*pb.Queue).GetAdministerAcl) {
		return nil, refuse(fsm.Denied, "%s may not move applications to queue %s: no submit ACL of it or of a queue above it has them", who, leaf.Path)
	}
	if move.Admission, err = admit(state, leaf, app.User); err != nil {
		return nil, err
	}
	// Otherwise a move would be the way around the placement rules and the limits of the queue.
	if !leaf.Configured() && !who.Admin {
		if placed, err := Place(state, who, queue); err != nil || placed.Path != leaf.Path {
			return nil, refuse(fsm.Denied, "queue %s is not in the queue file, and the placement rules do not lead %s to it: only an admin may move an application there", leaf.Path, who)
		}
	}
	if err := scheduler.CheckMove(state, app.ID, leaf.Path); err != nil {
		return nil, refuse(fsm.Exhausted, "%v", err)
	}
	if most := leaf.Spec.GetMaxLifetime(); most != nil && !who.Admin && (app.Deadline().IsZero() || app.Deadline().Clock-app.Submitted.Clock > most.AsDuration()) {
		return nil, refuse(fsm.Denied, "%s may run for longer than the %s that queue %s allows: only an admin may move it there", app.ID, most.AsDuration(), leaf.Path)
	}
	if app.Priority() > defaultPriority(state, leaf.Spec, who) {
		_, err = priority(state, leaf, who, app.Priority())
	}
	err = cmp.Or(err, checkSize(leaf, "its master", app.MasterSize()), checkTasks(leaf, "its task", app.Submission))
	for ask := range state.OpenAsks(app.ID) {
		err = cmp.Or(err, checkSize(leaf, "its task", ask.Size))
	}
	for _, label := range state.LabelsOf(app) {
		err = cmp.Or(err, CheckLabel(state, leaf, label))
	}
	return move, err
}

// admit asks the state whether a leaf, and a user in it, have room for one more application.
func admit(state *fsm.State, leaf *fsm.Queue, user ids.User) (*statev1.Admission, error) {
	a := scheduler.Admission(state, leaf)
	_, err := state.Admit(a, user)
	return a, err
}

// SetPriority admits a change of an application's priority.
func SetPriority(state *fsm.State, who Person, app *fsm.App, wanted int32) (op *statev1.SetPriority, err error) {
	op = &statev1.SetPriority{App: string(app.ID)}
	if !app.State.Ended() {
		op.Priority, err = priority(state, state.Queue(app.Queue()), who, wanted)
	}
	return op, err
}

// Administers reports whether a person may act on the applications of a queue. An ended one's queue
// may be gone, and those above it still count.
func Administers(state *fsm.State, who Person, queue ids.Queue) bool {
	for path := range queue.Lineage() {
		if q := state.Queue(path); q != nil && state.Scheduling().GetEnforceAcls() && who.in(q.Spec.GetAdministerAcl()) {
			return true
		}
	}
	return who.Admin
}

func (p Person) String() string {
	if len(p.Groups) == 0 {
		return string(p.User)
	}
	return fmt.Sprintf("%s (of the groups %v)", p.User, p.Groups)
}

func (p Person) in(acl *pb.Acl) bool { return acl.Has(string(p.User), p.Groups) }

func (l line) lets(state *fsm.State, who Person, aclOf func(*pb.Queue) *pb.Acl) bool {
	return exempt(state, who) || slices.ContainsFunc(l, func(q *fsm.Queue) bool { return who.in(aclOf(q.Spec)) })
}

func exempt(state *fsm.State, who Person) bool {
	return who.Admin || !state.Scheduling().GetEnforceAcls()
}

func lifetime(leaf *pb.Queue, asked *durationpb.Duration) *durationpb.Duration {
	limit := cmp.Or(asked.AsDuration(), leaf.GetDefaultLifetime().AsDuration())
	if most := leaf.GetMaxLifetime(); most != nil && (limit == 0 || limit > most.AsDuration()) {
		return most
	}
	return durationpb.New(limit)
}

func capped(state *fsm.State, priority int32) int32 {
	if most := state.Scheduling().MaxPriority; most != nil {
		return min(priority, *most)
	}
	return priority
}

func defaultPriority(state *fsm.State, leaf *pb.Queue, who Person) int32 {
	for _, acl := range leaf.GetPriorityAcls() {
		if acl.DefaultPriority != nil && state.Scheduling().GetEnforceAcls() && who.in(acl.GetWho()) {
			return capped(state, acl.GetDefaultPriority())
		}
	}
	return capped(state, leaf.GetDefaultPriority())
}

// priority lowers a priority to the cluster's highest, and then asks whether it is the person's to use.
func priority(state *fsm.State, leaf *fsm.Queue, who Person, wanted int32) (int32, error) {
	wanted = capped(state, wanted)
	acls := leaf.Spec.GetPriorityAcls()
	allowed := func(acl *pb.PriorityAcl) bool { return who.in(acl.GetWho()) && wanted <= acl.GetMaxPriority() }
	if len(acls) > 0 && !exempt(state, who) && wanted > defaultPriority(state, leaf.Spec, who) && !slices.ContainsFunc(acls, allowed) {
		return 0, refuse(fsm.Denied, "%s may not use the priority %d in queue %s: see its priority-acls", who, wanted, leaf.Path)
	}
	return wanted, nil
}
