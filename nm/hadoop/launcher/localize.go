package launcher

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/gofrs/flock"

	hd "github.com/plyard/plyard/nm/hadoop/hadoopv1"
	"github.com/plyard/plyard/rpc/archive"
	"github.com/plyard/plyard/rpc/limits"
)

// localize links each resource into the working folder. The first of an application's containers
// on a node to need one fetches it into the shared folder, while the others wait.
func localize(ctx context.Context, resources map[string]*hd.LocalResource, shared string) error {
	for _, name := range slices.Sorted(maps.Keys(resources)) {
		r := resources[name]
		local, err := obtain(ctx, r, shared)
		if err == nil {
			err = errors.Join(os.MkdirAll(filepath.Dir(name), 0o755), os.Symlink(local, name))
		}
		if err != nil {
			return fmt.Errorf("the local resource %q: %w", name, err)
		}
	}
	return nil
}

// obtain returns the path of a resource in the shared folder. It keeps its own name there, which
// programs that resolve links go by. An entry comes by a rename, so it is whole or absent.
func obtain(ctx context.Context, r *hd.LocalResource, shared string) (string, error) {
	url := r.GetUrl()
	key := fmt.Sprint(url.GetScheme(), "://", url.GetHost(), ":", url.GetPort(), url.GetPath(), " ", r.GetTimestamp(), r.GetKind())
	entry := filepath.Join(shared, fmt.Sprintf("%.16x", sha256.Sum256([]byte(key))))
	local := filepath.Join(entry, filepath.Base(url.GetPath()))

	turn := flock.New(entry + ".lock")
	if err := turn.Lock(); err != nil {
		return "", err
	}
	defer turn.Close()
	if _, err := os.Lstat(local); !errors.Is(err, fs.ErrNotExist) {
		return local, err
	}
	scratch := entry + ".part"
	defer os.RemoveAll(scratch)
	if err := errors.Join(os.RemoveAll(scratch), os.Mkdir(scratch, 0o700), os.MkdirAll(entry, 0o700)); err != nil {
		return "", err
	}
	result := filepath.Join(scratch, "file")
	if err := fetch(r, result); err != nil {
		return "", err
	}
	if r.GetKind() == hd.LocalResourceKind_LOCAL_RESOURCE_KIND_ARCHIVE {
		packed := result
		result = filepath.Join(scratch, "tree")
		if err := archive.Unpack(ctx, packed, result, archive.Limits{MaxBytes: limits.UnpackedBytes, MaxEntries: limits.UnpackedEntries}); err != nil {
			return "", err
		}
	}
	return local, os.Rename(result, local)
}

func fetch(r *hd.LocalResource, dest string) error {
	source, info, err := open(r.GetUrl())
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return fmt.Errorf("%w; stage it in a folder that every node sees", err)
	case errors.Is(err, fs.ErrPermission):
		return fmt.Errorf("%w; the container runs as %s: let that account read it, or start the nodes with --run-as-submitter", err, os.Getenv("USER"))
	case err != nil:
		return err
	}
	defer source.Close()
	switch {
	case !info.Mode().IsRegular():
		return fmt.Errorf("%s is not a plain file: send a folder as an archive", r.GetUrl().GetPath())
	case info.ModTime().Unix() != r.GetTimestamp()/1000: // Some versions of Java drop the milliseconds.
		return fmt.Errorf("%s has changed since it was submitted", r.GetUrl().GetPath())
	}
	if err := limits.Check("the bytes of a staged file", info.Size(), limits.FileBytes); err != nil {
		return err
	}
	file, err := os.OpenFile(dest, os.O_WRONLY|os.O_CREATE, 0o500)
	if err != nil {
		return err
	}
	_, err = io.CopyN(file, source, info.Size())
	return errors.Join(err, file.Close())
}
