// Package shuffle keeps the outputs that tasks leave with their node, and serves them to the other
// tasks of their application. It owns one folder, and is not API.
//
//	APPLICATION/HASH   one output, under the SHA-256 of its name
//	APPLICATION/.*     one that is being written
//
// Nothing is synced. An output can be made again, and its checksums show what a power cut did to it.
package shuffle

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"

	"github.com/plyard/plyard/rpc/ids"
)

var (
	errUntold    = errors.New("the node has not heard from the leader since it started: try again")
	errUnwelcome = errors.New("the application may keep no outputs on this node: it has ended, or none of its asks has shuffle set")
)

// A Store is the folder of outputs. It is safe for concurrent use.
type Store struct {
	dir string

	mu      sync.Mutex
	welcome map[ids.App]bool // Nil until a leader has said.
}

// Open takes the folder, and removes what was being written when its last owner died.
func Open(dir string) (*Store, error) {
	err := os.MkdirAll(dir, 0o700)
	apps, _ := os.ReadDir(dir)
	for _, app := range apps {
		files, _ := os.ReadDir(filepath.Join(dir, app.Name())) // What stays goes with its application.
		for _, file := range files {
			if file.Name()[0] == '.' {
				_ = os.Remove(filepath.Join(dir, app.Name(), file.Name()))
			}
		}
	}
	return &Store{dir: dir}, err
}

// KeepOnly names the applications that may have outputs. It does no I/O: see [Store.Sweep].
func (s *Store) KeepOnly(apps []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.welcome = map[ids.App]bool{}
	for _, app := range apps {
		s.welcome[ids.App(app)] = true
	}
}

// Sweep removes the outputs of all other applications, which can take long.
func (s *Store) Sweep() error {
	apps, err := os.ReadDir(s.dir)
	for _, app := range apps {
		s.mu.Lock()
		refusal := s.admit(ids.App(app.Name()))
		s.mu.Unlock()
		if errors.Is(refusal, errUnwelcome) {
			err = errors.Join(err, os.RemoveAll(filepath.Join(s.dir, app.Name())))
		}
	}
	return err
}

func (s *Store) admit(app ids.App) error {
	switch {
	case s.welcome == nil:
		return errUntold
	case !s.welcome[app]:
		return errUnwelcome
	default:
		return nil
	}
}

// create holds the lock, so that no folder appears after the sweep that was to remove it.
func (s *Store) create(app ids.App) (*os.File, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.admit(app); err != nil {
		return nil, err
	}
	folder := filepath.Join(s.dir, string(app))
	if err := os.MkdirAll(folder, 0o700); err != nil {
		return nil, err
	}
	return os.CreateTemp(folder, ".")
}

// install gives a finished file its name, under the lock for the same reason.
func (s *Store) install(app ids.App, name string, file *os.File) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.admit(app); err != nil {
		return err
	}
	return os.Rename(file.Name(), s.path(app, name))
}

func (s *Store) path(app ids.App, name string) string {
	return filepath.Join(s.dir, string(app), fmt.Sprintf("%x", sha256.Sum256([]byte(name))))
}
