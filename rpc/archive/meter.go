package archive

import (
	"context"
	"errors"
	"fmt"
	"io"
)

// A meter charges the bytes it reads to an allowance, which several meters may share. It fails
// with over once the allowance is overdrawn, and stops when its context ends.
type meter struct {
	ctx  context.Context
	r    io.Reader
	left *int64
	over error
}

func (m *meter) Read(p []byte) (int, error) {
	if err := m.ctx.Err(); err != nil {
		return 0, err
	}
	n, err := m.r.Read(p)
	if *m.left -= int64(n); *m.left < 0 {
		return 0, m.over
	}
	return n, err
}

// An indexMeter bounds how much is read of a zip's index, all of which archive/zip keeps in memory.
type indexMeter struct {
	r    io.ReaderAt
	left int64
	over error
}

func (m *indexMeter) ReadAt(p []byte, offset int64) (int, error) {
	if m.left -= int64(len(p)); m.left < 0 {
		return 0, m.over
	}
	return m.r.ReadAt(p, offset)
}

// A content is an entry's bytes. It says who is to blame for a failed read, which could not be
// told from a failed write once io.Copy has returned.
type content struct {
	name string
	r    io.Reader
}

func (c content) Read(p []byte) (int, error) {
	n, err := c.r.Read(p)
	if err != nil && !errors.Is(err, io.EOF) {
		err = damaged(fmt.Sprintf("in entry %.200q", c.name), err)
	}
	return n, err
}
