package replica

import (
	"crypto/rand"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/gofrs/flock"
	"github.com/hashicorp/raft"

	"github.com/plyard/plyard/chaos/crashpoint"
	"github.com/plyard/plyard/rpc/durable"
)

const (
	lockFile     = "lock"
	idFile       = "id"
	logFile      = "raft.db"
	newLogFile   = "raft.db.new"  // a folder's first log, until its id is written
	copyLogFile  = "raft.db.copy" // a rewritten log, until it is whole
	snapshotFile = "snapshot"

	format   = 1
	idKind   = "plyard-replica"
	idPrefix = idKind + " 1 " // names the format of the id file and of raft.db
	idLength = 16
)

// An ID names a replica for as long as its data folder lasts.
type ID string

func mintID() ID {
	var random [idLength / 2]byte
	rand.Read(random[:])
	return ID(hex.EncodeToString(random[:]))
}

func (id ID) valid() bool {
	return len(id) == idLength && strings.Trim(string(id), "0123456789abcdef") == ""
}

// Bootstrap makes a new data folder the only voter of a new cluster.
// It returns ErrHasState for a folder that any replica has used.
func Bootstrap(dir, advertise string) error {
	return begin(dir, advertise, func(_ folder, first ballot, members raft.Configuration) ([]*raft.Log, error) {
		return []*raft.Log{{Index: 1, Term: first.Term, Type: raft.LogConfiguration, Data: raft.EncodeConfiguration(members)}}, nil
	})
}

// begin makes an unused folder a cluster's only voter. record puts that membership where raft will
// find it: in the folder's snapshot, or in the entries that it returns.
func begin(dir, advertise string, record func(folder, ballot, raft.Configuration) ([]*raft.Log, error)) error {
	if err := checkAddress(advertise); err != nil {
		return err
	}
	f, err := lockFolder(dir)
	if err != nil {
		return err
	}
	defer f.unlock()
	if HasState(dir) {
		return fmt.Errorf("data folder %s %w: start the replica from it, or name an empty folder", dir, ErrHasState)
	}
	first := ballot{ID: mintID(), Term: 1}
	entries, err := record(f, first, configurationOf([]Member{{first.ID, advertise, true}}))
	if err != nil {
		return err
	}
	return f.create(first, entries)
}

// HasState reports whether Bootstrap or Open has made dir a replica's data folder.
func HasState(dir string) bool {
	f := folder{dir: dir}
	return f.has(idFile) || f.has(logFile) || f.has(snapshotFile)
}

// A folder is a data folder that this process holds.
type folder struct {
	dir  string
	lock *flock.Flock
}

func lockFolder(dir string) (folder, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return folder{}, fmt.Errorf("make the data folder: %w", err)
	}
	lock := flock.New(filepath.Join(dir, lockFile))
	switch held, err := lock.TryLock(); {
	case err != nil:
		return folder{}, fmt.Errorf("lock the data folder: %w", err)
	case !held:
		return folder{}, fmt.Errorf("data folder %s is %w: stop that process, or name another folder", dir, ErrLocked)
	}
	return folder{dir, lock}, nil
}

func (f folder) unlock() { _ = f.lock.Unlock() }

func (f folder) path(name string) string { return filepath.Join(f.dir, name) }

func (f folder) has(name string) bool {
	_, err := os.Lstat(f.path(name))
	return !errors.Is(err, fs.ErrNotExist)
}

// create fills an empty folder. Writing the id is the moment of creation: the log lies ready
// beside it by then, so that no crash leaves what looks like a folder that lost its log.
func (f folder) create(b ballot, entries []*raft.Log) error {
	err := writeLogFile(f.path(newLogFile), b, span{first: 1, last: uint64(len(entries))}, entries)
	if err == nil {
		err = durable.Sync(f.dir)
	}
	if err == nil {
		crashpoint.Reach("rm.folder.prepared")
		err = durable.WriteFile(f.path(idFile), []byte(idPrefix+string(b.ID)+"\n"), 0o600)
	}
	if err == nil {
		crashpoint.Reach("rm.folder.named")
		err = f.rename(newLogFile, logFile)
	}
	if err != nil {
		return fmt.Errorf("set up the data folder %s: %w", f.dir, err)
	}
	return nil
}

// identify returns the folder's id, minting one if the folder is new.
func (f folder) identify() (ID, error) {
	if !HasState(f.dir) {
		id := mintID()
		return id, f.create(ballot{ID: id}, nil)
	}
	text, err := os.ReadFile(f.path(idFile))
	if errors.Is(err, fs.ErrNotExist) {
		return "", damaged(f.path(idFile), "the file is missing")
	} else if err != nil {
		return "", err
	}
	if err := checkFormat(f.path(idFile), idKind, text); err != nil {
		return "", err
	}
	rest, known := strings.CutPrefix(string(text), idPrefix)
	id := ID(strings.TrimSpace(rest))
	if !known || !id.valid() {
		return "", damaged(f.path(idFile), "it holds no id in a format that this release knows")
	}
	switch {
	case f.has(logFile):
		return id, nil
	case f.has(newLogFile):
		return id, f.rename(newLogFile, logFile)
	}
	return "", damaged(f.path(logFile), "the file is missing, and with it the votes and entries of replica %s", id)
}

func (f folder) rename(from, to string) error {
	if err := os.Rename(f.path(from), f.path(to)); err != nil {
		return err
	}
	return durable.Sync(f.dir)
}
