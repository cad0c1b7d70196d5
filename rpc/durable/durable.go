// Package durable writes files so that a power cut leaves each whole or absent, and keeps writes in
// their order.
package durable

import (
	"io/fs"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2"
)

// Sync makes a file's content last, or a folder's list of names.
func Sync(path string) error {
	f, err := os.Open(path)
	if err != nil {
		return err
	}
	defer f.Close()
	return f.Sync()
}

// WriteFile puts a file at path, in place of any other. Unlike renameio.WriteFile, it does not keep
// the mode of that one, which may be too open.
func WriteFile(path string, data []byte, mode fs.FileMode) error {
	return publish(path, data, mode, (*renameio.PendingFile).CloseAtomicallyReplace)
}

// CreateFile is like WriteFile, but fails with fs.ErrExist if there is a file at path already.
func CreateFile(path string, data []byte, mode fs.FileMode) error {
	return publish(path, data, mode, func(f *renameio.PendingFile) error {
		if err := f.Sync(); err != nil {
			return err
		}
		return os.Link(f.Name(), path)
	})
}

func publish(path string, data []byte, mode fs.FileMode, reveal func(*renameio.PendingFile) error) error {
	dir := filepath.Dir(path)
	f, err := renameio.NewPendingFile(path, renameio.WithTempDir(dir), renameio.WithPermissions(mode))
	if err != nil {
		return err
	}
	defer func() { _ = f.Cleanup() }() // A stray temporary file goes with its folder.
	if _, err := f.Write(data); err != nil {
		return err
	}
	if err := reveal(f); err != nil {
		return err
	}
	return Sync(dir)
}
