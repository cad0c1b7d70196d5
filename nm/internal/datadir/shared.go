package datadir

import (
	"errors"
	"os"
	"path/filepath"

	"github.com/plyard/plyard/rpc/ids"
)

// Shared makes the folder that an application's containers share, unless it exists, and returns it.
func (d *Dir) Shared(app ids.App) (string, error) {
	path := d.path("shared", string(app))
	return path, errors.Join(makeFolder(d.path("shared"), passable), makeFolder(path, private))
}

// Unshared returns the applications that have such a folder, and no container's.
func (d *Dir) Unshared() (apps []ids.App, err error) {
	shared, err := os.ReadDir(d.path("shared"))
	if errors.Is(err, os.ErrNotExist) {
		return nil, nil
	}
	containers, listErr := os.ReadDir(d.path("containers"))
	used := map[ids.App]bool{}
	for _, entry := range containers {
		used[ids.Container(entry.Name()).App()] = true
	}
	for _, entry := range shared {
		if app := ids.App(entry.Name()); !used[app] {
			apps = append(apps, app)
		}
	}
	return apps, errors.Join(err, listErr)
}

// RemoveShared deletes an application's shared folder, which can take long.
func (d *Dir) RemoveShared(app ids.App) error { return removeTree(d.path("shared", string(app))) }

// Launch returns the file that holds what a Hadoop client asked to have launched.
func (f Folder) Launch() string { return filepath.Join(string(f), "launch") }
