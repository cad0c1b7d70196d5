package files

import (
	"context"
	"crypto/sha256"
	"errors"
	"io"
	"io/fs"
	"sync"
	"syscall"

	"golang.org/x/sync/semaphore"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/plyard/plyard/rm/blobs"
	"github.com/plyard/plyard/rm/replica"
	"github.com/plyard/plyard/rpc/auth"
	"github.com/plyard/plyard/rpc/ids"
	"github.com/plyard/plyard/rpc/storage"
)

// putsAtOnce bounds the leader's memory, as each write to S3 holds a part of up to 8 MiB.
const putsAtOnce = 32

// shared keeps one copy of each file, in a folder or a bucket that every replica reaches. An upload
// passes over the leader's disk, since it is verified before it is listed, and listed before it is stored.
type shared struct {
	*Store
	// corrupt holds the names that were read with the wrong bytes, for the next upload to replace.
	// There is no other copy, so one bad read must not delete anything.
	corrupt sync.Map
	puts    *semaphore.Weighted
}

// find returns the name and size of a listed file.
func (s *shared) find(digest ids.Digest) (blobs.Name, int64, error) {
	state := s.Machine.State()
	size, listed := state.File(digest)
	if !listed {
		return blobs.Name{}, 0, status.Errorf(codes.NotFound, "file %s is no longer kept", digest)
	}
	return blobs.Name{Epoch: state.Epoch(), Digest: digest, Since: state.FileSince(digest)}, size, nil
}

// check asks whether the store is there, and keeps the answer for the replica's status.
func (s *shared) check(ctx context.Context) error {
	err := s.Shared.Check(ctx)
	switch {
	case errors.Is(ctx.Err(), context.Canceled):
	case err == nil:
		if s.unreachable.Swap(nil) != nil {
			s.Logger.Info("the file store is back")
		}
	case s.unreachable.Swap(new(err.Error())) == nil:
		s.Logger.Warn("cannot use the file store; trying again", "error", err)
	}
	return err
}

// A storeError is the shared store's failure, which is no caller's fault and may pass.
type storeError struct {
	code  codes.Code
	cause error
}

func (e storeError) Error() string {
	return "the cluster cannot use its file store: " + e.cause.Error()
}

func (e storeError) GRPCStatus() *status.Status { return status.New(e.code, e.Error()) }

// trouble has nodes and masters try again. A person is told: the store has been waited for already,
// and a client repeats a call for ever if a leader that lives takes long to find it UNAVAILABLE.
func trouble(ctx context.Context, err error) error {
	if err == nil || ctx.Err() != nil {
		return ctx.Err()
	}
	if role := auth.Caller(ctx).Role; role == auth.RoleUser || role == auth.RoleAdmin {
		return storeError{codes.FailedPrecondition, err}
	}
	return storeError{codes.Unavailable, err}
}

// cannotStore is trouble for an upload. A node would wait for good after UNAVAILABLE, and with it
// the container's ending. This way it waits as long as it does for room.
func cannotStore(ctx context.Context, err error) error {
	full := errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT)
	if err != nil && ctx.Err() == nil && (full || auth.Caller(ctx).Role == auth.RoleNM) {
		return storeError{codes.ResourceExhausted, err}
	}
	return trouble(ctx, err)
}

// ready spares the bytes and the log entry of an upload that is bound to fail.
func (s *shared) ready(ctx context.Context) error {
	if s.unreachable.Load() == nil {
		return nil
	}
	return cannotStore(ctx, s.check(ctx))
}

func (s *shared) has(ctx context.Context, digest ids.Digest) bool {
	return s.Secure(ctx, digest) == nil
}

func (s *shared) put(ctx context.Context, digest ids.Digest, upload *blobs.Pending) error {
	name, _, err := s.find(digest)
	if err != nil {
		return err
	}
	if err := s.puts.Acquire(ctx, 1); err != nil {
		return err
	}
	defer s.puts.Release(1)
	if err = s.check(ctx); err == nil {
		err = s.Shared.Put(ctx, name, upload.Content())
	}
	if err == nil {
		s.corrupt.Delete(name)
	}
	return cannotStore(ctx, err)
}

