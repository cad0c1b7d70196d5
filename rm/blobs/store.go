// Package blobs keeps files under the SHA-256 of their bytes: a Store on one replica's disk, or
// Shared for all replicas. It is not API.
//
// A Store owns its folder, and promises that a file it has is whole, was verified and survives a power
// cut. It does not know about other replicas, quotas or who may read what.
//
// The folder holds "format", which names the layout's version; "sha256", with one file per digest;
// and "incoming", for uploads that are not committed.
package blobs

import (
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"github.com/google/renameio/v2"
	"github.com/shirou/gopsutil/v4/disk"
	"golang.org/x/sys/unix"

	"github.com/plyard/plyard/rpc/durable"
	"github.com/plyard/plyard/rpc/ids"
)

const format = "plyard-blobs 1"

var (
	// ErrNotFound means that this replica has no file with the digest.
	ErrNotFound = errors.New("no such file on this replica")
	// ErrCutOff means that an upload ended or failed before its announced size.
	ErrCutOff = errors.New("the upload was cut off")
	// ErrMismatch means that an upload is not what its digest and size announced.
	ErrMismatch = errors.New("the upload is not the file that was announced")
	// ErrDiskFull means that the file system, or the account's quota on it, has no room.
	ErrDiskFull = errors.New("the replica's disk is full")
)

// A Store is a folder of files by digest. It is safe for concurrent use, by one process.
type Store struct {
	files    string
	incoming string

	// mu is held exclusively while a name appears or goes, until an appearance is durable.
	mu sync.RWMutex
}

// Open opens the store in dir, creating it if need be, and discards uncommitted uploads.
func Open(dir string) (*Store, error) {
	s := &Store{files: filepath.Join(dir, "sha256"), incoming: filepath.Join(dir, "incoming")}
	if err := s.prepare(dir); err != nil {
		return nil, fmt.Errorf("open the file store: %w", diskError(err))
	}
	return s, nil
}

func (s *Store) prepare(dir string) error {
	formatFile := filepath.Join(dir, "format")
	found, err := os.ReadFile(formatFile)
	isNew := errors.Is(err, fs.ErrNotExist)
	if err != nil && !isNew {
		return err
	}
	if !isNew && strings.TrimSpace(string(found)) != format {
		return fmt.Errorf("%s says %.40q, but this version reads %q: run the version that wrote it, or move %s away so that the replica fetches its files from the others", formatFile, found, format, dir)
	}
	// The folder itself stays, because a full disk might not let it be made again.
	if err := errors.Join(os.MkdirAll(s.files, 0o700), os.MkdirAll(s.incoming, 0o700)); err != nil {
		return err
	}
	leftovers, err := os.ReadDir(s.incoming)
	if err != nil {
		return err
	}
	for _, f := range leftovers {
		if err := os.RemoveAll(filepath.Join(s.incoming, f.Name())); err != nil {
			return err
		}
	}
	if isNew {
		if err := renameio.WriteFile(formatFile, []byte(format+"\n"), 0o600, renameio.WithTempDir(s.incoming)); err != nil {
			return err
		}
	}
	// The last process may have died between a rename and its sync, and Has is about to vouch for it.
	return errors.Join(durable.Sync(s.files), durable.Sync(dir), durable.Sync(filepath.Dir(filepath.Clean(dir))))
}

// Has reports whether the store durably holds the file.
func (s *Store) Has(digest ids.Digest) bool {
	path, err := s.path(digest)
	if err != nil {
		return false
	}
	s.mu.RLock()
	defer s.mu.RUnlock()
	_, err = os.Lstat(path)
	return err == nil
}

// Open opens a file for reading, or fails with ErrNotFound. The file stays readable if it is
// removed meanwhile. Its bytes are not verified again: that is for whoever reads them all.
func (s *Store) Open(digest ids.Digest) (*os.File, error) {
	path, err := s.path(digest)
	if err != nil {
		return nil, err
	}
	s.mu.RLock()
	defer s.mu.RUnlock()
	f, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%w: %s", ErrNotFound, digest)
	}
	return f, err
}

// Remove deletes a copy that was found corrupt. It is no error if there is none.
func (s *Store) Remove(digest ids.Digest) error {
	if _, err := s.removeUnless(digest, func(ids.Digest) bool { return false }); err != nil {
		return err
	}
	return durable.Sync(s.files)
}

// Sweep deletes each file for which keep returns false, and returns how many it deleted.
//
// No Has or Commit comes between keep's answer and the deletion. So whoever first makes keep true
// for a digest, and then sees Has or Commit succeed, knows that the file stays. keep must be
// quick, must read current state, and must not call the store.
func (s *Store) Sweep(keep func(ids.Digest) bool) (removed int, err error) {
	files, err := os.ReadDir(s.files)
	if err != nil {
		return 0, err
	}
	var firstErr error
	for _, f := range files {
		digest := ids.Digest(f.Name())
		if _, err := s.path(digest); err != nil {
			continue // Not ours to delete.
		}
		gone, err := s.removeUnless(digest, keep)
		if gone {
			removed++
		}
		if firstErr == nil {
			firstErr = err
		}
	}
	return removed, firstErr
}

func (s *Store) removeUnless(digest ids.Digest, keep func(ids.Digest) bool) (removed bool, err error) {
	path, err := s.path(digest)
	if err != nil {
		return false, err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if keep(digest) {
		return false, nil
	}
	if err = os.Remove(path); errors.Is(err, fs.ErrNotExist) {
		return false, nil
	}
	return err == nil, err
}

// FreeBytes returns the room that an ordinary user has left on the store's file system.
func (s *Store) FreeBytes() (int64, error) {
	usage, err := disk.Usage(s.files)
	if err != nil {
		return 0, fmt.Errorf("measure the free space of %s: %w", s.files, err)
	}
	return int64(min(usage.Free, math.MaxInt64)), nil
}

// path checks the digest, because any text from a message converts to one.
func (s *Store) path(digest ids.Digest) (string, error) {
	if parsed, err := ids.ParseDigest(string(digest)); err != nil || parsed != digest {
		return "", fmt.Errorf("%.80q is not a SHA-256 digest, which is 64 lower-case hex digits", digest)
	}
	return filepath.Join(s.files, string(digest)), nil
}

func diskError(err error) error {
	if errors.Is(err, unix.ENOSPC) || errors.Is(err, unix.EDQUOT) {
		return fmt.Errorf("%w: %w", ErrDiskFull, err)
	}
	return err
}
