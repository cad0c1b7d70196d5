package files

import (
	"cmp"
	"context"
	"iter"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/plyard/plyard/rpc/ids"
	"github.com/plyard/plyard/rpc/wait"
)

// A pass looks at every file, so passes are spaced to take a small share of a core.
const (
	shortestRest = 2 * time.Second
	restFactor   = 20
	longestRest  = time.Minute // also finds copies that were dropped as corrupt
	catchUpPoll  = 10 * time.Millisecond
)

// syncRounds bounds Sync where uploads never pause.
const syncRounds = 10

// Sync fetches what the state lists now, and what it comes to list meanwhile, and reports whether
// this replica holds it all. It leaves the bulk to Keep, and says no until Keep has made a pass.
func (s replicated) Sync() bool {
	seen := map[ids.Digest]bool{}
	for round := 0; s.synced.Load() && round < syncRounds; round++ {
		var news []ids.Digest
		for digest := range s.Machine.State().Files() {
			if !seen[digest] {
				seen[digest], news = true, append(news, digest)
			}
		}
		if len(news) == 0 {
			break
		}
		if s.holdEach(s.life, slices.Values(news)) != nil {
			s.synced.Store(false)
		}
	}
	return s.synced.Load()
}

// Keep makes the disk match the state's list, until the store's context ends.
func (s replicated) Keep() {
	// While the log is replayed, the state is older than the disk, and would have good files swept.
	for !s.Log.CaughtUp() {
		if !wait.For(s.life, catchUpPoll) {
			return
		}
	}
	changes := s.Machine.WatchFiles()
	defer changes.Close()
	for failing := false; ; {
		began := time.Now()
		err := s.pass()
		if err == nil {
			s.synced.Store(true)
		} else if !failing && s.life.Err() == nil {
			s.Logger.Warn("cannot bring this replica's files up to date; trying again", "error", status.Convert(err).Message())
		}
		if failing = err != nil; failing {
			s.behind.Store(new(status.Convert(err).Message()))
		} else {
			s.behind.Store(nil)
		}
		if !wait.For(s.life, min(max(shortestRest, restFactor*time.Since(began)), longestRest)) {
			return
		}
		if !failing && s.synced.Load() {
			idle, cancel := context.WithTimeout(s.life, longestRest)
			_ = changes.Wait(idle) // Either way, another pass is due.
			cancel()
		}
	}
}

// pass sweeps first, to make room.
func (s replicated) pass() error {
	_, err := s.Disk.Sweep(func(digest ids.Digest) bool {
		_, listed := s.Machine.State().File(digest)
		return listed
	})
	return cmp.Or(s.holdAll(s.life), err)
}

func (s replicated) holdAll(ctx context.Context) error {
	return s.holdEach(ctx, func(yield func(ids.Digest) bool) {
		for digest := range s.Machine.State().Files() {
			if !yield(digest) {
				return
			}
		}
	})
}

func (s replicated) holdEach(ctx context.Context, digests iter.Seq[ids.Digest]) error {
	return fetchEach(ctx, digests, s.Disk.Has, s.hold)
}

// fetchesAtOnce hides the round trips and syncs that are nearly all of the cost of a small file, as
// most logs are. One at a time, a newcomer may never catch up with a busy cluster.
const fetchesAtOnce = 16

// fetchEach fetches what it can, and returns the first thing that went wrong.
func fetchEach(ctx context.Context, digests iter.Seq[ids.Digest], has func(ids.Digest) bool, fetch func(context.Context, ids.Digest) error) error {
	var fetches errgroup.Group
	fetches.SetLimit(fetchesAtOnce)
	for digest := range digests {
		if ctx.Err() != nil {
			break
		} else if has(digest) {
			continue
		}
		fetches.Go(func() error {
			// A file that nobody has is one whose upload was cut off. Its lease runs out.
			if err := fetch(ctx, digest); status.Code(err) != codes.NotFound {
				return err
			}
			return nil
		})
	}
	failure := fetches.Wait()
	return cmp.Or(ctx.Err(), failure)
}
