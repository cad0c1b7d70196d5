package record

import (
	"context"
	"errors"
	"time"

	"github.com/gofrs/flock"
)

// ErrLocked says that another process holds a lock.
var ErrLocked = errors.New("in use by another process")

// Lock takes the lock file at path, which keeps a folder of records to one process.
func Lock(path string) (*flock.Flock, error) {
	// A process that was killed while it forked lives on in the child for an instant, lock and all.
	brief, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	lock := flock.New(path)
	if _, err := lock.TryLockContext(brief, 10*time.Millisecond); errors.Is(err, context.DeadlineExceeded) {
		return nil, ErrLocked
	} else if err != nil {
		return nil, err
	}
	return lock, nil
}
