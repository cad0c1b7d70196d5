package files

import (
	"cmp"
	"context"
	"iter"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/plyard/plyard/fsm"
	"github.com/plyard/plyard/rm/blobs"
	"github.com/plyard/plyard/rm/replica"
	"github.com/plyard/plyard/rpc/wait"
)

const (
	checkEvery = 5 * time.Second
	// checkTimeout is how long the store may take to show that it is there, before the status warns.
	checkTimeout = 5 * time.Second
	// listEvery is how often a leader looks for files that nobody saw leave the list, as when an
	// upload outlasted its leader.
	listEvery = time.Hour
)

// Keep watches over the store and, while this replica leads, deletes what the state no longer lists.
// Any replica could do that safely, however far behind it is; one is enough.
func (s *shared) Keep() {
	var swept *fsm.State // What the store has been made to match, under this leadership.
	var listed, began time.Time
	var took time.Duration
	for failing := false; ; {
		checking, cancel := context.WithTimeout(s.life, checkTimeout)
		state, unreachable := s.Machine.State(), s.check(checking)
		switch cancel(); {
		case unreachable != nil:
		case s.Log.Status().State != replica.Leader || state.Epoch() == 0:
			swept = nil
			s.behind.Store(nil)
		case time.Since(began) >= min(restFactor*took, longestRest):
			began = time.Now()
			if time.Since(listed) >= listEvery {
				swept = nil
			}
			err := s.sweep(s.life, swept, state)
			if took = time.Since(began); err == nil {
				if swept == nil {
					listed = began
				}
				swept = state
				s.behind.Store(nil)
			} else if s.behind.Store(new(err.Error())); !failing && s.life.Err() == nil {
				s.Logger.Warn("cannot delete old files from the file store; trying again", "error", err)
			}
			failing = err != nil
		}
		if !wait.For(s.life, checkEvery) {
			return
		}
	}
}

// sweep deletes the files of an earlier state that now is done with. With no earlier state, it
// looks at all that the store holds.
func (s *shared) sweep(ctx context.Context, earlier, now *fsm.State) (err error) {
	candidates := namesIn(earlier)
	if earlier == nil {
		candidates, err = s.Shared.Names(ctx, now.Epoch()), s.Shared.DropDrafts(ctx, now.Epoch())
	}
	removals, ctx := errgroup.WithContext(ctx)
	removals.SetLimit(fetchesAtOnce)
	for name, listErr := range candidates {
		if err = cmp.Or(err, listErr); listErr == nil && ctx.Err() == nil && now.FileDropped(name.Digest, name.Since) {
			removals.Go(func() error { return s.Shared.Remove(ctx, name) })
		}
	}
	return cmp.Or(removals.Wait(), err)
}

func namesIn(state *fsm.State) iter.Seq2[blobs.Name, error] {
	return func(yield func(blobs.Name, error) bool) {
		for digest := range state.Files() {
			if !yield(blobs.Name{Epoch: state.Epoch(), Digest: digest, Since: state.FileSince(digest)}, nil) {
				return
			}
		}
	}
}
