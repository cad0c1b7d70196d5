package logfile

import (
	"bytes"
	"context"
	"errors"
	"io/fs"
	"os"
	"time"
)

const (
	chunkBytes = 64 << 10
	tailBytes  = 256

	// A quiet log is polled ever more slowly, between these bounds.
	minPoll = 2 * time.Millisecond
	maxPoll = 100 * time.Millisecond
)

// Follow passes a log's bytes to emit as they are written, starting where Open would. It returns
// nil once done is closed and all that was written before has been passed on. A log that does not
// exist yet counts as empty. emit gets at most 64 KiB at a time and must not keep data.
//
// Each offset follows on from the last, with two exceptions. It jumps ahead when a Trim has
// overtaken the follower. It goes back when the task has truncated its log, as "> /dev/stdout"
// does on Linux; whatever had not been read by then is lost.
func Follow(ctx context.Context, path string, offset, maxBytes int64, done <-chan struct{}, emit func(offset int64, data []byte) error) error {
	f := &follower{path: path, next: offset, maxBytes: maxBytes, emit: emit}
	defer f.close()
	for pause, last := minPoll, false; ; pause = min(2*pause, maxPoll) {
		emitted, err := f.catchUp(ctx)
		if err != nil || last {
			return err
		}
		if emitted {
			pause = minPoll
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-done:
			last = true
		case <-time.After(pause):
		}
	}
}

type follower struct {
	path     string
	maxBytes int64
	emit     func(offset int64, data []byte) error

	file   *os.File // Nil until the log exists.
	buffer []byte
	next   int64
	// tail is the last bytes before next. They are read again with each chunk, because a log that
	// was truncated and has grown back since the last poll does not give itself away by its length.
	tail []byte
}

// catchUp emits up to the log's present end, and no further, so that a stray process that never
// stops writing cannot keep the follower from finishing.
func (f *follower) catchUp(ctx context.Context) (emitted bool, err error) {
	if f.file == nil {
		r, err := Open(f.path, f.next, f.maxBytes)
		if errors.Is(err, fs.ErrNotExist) {
			return false, nil
		} else if err != nil {
			return false, err
		}
		f.file, f.next, f.buffer = r.file, r.start, make([]byte, chunkBytes)
	}
	info, err := f.file.Stat()
	if err != nil {
		return false, err
	}
	if info.Size() < f.next {
		f.next, f.tail = 0, nil
	}
	for ctx.Err() == nil {
		data, err := f.read()
		if err != nil || len(data) == 0 {
			return emitted, err
		}
		emitted = true
		if err := f.emit(f.next-int64(len(data)), data); err != nil || f.next >= info.Size() {
			return true, err
		}
	}
	return emitted, ctx.Err()
}

// read returns the next chunk, or nothing at the end of the log, and moves next past it.
func (f *follower) read() ([]byte, error) {
	for {
		n, err := readKept(f.file, f.buffer, f.next-int64(len(f.tail)))
		chunk := f.buffer[:n]
		switch {
		case errors.Is(err, ErrTrimmed):
			f.tail = nil
			if f.next, err = nextData(f.file, f.next); err != nil {
				return nil, err
			}
		case err != nil:
			return nil, err
		case !bytes.HasPrefix(chunk, f.tail):
			f.next, f.tail = 0, nil
		default:
			data := chunk[len(f.tail):]
			f.next += int64(len(data))
			f.tail = append(f.tail[:0], chunk[max(n-tailBytes, 0):]...)
			return data, nil
		}
	}
}

func (f *follower) close() {
	if f.file != nil {
		_ = f.file.Close() // It was only read.
	}
}
