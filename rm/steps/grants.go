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

	grants   []grantVersion // in the state's order
	replicas []*pb.Replica
	shuffles *pb.Shuffles
}

// A grantVersion is what a grant was made from.
type grantVersion struct {
	*fsm.Container
	attempt ids.Attempt // its application's newest
}

// same compares all that can change about a grant.
func (v grantVersion) same(w grantVersion) bool {
	return v == w || v.ID == w.ID && v.attempt == w.attempt && v.Resize().Version == w.Resize().Version && v.Stop == w.Stop &&
		v.Resizing() == w.Resizing() && v.Started.IsZero() == w.Started.IsZero()
}

// Tell returns the messages that make the node's list equal to a state's. If an answer is due there
// is at least one. An error ends the stream.
func (l *GrantList) Tell(state *fsm.State, due bool) ([]*pb.ConnectResponse, error) {
	changed, gone := l.update(state)
	return l.tell(state, due, changed, gone)
}

// Answer is Tell for a heartbeat, if the node's grants are known to be as it was last told.
func (l *GrantList) Answer(state *fsm.State) ([]*pb.ConnectResponse, error) {
	return l.tell(state, true, nil, nil)
}

func (l *GrantList) tell(state *fsm.State, due bool, changed []*fsm.Container, gone []string) (messages []*pb.ConnectResponse, err error) {
	if node := state.Node(l.Node); node == nil || node.Lost {
		return nil, errWrittenOff
	}
	replicas, shuffles := l.updateReplicas(state), l.updateShuffles(state)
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

// update returns what the node must be told to know its grants in a state.
func (l *GrantList) update(state *fsm.State) (changed []*fsm.Container, gone []string) {
	told, grants := l.grants, make([]grantVersion, 0, state.NodeLoad(l.Node).Containers)
	var app *fsm.App
	for c := range state.ContainersOn(l.Node) {
		for ; len(told) > 0 && told[0].ID != c.ID && told[0].ID.Compare(c.ID) < 0; told = told[1:] {
			gone = append(gone, string(told[0].ID))
		}
		if app == nil || app.ID != c.App {
			app = state.App(c.App)
		}
		version := grantVersion{c, app.Attempt().ID}
		if grants = append(grants, version); len(told) == 0 || !told[0].same(version) {
			changed = append(changed, c)
		}
		if len(told) > 0 && told[0].ID == c.ID {
			told = told[1:]
		}
	}
	for _, left := range told {
		gone = append(gone, string(left.ID))
	}
	l.grants = grants
	return changed, gone
}

// updateReplicas returns nil if the node knows them already.
func (l *GrantList) updateReplicas(state *fsm.State) []*pb.Replica {
	now := slices.Collect(state.Replicas())
	if slices.Equal(now, l.replicas) {
		return nil
	}
	l.replicas = now
	return now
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
		ResizeVersion: c.Resize().Version,
		Started:       !c.Started.IsZero(),
		StopCause:     c.Stop,
		Files:         app.Submission.GetFiles(),
	}
	if c.Resizing() {
		grant.Resources = c.Resize().To.Proto()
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
