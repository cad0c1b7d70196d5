package archive

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"time"
)

// A writer carries out a tree's steps in a folder.
//
// It makes symbolic links last, when every folder exists. So nothing is written through one even
// where the file system takes two names that the tree tells apart, "a" and "A", for the same.
type writer struct {
	root *os.Root
}

func (w *writer) write(s step) error {
	switch {
	case s.kind == kindFolder:
		return w.folder(s.name)
	case s.kind == kindFile:
		return w.replace(s.name, func() error { return w.file(s) })
	case s.kind == kindHardLink && s.target != s.name: // tar links a file that it is given twice to itself.
		return w.replace(s.name, func() error { return w.root.Link(s.target, s.name) })
	default:
		return nil
	}
}

func (w *writer) folder(name string) error {
	err := w.root.Mkdir(name, 0o700)
	if !errors.Is(err, fs.ErrExist) {
		return err
	}
	info, err := w.root.Lstat(name)
	if err == nil && !info.IsDir() {
		return fmt.Errorf("a file or link is in the way of the folder %q in %s; move it away", name, w.root.Name())
	}
	return err
}

func (w *writer) file(s step) error {
	f, err := w.root.OpenFile(s.name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	defer f.Close()
	if _, err := io.Copy(f, s.body); err != nil {
		return err
	}
	if err := errors.Join(f.Chmod(s.perm), f.Close()); err != nil {
		return err
	}
	return w.root.Chtimes(s.name, time.Time{}, s.modified)
}

// replace calls create, which must fail if name exists. A file or link in the way is unlinked,
// never opened, so whatever it shares its bytes with or points to stays as it is.
func (w *writer) replace(name string, create func() error) error {
	err := create()
	if !errors.Is(err, fs.ErrExist) {
		return err
	}
	if info, err := w.root.Lstat(name); err == nil && info.IsDir() {
		return fmt.Errorf("a folder is in the way of %q in %s; move it away", name, w.root.Name())
	}
	if err := w.root.Remove(name); err != nil {
		return err
	}
	return create()
}

// finish makes the symbolic links below a folder, and gives each folder below it its mode and
// time once nothing more will change in it.
func (w *writer) finish(ctx context.Context, folder *node, dir string) error {
	for base, n := range folder.children {
		name := path.Join(dir, base)
		err := ctx.Err()
		switch {
		case err != nil:
		case n.kind == kindSymlink:
			err = w.replace(name, func() error { return w.root.Symlink(n.target, name) })
		case n.kind == kindFolder:
			if err = w.finish(ctx, n, name); err == nil {
				err = errors.Join(w.root.Chmod(name, n.perm|0o700), w.root.Chtimes(name, time.Time{}, n.modified))
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}
