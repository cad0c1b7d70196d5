package blobs

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"os"

	"github.com/plyard/plyard/chaos/crashpoint"
	"github.com/plyard/plyard/rpc/durable"
	"github.com/plyard/plyard/rpc/ids"
)

// A Pending is a verified upload that is not yet in the store. Its one owner must call Commit or
// Discard.
type Pending struct {
	store *Store
	path  string
	temp  *os.File // Nil once committed or discarded.
}

// Receive reads r to its end into a temporary file, and verifies that it gave size bytes with the
// digest. If it fails, it leaves nothing. Several uploads of one digest may run at once.
func (s *Store) Receive(r io.Reader, digest ids.Digest, size int64) (*Pending, error) {
	path, err := s.path(digest)
	if err != nil {
		return nil, err
	}
	if size < 0 {
		return nil, fmt.Errorf("%w: its size is given as %d bytes", ErrMismatch, size)
	}
	temp, err := os.CreateTemp(s.incoming, "")
	if err != nil {
		return nil, diskError(err)
	}
	p := &Pending{store: s, path: path, temp: temp}
	if err := copyVerified(temp, r, digest, size); err != nil {
		p.Discard()
		return nil, err
	}
	crashpoint.Reach("rm.blob.received")
	return p, nil
}

func copyVerified(w io.Writer, r io.Reader, digest ids.Digest, size int64) error {
	hash := sha256.New()
	buffer := make([]byte, 128<<10)
	for got := int64(0); ; {
		n, readErr := r.Read(buffer)
		if got += int64(n); got > size {
			return fmt.Errorf("%w: it is longer than %d bytes; upload it again once it has stopped changing", ErrMismatch, size)
		}
		hash.Write(buffer[:n])
		if _, err := w.Write(buffer[:n]); err != nil {
			return diskError(err)
		}
		switch {
		case readErr == nil:
			continue
		case !errors.Is(readErr, io.EOF):
			return fmt.Errorf("%w after %d of %d bytes, and nothing was kept: %w", ErrCutOff, got, size, readErr)
		case got < size:
			return fmt.Errorf("%w after %d of %d bytes, and nothing was kept; upload it again", ErrCutOff, got, size)
		}
		if actual := ids.NewDigest(hash.Sum(nil)); actual != digest {
			return fmt.Errorf("%w: its SHA-256 is %s, not %s; upload it again once it has stopped changing", ErrMismatch, actual, digest)
		}
		return nil
	}
}

// Content reads the upload, until it is committed or discarded.
func (p *Pending) Content() io.Reader { return io.NewSectionReader(p.temp, 0, math.MaxInt64) }

// Commit puts the file durably in the store, in place of any earlier copy. If it fails, the upload
// is discarded.
func (p *Pending) Commit() error {
	if p.temp == nil {
		return errors.New("the upload is already committed or discarded")
	}
	defer p.Discard()
	if err := p.temp.Sync(); err != nil {
		return diskError(err)
	}
	crashpoint.Reach("rm.blob.synced")

	p.store.mu.Lock()
	defer p.store.mu.Unlock()
	_, statErr := os.Lstat(p.path)
	if err := os.Rename(p.temp.Name(), p.path); err != nil {
		return diskError(err)
	}
	_ = p.temp.Close() // Sync has reported any failed write.
	p.temp = nil
	crashpoint.Reach("rm.blob.renamed")

	err := durable.Sync(p.store.files)
	if err != nil && errors.Is(statErr, fs.ErrNotExist) {
		err = errors.Join(err, os.Remove(p.path)) // Has must not vouch for a name that may not last.
	}
	return diskError(err)
}

// Discard drops the upload. After Commit it does nothing, so it can be deferred.
func (p *Pending) Discard() {
	if p.temp == nil {
		return
	}
	_ = p.temp.Close()
	_ = os.Remove(p.temp.Name()) // What stays is removed by the next Open.
	p.temp = nil
}