func (s *shared) spread(context.Context, ids.Digest) error { return nil }

func (s *shared) Secure(ctx context.Context, digest ids.Digest) error {
	name, size, err := s.find(digest)
	if err != nil {
		return err
	}
	if s.unreachable.Load() != nil {
		if err := s.check(ctx); err != nil {
			return trouble(ctx, err)
		}
	}
	_, corrupt := s.corrupt.Load(name)
	if has, err := s.Shared.Has(ctx, name, size); err != nil || has && !corrupt {
		return trouble(ctx, err)
	}
	return status.Errorf(codes.NotFound, "the file store does not have file %s", digest)
}

func (s *shared) Sync() bool { return true }

// SecureWithout has no file to see to, but the quorum that remains must still be there.
func (s *shared) SecureWithout(ctx context.Context, leaving replica.ID) error {
	return s.askRemaining(ctx, leaving, nil)
}

func (s *shared) holdAll(context.Context) error { return nil }

// open reads a file from an offset on.
func (s *shared) open(ctx context.Context, name blobs.Name, size, offset int64) (io.ReadCloser, error) {
	r, err := s.Shared.Open(ctx, name, size, offset)
	if !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, storage.ErrChanged) {
		return r, trouble(ctx, err)
	}
	switch has, checkErr := s.Shared.Has(ctx, name, size); {
	case checkErr != nil:
		return nil, trouble(ctx, checkErr)
	case has:
		return nil, trouble(ctx, err)
	case errors.Is(err, fs.ErrNotExist):
		return nil, status.Errorf(codes.NotFound, "the file store does not have file %s", name.Digest)
	default:
		return nil, s.foundCorrupt(name)
	}
}

func (s *shared) foundCorrupt(name blobs.Name) error {
	if _, known := s.corrupt.LoadOrStore(name, true); !known {
		s.Logger.Error("a stored file is corrupt", "path", s.Shared.Path(name))
	}
	return status.Errorf(codes.DataLoss, "file %s is corrupt in the file store", name.Digest)
}

// read verifies a file that is read from its start before its last chunk leaves.
func (s *shared) read(ctx context.Context, digest ids.Digest, offset int64, send func([]byte) error) error {
	name, size, err := s.find(digest)
	if err != nil {
		return err
	}
	r, err := s.open(ctx, name, size, offset)
	if err != nil {
		return err
	}
	defer r.Close()
	hash := sha256.New()
	for left := size - offset; left > 0; {
		chunk := make([]byte, min(left, chunkBytes)) // gRPC may keep what it is sent.
		if _, err := io.ReadFull(r, chunk); err != nil {
			return trouble(ctx, err)
		}
		hash.Write(chunk)
		if left -= int64(len(chunk)); left == 0 && offset == 0 && ids.NewDigest(hash.Sum(nil)) != digest {
			return s.foundCorrupt(name)
		}
		if err := send(chunk); err != nil {
			return err
		}
	}
	return nil
}

func (s *shared) readSound(ctx context.Context, digest ids.Digest, offset int64, send func([]byte) error) error {
	if size, _ := s.Machine.State().File(digest); offset > 0 || size > chunkBytes {
		if err := s.read(ctx, digest, 0, func([]byte) error { return nil }); err != nil {
			return err
		}
	}
	return s.read(ctx, digest, offset, send)
}

func (s *shared) Open(ctx context.Context, digest ids.Digest) (io.ReadCloser, error) {
	if err := s.read(ctx, digest, 0, func([]byte) error { return nil }); status.Code(err) == codes.DataLoss {
		return nil, status.Error(codes.NotFound, status.Convert(err).Message())
	} else if err != nil {
		return nil, err
	}
	name, size, err := s.find(digest)
	if err != nil {
		return nil, err
	}
	return s.open(ctx, name, size, 0)
}
