package files

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/plyard/plyard/rm/replica"
	"github.com/plyard/plyard/rpc/ids"
	"github.com/plyard/plyard/rpc/leader"
	pb "github.com/plyard/plyard/rpc/plyardv1"
)

// Secure returns once a quorum holds a file that this replica's state lists. The other replicas go
// on fetching it. It fails with NOT_FOUND if the file's upload never finished.
func (s replicated) Secure(ctx context.Context, digest ids.Digest) error {
	defer s.mindDisk(ctx)()
	// The others copy from here, and would each look for it in vain.
	own := s.hold(ctx, digest)
	if own != nil && !lacksRoom(own) { // Without room here, the others may still make a quorum.
		return own
	}
	members, quorum := s.members()
	request := &pb.HoldFileRequest{Digest: string(digest), Index: s.Machine.State().Index()}
	s.Log.Announce() // They wait for that index.
	return s.askQuorum(ctx, members, quorum, own, "too few replicas could store file "+string(digest), func(ctx context.Context, peer pb.PeerFileServiceClient) error {
		_, err := peer.HoldFile(ctx, request)
		return err
	})
}

// SecureWithout returns once every file is held by a quorum of the voters that a removal would leave.
func (s replicated) SecureWithout(ctx context.Context, leaving replica.ID) error {
	return s.askRemaining(ctx, leaving, s.holdAll(ctx))
}

// askRemaining asks the voters that a removal would leave to hold all. own is how that went on this replica.
func (s *Store) askRemaining(ctx context.Context, leaving replica.ID, own error) error {
	members, _ := s.members()
	members = slices.DeleteFunc(members, func(m member) bool { return !m.voter || replica.ID(m.GetId()) == leaving })
	if len(members) == 0 {
		return status.Error(codes.FailedPrecondition, "it is the only voter")
	}
	request, quorum := &pb.HoldAllFilesRequest{Index: s.Machine.State().Index()}, len(members)/2+1
	failure := fmt.Sprintf("%d of the %d voters that would remain must be running, with every file, or the quorum is lost", quorum, len(members))
	return s.askQuorum(ctx, members, quorum, own, failure, func(ctx context.Context, peer pb.PeerFileServiceClient) error {
		_, err := peer.HoldAllFiles(ctx, request)
		return err
	})
}

// askQuorum returns as soon as enough voters have done a thing, or too many have failed to. own is how
// it went on this replica, if that is among them.
func (s *Store) askQuorum(ctx context.Context, members []member, missing int, own error, failure string, ask func(context.Context, pb.PeerFileServiceClient) error) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	type answer struct {
		from string
		err  error
	}
	answers, asked := make(chan answer, len(members)), 0
	for _, m := range members {
		switch {
		case !m.voter:
		case m.self:
			asked++
			answers <- answer{m.GetName(), own}
		default:
			asked++
			go func() {
				conn, err := s.Dialer.Replica(m.Replica)
				if err == nil {
					err = ask(ctx, pb.NewPeerFileServiceClient(conn))
				}
				answers <- answer{m.GetName(), err}
			}()
		}
	}
	code := codes.Unavailable
	var reasons []string
	for ; missing > 0 && asked >= missing; asked-- {
		if a := <-answers; a.err == nil {
			missing--
		} else if own != nil && status.Code(a.err) == codes.NotFound {
			return a.err
		} else if reasons = append(reasons, a.from+": "+leader.Describe(a.err)); lacksRoom(a.err) {
			code = codes.ResourceExhausted
		}
	}
	if missing > 0 {
		return status.Errorf(code, "%s (%s)", failure, strings.Join(reasons, "; "))
	}
	return nil
}
