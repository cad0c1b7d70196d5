package storage

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"github.com/google/renameio/v2"

	"github.com/plyard/plyard/rpc/durable"
)

// local is the file system.
type local struct{}

func describe(path string, info fs.FileInfo) Info {
	if info.IsDir() {
		return Info{Path: path, Folder: true}
	}
	return Info{Path: path, Size: info.Size(), Modified: info.ModTime(), Version: fmt.Sprintf("%x", info.ModTime().UnixNano())}
}

func (local) stat(_ context.Context, path string) (Info, error) {
	info, err := os.Stat(path)
	if errors.Is(err, syscall.ENOTDIR) {
		err = syscall.ENOENT
	}
	if err != nil {
		return Info{}, err
	}
	return describe(path, info), nil
}

func (l local) list(ctx context.Context, folder string, yield func(Info) bool) error {
	entries, err := os.ReadDir(folder)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	for _, entry := range entries {
		info, err := l.stat(ctx, filepath.Join(folder, entry.Name()))
		switch {
		case errors.Is(err, fs.ErrNotExist) && entry.Type()&fs.ModeSymlink == 0: // Removed meanwhile.
		case errors.Is(err, fs.ErrNotExist): // A link to nowhere fails whoever opens it, and nobody else.
			if !yield(Info{Path: filepath.Join(folder, entry.Name())}) {
				return nil
			}
		case err != nil:
			return err
		case !yield(info):
			return nil
		}
	}
	return nil
}

func (local) open(_ context.Context, file Info, offset, length int64) (io.ReadCloser, error) {
	// Without O_NONBLOCK, opening a named pipe would wait for a writer.
	f, err := os.OpenFile(file.Path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	info, err := f.Stat()
	switch {
	case err != nil:
	case !info.Mode().IsRegular():
		err = errors.New("it is not a regular file")
	case !file.is(describe(file.Path, info)):
		err = ErrChanged
	}
	if err != nil {
		return nil, errors.Join(err, f.Close())
	}
	return steadyFile{f, io.NewSectionReader(f, offset, length), describe(file.Path, info)}, nil
}

// A steadyFile returns no byte that was read after a write, which may begin at any time.
type steadyFile struct {
	file    *os.File
	section io.Reader
	opened  Info
}

func (f steadyFile) Read(p []byte) (int, error) {
	n, readErr := f.section.Read(p)
	info, err := f.file.Stat()
	if err != nil {
		return 0, err
	}
	if !f.opened.is(describe(f.opened.Path, info)) {
		return 0, ErrChanged
	}
	return n, readErr
}

func (f steadyFile) Close() error { return f.file.Close() }

// is reports whether found is the file that i describes.
func (i Info) is(found Info) bool {
	return i.Size == found.Size && (i.Version == "" || i.Version == found.Version)
}

func (local) create(_ context.Context, path string) (draft, error) {
	folder := filepath.Dir(path)
	if err := makeFolder(folder); err != nil {
		return nil, err
	}
	file, err := renameio.NewPendingFile(path, renameio.WithTempDir(folder), renameio.WithPermissions(0o666))
	return localDraft{file, folder}, err
}

type localDraft struct {
	*renameio.PendingFile
	folder string
}

func (d localDraft) commit() error {
	if err := d.CloseAtomicallyReplace(); err != nil {
		return err
	}
	return durable.Sync(d.folder)
}

func (d localDraft) abort() { _ = d.Cleanup() } // What stays is hidden, and RemoveAll takes it.

func (l local) copy(ctx context.Context, from, to string) error {
	source, err := os.Open(from)
	if err != nil {
		return err
	}
	defer source.Close()
	target, err := l.create(ctx, to)
	if err != nil {
		return err
	}
	defer target.abort()
	if _, err := io.Copy(target, source); err != nil {
		return err
	}
	return target.commit()
}

func (local) rename(_ context.Context, from, to string) error {
	if err := makeFolder(filepath.Dir(to)); err != nil {
		return err
	}
	// If from is gone, whoever moved it may have died before this sync.
	return errors.Join(os.Rename(from, to), durable.Sync(filepath.Dir(to)))
}

func (local) remove(_ context.Context, path string) error {
	if err := os.Remove(path); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

func (local) removeAll(_ context.Context, folder string) error { return os.RemoveAll(folder) }

// makeFolder is os.MkdirAll, with each new folder made to last.
func makeFolder(folder string) error {
	if _, err := os.Stat(folder); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	parent := filepath.Dir(folder)
	if err := makeFolder(parent); err != nil {
		return err
	}
	if err := os.Mkdir(folder, 0o777); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	return durable.Sync(parent)
}
