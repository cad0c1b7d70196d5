package storage

import (
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/minio/minio-go/v7/pkg/s3utils"
)

const (
	s3Scheme = "s3://"
	// maxKeyBytes is S3's limit.
	maxKeyBytes = 1024
)

var scheme = regexp.MustCompile(`^[a-zA-Z][a-zA-Z0-9+.-]*://`)

// IsS3 reports whether a path is in S3.
func IsS3(path string) bool { return strings.HasPrefix(path, s3Scheme) }

// Check says what is wrong with the form of a path.
func Check(path string) error {
	if !IsS3(path) {
		if found := scheme.FindString(path); found != "" {
			return fmt.Errorf("%s is not supported: give a plain path, or s3://BUCKET/KEY", found)
		}
		if path == "" {
			return errors.New("the path is empty")
		}
		return nil
	}
	bucket, key := split(path)
	if err := s3utils.CheckValidBucketName(bucket); err != nil {
		return fmt.Errorf("%q is no bucket's name: %w", bucket, err)
	}
	if len(key) > maxKeyBytes || !utf8.ValidString(key) {
		return fmt.Errorf("a key in S3 is at most %d bytes of UTF-8", maxKeyBytes)
	}
	if key != "" && strings.TrimSpace(key) == "" {
		return errors.New("a key in S3 cannot be blank")
	}
	// Some servers resolve these and others do not.
	if parts := strings.Split(key, "/"); slices.Contains(parts, ".") || slices.Contains(parts, "..") {
		return errors.New(`a key in S3 cannot have "." or ".." as a folder`)
	}
	return nil
}

// Join adds names to a folder's path.
func Join(folder string, names ...string) string {
	if !IsS3(folder) {
		return filepath.Join(append([]string{folder}, names...)...)
	}
	return strings.Join(append([]string{strings.TrimSuffix(folder, "/")}, names...), "/")
}

// Abs makes a path mean the same in any working folder.
func Abs(path string) (string, error) {
	if err := Check(path); err != nil || IsS3(path) {
		return path, err
	}
	return filepath.Abs(path)
}

// Name returns the last part of the path.
func (i Info) Name() string { return filepath.Base(i.Path) }

func split(path string) (bucket, key string) {
	bucket, key, _ = strings.Cut(strings.TrimPrefix(path, s3Scheme), "/")
	return bucket, key
}

// splitFolder returns a folder's bucket, and what the keys in it start with.
func splitFolder(folder string) (bucket, prefix string) {
	return split(strings.TrimSuffix(folder, "/") + "/")
}
