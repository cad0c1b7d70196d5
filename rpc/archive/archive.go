// Package archive unpacks the archives that jobs bring with them and packs the files that tasks
// leave behind.
//
// It trusts neither an archive nor the folder it packs: it reads and writes only below the folder
// it is given, and never through a symbolic link. It knows nothing of the network.
package archive

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/plyard/plyard/rpc/limits"
)

var (
	// ErrInvalid means that the archive is at fault, so trying again or elsewhere cannot help.
	// Any other error from Unpack or Check comes from the machine or the context.
	ErrInvalid = errors.New("bad archive")

	// ErrTooLarge means that one of the Limits was passed. From Unpack and Check, such an error
	// also matches ErrInvalid.
	ErrTooLarge = errors.New("too large")
)

// Limits bound what an archive holds.
type Limits struct {
	// MaxBytes caps the sum of the files' unpacked sizes. Zero means the cluster's limit, limits.UnpackedBytes.
	MaxBytes int64
	// MaxEntries caps the number of files, links and folders, including folders that only appear
	// in the names of other entries. Zero means the cluster's limit, limits.UnpackedEntries.
	MaxEntries int
}

func (l Limits) withDefaults() Limits {
	return Limits{MaxBytes: cmp.Or(l.MaxBytes, limits.UnpackedBytes), MaxEntries: cmp.Or(l.MaxEntries, limits.UnpackedEntries)}
}

func (l Limits) tooManyBytes() error {
	return fmt.Errorf("%w: it passes the limit on unpacked size, %d bytes", ErrTooLarge, l.MaxBytes)
}

func (l Limits) tooManyEntries() error {
	return fmt.Errorf("%w: it passes the limit on entries, %d", ErrTooLarge, l.MaxEntries)
}

// Unpack unpacks a zip, jar, tar or tar.gz file into dir, which it creates if need be. The
// file's content tells its format; its name does not matter.
//
// Files and folders keep their modification times and permission bits, without setuid, setgid and
// sticky. A folder's owner always keeps full access to it, so that os.RemoveAll works on the
// result. Symbolic links may point anywhere and are never followed. Hard links must name an
// earlier entry. A file or link replaces an earlier file or link of the same name, whether from
// the archive or already in dir.
//
// Unpack does not sync, and leaves what it has written when it fails. For all or nothing, unpack
// into a new folder and rename it.
func Unpack(ctx context.Context, file, dir string, limits Limits) error {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()

	w := &writer{root: root}
	t := newTree(limits)
	if err := t.read(ctx, file, w.write); err != nil {
		return err
	}
	return w.finish(ctx, t.top, "")
}

// Check reads the whole archive and refuses it exactly if Unpack would, but writes nothing.
func Check(ctx context.Context, file string, limits Limits) error {
	return newTree(limits).read(ctx, file, func(s step) error {
		if s.kind != kindFile {
			return nil
		}
		_, err := io.Copy(io.Discard, s.body)
		return err
	})
}

// invalid blames the archive for a problem with one of its entries.
func invalid(name string, problem error) error {
	return fmt.Errorf("%w: entry %.200q: %w", ErrInvalid, name, problem)
}
