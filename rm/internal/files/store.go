// Package files is the cluster's file store: staged files, logs and outputs, kept on every replica's
// disk or in a store that they share. The state lists what must be held, and the rest is deleted.
//
// A file is listed before it is kept anywhere, and deleted only where it is no longer listed, so an
// upload and a sweep cannot undo each other. Nobody is told that a file is stored until most voters
// hold it, or the shared store does.
package files

import (
	"context"
	"io"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"
	"golang.org/x/sync/singleflight"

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
	Shared  *blobs.Shared // Nil keeps the files on the replicas' disks.
	Machine *machine.Machine
	Log     *replica.Replica[error]
	Dialer  *dialer.Dialer
	Logger  *slog.Logger

	QuotaBytes     int64
	MinFreeBytes   int64
	UserQuotaBytes int64 // 0 means none.
	UploadTimeout  time.Duration
}

// A keeper is where the bytes of listed files are.
type keeper interface {
	// Keep makes what is held match the state's list, until the store's context ends.
	Keep()
	// Sync reports whether this replica is ready to vote, as far as files go.
	Sync() bool
	// Secure returns once a file would outlast this replica. It fails with NOT_FOUND if the file's
	// upload never finished.
	Secure(ctx context.Context, digest ids.Digest) error
	// SecureWithout returns once the cluster can do without a replica.
	SecureWithout(ctx context.Context, leaving replica.ID) error
	// Open returns a sound copy of a file. It fails with NOT_FOUND if the cluster no longer has it.
	Open(ctx context.Context, digest ids.Digest) (io.ReadCloser, error)

	// An upload goes through these in turn. If the file is there already, it skips put.
	ready(ctx context.Context) error
	has(ctx context.Context, digest ids.Digest) bool
	put(ctx context.Context, digest ids.Digest, upload *blobs.Pending) error
	spread(ctx context.Context, digest ids.Digest) error

	// read sends a file from an offset on.
	read(ctx context.Context, digest ids.Digest, offset int64, send func([]byte) error) error
	// readSound is read for a reader that cannot take back what it has been sent, or check it.
	readSound(ctx context.Context, digest ids.Digest, offset int64, send func([]byte) error) error
	// holdAll returns once this replica has its part of every file.
	holdAll(ctx context.Context) error
}

// A Store is one replica's part of the file store. It is safe for concurrent use.
type Store struct {
	Config
	keeper

	life    context.Context // A fetch goes on when whoever asked for it has left.
	fetches singleflight.Group
	synced  atomic.Bool
	probing atomic.Bool
	behind  atomic.Pointer[string]  // why Keep's last pass failed
	refused atomic.Pointer[refusal] // the last result that found no room

	unreachable atomic.Pointer[string] // why the shared store failed its last check

	mu            sync.Mutex
	incomingBytes int64
	incomingFrom  map[fsm.Caller]int64 // What users are uploading, to count against their quotas.
}

// New returns a store that works until ctx ends. Call Keep to have it follow the state.
func New(ctx context.Context, config Config) *Store {
	s := &Store{Config: config, life: ctx, incomingFrom: map[fsm.Caller]int64{}}
	if s.keeper = (replicated{s}); config.Shared != nil {
		s.keeper = &shared{Store: s, puts: semaphore.NewWeighted(putsAtOnce)}
	}
	return s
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
