package files

import (
	"context"
	"crypto/sha256"
	"errors"
	"io"
	"os"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/plyard/plyard/rm/blobs"
	"github.com/plyard/plyard/rpc/ids"
)

// replicated keeps each file on every replica's disk.
type replicated struct{ *Store }

func (replicated) ready(context.Context) error { return nil }

func (s replicated) has(_ context.Context, digest ids.Digest) bool { return s.Disk.Has(digest) }

func (replicated) put(_ context.Context, _ ids.Digest, upload *blobs.Pending) error {
	return upload.Commit()
}

func (s replicated) spread(ctx context.Context, digest ids.Digest) error {
	return s.Secure(ctx, digest)
}

// read sends a listed file from an offset on, after fetching it if this replica lacks it and has room.
func (s replicated) read(ctx context.Context, digest ids.Digest, offset int64, send func([]byte) error) error {
	done := s.mindDisk(ctx)
	err := s.hold(ctx, digest)
	if done(); lacksRoom(err) {
		return s.relay(ctx, digest, offset, send)
	} else if err != nil {
		return err
	}
	return s.readCopy(ctx, digest, offset, send)
}

func (s replicated) readSound(ctx context.Context, digest ids.Digest, offset int64, send func([]byte) error) error {
	// A copy that fails this is dropped, so the second read fetches another, which is verified on its way.
	if err := s.read(ctx, digest, 0, func([]byte) error { return nil }); err != nil && status.Code(err) != codes.DataLoss {
		return err
	}
	return s.read(ctx, digest, offset, send)
}

func (s replicated) Open(ctx context.Context, digest ids.Digest) (file io.ReadCloser, err error) {
	// Unlike read, this fails for want of room: a file that is only relayed would be taken for lost.
	if err = s.hold(ctx, digest); err == nil {
		err = s.readCopy(ctx, digest, 0, func([]byte) error { return nil })
	}
	if status.Code(err) == codes.DataLoss {
		err = s.hold(ctx, digest)
	}
	if err == nil {
		file, err = s.Disk.Open(digest)
	}
	if errors.Is(err, blobs.ErrNotFound) {
		return nil, status.Errorf(codes.NotFound, "file %s is no longer kept", digest)
	}
	return file, err
}

// readCopy sends this replica's copy. One that is read from its start is verified before its last
// chunk leaves, and a corrupt one is dropped, to be fetched anew.
func (s *Store) readCopy(ctx context.Context, digest ids.Digest, offset int64, send func([]byte) error) error {
	file, err := s.Disk.Open(digest)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	hash, whole := sha256.New(), offset == 0
	for left := max(info.Size()-offset, 0); ; {
		chunk := make([]byte, min(left, chunkBytes)) // gRPC may keep what it is sent.
		if _, err := file.ReadAt(chunk, offset); err != nil && !errors.Is(err, io.EOF) {
			return err
		}
		hash.Write(chunk)
		offset, left = offset+int64(len(chunk)), left-int64(len(chunk))
		if left == 0 && whole && ids.NewDigest(hash.Sum(nil)) != digest {
			return s.dropCorrupt(digest, file)
		}
		if len(chunk) == 0 || ctx.Err() != nil {
			return ctx.Err()
		}
		if err := send(chunk); err != nil {
			return err
		}
	}
}

func (s *Store) dropCorrupt(digest ids.Digest, file *os.File) error {
	s.Logger.Error("a stored file is corrupt; dropping it, to fetch it from another replica", "path", file.Name())
	if err := s.Disk.Remove(digest); err != nil {
		return err
	}
	return status.Errorf(codes.DataLoss, "a replica's copy of file %s was corrupt and has been dropped: try again, to read another", digest)
}
