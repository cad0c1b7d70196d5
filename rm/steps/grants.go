package steps

import (
	"slices"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/plyard/plyard/fsm"
	"github.com/plyard/plyard/rpc/auth"
	"github.com/plyard/plyard/rpc/ids"
	pb "github.com/plyard/plyard/rpc/plyardv1"
)

var errWrittenOff = status.Error(codes.Unavailable, "the node was written off, and must register again")

// A GrantList is what one stream has told its node. There are no orders that could be lost: a stop
// or a resize is a new version of a grant, and a new stream gets the whole list.
type GrantList struct {
	Node       ids.Node
	Leadership ids.Leadership
	// Token signs what a container shows to the cluster.
	Token func(role auth.Role, epoch uint64, attempt ids.Attempt) string

	grants   map[ids.Container]grantVersion
	replicas []*pb.Replica
	shuffles *pb.Shuffles
}

// A grantVersion holds all that can change about a grant.
type grantVersion struct {
	attempt           ids.Attempt
	resizeVersion     uint64
	resizing, started bool
	stop              pb.Cause
}

// Tell returns the messages that make the node's list equal to a state's. If an answer is due there
// is at least one. An error ends the stream.
func (l *GrantList) Tell(state *fsm.State, due bool) (messages []*pb.ConnectResponse, err error) {
	if node := state.Node(l.Node); node == nil || node.Lost {
		return nil, errWrittenOff
	}
	changed, gone, replicas := l.update(state)
	shuffles := l.updateShuffles(state)
	if !due && len(changed)+len(gone)+len(replicas) == 0 && shuffles == nil {
		return nil, nil
	}
	add := func(grants []*pb.Grant) {
		leadership := pb.LeadershipOf(l.Leadership)
		messages = append(messages, &pb.ConnectResponse{Leadership: leadership, Index: state.Index(), Grants: grants})
	}
	for page := range Pages(slices.Values(changed), func(c *fsm.Container) *pb.Grant { return l.grant(state, c) }) {
		add(page)
	}
	if len(messages) == 0 {
		add(nil)
	}
	messages[0].Gone, messages[0].Replicas, messages[0].Shuffles = gone, replicas, shuffles
	messages[len(messages)-1].Whole = true
	return messages, nil
}

// update returns what the node must be told to know a state. replicas is nil if they are unchanged.
func (l *GrantList) update(state *fsm.State) (changed []*fsm.Container, gone []string, replicas []*pb.Replica) {
	grants := make(map[ids.Container]grantVersion, len(l.grants))
	for c := range state.ContainersOn(l.Node) {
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

// updateShuffles returns nil if the node knows them already.
func (l *GrantList) updateShuffles(state *fsm.State) *pb.Shuffles {
	var apps []string
	for app := range state.ShufflesOn(l.Node) {
		apps = append(apps, string(app))
	}
	if l.shuffles != nil && slices.Equal(apps, l.shuffles.GetApplicationIds()) {
		return nil
	}
	l.shuffles = &pb.Shuffles{ApplicationIds: apps}
	return l.shuffles
}

func (l *GrantList) grant(state *fsm.State, c *fsm.Container) *pb.Grant {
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
		grant.Master = &pb.Grant_Command{Command: app.Submission.MasterCommand()}
	}
	grant.Token = l.Token(role, state.Epoch(), c.ID.Attempt())
	return grant
}
