package storage

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
	"golang.org/x/sync/errgroup"
)

// removers is how many objects of a folder are deleted at once. Each has a request of its own, and so
// its own retries: a batch would report its keys' failures inside a success.
const removers = 8

type s3 struct {
	api       *minio.Core
	transport *http.Transport
	patience  time.Duration
	// Tests make these small.
	pageKeys      int
	copyPartBytes int64
}

// Check says why a Config could reach no S3 at all. It makes no call.
func (c Config) Check() error {
	_, err := newS3(c)
	return err
}

func newS3(config Config) (*s3, error) {
	if config.Endpoint == "" {
		return nil, errors.New("no S3 endpoint is set: set AWS_ENDPOINT_URL, such as to https://s3.us-east-1.amazonaws.com")
	}
	endpoint, err := url.Parse(config.Endpoint)
	if err != nil || endpoint.Scheme != "http" && endpoint.Scheme != "https" || endpoint.User != nil || strings.Trim(endpoint.Path, "/") != "" {
		return nil, errors.New("the S3 endpoint is not of the form https://HOST or http://HOST:PORT")
	}
	s := &s3{patience: cmp.Or(config.Patience, DefaultPatience), pageKeys: 1000, copyPartBytes: 128 << 20}
	secure := endpoint.Scheme == "https"
	if s.transport, err = newTransport(secure, min(s.patience, maxSilence)); err != nil {
		return nil, err
	}
	s.api, err = minio.NewCore(endpoint.Host, &minio.Options{
		Creds:      credentials.NewStaticV4(config.AccessKeyID, config.SecretAccessKey, config.SessionToken),
		Secure:     secure,
		Region:     config.Region,
		Transport:  checkedReplies{s.transport},
		MaxRetries: 1, // It would give up within seconds, and does not retry a reply that breaks off.
	})
	if err != nil {
		return nil, fmt.Errorf("the S3 endpoint: %w", err)
	}
	return s, nil
}

func describeObject(bucket string, object minio.ObjectInfo) Info {
	if name, ok := strings.CutSuffix(object.Key, "/"); ok {
		return Info{Path: s3Scheme + bucket + "/" + name, Folder: true}
	}
	return Info{Path: s3Scheme + bucket + "/" + object.Key, Size: object.Size, Modified: object.LastModified, Version: object.ETag}
}

func (s *s3) head(ctx context.Context, bucket, key string) (object minio.ObjectInfo, err error) {
	err = s.retry(ctx, func() error {
		object, err = s.api.StatObject(ctx, bucket, key, minio.StatObjectOptions{})
		return err
	})
	return object, err
}

func (s *s3) stat(ctx context.Context, path string) (Info, error) {
	bucket, key := split(path)
	var refused error
	if key != "" && !strings.HasSuffix(key, "/") {
		object, err := s.head(ctx, bucket, key)
		// A server that has real folders answers for them too, but with no ETag.
		if err == nil && object.ETag != "" {
			return describeObject(bucket, object), nil
		}
		if errors.Is(err, ErrUnavailable) {
			return Info{}, err
		} else if !errors.Is(err, fs.ErrNotExist) {
			refused = err
		}
	}
	// The reply to a HEAD has no body. So only this tells a missing key from a missing bucket, and says why it was refused.
	_, prefix := splitFolder(path)
	found := key == ""
	err := s.scan(ctx, bucket, minio.ListObjectsOptions{Prefix: prefix, Recursive: true, MaxKeys: 1}, func(minio.ObjectInfo) bool {
		found = true
		return false
	})
	if err = cmp.Or(err, refused); err == nil && !found {
		err = fs.ErrNotExist
	}
	return Info{Path: path, Folder: true}, err
}

func (s *s3) list(ctx context.Context, folder string, yield func(Info) bool) error {
	bucket, prefix := splitFolder(folder)
	return s.scan(ctx, bucket, minio.ListObjectsOptions{Prefix: prefix, MaxKeys: s.pageKeys}, func(object minio.ObjectInfo) bool {
		return object.Key == prefix || yield(describeObject(bucket, object)) // Consoles mark a folder with an empty object.
	})
}

// scan yields each key of a listing once. If a page fails, it goes on after the greatest key so far.
// Pages come whole and in order, though within one the folders follow the files.
func (s *s3) scan(ctx context.Context, bucket string, options minio.ListObjectsOptions, yield func(minio.ObjectInfo) bool) error {
	if len(options.Prefix) > maxKeyBytes { // The longest key, with a slash.
		return nil
	}
	options.FetchOwner = new(false)
	outage := s.outage()
	for {
		var failure error
		after := options.StartAfter
		for object := range s.api.ListObjectsIter(ctx, bucket, options) {
			if failure = object.Err; failure != nil {
				break
			}
			if object.Key == after { // A folder comes again, for the keys in it.
				continue
			}
			if !yield(object) {
				return nil
			}
			options.StartAfter, outage = max(options.StartAfter, object.Key), s.outage()
		}
		if failure == nil {
			return ctx.Err() // The library ends a cancelled listing as if it were complete.
		}
		if err := outage.wait(ctx, failure); err != nil {
			return err
		}
	}
}

func (s *s3) remove(ctx context.Context, path string) error {
	bucket, key := split(path)
	err := s.retry(ctx, func() error { return s.api.RemoveObject(ctx, bucket, key, minio.RemoveObjectOptions{}) })
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

func (s *s3) removeAll(ctx context.Context, folder string) error {
	bucket, prefix := splitFolder(folder)
	if len(prefix) > maxKeyBytes {
		return nil
	}
	group, groupCtx := errgroup.WithContext(ctx)
	group.SetLimit(removers)
	folders := map[string]bool{prefix: true}
	listErr := s.scan(groupCtx, bucket, minio.ListObjectsOptions{Prefix: prefix, Recursive: true, MaxKeys: s.pageKeys}, func(object minio.ObjectInfo) bool {
		for i := len(prefix); i < len(object.Key); i++ {
			if object.Key[i] == '/' {
				folders[object.Key[:i+1]] = true
			}
		}
		group.Go(func() error { return s.remove(groupCtx, s3Scheme+bucket+"/"+object.Key) })
		return true
	})
	if err := cmp.Or(group.Wait(), listErr); err != nil {
		return err
	}
	// A server that has real folders would go on listing them.
	delete(folders, "")
	for _, key := range slices.Backward(slices.Sorted(maps.Keys(folders))) {
		if err := s.remove(ctx, s3Scheme+bucket+"/"+key); err != nil {
			return err
		}
	}
	err := s.retry(ctx, func() error { return s.abortUploads(ctx, bucket, prefix) })
	if errors.Is(err, fs.ErrPermission) {
		return nil // Listing uploads is a right of its own. They are invisible, and a lifecycle rule can end them.
	}
	return err
}

// abortUploads ends the multipart uploads below a prefix, whose parts S3 would keep for ever.
func (s *s3) abortUploads(ctx context.Context, bucket, prefix string) error {
	for page := (minio.ListMultipartUploadsResult{IsTruncated: true}); page.IsTruncated; {
		var err error
		page, err = s.api.ListMultipartUploads(ctx, bucket, prefix, page.NextKeyMarker, page.NextUploadIDMarker, "", s.pageKeys)
		if err != nil {
			return err
		}
		for _, upload := range page.Uploads {
			if err := s.api.AbortMultipartUpload(ctx, bucket, upload.Key, upload.UploadID); err != nil && code(err) != minio.NoSuchUpload {
				return err
			}
		}
	}
	return nil
}
