package datadir

import (
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/plyard/plyard/nm/internal/record"
	"github.com/plyard/plyard/nm/reconcile"
	"github.com/plyard/plyard/rpc/ids"
)

const recordSuffix = ".json"

func (d *Dir) recordPath(id ids.Container) string { return d.path("state", string(id)+recordSuffix) }

// Records returns the containers' records that can be read, and an error that names the others.
func (d *Dir) Records() (map[ids.Container]*reconcile.Record, error) {
	records := map[ids.Container]*reconcile.Record{}
	entries, err := os.ReadDir(d.path("state"))
	for _, entry := range entries {
		id, ok := recordOwner(entry.Name())
		if !ok {
			continue
		}
		r, readErr := record.Read[reconcile.Record](d.recordPath(id))
		if r != nil {
			records[id] = r
		}
		err = errors.Join(err, wayOut(readErr, "to give up that one container, delete the file and start the NodeManager again"))
	}
	return records, err
}

func recordOwner(name string) (ids.Container, bool) {
	id, err := ids.ParseContainer(strings.TrimSuffix(name, recordSuffix))
	return id, err == nil && name == string(id)+recordSuffix
}

// SaveRecord makes a container's record durable.
func (d *Dir) SaveRecord(id ids.Container, r reconcile.Record) error {
	return record.Write(d.recordPath(id), r)
}

// DeleteRecord deletes a container's record, if it has one.
func (d *Dir) DeleteRecord(id ids.Container) error { return os.RemoveAll(d.recordPath(id)) }

// A Folder holds what a container's processes work with. The folder itself stays the
// NodeManager's, so they cannot put something else in the place of what it holds.
type Folder string

// Folder returns a container's folder, which need not exist.
func (d *Dir) Folder(id ids.Container) Folder { return Folder(d.path("containers", string(id))) }

// Work returns the working folder.
func (f Folder) Work() string { return filepath.Join(string(f), "work") }

// Temp returns the folder for temporary files.
func (f Folder) Temp() string { return filepath.Join(string(f), "tmp") }

// Stdout returns the log of standard output.
func (f Folder) Stdout() string { return filepath.Join(string(f), "stdout") }

// Stderr returns the log of standard error.
func (f Folder) Stderr() string { return filepath.Join(string(f), "stderr") }

// Launch returns the file that holds what a Hadoop client asked to have launched.
func (f Folder) Launch() string { return filepath.Join(string(f), "launch") }

// Resources returns the file that lists the cache's entries for that launch.
func (f Folder) Resources() string { return filepath.Join(string(f), "resources") }

// Make makes the folder, in place of whatever an unfinished start left there.
func (f Folder) Make() error {
	if err := removeTree(string(f)); err != nil {
		return err
	}
	if err := makeFolder(string(f), passable); err != nil {
		return err
	}
	return errors.Join(makeFolder(f.Work(), private), makeFolder(f.Temp(), private))
}

// GiveTo hands the working and temporary folders to an account. The top ones go last: until then
// nobody else can get in and swap a file for a link.
func (f Folder) GiveTo(uid, gid int) error {
	err := filepath.WalkDir(f.Work(), func(path string, _ fs.DirEntry, err error) error {
		if err != nil || path == f.Work() {
			return err
		}
		return os.Lchown(path, uid, gid)
	})
	if err != nil {
		return err
	}
	return errors.Join(os.Lchown(f.Work(), uid, gid), os.Lchown(f.Temp(), uid, gid))
}

// Remove deletes the folder, which can take long.
func (f Folder) Remove() error { return removeTree(string(f)) }

// Sweep moves to the trash what a crash left of containers that the node does not hold, and of
// records that were being written. It comes before the first container is touched.
func (d *Dir) Sweep(held func(ids.Container) bool) error {
	return errors.Join(
		d.sweep("containers", func(name string) bool { return held(ids.Container(name)) }),
		d.sweep("state", func(name string) bool {
			_, ok := recordOwner(name)
			return ok
		}),
	)
}

func (d *Dir) sweep(folder string, keep func(name string) bool) error {
	entries, err := os.ReadDir(d.path(folder))
	for _, entry := range entries {
		if !keep(entry.Name()) {
			err = errors.Join(err, os.Rename(d.path(folder, entry.Name()), d.path("trash", rand.Text())))
		}
	}
	return err
}

// EmptyTrash deletes what Sweep found, which can take long.
func (d *Dir) EmptyTrash() error {
	entries, err := os.ReadDir(d.path("trash"))
	for _, entry := range entries {
		err = errors.Join(err, removeTree(d.path("trash", entry.Name())))
	}
	return err
}

// removeTree also removes folders that a task has closed to their owner, as Go's module cache does.
func removeTree(path string) error {
	err := os.RemoveAll(path)
	if !errors.Is(err, os.ErrPermission) {
		return err
	}
	root, err := os.OpenRoot(path)
	if err != nil {
		return err
	}
	defer root.Close()
	_ = fs.WalkDir(root.FS(), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			_ = root.Chmod(name, private) // RemoveAll reports what stays.
		}
		return nil
	})
	return os.RemoveAll(path)
}
