package files

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/plyard/plyard/rm/blobs"
	"github.com/plyard/plyard/rm/replica"
	"github.com/plyard/plyard/rpc/ids"
	pb "github.com/plyard/plyard/rpc/plyardv1"
	"github.com/plyard/plyard/rpc/resources"
	"github.com/plyard/plyard/rpc/wait"
)

// slowWork is how long a leader works on a file before it doubts its disk.
const slowWork = time.Second

// An allowance says how far bytes may fill the store and the disk.
type allowance struct{ quotaBytes, minFreeBytes int64 }

// forNewWork stops short of forAcceptedWork, so that no user's files leave running jobs without
// room for their logs and outputs.
func (s *Store) forNewWork() allowance {
	return allowance{s.QuotaBytes - s.QuotaBytes/8, s.MinFreeBytes}
}

// forAcceptedWork leaves the rest of the disk to the Raft log.
func (s *Store) forAcceptedWork() allowance { return allowance{s.QuotaBytes, s.MinFreeBytes / 2} }

// reserve sets room aside for bytes that are on their way. Those that the state does not list yet
// also count against the quota.
func (s *Store) reserve(digest ids.Digest, size int64, allowed allowance) (release func(), err error) {
	free, err := s.Disk.FreeBytes()
	if err != nil {
		return nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	state := s.Machine.State()
	_, listed := state.File(digest)
	switch used := state.FileBytes() + s.incomingBytes; {
	case !listed && used+size > allowed.quotaBytes:
		return nil, status.Errorf(codes.ResourceExhausted, "the file store has no room for %s more: it holds %s, and takes this kind of file up to %s of its quota of %s; "+
			"wait for ended applications to be pruned, or raise --file-quota", amount(size), amount(used), amount(allowed.quotaBytes), amount(s.QuotaBytes))
	case free-s.incomingBytes-size < allowed.minFreeBytes:
		return nil, status.Errorf(codes.ResourceExhausted, "the disk of %s is too full for %s more: it has %s free, and must leave %s (see --min-free-disk)",
			s.Name, amount(size), amount(free), amount(allowed.minFreeBytes))
	}
	s.incomingBytes += size
	return func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.incomingBytes -= size
	}, nil
}

func lacksRoom(err error) bool {
	return status.Code(err) == codes.ResourceExhausted || errors.Is(err, blobs.ErrDiskFull)
}

// shortage says that this replica's disk has no room for a new file of some size, or is empty.
func (s *Store) shortage(size int64) string {
	free, err := s.Disk.FreeBytes()
	switch {
	case err != nil:
		return err.Error()
	case free <= s.MinFreeBytes:
		return fmt.Sprintf("its disk is nearly full: it has %s free, and is to leave %s (--min-free-disk)", amount(free), amount(s.MinFreeBytes))
	case free-size < s.MinFreeBytes:
		return fmt.Sprintf("its disk is too full for %s more: it has %s free, and is to leave %s (--min-free-disk)", amount(size), amount(free), amount(s.MinFreeBytes))
	}
	return ""
}

// CheckRoom returns an error if the leader's disk has no room for the results of one more application.
func (s *Store) CheckRoom(ctx context.Context) error {
	if err := s.makeWay(ctx, 0); err != nil {
		return err
	}
	free, err := s.Disk.FreeBytes()
	if needed := s.forAcceptedWork().minFreeBytes; err == nil && free < needed {
		return status.Errorf(codes.ResourceExhausted, "the disk of the leader, %s, is too full to accept applications: it has %s free, and needs %s",
			s.Name, amount(free), amount(needed))
	}
	return err
}

// makeWay has a leader that is short of room hand over to a replica that is not, so that one full
// disk refuses nothing. The error then sends the caller to the successor. If the hand-over fails, as
// it does while the log waits for room too, the caller is to try again: this leader soon steps aside.
func (s *Store) makeWay(ctx context.Context, size int64) error {
	shortage := s.shortage(size)
	if shortage == "" {
		return nil
	}
	var again error
	members, _ := s.members()
	for _, m := range members {
		if m.voter && !m.self && s.hasRoom(ctx, m.Replica, size) {
			s.Logger.Warn("handing over to a replica with more room", "to", m.GetName(), "why", shortage)
			// Success ends the term, and with it ctx.
			err := s.Log.Transfer(context.WithoutCancel(ctx), replica.ID(m.GetId()))
			if err == nil {
				return replica.ErrNotLeader
			}
			again = status.Errorf(codes.Unavailable, "the leader, %s, is short of disk space, and has yet to hand over: %v", s.Name, err)
		}
	}
	return cmp.Or(ctx.Err(), again)
}

func (s *Store) hasRoom(ctx context.Context, peer *pb.Replica, size int64) bool {
	conn, err := s.Dialer.Replica(peer)
	if err != nil {
		return false
	}
	ctx, cancel := context.WithTimeout(metadata.AppendToOutgoingContext(ctx, roomForKey, strconv.FormatInt(size, 10)), stallLimit)
	defer cancel()
	report, err := pb.NewClusterServiceClient(conn).GetReplicaStatus(ctx, &pb.GetReplicaStatusRequest{})
	// Asked in this way, a follower warns of nothing but its disk.
	return err == nil && len(report.GetWarnings()) == 0 && report.GetProblem() == ""
}

// mindDisk has the leader write to its log while work on a file takes long. A stalled disk holds
// that work before it proposes anything, and a leader steps aside only when it cannot commit.
func (s *Store) mindDisk(ctx context.Context) (done func()) {
	working, done := context.WithCancel(ctx)
	go func() {
		for wait.For(working, slowWork) {
			if s.probing.CompareAndSwap(false, true) { // One probe serves all the work under way.
				_ = s.Log.Probe(working) // A failure is for the log to act on.
				wait.For(working, slowWork)
				s.probing.Store(false)
			}
		}
	}()
	return done
}

func amount(bytes int64) string {
	if bytes < 1<<20 {
		return fmt.Sprintf("%d bytes", bytes)
	}
	return resources.FormatMiB(bytes >> 20)
}
