package rm

import (
	"context"
	"fmt"
	"io"

	"golang.org/x/sync/errgroup"

	"github.com/plyard/plyard/fsm"
	"github.com/plyard/plyard/rm/blobs"
	"github.com/plyard/plyard/rpc/ids"
)

const copiesAtOnce = 16

// A legacy is the logs and outputs that a new epoch's folder in a shared store can be filled from.
type legacy struct {
	store   *blobs.Shared
	earlier map[ids.Digest]blobs.Name // In the folder of the epoch that ends.
	given   map[ids.Digest]*io.SectionReader
}

func findLegacy(ctx context.Context, store *blobs.Shared, state *fsm.State, given map[ids.Digest]*io.SectionReader) (legacy, error) {
	l := legacy{store, map[ids.Digest]blobs.Name{}, given}
	for name, err := range store.Names(ctx, state.Epoch()) {
		if err != nil {
			return legacy{}, fmt.Errorf("cannot use the file store: %v", err) //nolint:errorlint // A daemon's command takes an interruption for success.
		}
		l.earlier[name.Digest] = name
	}
	return l, nil
}

func (l legacy) has(digest ids.Digest) bool {
	_, stored := l.earlier[digest]
	return stored || l.given[digest] != nil
}

// leftIn returns the folder that the new epoch has no more use for, if there is one.
func (l legacy) leftIn() string {
	for _, name := range l.earlier {
		return l.store.Folder(name.Epoch)
	}
	return ""
}

// bequeath copies and never moves: the cluster that the state comes from may live on.
func (l legacy) bequeath(ctx context.Context, reborn *fsm.State) error {
	copies, ctx := errgroup.WithContext(ctx)
	copies.SetLimit(copiesAtOnce)
	for digest := range reborn.Files() {
		name := blobs.Name{Epoch: reborn.Epoch(), Digest: digest, Since: reborn.FileSince(digest)}
		copies.Go(func() error {
			switch content := l.given[digest]; {
			case ctx.Err() != nil:
				return ctx.Err()
			case content != nil:
				return l.store.Put(ctx, name, io.NewSectionReader(content, 0, content.Size()))
			default:
				return l.store.Copy(ctx, l.earlier[digest], name)
			}
		})
	}
	if err := copies.Wait(); err != nil {
		return fmt.Errorf("cannot fill the file store: %v", err) //nolint:errorlint // A daemon's command takes an interruption for success.
	}
	return nil
}
