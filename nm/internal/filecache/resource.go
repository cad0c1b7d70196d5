package filecache

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/plyard/plyard/rpc/archive"
	"github.com/plyard/plyard/rpc/ids"
)

// A Resource is a file that is known by where it comes from. Nothing can verify its bytes, so only
// those who may trust each other's fetch may share a Key.
type Resource struct {
	// Key stands for all of the other fields too.
	Key ids.Digest
	// Name is kept, since programs that resolve links go by it.
	Name    string
	Size    int64
	Archive bool
	// App is set if the resource is of no use after that application's end.
	App  ids.App
	Gate Gate
}

// A Gate is the owner and mode of the folder that leads to a resource. An id of -1 stays the cache's own.
type Gate struct {
	UID, GID int
	Mode     fs.FileMode
}

// Obtain returns the path of a resource's read-only file or tree, and references it for holder until
// Release. Its turns and its errors are those of Place.
func (c *Cache) Obtain(ctx context.Context, holder ids.Container, r Resource, fetch Fetch) (string, error) {
	if !isDigest(string(r.Key)) || r.Size < 0 || r.Size > maxItemBytes || !filepath.IsLocal(r.Name) || r.Name != filepath.Base(r.Name) {
		return "", fmt.Errorf("%w: %.80q with %d bytes is not a file's name and size", ErrItem, r.Name, r.Size)
	}
	e := c.pin(holder, key{r.Key, resources})
	defer c.update(func() { c.unref(e) })
	dir, err := c.inTurn(ctx, e, func() (string, error) {
		return c.obtainTree(ctx, e, func() (manifest, error) {
			c.update(func() { c.charge(e, footprint(r.Size)) }) // Makes room before it is needed.
			m, err := c.disk.storeTree(ctx, e.key, r.App, func(dir string) error { return c.fill(ctx, dir, r, fetch) })
			if err != nil {
				c.update(func() { c.charge(e, 0) })
			}
			return m, err
		})
	})
	return filepath.Join(dir, r.Name), classify(ctx, r.Name, err)
}

func (c *Cache) fill(ctx context.Context, dir string, r Resource, fetch Fetch) error {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	fetched, err := os.OpenFile(c.disk.tempPath(), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o500)
	if err != nil {
		return err
	}
	defer discard(fetched.Name())
	if err := errors.Join(receive(ctx, fetched, r.Size, fetch), fetched.Close()); err != nil {
		return err
	}
	if r.Archive {
		err = archive.Unpack(ctx, fetched.Name(), filepath.Join(dir, r.Name), archive.Limits{})
	} else {
		err = os.Rename(fetched.Name(), filepath.Join(dir, r.Name))
	}
	if err != nil {
		return err
	}
	if err := seal(ctx, dir); err != nil {
		return err
	}
	return errors.Join(os.Chmod(dir, r.Gate.Mode), os.Chown(dir, r.Gate.UID, r.Gate.GID))
}

// HoldResource is Hold for a resource.
func (c *Cache) HoldResource(holder ids.Container, k ids.Digest) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.hold(holder, key{k, resources}).inUse = true
}

// IdleApps returns the applications that have a resource of their own which no container holds.
func (c *Cache) IdleApps() []ids.App {
	c.mu.Lock()
	defer c.mu.Unlock()
	apps := map[ids.App]bool{}
	for _, e := range c.entries {
		if e.app != "" && e.refs == 0 {
			apps[e.app] = true
		}
	}
	return slices.Sorted(maps.Keys(apps))
}

// Forget evicts those of an application's own resources that no container holds.
func (c *Cache) Forget(app ids.App) {
	var trash []string
	c.mu.Lock()
	for _, e := range c.entries {
		if e.app == app && e.refs == 0 {
			trash = c.evict(e, trash)
		}
	}
	c.mu.Unlock()
	discard(trash...)
}
