package client

import (
	"crypto/sha256"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
)

// within reports whether everything at and below part is also in whole, with the same content. It
// follows no symbolic link.
func within(part, whole string) (bool, error) {
	same := true
	err := filepath.WalkDir(part, func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		relative, err := filepath.Rel(part, path)
		if err != nil {
			return err
		}
		if same, err = sameEntry(path, entry.Type(), filepath.Join(whole, relative)); err == nil && !same {
			return fs.SkipAll
		}
		return err
	})
	return same && err == nil, err
}

func sameEntry(a string, kind fs.FileMode, b string) (bool, error) {
	other, err := os.Lstat(b)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return false, nil
	case err != nil || other.Mode().Type() != kind:
		return false, err
	case kind == fs.ModeSymlink:
		targetA, errA := os.Readlink(a)
		targetB, errB := os.Readlink(b)
		return targetA == targetB, errors.Join(errA, errB)
	case kind.IsRegular():
		sumA, errA := sumOf(a)
		sumB, errB := sumOf(b)
		return sumA == sumB, errors.Join(errA, errB)
	default:
		return kind.IsDir(), nil
	}
}

func sumOf(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer file.Close()
	hash := sha256.New()
	_, err = io.Copy(hash, file)
	return string(hash.Sum(nil)), err
}
