package storage

import (
	"context"
	"io"
	"io/fs"
)

// A draft is a file that nobody sees yet.
type draft interface {
	io.Writer
	commit() error
	abort()
}

// A Writer makes one file, which appears only when Commit succeeds. Its one owner defers Abort.
//
// On a file system it writes beside the file, under a name that starts with a dot. For S3 it holds
// one part in memory: 8 MiB for the first 19 GiB, and never more than 64 MiB.
type Writer struct {
	path  string
	draft draft
	// err is the first failure, so that a write whose error nobody checked still fails Commit.
	err error
}

// Create begins a file, and makes the folders above it. ctx must last until Commit.
func (c *Client) Create(ctx context.Context, path string) (*Writer, error) {
	w := &Writer{path: path}
	err := c.on("write", path, func(b backend) (err error) {
		w.draft, err = b.create(ctx, path)
		return err
	})
	if err != nil {
		return nil, err
	}
	return w, nil
}

func (w *Writer) Write(p []byte) (n int, err error) {
	if w.err == nil {
		n, w.err = w.draft.Write(p)
	}
	return n, failed("write", w.path, w.err)
}

// Commit puts the file durably in place of any earlier one. If it fails, the path has either the
// earlier file or the whole new one.
func (w *Writer) Commit() error {
	defer w.Abort()
	if w.err == nil {
		w.err = w.draft.commit()
	}
	return failed("write", w.path, w.err)
}

// Abort drops what was written. After Commit it does nothing.
func (w *Writer) Abort() {
	if w.draft != nil {
		w.draft.abort()
		w.draft, w.err = nil, fs.ErrClosed
	}
}

// WriteFile makes a file of data.
func (c *Client) WriteFile(ctx context.Context, path string, data []byte) error {
	w, err := c.Create(ctx, path)
	if err != nil {
		return err
	}
	_, _ = w.Write(data) // Commit reports it.
	return w.Commit()
}
