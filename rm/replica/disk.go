package replica

import (
	"fmt"
	"log/slog"
	"sync/atomic"
	"time"
)

const (
	writeRetryInterval = 100 * time.Millisecond
	// stalledWrite is how long a write takes before the disk is reported as stalled.
	stalledWrite = 5 * time.Second
)

// A disk carries out writes. It holds a failing write and repeats it until it succeeds, so that
// raft, which copes with a slow disk but not with a failing one, only ever meets the first.
type disk struct {
	beforeWrite func() error
	log         *slog.Logger
	observer    Observer
	sealed      chan struct{} // closed once the replica is cut off; every write then fails
	failure     atomic.Pointer[error]
	stalled     atomic.Int32 // writes
}

func newDisk(cfg Config) *disk {
	return &disk{beforeWrite: cfg.BeforeWrite, log: cfg.Logger, observer: cfg.Observer, sealed: make(chan struct{})}
}

// try attempts a write once.
func (d *disk) try(write func() error) error {
	select {
	case <-d.sealed:
		return errClosed
	default:
	}
	if d.beforeWrite != nil {
		if err := d.beforeWrite(); err != nil {
			return err
		}
	}
	return write()
}

// insist returns when the write has succeeded, or with errClosed.
func (d *disk) insist(path string, write func() error) error {
	for {
		stall := time.AfterFunc(stalledWrite, func() { d.stalled.Add(1) })
		err := d.try(write)
		if !stall.Stop() {
			d.stalled.Add(-1)
		}
		if err == nil {
			if d.failure.Swap(nil) != nil {
				d.log.Info("the disk takes writes again", "file", path)
			}
			return nil
		}
		select {
		case <-d.sealed:
			return errClosed
		case <-time.After(writeRetryInterval):
		}
		err = fmt.Errorf("cannot write %s: %w; the replica carries on once the disk has room or is repaired", path, err)
		if d.failure.Swap(&err) == nil {
			d.log.Error("the disk refuses writes", "error", err)
		}
	}
}

// trouble returns why a write is being held, or nil.
func (d *disk) trouble() error {
	if err := d.failure.Load(); err != nil {
		return *err
	}
	if d.stalled.Load() > 0 {
		return fmt.Errorf("its disk has stalled: a write has taken more than %s", stalledWrite)
	}
	return nil
}
