package files

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/plyard/plyard/rm/blobs"
	"github.com/plyard/plyard/rm/replica"
	"github.com/plyard/plyard/rpc/ids"
	pb "github.com/plyard/plyard/rpc/plyardv1"
)

// stallLimit is how long another daemon may send nothing. A frozen one closes no connection.
const stallLimit = 3 * time.Second

// A member is a replica of the current configuration.
type member struct {
	*pb.Replica
	voter, self bool
}

// members returns the replicas, the leader first, and how many voters make a quorum.
func (s *Store) members() (members []member, quorum int) {
	known, leader, voters := slices.Collect(s.Machine.State().Replicas()), s.Log.Status().Leader, 0
	for _, m := range s.Log.Members() {
		if m.Voter {
			voters++
		}
		i := slices.IndexFunc(known, func(r *pb.Replica) bool { return replica.ID(r.GetId()) == m.ID })
		if i < 0 {
			continue
		}
		place := len(members)
		if m.ID == leader {
			place = 0
		}
		members = slices.Insert(members, place, member{known[i], m.Voter, m.ID == s.Log.ID()})
	}
	return members, voters/2 + 1
}

// hold returns once this replica has a listed file. It fails with NOT_FOUND if a quorum lacks it,
// which shows that it was never stored, or is lost.
func (s *Store) hold(ctx context.Context, digest ids.Digest) error {
	for first := true; !s.Disk.Has(digest); first = false {
		select {
		case done := <-s.fetches.DoChan(string(digest), func() (any, error) { return nil, s.fetch(digest) }):
			// A fetch that was under way may have looked before the file was there.
			if done.Err == nil || !done.Shared || !first {
				return done.Err
			}
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}

func (s *Store) fetch(digest ids.Digest) error {
	size, listed := s.Machine.State().File(digest)
	if !listed {
		return status.Errorf(codes.NotFound, "file %s is no longer kept", digest)
	}
	release, err := s.reserve(digest, size, s.forAcceptedWork())
	if err != nil {
		return err
	}
	defer release()
	err = s.fromPeers(digest, func(peer *pb.Replica) (bool, error) {
		err := s.copyFrom(peer, digest, size)
		return errors.Is(err, blobs.ErrDiskFull), err
	})
	if s.Disk.Has(digest) {
		return nil // It may have been uploaded meanwhile.
	}
	return err
}

// fromPeers tries one replica after another for a file, until a try succeeds or its failure is final.
func (s *Store) fromPeers(digest ids.Digest, try func(*pb.Replica) (final bool, err error)) error {
	members, quorum := s.members()
	var lacking int
	var failures []string
	for _, m := range members {
		final, err := false, status.Error(codes.NotFound, blobs.ErrNotFound.Error())
		if !m.self {
			final, err = try(m.Replica)
		}
		if err == nil || final {
			return err
		}
		if m.voter && status.Code(err) == codes.NotFound {
			lacking++
		}
		failures = append(failures, fmt.Sprintf("%s: %s", m.GetName(), status.Convert(err).Message()))
	}
	code := codes.Unavailable
	if lacking >= quorum {
		code = codes.NotFound
	}
	return status.Errorf(code, "no replica in reach has file %s (%s)", digest, strings.Join(failures, "; "))
}

func (s *Store) copyFrom(peer *pb.Replica, digest ids.Digest, size int64) error {
	conn, err := s.Dialer.Replica(peer)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(s.life)
	defer cancel()
	stalled := time.AfterFunc(stallLimit, cancel)
	defer stalled.Stop()
	stream, err := pb.NewPeerFileServiceClient(conn).CopyFile(ctx, &pb.CopyFileRequest{Digest: string(digest)})
	if err != nil {
		return err
	}
	pending, err := s.Disk.Receive(&chunkReader{next: func() ([]byte, error) {
		stalled.Reset(stallLimit)
		defer stalled.Stop() // This replica's own disk may be slow.
		part, err := stream.Recv()
		return part.GetData(), err
	}}, digest, size)
	if err != nil {
		return err
	}
	return pending.Commit()
}
