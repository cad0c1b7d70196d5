package replica

import (
	"errors"
	"fmt"
	"path/filepath"
)

var (
	// ErrNotLeader means that the request has had no effect and never will: ask the leader.
	ErrNotLeader = errors.New("this replica is not the leader")
	// ErrUnknownOutcome means that the request may or may not take effect.
	ErrUnknownOutcome = errors.New("the change may or may not have been committed")
	// ErrTooLarge refuses an entry of more than MaxEntryBytes.
	ErrTooLarge = errors.New("log entry too large")
	// ErrNotMember refuses an id that is not in the cluster.
	ErrNotMember = errors.New("not a member of the cluster")
	// ErrHasState is Bootstrap's refusal of a folder that already belongs to a replica.
	ErrHasState = errors.New("already holds a replica's state")
	// ErrLocked refuses a data folder that another process holds.
	ErrLocked = errors.New("in use by another process")
	// ErrTooNew marks a machine's refusal of a snapshot that is sound, and of a later release.
	ErrTooNew = errors.New("is of a newer Plyard")

	errClosed = errors.New("the replica is closed")
)

// A DamageError reports a file of the data folder that is missing or cannot be trusted.
type DamageError struct {
	Path  string
	Cause error
}

func (e *DamageError) Error() string {
	return fmt.Sprintf("%s is damaged: %v; move the data folder %s away and let this replica join the cluster afresh "+
		"(a cluster's only replica needs a backup instead)", e.Path, e.Cause, filepath.Dir(e.Path))
}

func (e *DamageError) Unwrap() error { return e.Cause }

// checkFormat refuses a file whose first line has its kind and a later format. Such a file is sound,
// and the way out of damage would throw it away.
func checkFormat(path, kind string, line []byte) error {
	var found int
	if _, err := fmt.Sscanf(string(line), kind+" %d", &found); err == nil && found > format {
		return fmt.Errorf("%s has format %d, and this Plyard reads format %d: run the newer Plyard that wrote it", path, found, format)
	}
	return nil
}

func damaged(path, format string, args ...any) error {
	return &DamageError{Path: path, Cause: fmt.Errorf(format, args...)}
}
