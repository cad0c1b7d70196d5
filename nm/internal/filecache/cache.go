// Package filecache keeps the files that a node's containers need, by digest, and places them in
// their working folders. Under the same cap it keeps Hadoop's local resources. It is not API.
//
// It owns its folder and starts no goroutine that outlives a call. It does not know where files
// come from, or who may have them: a caller checks that before it asks for a digest. References
// live in memory only, and the NodeManager restores them with Hold after a restart.
package filecache

import (
	"cmp"
	"container/list"
	"context"
	"errors"
	"fmt"
	"io"
	"sync"

	"github.com/plyard/plyard/rpc/ids"
)

// DefaultMaxBytes is the size cap of a cache whose Config names none.
const DefaultMaxBytes = 10 << 30

// An error from Place is the context's own, or matches exactly one of ErrFetch, ErrDisk, ErrItem
// and archive.ErrInvalid.
var (
	// ErrFetch means that the download failed or gave other bytes than the item names. It wraps
	// the error of the Fetch. Trying again may help.
	ErrFetch = errors.New("download failed")
	// ErrDisk means that this node could not store or place the item. It wraps the system's error,
	// such as ENOSPC.
	ErrDisk = errors.New("the node cannot store the file")
	// ErrItem means that the item or its destination makes no sense on any node.
	ErrItem = errors.New("cannot place the file")
)

// Config describes a cache.
type Config struct {
	// Dir is the cache's folder. Tasks must be able to pass through the folders above it.
	Dir string
	// MaxBytes is the size past which unreferenced entries are evicted, least recently used first.
	// Referenced ones stay, whatever they add up to.
	MaxBytes int64
}

// An Item is a staged file as a container wants it.
type Item struct {
	Digest     ids.Digest
	Size       int64
	Archive    bool // Place it unpacked.
	Executable bool // Ignored for an archive.
	Private    bool // Unpack an archive for its holder alone: any account that learns a shared tree's path can read it.
}

// A Fetch opens a download of an item's bytes. The reader must fail once ctx has ended, and when
// the download stalls, because other containers wait their turn behind it.
type Fetch func(ctx context.Context) (io.ReadCloser, error)

// A Cache is safe for concurrent use, by one process.
type Cache struct {
	disk     layout
	maxBytes int64

	mu       sync.Mutex
	entries  map[key]*entry
	held     map[ids.Container]map[*entry]bool
	idle     list.List // Unreferenced entries, least recently used first.
	bytes    int64
	evicting bool // False until the first Place or Purge, while references are being restored.
}

// A key names an entry. A downloaded file and the tree unpacked from it are evicted separately.
type key struct {
	digest ids.Digest
	shelf  shelf
}

// A shelf is a kind of entry, and its folder. Resources have their own, or whoever staged a file
// with the right digest would get one.
type shelf string

const (
	files     shelf = "files"
	trees     shelf = "trees"
	resources shelf = "resources"
)

func (i Item) key() key {
	if i.Archive && !i.Private {
		return key{i.Digest, trees}
	}
	return key{i.Digest, files}
}

type entry struct {
	key

	// turn is a lock that can be waited for with a context. Its holder checks or fills the entry.
	turn chan struct{}
	// refusal is why the archive cannot be unpacked, so that only one waiter finds out. Guarded by turn.
	refusal error
	// verified says that this process has hashed the file. Guarded by turn.
	verified bool

	// The rest is guarded by Cache.mu.
	refs  int
	bytes int64         // Charged to the cache; zero if nothing is on disk or on its way.
	app   ids.App       // The only application that can use it, if there is one.
	inUse bool          // A task may be using the tree, so it must not be replaced.
	place *list.Element // In Cache.idle, when refs is zero.
}

// Open opens the cache, creating it if need be, and discards half-done downloads and unpacks.
// Nothing is evicted before the first Place or Purge: call Hold for running containers until then.
func Open(config Config) (*Cache, error) {
	disk, found, err := openLayout(config.Dir)
	if err != nil {
		return nil, fmt.Errorf("open the file cache %s: %w", config.Dir, err)
	}
	c := &Cache{
		disk:     disk,
		maxBytes: cmp.Or(config.MaxBytes, DefaultMaxBytes),
		entries:  map[key]*entry{},
		held:     map[ids.Container]map[*entry]bool{},
	}
	for _, f := range found {
		e := c.ref(f.key)
		c.charge(e, f.bytes)
		e.app = f.app
		c.unref(e)
	}
	return c, nil
}

// Hold records that a container from before a restart still uses an item.
func (c *Cache) Hold(holder ids.Container, item Item) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.hold(holder, item.key()).inUse = true
}

// Release drops all of a container's references, including those of a Place that failed.
func (c *Cache) Release(holder ids.Container) {
	c.update(func() {
		for e := range c.held[holder] {
			c.unref(e)
		}
		delete(c.held, holder)
	})
}

// Purge evicts every unreferenced entry, to make room on a full disk.
func (c *Cache) Purge() {
	c.mu.Lock()
	c.evicting = true
	trash := c.evictDownTo(0)
	c.mu.Unlock()
	discard(trash...)
}

// Bytes returns the size of the cache, including downloads under way.
func (c *Cache) Bytes() int64 {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.bytes
}

// update changes the accounts under the lock, and then brings the cache back under its cap.
func (c *Cache) update(change func()) {
	c.mu.Lock()
	change()
	trash := c.evictDownTo(c.maxBytes)
	c.mu.Unlock()
	discard(trash...) // A tree can take seconds to delete, which nobody else should wait for.
}

// The methods below need c.mu.

func (c *Cache) hold(holder ids.Container, k key) *entry {
	if e := c.entries[k]; c.held[holder][e] {
		return e
	}
	if c.held[holder] == nil {
		c.held[holder] = map[*entry]bool{}
	}
	e := c.ref(k)
	c.held[holder][e] = true
	return e
}

func (c *Cache) ref(k key) *entry {
	e := c.entries[k]
	if e == nil {
		e = &entry{key: k, turn: make(chan struct{}, 1)}
		c.entries[k] = e
	}
	if e.place != nil {
		c.idle.Remove(e.place)
		e.place = nil
	}
	e.refs++
	return e
}

func (c *Cache) unref(e *entry) {
	if e.refs--; e.refs > 0 {
		return
	}
	e.inUse = false
	if e.bytes == 0 {
		delete(c.entries, e.key)
	} else {
		e.place = c.idle.PushBack(e)
	}
}

func (c *Cache) charge(e *entry, bytes int64) {
	c.bytes += bytes - e.bytes
	e.bytes = bytes
}

// evictDownTo takes idle entries out of the cache, and returns the paths left to delete.
func (c *Cache) evictDownTo(maxBytes int64) (trash []string) {
	for next := c.idle.Front(); c.evicting && next != nil && c.bytes > maxBytes; {
		e := next.Value.(*entry)
		next = next.Next()
		trash = c.evict(e, trash)
	}
	return trash
}

func (c *Cache) evict(e *entry, trash []string) []string {
	path, err := c.disk.retire(e.key)
	if err != nil {
		return trash // It stays on the books, and the next eviction tries again.
	}
	c.idle.Remove(e.place)
	c.charge(e, 0)
	delete(c.entries, e.key)
	return append(trash, path)
}
