// Package files is the cluster's file store: staged files, logs and outputs, kept on every replica's
// disk. The state lists what the store must hold, and each replica makes its disk match that list.
//
// A file is listed before any replica keeps it, and deleted only where it is no longer listed, so
// an upload and a sweep cannot undo each other. Nobody is told that a file is stored until most
// voters hold it.
package files

import (
	"context"
	"crypto/sha256"
	"errors"
	"io"
	"log/slog"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/singleflight"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/plyard/plyard/fsm"
	"github.com/plyard/plyard/rm/blobs"
	"github.com/plyard/plyard/rm/internal/dialer"
	"github.com/plyard/plyard/rm/internal/machine"
	"github.com/plyard/plyard/rm/replica"
	"github.com/plyard/plyard/rpc/ids"
)

const chunkBytes = 256 << 10

// Config holds a store's parts and limits.
type Config struct {
	Name    ids.Replica
	Disk    *blobs.Store
	Machine *machine.Machine
	Log     *replica.Replica[error]
	Dialer  *dialer.Dialer
	Logger  *slog.Logger

	QuotaBytes     int64
	MinFreeBytes   int64
	UserQuotaBytes int64 // 0 means none.
	UploadTimeout  time.Duration
}

// A Store is one replica's part of the file store. It is safe for concurrent use.
type Store struct {
	Config

	life    context.Context // A fetch goes on when whoever asked for it has left.
	fetches singleflight.Group
	synced  atomic.Bool
	probing atomic.Bool
	behind  atomic.Pointer[string]  // why Keep's last pass failed
	refused atomic.Pointer[refusal] // the last result that found no room

	mu            sync.Mutex
	incomingBytes int64
	incomingFrom  map[fsm.Caller]int64 // What users are uploading, to count against their quotas.
}

// New returns a store that works until ctx ends. Call Keep to have it follow the state.
func New(ctx context.Context, config Config) *Store {
	return &Store{Config: config, life: ctx, incomingFrom: map[fsm.Caller]int64{}}
}

// read sends a listed file from an offset on, after fetching it if this replica lacks it and has room.
func (s *Store) read(ctx context.Context, digest ids.Digest, offset int64, send func([]byte) error) error {
	done := s.mindDisk(ctx)
	err := s.hold(ctx, digest)
	if done(); lacksRoom(err) {
		return s.relay(ctx, digest, offset, send)
	} else if err != nil {
		return err
	}
	return s.readCopy(ctx, digest, offset, send)
}

// readSound is read for a reader that cannot take back what it has been sent, or check it.
func (s *Store) readSound(ctx context.Context, digest ids.Digest, offset int64, send func([]byte) error) error {
	// A copy that fails this is dropped, so the second read fetches another, which is verified on its way.
	if err := s.read(ctx, digest, 0, func([]byte) error { return nil }); err != nil && status.Code(err) != codes.DataLoss {
		return err
	}
	return s.read(ctx, digest, offset, send)
}

// Open returns a sound copy of a listed file. It fails with NOT_FOUND if the cluster no longer has it.
func (s *Store) Open(ctx context.Context, digest ids.Digest) (file *os.File, err error) {
	// Unlike read, this fails for want of room: a file that is only relayed would be taken for lost.
	if err = s.hold(ctx, digest); err == nil {
		err = s.readCopy(ctx, digest, 0, func([]byte) error { return nil })
	}
	if status.Code(err) == codes.DataLoss {
		err = s.hold(ctx, digest)
	}
	if err == nil {
		file, err = s.Disk.Open(digest)
	}
	if errors.Is(err, blobs.ErrNotFound) {
		return nil, status.Errorf(codes.NotFound, "file %s is no longer kept", digest)
	}
	return file, err
}

// readCopy sends this replica's copy. One that is read from its start is verified before its last
// chunk leaves, and a corrupt one is dropped, to be fetched anew.
func (s *Store) readCopy(ctx context.Context, digest ids.Digest, offset int64, send func([]byte) error) error {
	file, err := s.Disk.Open(digest)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	hash, whole := sha256.New(), offset == 0
	for left := max(info.Size()-offset, 0); ; {
		chunk := make([]byte, min(left, chunkBytes)) // gRPC may keep what it is sent.
		if _, err := file.ReadAt(chunk, offset); err != nil && !errors.Is(err, io.EOF) {
			return err
		}
		hash.Write(chunk)
		offset, left = offset+int64(len(chunk)), left-int64(len(chunk))
		if left == 0 && whole && ids.NewDigest(hash.Sum(nil)) != digest {
			return s.dropCorrupt(digest, file)
		}
		if len(chunk) == 0 || ctx.Err() != nil {
			return ctx.Err()
		}
		if err := send(chunk); err != nil {
			return err
		}
	}
}

func (s *Store) dropCorrupt(digest ids.Digest, file *os.File) error {
	s.Logger.Error("a stored file is corrupt; dropping it, to fetch it from another replica", "path", file.Name())
	if err := s.Disk.Remove(digest); err != nil {
		return err
	}
	return status.Errorf(codes.DataLoss, "a replica's copy of file %s was corrupt and has been dropped: try again, to read another", digest)
}

// A chunkReader reads the bytes of a stream's messages.
type chunkReader struct {
	next func() ([]byte, error)
	rest []byte
}

func (r *chunkReader) Read(p []byte) (n int, err error) {
	for len(r.rest) == 0 && err == nil {
		r.rest, err = r.next()
	}
	n = copy(p, r.rest)
	r.rest = r.rest[n:]
	return n, err
}
