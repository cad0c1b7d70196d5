// Package storage reads and writes data that lies outside the cluster: on a file system that every
// node sees, or in S3. A path is the file system's own, or s3://BUCKET/KEY, in which the key stands
// as it is, with nothing escaped.
//
// Whatever it returns without an error is whole: a listing has every page, a read has every byte of
// one version of its file, and a new file appears complete or not at all. It rides out an S3 outage
// for Config.Patience, and then reports it with ErrUnavailable.
//
// It talks to the endpoint in its Config and to no other service.
package storage

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"time"
)

var (
	// ErrChanged means that a file is no longer the one that its Info describes.
	ErrChanged = errors.New("it has changed since it was looked up")
	// ErrUnavailable means that S3 kept failing in a way that may pass.
	ErrUnavailable = errors.New("S3 is unavailable")
)

// Info describes a file or a folder. In S3, a folder is what keys have in common up to a slash.
type Info struct {
	Path   string
	Folder bool
	// The rest is set only for a file.
	Size     int64
	Modified time.Time
	// Version changes when the file does.
	Version string
}

// ToEnd is the length of a read that goes on to the end of the file.
const ToEnd = -1

// A backend is one kind of path. Its errors do not name the path.
type backend interface {
	stat(ctx context.Context, path string) (Info, error)
	list(ctx context.Context, folder string, yield func(Info) bool) error
	open(ctx context.Context, file Info, offset, length int64) (io.ReadCloser, error)
	create(ctx context.Context, path string) (draft, error)
	copy(ctx context.Context, from, to string) error
	rename(ctx context.Context, from, to string) error
	remove(ctx context.Context, path string) error
	removeAll(ctx context.Context, folder string) error
}

// A Client is safe for concurrent use. What is missing is reported with fs.ErrNotExist, and what is
// forbidden with fs.ErrPermission.
type Client struct {
	s3 *s3
	// noS3 says why there is no s3. It matters only to those who name an object.
	noS3 error
}

// New returns a client. It makes no call. The zero Config serves for the file system.
func New(config Config) *Client {
	s3, err := newS3(config)
	return &Client{s3: s3, noS3: err}
}

// Close drops the connections that are not in use.
func (c *Client) Close() {
	if c.s3 != nil {
		c.s3.transport.CloseIdleConnections()
	}
}

// on calls do with the backend of a path, and names the operation in its error.
func (c *Client) on(op, path string, do func(backend) error) error {
	err := Check(path)
	switch {
	case err != nil:
	case !IsS3(path):
		err = do(local{})
	case c.s3 == nil:
		err = c.noS3
	default:
		err = do(c.s3)
	}
	return failed(op, path, err)
}

func failed(op, path string, err error) error {
	if err == nil {
		return nil
	}
	if inner, ok := err.(*fs.PathError); ok && inner.Path == path { //nolint:errorlint // Only the outermost repeats the path.
		err = inner.Err
	}
	return &fs.PathError{Op: op, Path: path, Err: err}
}

// Stat describes a file or a folder. It follows symbolic links.
func (c *Client) Stat(ctx context.Context, path string) (info Info, err error) {
	err = c.on("look up", path, func(b backend) error {
		info, err = b.stat(ctx, path)
		return err
	})
	return info, err
}

// List yields what is directly in a folder, each entry once, in no promised order. A folder that
// does not exist is empty, as it is in S3. An error is the last thing that it yields.
func (c *Client) List(ctx context.Context, folder string) iter.Seq2[Info, error] {
	return func(yield func(Info, error) bool) {
		err := c.on("list", folder, func(b backend) error {
			return b.list(ctx, folder, func(entry Info) bool { return yield(entry, nil) })
		})
		if err != nil {
			yield(Info{}, err)
		}
	}
}

// Open reads length bytes of a file from offset, or as many as lie before its end. Of file it uses
// Path, Size and Version, which may be empty to accept any version of that size. A read that breaks
// off is resumed; one that cannot get its bytes from that version fails with ErrChanged.
func (c *Client) Open(ctx context.Context, file Info, offset, length int64) (io.ReadCloser, error) {
	r := &reader{path: file.Path, left: max(file.Size-offset, 0)}
	if length != ToEnd {
		r.left = min(r.left, length)
	}
	err := c.on("read", file.Path, func(b backend) (err error) {
		switch {
		case file.Folder:
			return errors.New("it is a folder")
		case offset < 0 || r.left < 0:
			return fmt.Errorf("there are no %d bytes at offset %d", length, offset)
		}
		r.body, err = b.open(ctx, file, offset, r.left)
		return err
	})
	if err != nil {
		return nil, err
	}
	return r, nil
}

// A reader gives exactly left bytes, or an error.
type reader struct {
	path string
	body io.ReadCloser
	left int64
}

func (r *reader) Read(p []byte) (int, error) {
	if r.left == 0 {
		return 0, io.EOF
	}
	n, err := r.body.Read(p[:min(int64(len(p)), r.left)])
	if r.left -= int64(n); r.left == 0 {
		return n, nil
	}
	if errors.Is(err, io.EOF) {
		err = ErrChanged
	}
	return n, failed("read", r.path, err)
}

func (r *reader) Close() error { return r.body.Close() }

// ReadFile returns all of a file, unless it is longer than maxBytes.
func (c *Client) ReadFile(ctx context.Context, path string, maxBytes int64) ([]byte, error) {
	file, err := c.Stat(ctx, path)
	if err != nil {
		return nil, err
	}
	if file.Size > maxBytes {
		return nil, failed("read", path, fmt.Errorf("it has %d bytes, and at most %d were expected", file.Size, maxBytes))
	}
	r, err := c.Open(ctx, file, 0, ToEnd)
	if err != nil {
		return nil, err
	}
	defer r.Close()
	return io.ReadAll(r)
}

// Copy copies a file within the file system or within S3, where the server does the work.
func (c *Client) Copy(ctx context.Context, from, to string) error {
	return c.on("copy", from, func(b backend) error {
		if err := checkTarget(from, to); err != nil {
			return err
		}
		return b.copy(ctx, from, to)
	})
}

func checkTarget(from, to string) error {
	if err := Check(to); err != nil {
		return fmt.Errorf("to %s: %w", to, err)
	}
	if IsS3(from) != IsS3(to) {
		return fmt.Errorf("to %s: only one of them is in S3", to)
	}
	return nil
}

// Rename moves a file within one file system or within S3, in place of any file at to, which never
// shows a part of it. It can be repeated, also after a crash: if from is gone and to is a file, the
// work is done. In S3 it is a copy followed by a removal, and takes time that grows with the size.
func (c *Client) Rename(ctx context.Context, from, to string) error {
	return c.on("rename", from, func(b backend) error {
		if err := checkTarget(from, to); err != nil {
			return err
		}
		err := b.rename(ctx, from, to)
		if errors.Is(err, fs.ErrNotExist) {
			if _, fromErr := b.stat(ctx, from); !errors.Is(fromErr, fs.ErrNotExist) {
				return errors.Join(err, fromErr)
			}
			done, toErr := b.stat(ctx, to)
			if toErr != nil || !done.Folder {
				return toErr
			}
		}
		return err
	})
}

// Remove deletes a file. It is no error if there is none.
func (c *Client) Remove(ctx context.Context, path string) error {
	return c.on("remove", path, func(b backend) error { return b.remove(ctx, path) })
}

// RemoveAll deletes a folder with all that is in it, and with what writers that died have left
// there. It is no error if there is none.
func (c *Client) RemoveAll(ctx context.Context, folder string) error {
	return c.on("remove", folder, func(b backend) error { return b.removeAll(ctx, folder) })
}
