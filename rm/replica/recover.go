package replica

import (
	"errors"
	"fmt"
	"os"
	"runtime/debug"
	"time"

	"github.com/hashicorp/raft"
	"go.etcd.io/bbolt"

	"github.com/plyard/plyard/chaos/crashpoint"
)

// logContents is all that raft.db holds. Compaction keeps it small enough for memory.
type logContents struct {
	ballot  ballot
	span    span
	entries []*raft.Log
}

// recoverLog checks the folder's log against its id and its snapshot, and opens it.
//
// It goes on with a fresh copy of the file. That gives back the room of compacted entries, and
// leaves behind any damage to parts of the file that only a later write would have read.
func recoverLog(f folder, id ID, snapshotIndex uint64, d *disk) (*logStore, *voteStore, error) {
	path := f.path(logFile)
	c, err := readLogFile(path)
	switch {
	case err != nil:
		return nil, nil, err
	case c.ballot.ID != id:
		return nil, nil, damaged(f.path(idFile), "it names replica %s, but %s belongs to %s", id, logFile, c.ballot.ID)
	case c.span.first > snapshotIndex+1:
		return nil, nil, damaged(f.path(snapshotFile), "it is missing or out of date: the log starts at entry %d, and nothing holds entry %d",
			c.span.first, snapshotIndex+1)
	}
	if err := writeLogFile(f.path(copyLogFile), c.ballot, c.span, c.entries); err != nil {
		// A replica must be able to start on a full disk.
		d.log.Warn("cannot shrink the log", "file", path, "error", err)
		_ = os.Remove(f.path(copyLogFile))
	} else {
		crashpoint.Reach("rm.log.copied")
		if err := f.rename(copyLogFile, logFile); err != nil {
			return nil, nil, err
		}
	}
	db, err := openBolt(path, false)
	if err != nil {
		return nil, nil, fmt.Errorf("open %s: %w", path, err)
	}
	logs := &logStore{db: db, path: path, disk: d, span: c.span}
	for _, entry := range c.entries {
		if entry.Index > snapshotIndex {
			logs.appended.Add(uint64(len(entry.Data)))
		}
	}
	return logs, &voteStore{db: db, path: path, disk: d, ballot: c.ballot}, nil
}

func openBolt(path string, readOnly bool) (*bbolt.DB, error) {
	return bbolt.Open(path, 0o600, &bbolt.Options{ReadOnly: readOnly, Timeout: time.Second, NoFreelistSync: true, FreelistType: bbolt.FreelistMapType})
}

func readLogFile(path string) (c logContents, err error) {
	if err := checkBoltFile(path); err != nil {
		return c, err
	}
	// Bolt trusts the file that it maps: damage makes it panic, or read past the mapping.
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if cause := recover(); cause != nil {
			err = damaged(path, "reading it failed with %v", cause)
		}
	}()
	db, err := openBolt(path, true)
	if err != nil {
		return c, fmt.Errorf("open %s: %w", path, err)
	}
	defer db.Close()
	if c.ballot, err = readBallot(db); err != nil {
		return c, damaged(path, "the term and vote: %w", err)
	}
	if c.span, err = readSpan(db); err != nil {
		return c, damaged(path, "the end of the log: %w", err)
	}
	for index := c.span.first; index <= c.span.last; index++ {
		entry := new(raft.Log)
		if err := readEntry(db, index, entry); err != nil {
			return c, damaged(path, "entry %d: %w", index, err)
		}
		c.entries = append(c.entries, entry)
	}
	return c, nil
}

func writeLogFile(path string, b ballot, s span, entries []*raft.Log) error {
	if err := os.RemoveAll(path); err != nil {
		return err
	}
	db, err := openBolt(path, false)
	if err != nil {
		return err
	}
	return errors.Join(writeBallot(db, b), writeEntries(db, s, entries), db.Close())
}
