package files

import (
	"context"
	"fmt"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/plyard/plyard/fsm"
	"github.com/plyard/plyard/rm/internal/access"
	"github.com/plyard/plyard/rpc/auth"
	"github.com/plyard/plyard/rpc/ids"
	pb "github.com/plyard/plyard/rpc/plyardv1"
)

// chargeUser counts an upload against its user's staging quota until refund, by when the state
// counts it or it has failed. Admins and nodes have no such quota.
func (s *Store) chargeUser(ctx context.Context, digest ids.Digest, size int64) (refund func(), err error) {
	if s.UserQuotaBytes <= 0 || auth.Caller(ctx).Role != auth.RoleUser {
		return func() {}, nil
	}
	user := access.Caller(ctx)
	if size > s.UserQuotaBytes {
		return nil, status.Errorf(codes.ResourceExhausted, "its %s are more than a user's whole staging quota of %s (--user-staging-quota): ask an admin to raise that",
			amount(size), amount(s.UserQuotaBytes))
	}
	s.mu.Lock()
	state, incoming := s.Machine.State(), s.incomingFrom[user]
	used, more := state.StagedBytes(user)+incoming, size
	if state.Staged(user, digest) && incoming == 0 {
		more = 0 // It is counted already. Only one upload at a time gets this benefit, as each takes disk.
	}
	fits := more == 0 || used+more <= s.UserQuotaBytes
	if fits {
		s.incomingFrom[user] += size
	}
	s.mu.Unlock()
	if !fits {
		return nil, status.Errorf(codes.ResourceExhausted, "%s has no room for %s more, with %s staged of a quota of %s (--user-staging-quota): try again %s",
			user, amount(size), amount(used), amount(s.UserQuotaBytes), whenRoomComes(state, user, incoming))
	}
	return func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		if s.incomingFrom[user] -= size; s.incomingFrom[user] == 0 {
			delete(s.incomingFrom, user)
		}
	}, nil
}

func whenRoomComes(state *fsm.State, user fsm.Caller, incoming int64) string {
	if at, ok := state.NextLapse(user); ok {
		return fmt.Sprintf("in %s, when the first file that no live application needs is dropped", max(at-state.Now().Clock, time.Second).Round(time.Second))
	}
	if incoming > 0 {
		return "when the uploads under way have ended"
	}
	return "when an application that needs those files has ended"
}

// A pacedUpload fails unless each chunk's worth of bytes arrives within the timeout, so that a
// caller who stalls or trickles gives back the room set aside for it. Only time spent waiting for
// the caller counts, not that for this replica's disk.
type pacedUpload struct {
	pb.FileService_UploadFileServer
	timeout time.Duration

	waited time.Duration
	bytes  int
}

// Recv must not be called again after an error.
func (u *pacedUpload) Recv() (*pb.UploadFileRequest, error) {
	var part *pb.UploadFileRequest
	arrived, began := make(chan error, 1), time.Now()
	go func() { // At the latest it ends with the handler, which closes the stream.
		var err error
		part, err = u.FileService_UploadFileServer.Recv()
		arrived <- err
	}()
	select {
	case err := <-arrived:
		u.waited += time.Since(began)
		if u.bytes += len(part.GetData()); u.bytes >= chunkBytes {
			u.waited, u.bytes = 0, 0
		}
		if err != nil || u.waited < u.timeout {
			return part, err
		}
	case <-u.Context().Done():
		return nil, u.Context().Err()
	case <-time.After(u.timeout - u.waited):
	}
	return nil, tooSlowError(u.timeout)
}

// A tooSlowError holds the timeout that an upload has missed.
type tooSlowError time.Duration

func (e tooSlowError) Error() string {
	return fmt.Sprintf("it brought less than %dKiB in %s (--upload-timeout)", chunkBytes>>10, time.Duration(e))
}

func (tooSlowError) Unwrap() error { return context.DeadlineExceeded }
