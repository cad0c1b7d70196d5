package service

import (
	"context"
	"slices"

	"github.com/plyard/plyard/chaos/crashpoint"
	"github.com/plyard/plyard/fsm"
	"github.com/plyard/plyard/rpc/auth"
	"github.com/plyard/plyard/rpc/ids"
	pb "github.com/plyard/plyard/rpc/plyardv1"
)

// push keeps the node's list of grants equal to the state's. There are no orders that could be
// lost: a stop or a resize is a new version of a grant, and a new stream gets the whole list.
func (s *nodeStream) push(ctx context.Context) error {
	changes := s.term.WatchNode(s.name)
	defer changes.Close()
	var told grantList
	for due := true; ; {
		state := s.term.State()
		if node := state.Node(s.name); node == nil || node.Lost {
			return errWrittenOff
		}
		changed, gone, replicas := told.update(state, s.name)
		if due || len(changed)+len(gone)+len(replicas) > 0 {
			if err := s.send(state, changed, gone, replicas); err != nil {
				return err
			}
		}
		select {
		case <-changes.C:
			due = false
		case <-s.answerDue:
			due = true
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (s *nodeStream) send(state *fsm.State, changed []*fsm.Container, gone []string, replicas []*pb.Replica) error {
	leadership, left := s.term.Leadership(), len(changed)
	send := func(grants []*pb.Grant) error {
		left -= len(grants)
		message := &pb.ConnectResponse{
			Leadership: &pb.Leadership{Epoch: leadership.Epoch, Term: leadership.Term}, Index: state.Index(),
			Whole: left == 0, Grants: grants, Gone: gone, Replicas: replicas,
		}
		gone, replicas = nil, nil
		return s.stream.Send(message)
	}
	if len(changed) == 0 {
		return send(nil)
	}
	err := sendPages(slices.Values(changed), func(c *fsm.Container) *pb.Grant { return s.grant(state, c) }, send)
	crashpoint.Reach("rm.grant.pushed")
	return err
}

func (s *nodeStream) grant(state *fsm.State, c *fsm.Container) *pb.Grant {
	app := state.App(c.App)
	grant := &pb.Grant{
		ContainerId:   string(c.ID),
		Index:         c.Index,
		User:          string(app.User),
		AttemptId:     string(app.Attempt().ID),
		Resources:     c.Size.Proto(),
		ResizeVersion: c.ResizeVersion,
		Started:       !c.Started.IsZero(),
		StopCause:     c.Stop,
		Files:         app.Submission.GetFiles(),
	}
	if !c.ResizingTo.IsZero() {
		grant.Resources = c.ResizingTo.Proto()
	}
	role := auth.RoleMaster
	switch {
	case !c.Master:
		role = auth.RoleTask
	case app.Submission.GetShell() != nil:
		grant.Master = &pb.Grant_Builtin{Builtin: "shell"}
	default:
		grant.Master = &pb.Grant_Command{Command: app.Submission.GetCommand()}
	}
	grant.Token = s.Authority.Token(role, state.Epoch(), c.ID.Attempt())
	return grant
}

// A grantList is what a stream has told its node.
type grantList struct {
	grants   map[ids.Container]grantVersion
	replicas []*pb.Replica
}

// A grantVersion holds all that can change about a grant.
type grantVersion struct {
	attempt           ids.Attempt
	resizeVersion     uint64
	resizing, started bool
	stop              pb.Cause
}

// update returns what the node must be told to know a state. replicas is nil if they are unchanged.
func (l *grantList) update(state *fsm.State, node ids.Node) (changed []*fsm.Container, gone []string, replicas []*pb.Replica) {
	grants := make(map[ids.Container]grantVersion, len(l.grants))
	for c := range state.ContainersOn(node) {
		grants[c.ID] = grantVersion{state.App(c.App).Attempt().ID, c.ResizeVersion, !c.ResizingTo.IsZero(), !c.Started.IsZero(), c.Stop}
		if grants[c.ID] != l.grants[c.ID] {
			changed = append(changed, c)
		}
		delete(l.grants, c.ID)
	}
	for id := range l.grants {
		gone = append(gone, string(id))
	}
	slices.Sort(gone)
	l.grants = grants
	if now := slices.Collect(state.Replicas()); !slices.Equal(now, l.replicas) {
		l.replicas, replicas = now, now
	}
	return changed, gone, replicas
}
