// Package record reads and writes the small files in which a node remembers its containers. Each
// is JSON with a format version and a checksum, and appears whole or not at all. It is not API.
package record

import (
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2"
)

const version = 1

// ErrUnreadable says that a file is there, but is damaged. A newer format is another error, because
// the way out of damage would throw a sound file away.
var ErrUnreadable = errors.New("cannot be understood")

type envelope struct {
	Version int             `json:"version"`
	CRC32   uint32          `json:"crc32"`
	Data    json.RawMessage `json:"data"`
}

// Read returns the record at path, or nil if there is no such file.
func Read[T any](path string) (*T, error) {
	text, err := os.ReadFile(path)
	if errors.Is(err, os.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	var e envelope
	var value T
	switch err := json.Unmarshal(text, &e); {
	case err == nil && e.Version > version:
		return nil, fmt.Errorf("%s has format %d, and this Plyard reads format %d: run the newer Plyard that wrote it", path, e.Version, version)
	case err != nil, e.Version != version, e.CRC32 != crc32.ChecksumIEEE(e.Data), json.Unmarshal(e.Data, &value) != nil:
		return nil, fmt.Errorf("%s %w: it is cut short or damaged", path, ErrUnreadable)
	}
	return &value, nil
}

// Write puts the record at path, durably, in place of any other.
func Write[T any](path string, value T) error {
	return publish(path, value, (*renameio.PendingFile).CloseAtomicallyReplace)
}

// Create is like Write, but fails with os.ErrExist if there is a file at path already.
func Create[T any](path string, value T) error {
	return publish(path, value, func(f *renameio.PendingFile) error {
		if err := f.Sync(); err != nil {
			return err
		}
		return os.Link(f.Name(), path)
	})
}

func publish[T any](path string, value T, reveal func(*renameio.PendingFile) error) error {
	data, err := json.Marshal(value)
	if err != nil {
		return err
	}
	dir := filepath.Dir(path)
	f, err := renameio.NewPendingFile(path, renameio.WithTempDir(dir), renameio.WithPermissions(0o600))
	if err != nil {
		return err
	}
	defer func() { _ = f.Cleanup() }() // A stray temporary file goes with its folder.
	if err := json.NewEncoder(f).Encode(envelope{version, crc32.ChecksumIEEE(data), data}); err != nil {
		return err
	}
	if err := reveal(f); err != nil {
		return err
	}
	return SyncDir(dir)
}

// SyncDir makes a folder's list of names durable.
func SyncDir(dir string) error {
	f, err := os.Open(dir)
	if err != nil {
		return err
	}
	return errors.Join(f.Sync(), f.Close())
}
