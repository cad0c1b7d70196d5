package logfile

import (
	"bytes"
	"errors"
	"io"
	"os"
)

// ErrTrimmed means that a Trim has overtaken a Reader. Open the log again at the Reader's Offset.
var ErrTrimmed = errors.New("the log was trimmed past the part being read")

// A Reader reads a log's bytes, without gaps, from Start up to End.
type Reader struct {
	file             *os.File
	start, next, end int64
}

// Open returns a reader from the first kept byte at or after offset to the log's present end. Only
// the last maxBytes count as kept, whether or not the rest has been trimmed yet.
//
// An offset past the end means that the task has truncated its log, so the reader starts over at
// the first kept byte, and Start is less than offset.
func Open(path string, offset, maxBytes int64) (*Reader, error) {
	f, err := open(path, os.O_RDONLY)
	if err != nil {
		return nil, err
	}
	start, end, err := keptRange(f, offset, maxBytes)
	if err != nil {
		return nil, errors.Join(err, f.Close())
	}
	return &Reader{file: f, start: start, next: start, end: end}, nil
}

func keptRange(f *os.File, offset, maxBytes int64) (start, end int64, err error) {
	info, err := f.Stat()
	if err != nil {
		return 0, 0, err
	}
	if offset > info.Size() {
		offset = 0
	}
	start, err = nextData(f, max(offset, keptFrom(info.Size(), maxBytes)))
	return start, max(start, info.Size()), err
}

// Start returns the offset of the reader's first byte.
func (r *Reader) Start() int64 { return r.start }

// End returns the log's length when it was opened. Reading ends sooner if the task truncates it.
func (r *Reader) End() int64 { return r.end }

// Read implements io.Reader. It fails with ErrTrimmed rather than return the zeros of a hole.
func (r *Reader) Read(p []byte) (int, error) {
	if r.next == r.end {
		return 0, io.EOF
	}
	n, err := readKept(r.file, p[:min(int64(len(p)), r.end-r.next)], r.next)
	r.next += int64(n)
	if n == 0 && len(p) > 0 && err == nil {
		err = io.EOF
	}
	return n, err
}

// Close closes the file.
func (r *Reader) Close() error { return r.file.Close() }

// readKept reads what the file has at offset, up to len(p) bytes, or fails with ErrTrimmed.
//
// It looks for the hole after it has read. The hole only grows, from the file's start, so if the
// first byte is still there afterwards, all of them were.
func readKept(f *os.File, p []byte, offset int64) (int, error) {
	n, err := f.ReadAt(p, offset)
	if err != nil && !errors.Is(err, io.EOF) {
		return 0, err
	}
	if bytes.IndexByte(p[:n], 0) < 0 {
		return n, nil
	}
	first, err := nextData(f, offset)
	if err != nil {
		return 0, err
	}
	if first != offset {
		return 0, ErrTrimmed
	}
	return n, nil
}
