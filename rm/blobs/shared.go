package blobs

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/plyard/plyard/rpc/ids"
	"github.com/plyard/plyard/rpc/storage"
)

const (
	sharedFormat = "plyard-shared-files 1"
	// draftsKeptFor is longer than any upload writes nothing.
	draftsKeptFor = 24 * time.Hour
)

// ErrNotTheStore means that a place can be reached, and is not the one that the cluster began with.
var ErrNotTheStore = errors.New("it is not this cluster's file store")

// Shared is one cluster's files in a folder or a bucket that all of its replicas reach.
//
// The cluster has a folder there, named by its authority. That holds "format", which only the
// cluster's beginning writes, so that an empty mount point is never taken for the store; and a folder
// for each epoch, so that a restored cluster and its original never touch each other's files.
type Shared struct {
	client *storage.Client
	root   string
}

// A Name is where a shared store keeps a file.
type Name struct {
	Epoch  uint64
	Digest ids.Digest
	// Since is the log index from which the state has listed the file without a break. A name that has
	// left the list never returns, so deleting it is safe however late that takes effect.
	Since uint64
}

// NewShared makes no call.
func NewShared(client *storage.Client, place, authority string) *Shared {
	return &Shared{client, storage.Join(place, fmt.Sprintf("%.16s", authority))}
}

// Close drops idle connections.
func (s *Shared) Close() { s.client.Close() }

// Folder returns where an epoch's files are.
func (s *Shared) Folder(epoch uint64) string { return storage.Join(s.root, fmt.Sprint(epoch)) }

// Path returns where a file is.
func (s *Shared) Path(n Name) string {
	return storage.Join(s.Folder(n.Epoch), fmt.Sprintf("%s.%d", n.Digest, n.Since))
}

// Claim makes the place the cluster's store, unless it is already.
func (s *Shared) Claim(ctx context.Context) error {
	if err := s.Check(ctx); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if !storage.IsS3(s.root) {
		if err := os.MkdirAll(s.root, 0o700); err != nil { // Tasks may see the same file system.
			return err
		}
	}
	return s.client.WriteFile(ctx, storage.Join(s.root, "format"), []byte(sharedFormat+"\n"))
}

// Check returns nil if the store can be reached, and is the cluster's.
func (s *Shared) Check(ctx context.Context) error {
	path := storage.Join(s.root, "format")
	found, err := s.client.ReadFile(ctx, path, 1<<10)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return fmt.Errorf("%w (%w): check that it is mounted, or that the S3 endpoint is the right one", ErrNotTheStore, err)
	case err == nil && strings.TrimSpace(string(found)) != sharedFormat:
		return fmt.Errorf("%w: %s says %.40q, but this version reads %q", ErrNotTheStore, path, found, sharedFormat)
	}
	return err
}

// Put stores a file, whose bytes the caller has verified, in place of any earlier copy.
func (s *Shared) Put(ctx context.Context, n Name, content io.Reader) error {
	w, err := s.client.Create(ctx, s.Path(n))
	if err != nil {
		return err
	}
	defer w.Abort()
	if _, err := io.Copy(w, content); err != nil {
		return err
	}
	return w.Commit()
}

// Has reports whether the store holds a file of that size.
func (s *Shared) Has(ctx context.Context, n Name, size int64) (bool, error) {
	info, err := s.client.Stat(ctx, s.Path(n))
	if errors.Is(err, fs.ErrNotExist) {
		return false, s.Check(ctx)
	}
	return err == nil && info.Size == size, err
}

// Open reads a file from an offset. Its bytes are not verified: that is for whoever reads them all.
func (s *Shared) Open(ctx context.Context, n Name, size, offset int64) (io.ReadCloser, error) {
	return s.client.Open(ctx, storage.Info{Path: s.Path(n), Size: size}, offset, storage.ToEnd)
}

// Copy stores a file under a second name.
func (s *Shared) Copy(ctx context.Context, from, to Name) error {
	return s.client.Copy(ctx, s.Path(from), s.Path(to))
}

// Remove deletes a file. It is no error if there is none.
func (s *Shared) Remove(ctx context.Context, n Name) error { return s.client.Remove(ctx, s.Path(n)) }

// Names yields the files of an epoch. An error is the last thing that it yields.
func (s *Shared) Names(ctx context.Context, epoch uint64) iter.Seq2[Name, error] {
	return func(yield func(Name, error) bool) {
		for entry, err := range s.client.List(ctx, s.Folder(epoch)) {
			digest, index, _ := strings.Cut(entry.Name(), ".")
			since, _ := strconv.ParseUint(index, 10, 64)
			parsed, _ := ids.ParseDigest(digest)
			name := Name{epoch, parsed, since}
			if ours := parsed != "" && s.Path(name) == entry.Path; (ours || err != nil) && !yield(name, err) {
				return
			}
		}
	}
}

// DropDrafts deletes what replicas that died while they wrote have left in a shared folder.
func (s *Shared) DropDrafts(ctx context.Context, epoch uint64) error {
	if storage.IsS3(s.root) {
		return nil
	}
	for entry, err := range s.client.List(ctx, s.Folder(epoch)) {
		if err == nil && !entry.Folder && strings.HasPrefix(entry.Name(), ".") && time.Since(entry.Modified) > draftsKeptFor {
			err = s.client.Remove(ctx, entry.Path)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
