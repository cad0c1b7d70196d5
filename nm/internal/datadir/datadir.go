// Package datadir owns the layout of a NodeManager's data folder, and the files in which the agent
// remembers itself, its cluster and its containers. It leaves the folders of the credentials, the
// runner, the file cache and the shuffle service to their packages. It is not API.
//
//	lock            held while a NodeManager uses the folder
//	node.json       the format version and the instance id
//	leader          the highest leadership that the node has heard
//	peers.json      where the cluster was last seen
//	providers.json  the last good answer of each provider
//	state/          one record for each container
//	containers/     one folder for each container, which its account can reach
//	bin/            the link through which shims and built-in masters are run
//	trash/          what is being deleted
package datadir

import (
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"

	"github.com/plyard/plyard/nm/internal/record"
)

const format = 1

// Modes of folders.
const (
	private  = 0o700
	passable = 0o711 // Others reach what is inside if they know its name.
)

// A Dir is a data folder that this process holds. It is safe for concurrent use, as long as each
// file has one writer at a time.
type Dir struct {
	root     string
	lock     *flock.Flock
	instance string
}

type identity struct {
	Format   int    `json:"format"`
	Instance string `json:"instance"`
}

// Open takes a folder that exists, and sets it up if it is new.
func Open(path string) (*Dir, error) {
	root, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	d := &Dir{root: root}
	if d.lock, err = record.Lock(d.path("lock")); errors.Is(err, record.ErrLocked) {
		return nil, fmt.Errorf("the data folder %s is in use by another process: stop that one, or choose another folder", root)
	} else if err != nil {
		return nil, fmt.Errorf("lock the data folder: %w", err)
	}
	if err := d.setUp(); err != nil {
		return nil, errors.Join(err, d.Close())
	}
	return d, nil
}

func (d *Dir) setUp() error {
	path := d.path("node.json")
	id, err := record.Read[identity](path)
	switch {
	case err != nil:
		return wayOut(err, `restore it; or remove the node with "plyard node remove", delete the file and start again`)
	case id != nil && id.Format != format:
		return fmt.Errorf("the data folder %s has format %d, and this Plyard reads format %d: run the release that wrote it, or a later one", d.root, id.Format, format)
	}
	err = errors.Join(
		makeFolder(d.path("state"), private), makeFolder(d.path("trash"), private),
		makeFolder(d.path("containers"), passable), makeFolder(d.path("bin"), passable),
	)
	if err == nil && id == nil {
		id = &identity{Format: format, Instance: rand.Text()}
		err = record.Write(path, id)
	}
	if err != nil {
		return fmt.Errorf("set up the data folder: %w", err)
	}
	d.instance = id.Instance
	return nil
}

// Close lets go of the folder.
func (d *Dir) Close() error { return d.lock.Unlock() }

// Instance tells this folder from every other.
func (d *Dir) Instance() string { return d.instance }

// Root returns the folder's absolute path.
func (d *Dir) Root() string { return d.root }

// Runner returns the runner's folder.
func (d *Dir) Runner() string { return d.path("runner") }

// Cache returns the file cache's folder.
func (d *Dir) Cache() string { return d.path("cache") }

// Shuffle returns the shuffle service's folder.
func (d *Dir) Shuffle() string { return d.path("shuffle") }

// Program returns the place for a link to the binary, which containers can reach.
func (d *Dir) Program() string { return d.path("bin", "plyard") }

// LetPass lets other accounts through the folder, to what is meant for containers.
func (d *Dir) LetPass() error {
	info, err := os.Stat(d.root)
	if err != nil {
		return err
	}
	return os.Chmod(d.root, info.Mode()|passable)
}

func (d *Dir) path(names ...string) string { return filepath.Join(d.root, filepath.Join(names...)) }

// makeFolder gives the folder its mode whatever the umask.
func makeFolder(path string, mode os.FileMode) error {
	if err := os.Mkdir(path, mode); err != nil && !errors.Is(err, os.ErrExist) {
		return err
	}
	return os.Chmod(path, mode)
}

// wayOut adds advice to the error about a file that cannot be understood.
func wayOut(err error, advice string) error {
	if errors.Is(err, record.ErrUnreadable) {
		return fmt.Errorf("%w; %s", err, advice)
	}
	return err
}
