// Package logfile caps and reads the file that takes a container's standard output or error. It is
// not API.
//
// The task appends to the file directly, through a descriptor opened with O_APPEND, so that it
// depends on no other process. This package never writes to the file or moves a byte of it: it
// caps it by punching a hole over the oldest part, and an offset means the same byte for as long
// as the task does not truncate the file. Readers and Trim share no lock and may be in different
// processes. A maxBytes of zero means no cap.
package logfile

import (
	"errors"
	"fmt"
	"os"

	"golang.org/x/sys/unix"
)

// Trim frees the disk space of all but the file's last maxBytes, to within one block. The file
// keeps its length. If the file system cannot punch holes, the error matches errors.ErrUnsupported.
func Trim(path string, maxBytes int64) error {
	f, err := open(path, os.O_WRONLY)
	if err != nil {
		return err
	}
	defer f.Close()
	first, err := nextData(f, 0)
	if err != nil {
		return err
	}
	var stat unix.Stat_t
	if err := unix.Fstat(int(f.Fd()), &stat); err != nil {
		return &os.PathError{Op: "stat", Path: path, Err: err}
	}
	// A part of a block would be zeroed and not freed, and readers could not tell it from output.
	end := keptFrom(stat.Size, maxBytes)
	end -= end % int64(stat.Blksize) //nolint:unconvert // The field's type differs between systems.
	if end <= first {
		return nil
	}
	if err := punchHole(f, end); err != nil {
		return &os.PathError{Op: "trim", Path: path, Err: err}
	}
	return nil
}

// keptFrom returns the offset of the last maxBytes of a file.
func keptFrom(size, maxBytes int64) int64 {
	if maxBytes <= 0 {
		return 0
	}
	return max(size-maxBytes, 0)
}

// open refuses what a task might have put in its log's place: a link to a file that only the
// NodeManager may touch, or a FIFO that would block it.
func open(path string, flag int) (*os.File, error) {
	f, err := os.OpenFile(path, flag|unix.O_NOFOLLOW|unix.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	info, err := f.Stat()
	if err == nil && !info.Mode().IsRegular() {
		err = fmt.Errorf("the log %s is not a regular file", path)
	}
	if err != nil {
		return nil, errors.Join(err, f.Close())
	}
	return f, nil
}

// nextData returns the first offset at or after offset that is not in a hole. With no data there,
// it returns the end of the file as it was before, so that it never skips bytes appended meanwhile.
func nextData(f *os.File, offset int64) (int64, error) {
	info, err := f.Stat()
	if err != nil {
		return 0, err
	}
	next, err := f.Seek(offset, unix.SEEK_DATA)
	if errors.Is(err, unix.ENXIO) {
		return max(offset, info.Size()), nil
	}
	return next, err
}
