package rm

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"github.com/plyard/plyard/chaos/crashpoint"
	"github.com/plyard/plyard/rm/replica"
)

// The folders in a replica's data folder.
const (
	credentialsFolder = "credentials"
	raftFolder        = "raft"
	filesFolder       = "files"
)

var dataFolders = []string{credentialsFolder, raftFolder, filesFolder}

// A folder is a data folder that no other process can use until it is closed.
type folder struct{ *os.File }

func holdFolder(dir string) (folder, error) {
	file, err := os.Open(dir)
	if err != nil {
		return folder{}, fmt.Errorf("open the data folder: %w", err)
	}
	if err = syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB); err == nil {
		return folder{file}, nil
	}
	if file.Close(); errors.Is(err, syscall.EWOULDBLOCK) {
		return folder{}, fmt.Errorf("data folder %s is %w: stop that process, or name another folder", dir, replica.ErrLocked)
	}
	return folder{}, fmt.Errorf("lock the data folder %s: %w", dir, err)
}

// makeFolder is holdFolder for one that need not exist yet.
func makeFolder(dir string) (folder, error) {
	// A NodeManager's folder may come to lie beside it, and containers' accounts must reach that.
	if err := cmp.Or(os.MkdirAll(filepath.Dir(filepath.Clean(dir)), 0o711), os.MkdirAll(dir, 0o700)); err != nil {
		return folder{}, fmt.Errorf("make the data folder: %w", err)
	}
	return holdFolder(dir)
}

func (f folder) path(name string) string { return filepath.Join(f.Name(), name) }

func (f folder) has(name string) bool {
	_, err := os.Lstat(f.path(name))
	return !errors.Is(err, fs.ErrNotExist)
}

func (f folder) rename(from, to string) error {
	return cmp.Or(os.Rename(f.path(from), f.path(to)), f.Sync())
}

func (f folder) remove(names ...string) error {
	for _, name := range names {
		if err := os.RemoveAll(f.path(name)); err != nil {
			return err
		}
	}
	return f.Sync()
}

// A filling makes a replica of an empty data folder. Its marker is a file that lies there until all
// else does. No replica starts beside one, so what a kill has left is of no worth and can be replaced.
type filling struct{ command, marker string }

var (
	founding  = filling{"plyard cluster init", "unfinished-init"}
	restoring = filling{"plyard snapshot restore", "unfinished-restore"}
)

func (f folder) checkFinished() error {
	for _, w := range []filling{founding, restoring} {
		if f.has(w.marker) {
			return fmt.Errorf("%q was cut short in %s: run it again", w.command, f.Name())
		}
	}
	return nil
}

// fill does the work in a folder that is vacant, or that an earlier try has left. If it fails, it
// leaves nothing.
func (w filling) fill(ctx context.Context, dir string, vacant func(folder) error, work func() error) error {
	f, err := makeFolder(dir)
	if err != nil {
		return err
	}
	defer f.Close()
	if f.has(w.marker) {
		err = f.remove(dataFolders...)
	} else if err = cmp.Or(f.checkFinished(), vacant(f)); err == nil {
		err = cmp.Or(os.WriteFile(f.path(w.marker), nil, 0o600), f.Sync())
	}
	if err != nil {
		return err
	}
	if err = cmp.Or(work(), f.Sync()); err == nil {
		crashpoint.Reach("rm.folder.filled")
		return f.remove(w.marker)
	}
	if ctx.Err() != nil {
		err = errors.New("interrupted, so nothing was made") // A daemon's command takes context.Canceled for success.
	}
	if failure := f.remove(dataFolders...); failure != nil {
		return errors.Join(err, failure)
	}
	return errors.Join(err, f.remove(w.marker))
}
