package storage

import (
	"bytes"
	"context"
	"crypto/md5"
	"crypto/rand"
	"encoding/base64"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/minio/minio-go/v7"
)

const (
	// S3 takes up to 10,000 parts, each but the last of 5 MiB to 5 GiB. The size of a stream is not
	// known ahead, so parts start small and double after each quarter of that count.
	maxParts       = 10_000
	firstPartBytes = 8 << 20
	// markKey is the metadata by which an upload knows its own object.
	markKey = "Plyard-Upload"
	// abortTimeout keeps a writer that gives up in an outage from waiting it out.
	abortTimeout = 5 * time.Second
)

// partBytes is the size of the part that follows so many others.
func partBytes(before int) int { return firstPartBytes << (before / (maxParts / 4)) }

// An upload is an object on its way: one request if it fits in a part, else a multipart upload.
type upload struct {
	ctx         context.Context
	s3          *s3
	bucket, key string
	buffer      []byte
	id, mark    string // Empty unless a multipart upload is open.
	parts       []minio.CompletePart
}

func (s *s3) newUpload(ctx context.Context, path string) (*upload, error) {
	bucket, key := split(path)
	if key == "" || strings.HasSuffix(key, "/") {
		return nil, errors.New("it is a folder")
	}
	return &upload{ctx: ctx, s3: s, bucket: bucket, key: key}, nil
}

func (s *s3) create(ctx context.Context, path string) (draft, error) { return s.newUpload(ctx, path) }

func (u *upload) Write(p []byte) (written int, err error) {
	for written < len(p) {
		if len(u.buffer) == partBytes(len(u.parts)) {
			if err := u.sendPart(); err != nil {
				return written, err
			}
		}
		size := partBytes(len(u.parts))
		n := min(len(p)-written, size-len(u.buffer))
		if need := len(u.buffer) + n; need > cap(u.buffer) {
			u.buffer = append(make([]byte, 0, min(4*need, size)), u.buffer...)
		}
		u.buffer = append(u.buffer, p[written:written+n]...)
		written += n
	}
	return written, nil
}

// checksum lets the server refuse bytes that were damaged on their way.
func (u *upload) checksum() string {
	sum := md5.Sum(u.buffer)
	return base64.StdEncoding.EncodeToString(sum[:])
}

func (u *upload) sendPart() error {
	options := minio.PutObjectPartOptions{Md5Base64: u.checksum(), DisableContentSha256: true}
	err := u.addPart(func(number int) (string, error) {
		part, err := u.s3.api.PutObjectPart(u.ctx, u.bucket, u.key, u.id, number, bytes.NewReader(u.buffer), int64(len(u.buffer)), options)
		return part.ETag, err
	})
	u.buffer = u.buffer[:0]
	return err
}

// addPart has send make the next part, and opens the multipart upload before the first.
func (u *upload) addPart(send func(number int) (etag string, err error)) error {
	if len(u.parts) == maxParts {
		return fmt.Errorf("it is too large for the %d parts that S3 allows", maxParts)
	}
	return u.s3.retry(u.ctx, func() (err error) {
		if u.id == "" {
			u.mark = rand.Text()
			options := minio.PutObjectOptions{UserMetadata: map[string]string{markKey: u.mark}}
			if u.id, err = u.s3.api.NewMultipartUpload(u.ctx, u.bucket, u.key, options); err != nil {
				return err
			}
		}
		number := len(u.parts) + 1
		etag, err := send(number)
		if err != nil {
			return err
		}
		if etag == "" {
			return errors.New("a part was not stored")
		}
		u.parts = append(u.parts, minio.CompletePart{PartNumber: number, ETag: etag})
		return nil
	})
}

func (u *upload) commit() error {
	if u.id == "" {
		sum := u.checksum()
		return u.s3.retry(u.ctx, func() error {
			_, err := u.s3.api.PutObject(u.ctx, u.bucket, u.key, bytes.NewReader(u.buffer), int64(len(u.buffer)), sum, "", minio.PutObjectOptions{DisableContentSha256: true})
			return err
		})
	}
	if len(u.buffer) > 0 {
		if err := u.sendPart(); err != nil {
			return err
		}
	}
	err := u.s3.retry(u.ctx, func() error {
		_, err := u.s3.api.CompleteMultipartUpload(u.ctx, u.bucket, u.key, u.id, u.parts, minio.PutObjectOptions{})
		return err
	})
	if code(err) == minio.NoSuchUpload { // Either it was aborted, or it was completed and the reply was lost.
		if object, headErr := u.s3.head(u.ctx, u.bucket, u.key); headErr == nil && object.UserMetadata[markKey] == u.mark {
			err = nil
		}
	}
	if err == nil {
		u.id = ""
	}
	return err
}

func (u *upload) abort() {
	if u.id == "" {
		return
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(u.ctx), abortTimeout)
	defer cancel()
	// What stays is invisible, and RemoveAll takes it.
	_ = u.s3.retry(ctx, func() error { return u.s3.api.AbortMultipartUpload(ctx, u.bucket, u.key, u.id) })
}

func (s *s3) rename(ctx context.Context, from, to string) error {
	if err := s.copy(ctx, from, to); err != nil || from == to {
		return err
	}
	return s.remove(ctx, from)
}

func (s *s3) copy(ctx context.Context, from, to string) error {
	bucket, key := split(from)
	source, err := s.head(ctx, bucket, key)
	if err != nil || from == to {
		return err
	}
	u, err := s.newUpload(ctx, to)
	if err != nil {
		return err
	}
	defer u.abort()
	if err := u.copy(bucket, source); err != nil {
		// Servers differ in what they say of a source that another caller has just moved.
		if _, gone := s.head(ctx, bucket, key); gone != nil {
			return errors.Join(err, gone)
		}
		return err
	}
	return nil
}

// copy has the server fill the object from another. One request copies at most 5 GiB, and a long
// one would be taken for a frozen server, so a large object goes in parts.
func (u *upload) copy(bucket string, source minio.ObjectInfo) error {
	step := max(u.s3.copyPartBytes, (source.Size+maxParts-1)/maxParts)
	if source.Size <= step {
		return u.s3.retry(u.ctx, func() error {
			_, err := u.s3.api.Client.CopyObject(u.ctx,
				minio.CopyDestOptions{Bucket: u.bucket, Object: u.key},
				minio.CopySrcOptions{Bucket: bucket, Object: source.Key})
			return err
		})
	}
	for offset := int64(0); offset < source.Size; offset += step {
		err := u.addPart(func(number int) (string, error) {
			part, err := u.s3.api.CopyObjectPart(u.ctx, bucket, source.Key, u.bucket, u.key, u.id, number, offset, min(step, source.Size-offset), nil)
			return part.ETag, err
		})
		if err != nil {
			return err
		}
	}
	// A condition on each part would do, but SeaweedFS holds it against another ETag than the one it shows.
	if now, err := u.s3.head(u.ctx, bucket, source.Key); err != nil {
		return err
	} else if now.ETag != source.ETag {
		return ErrChanged
	}
	return u.commit()
}
