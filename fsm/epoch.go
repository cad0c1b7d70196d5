package fsm

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/plyard/plyard/rpc/ids"
	pb "github.com/plyard/plyard/rpc/plyardv1"
)

// generationsPerSecond is more revocations of one name than a cluster can commit.
const generationsPerSecond = 1_000_000

// A Rebirth is how a state that has been taken back in time comes to begin a new cluster.
type Rebirth struct {
	At time.Time
	// How ends the sentence "the cluster was ...".
	How string
	// Has reports whether the new cluster has the bytes of a file.
	Has func(ids.Digest) bool
	// FileStore is where it keeps them.
	FileStore string
}

// BeginAnew starts the next epoch. It is no command: it runs once, outside any log, and its result
// is the first snapshot of a new one.
//
// The cluster went on from this state in ways that it does not know, so nothing that was under way
// can go on: a task may have ended or run again, and a master's checkpoint is out of date.
func (s *State) BeginAnew(r Rebirth) {
	s.now, s.caller, s.fileStore = NewMoment(r.At, s.now.Clock), "", &r.FileStore
	s.epoch, s.lastApp = max(s.epoch+1, uint64(max(r.At.Unix(), 0))), 0
	s.unusedIDs = nil
	why, live := "the cluster was "+r.How, slices.Collect(s.LiveApps())
	for _, found := range live {
		app := *found
		s.closeAttempt(&app, pb.AttemptState_ATTEMPT_STATE_FAILED, why)
		s.endApp(app, pb.ApplicationState_APPLICATION_STATE_FAILED, pb.FinalStatus_FINAL_STATUS_FAILED, why+" while this application was live: submit it again")
	}
	for _, p := range slices.Collect(values(s.ended.all())) {
		s.dropMissingResults(*p.unpack(), r)
	}
	// Nodes kill what a newer epoch does not list, and get no grant until it is dead.
	for _, c := range slices.Collect(values(s.live.all())) {
		s.end(*c, &pb.Ending{Cause: pb.Cause_CAUSE_CLUSTER_RESTORED}, &pb.Results{Problem: why + " before the container ended"})
	}
	for _, key := range slices.Collect(keys(s.leases.all())) {
		s.replaceLease(key, nil)
	}
	for _, name := range slices.Collect(keys(s.replicas.all())) {
		s.replicas.delete(name)
	}
	s.sweepQueues()
	s.settleListings()
	s.outrunGenerations()
	s.record(EventEpochBegan, "", fmt.Sprintf("epoch %d began as %s (live applications failed: %d)", s.epoch, why, len(live)))
	s.changes = Changes{}
}

// dropMissingResults leaves a reason in place of each file that no replica could ever fetch.
func (s *State) dropMissingResults(c Container, r Rebirth) {
	if c.Results == nil {
		return
	}
	var problems []string
	drop := func(part pb.Part, f **pb.StoredFile) {
		if *f != nil && !r.Has(ids.Digest((*f).GetDigest())) {
			*f, problems = nil, append(problems, part.Problem("missing since the cluster was "+r.How))
		}
	}
	drop(pb.PartStdout, &c.Results.Stdout)
	drop(pb.PartStderr, &c.Results.Stderr)
	drop(pb.PartOutputs, &c.Results.Outputs)
	if len(problems) > 0 {
		c.Results.Problem = strings.TrimPrefix(c.Results.GetProblem()+"; "+strings.Join(problems, "; "), "; ")
		s.putContainer(c)
	}
}

// outrunGenerations makes every revocation, past or to come, cover the certificates that were issued
// in the time which the state has lost. It ends the join tokens too.
func (s *State) outrunGenerations() {
	s.generationFloor = s.epoch * generationsPerSecond
	for _, id := range slices.Collect(s.Identities()) {
		if id.GetRevoked() {
			id = proto.CloneOf(id)
			id.Generation = s.generationAfter(id)
			s.putIdentity(id)
		}
	}
	s.revoke(RoleJoiner, string(RoleRM))
	s.revoke(RoleJoiner, string(RoleNM))
}

func (s *State) generationAfter(id *pb.Identity) uint64 {
	return max(id.GetGeneration()+1, s.generationFloor)
}

// ResultFiles returns the digests of the logs and outputs that are kept, in order. No other file
// outlasts an epoch.
func (s *State) ResultFiles() (digests []ids.Digest) {
	for _, p := range s.ended.all() {
		c := p.unpack()
		for _, f := range []*pb.StoredFile{c.Results.GetStdout(), c.Results.GetStderr(), c.Results.GetOutputs()} {
			if f != nil {
				digests = append(digests, ids.Digest(f.GetDigest()))
			}
		}
	}
	slices.Sort(digests)
	return slices.Compact(digests)
}
