package gateway

import (
	"bytes"
	"crypto/rand"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/plyard/plyard/fsm"
	"github.com/plyard/plyard/nm/hadoop"
	hd "github.com/plyard/plyard/nm/hadoop/hadoopv1"
	"github.com/plyard/plyard/nm/hadoop/ipc"
	"github.com/plyard/plyard/rpc/ids"
	pb "github.com/plyard/plyard/rpc/plyardv1"
)

const (
	dialogueKey     = "hadoop"
	blacklistPlaces = 10_000
)

func inSorted(sorted []string, place string) bool {
	_, found := slices.BinarySearch(sorted, place)
	return found
}

// readDialogue returns nil until the attempt has registered.
func readDialogue(state *fsm.State, attempt ids.Attempt) *hd.Dialogue {
	for key, value := range state.Checkpoint(attempt.App()) {
		if key == dialogueKey {
			return parseDialogue(value, attempt)
		}
	}
	return nil
}

func parseDialogue(value []byte, attempt ids.Attempt) *hd.Dialogue {
	d := &hd.Dialogue{}
	if proto.Unmarshal(value, d) != nil || uint64(d.GetAttempt()) != attempt.Number() {
		return nil
	}
	return d
}

func newCommit(after uint64, d *hd.Dialogue) *pb.CommitRequest {
	value, _ := proto.Marshal(d) // Its strings have all been through protobuf already.
	return &pb.CommitRequest{RequestId: rand.Text(), Revision: after + 1, Put: map[string][]byte{dialogueKey: value}}
}

// takeOver returns an attempt's first commit, and the containers that it inherits. As in YARN those
// are the ones that run: what earlier attempts asked for or never started goes back.
func takeOver(attempt ids.Attempt, all *pb.RegisterResponse) (commit *pb.CommitRequest, kept []*pb.Container) {
	d := parseDialogue(all.GetCheckpoint()[dialogueKey], attempt)
	if d == nil {
		d = &hd.Dialogue{Attempt: int32(attempt.Number())}
	}
	commit = newCommit(all.GetRegistration().GetRevision(), d)
	for _, ask := range all.GetAsks() {
		if !askedBy(attempt, ask.GetLabel()) {
			commit.Withdraw = append(commit.Withdraw, ask.GetId())
		}
	}
	for _, c := range all.GetContainers() {
		switch {
		case askedBy(attempt, c.GetLabel()) || c.GetStopCause() != pb.Cause_CAUSE_UNSPECIFIED:
		case c.GetState() == pb.ContainerState_CONTAINER_STATE_RUNNING:
			kept = append(kept, c)
		default:
			commit.Release = append(commit.Release, c.GetId())
		}
	}
	return commit, kept
}

// decide returns the commit that a call of the live attempt's master comes to, or nil if it changes nothing.
func decide(state *fsm.State, app *fsm.App, call ipc.Call, request *hd.AllocateRequest) (*pb.CommitRequest, error) {
	d, through, list := readDialogue(state, app.Attempt().ID), seen(app, request), request.GetBlacklist()
	relisted := len(list.GetAdd())+len(list.GetRemove()) > 0
	// A replica that was frozen may pass on a call that its master has long since made elsewhere.
	overtaken := bytes.Equal(call.Client, d.GetClientId()) && call.ID < d.GetCallId()
	troubled := newlyTroubled(state, d)
	if overtaken || through == app.Acknowledged && !relisted && len(request.GetAsks())+len(request.GetRelease())+len(troubled) == 0 {
		return nil, nil
	}
	if len(d.GetBlacklist())+len(list.GetAdd()) > blacklistPlaces {
		return nil, ipc.BadRequest.Errorf("a blacklist may have up to %d places", blacklistPlaces)
	}
	d.ClientId, d.CallId = call.Client, call.ID
	d.Troubled = slices.Sorted(slices.Values(append(d.Troubled, troubled...)))
	removed := slices.Sorted(slices.Values(list.GetRemove()))
	d.Blacklist = slices.Compact(slices.Sorted(slices.Values(append(d.Blacklist, list.GetAdd()...))))
	d.Blacklist = slices.DeleteFunc(d.Blacklist, func(place string) bool { return inSorted(removed, place) })

	commit := newCommit(app.Revision, d)
	commit.Acknowledge = through
	for _, container := range request.GetRelease() {
		id := hadoop.Container(container)
		if id.App() != app.ID {
			return nil, ipc.BadRelease.Errorf("%s belongs to another application", id)
		}
		if c := state.Container(id); c == nil || app.Owns(c) {
			commit.Release = append(commit.Release, string(id))
		}
	}
	unseen := map[string]uint64{} // Grants, by ask.
	for event := range state.Events(app, app.Acknowledged) {
		switch c := event.GetContainer(); {
		case event.GetKind() != pb.EventKind_EVENT_KIND_GRANTED:
		case event.GetSequence() > through:
			unseen[c.GetAskId()]++
		case !askedBy(app.Attempt().ID, c.GetLabel()) && c.GetState() == pb.ContainerState_CONTAINER_STATE_ALLOCATED:
			commit.Release = append(commit.Release, c.GetId()) // It was granted just as its ask was withdrawn.
		}
	}
	table := newAskTable(state, app, unseen)
	for _, r := range request.GetAsks() {
		if err := table.apply(r); err != nil {
			return nil, err
		}
	}
	commit.Asks, commit.Withdraw = table.changes(d.GetBlacklist(), relisted)
	return commit, nil
}
