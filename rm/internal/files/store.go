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

	"golang.org/x/sync/singleflight"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/plyard/plyard/rm/blobs"
	"github.com/plyard/plyard/rm/internal/dialer"
	"github.com/plyard/plyard/rm/internal/machine"
	"github.com/plyard/plyard/rm/replica"
	"github.com/plyard/plyard/rpc/ids"
	"github.com/plyard/plyard/rpc/resources"
)

const chunkBytes = 256 << 10

// Config holds a store's parts and limits.
type Config struct {
	Disk    *blobs.Store
	Machine *machine.Machine
	Log     *replica.Replica[error]
	Dialer  *dialer.Dialer
	Logger  *slog.Logger

	QuotaBytes   int64
	MinFreeBytes int64
}

// A Store is one replica's part of the file store. It is safe for concurrent use.
type Store struct {
	Config

	life    context.Context // A fetch goes on when whoever asked for it has left.
	fetches singleflight.Group
	synced  atomic.Bool

	mu            sync.Mutex
	incomingBytes int64
}

// New returns a store that works until ctx ends. Call Keep to have it follow the state.
func New(ctx context.Context, config Config) *Store { return &Store{Config: config, life: ctx} }

// reserve sets room aside for bytes that are on their way. Those that the state does not list yet
// also count against the quota.
func (s *Store) reserve(digest ids.Digest, size int64) (release func(), err error) {
	free, err := s.Disk.FreeBytes()
	if err != nil {
		return nil, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	state := s.Machine.State()
	_, listed := state.File(digest)
	switch used := state.FileBytes() + s.incomingBytes; {
	case !listed && used+size > s.QuotaBytes:
		return nil, status.Errorf(codes.ResourceExhausted, "%d more bytes would take the file store past its quota of %s, of which %d bytes are used: "+
			"wait for ended applications to be pruned, or raise --file-quota", size, mib(s.QuotaBytes), used)
	case free-s.incomingBytes-size < s.MinFreeBytes:
		return nil, status.Errorf(codes.ResourceExhausted, "a replica's disk is too full for %d more bytes: it has %s free, and must leave %s (--min-free-disk)",
			size, mib(free), mib(s.MinFreeBytes))
	}
	s.incomingBytes += size
	return func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.incomingBytes -= size
	}, nil
}

// CheckRoom returns an error once something else has used up half of the room that files leave to
// the log. What is left is for the work that was accepted.
func (s *Store) CheckRoom() error {
	free, err := s.Disk.FreeBytes()
	if err == nil && free < s.MinFreeBytes/2 {
		return status.Errorf(codes.ResourceExhausted, "this replica's disk is nearly full, so it accepts no applications: it has %s free, and needs %s",
			mib(free), mib(s.MinFreeBytes/2))
	}
	return err
}

func mib(bytes int64) string { return resources.FormatMiB(bytes >> 20) }

// read sends a listed file from an offset on, after fetching it if this replica lacks it.
func (s *Store) read(ctx context.Context, digest ids.Digest, offset int64, send func([]byte) error) error {
	if err := s.hold(ctx, digest); err != nil {
		return err
	}
	return s.readCopy(ctx, digest, offset, send)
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
