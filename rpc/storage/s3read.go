package storage

import (
	"context"
	"fmt"
	"io"
	"net/http"

	"github.com/minio/minio-go/v7"
)

// A download is a range of one version of an object. It asks for the rest when a reply breaks off.
type download struct {
	ctx       context.Context
	s3        *s3
	file      Info
	next, end int64
	body      io.ReadCloser // Nil between replies.
}

func (s *s3) open(ctx context.Context, file Info, offset, length int64) (io.ReadCloser, error) {
	if length == 0 { // S3 has no empty range.
		bucket, key := split(file.Path)
		object, err := s.head(ctx, bucket, key)
		if err == nil && !file.is(describeObject(bucket, object)) {
			err = ErrChanged
		}
		return http.NoBody, err
	}
	d := &download{ctx: ctx, s3: s, file: file, next: offset, end: offset + length}
	return d, s.retry(ctx, d.request)
}

func (d *download) request() error {
	var options minio.GetObjectOptions
	options.Set("Range", fmt.Sprintf("bytes=%d-%d", d.next, d.end-1))
	bucket, key := split(d.file.Path)
	body, object, header, err := d.s3.api.GetObject(d.ctx, bucket, key, options)
	if err != nil {
		return err
	}
	// A server may leave out the range if that is all of the object.
	sent := header.Get("Content-Range")
	whole := sent == "" && d.next == 0 && object.Size == d.file.Size
	if !whole && sent != fmt.Sprintf("bytes %d-%d/%d", d.next, d.end-1, d.file.Size) || d.file.Version != "" && d.file.Version != object.ETag {
		_ = body.Close()
		return ErrChanged
	}
	d.body, d.file.Version = body, object.ETag
	return nil
}

// Read is not called past the range's end, so any end of a reply comes too early.
func (d *download) Read(p []byte) (n int, err error) {
	for outage := d.s3.outage(); ; {
		if d.body == nil {
			err = d.request()
		}
		if d.body != nil {
			n, err = d.body.Read(p)
			if d.next += int64(n); err != nil {
				_ = d.Close()
			}
			if n > 0 || err == nil {
				return n, nil
			}
		}
		if err := outage.wait(d.ctx, err); err != nil {
			return 0, err
		}
	}
}

func (d *download) Close() (err error) {
	if d.body != nil {
		err, d.body = d.body.Close(), nil
	}
	return err
}
