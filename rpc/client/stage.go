package client

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"google.golang.org/grpc"
	"google.golang.org/grpc/status"

	"github.com/plyard/plyard/rpc/archive"
	"github.com/plyard/plyard/rpc/ids"
	"github.com/plyard/plyard/rpc/limits"
	"github.com/plyard/plyard/rpc/plyardv1"
	"github.com/plyard/plyard/rpc/validate"
)

const chunkBytes = 256 << 10

var errChanged = errors.New("it changed while it was read: try again once nothing writes to it")

// A LocalFile is a file on this machine that an application needs.
type LocalFile struct {
	Path string
	// Name is where it appears in a container's working folder: by default, the last part of Path.
	Name string
	// Archive says that it is a zip, jar, tar or tar.gz file, to appear unpacked as the folder Name.
	Archive bool
	// Executable lets tasks run it, whatever its mode here.
	Executable bool
}

// Check refuses, as Stage would, what is not a regular file that can be read, or is too large. It
// reads none of it. The error leaves it to the caller to name the file.
func (f LocalFile) Check() error {
	source, err := openSource(f.Path)
	if err != nil {
		return err
	}
	return source.file.Close()
}

// Stage uploads a file and returns its entry for a submission's files, which is good for an hour.
// Bytes that this user has staged before are not sent again. Whatever is wrong with the file itself
// is refused before any of it is sent.
//
// progress, unless nil, is told how many bytes are sent. It starts again from 0 after a failover.
func (c *Client) Stage(ctx context.Context, local LocalFile, progress func(done, total int64)) (*plyardv1.File, error) {
	if progress == nil {
		progress = func(int64, int64) {}
	}
	file, err := c.stage(ctx, local, progress)
	if err != nil {
		return nil, fmt.Errorf("cannot stage %s: %w", local.Path, err)
	}
	return file, nil
}

func (c *Client) stage(ctx context.Context, local LocalFile, progress func(done, total int64)) (*plyardv1.File, error) {
	source, err := openSource(local.Path)
	if err != nil {
		return nil, invalid(err)
	}
	defer source.file.Close()
	name, size := cmp.Or(local.Name, filepath.Base(local.Path)), source.info.Size()
	if err := validate.FileName(name); err != nil {
		return nil, invalid(err)
	}
	if local.Archive {
		if err := archive.Check(ctx, local.Path, archive.Limits{}); errors.Is(err, archive.ErrInvalid) {
			return nil, invalid(err)
		} else if err != nil {
			return nil, err
		}
	}
	digest, err := source.read(ctx, func([]byte) error { return nil })
	if err != nil {
		return nil, err
	}
	err = c.conn.Do(ctx, func(ctx context.Context, cc grpc.ClientConnInterface) error {
		return source.upload(ctx, cc, digest, progress)
	})
	// A change explains whatever the leader said about the bytes.
	if changed := source.unchanged(); changed != nil {
		return nil, changed
	}
	if err != nil {
		return nil, plain(err)
	}
	progress(size, size)
	return &plyardv1.File{
		Name:       name,
		Digest:     string(digest),
		SizeBytes:  size,
		Archive:    local.Archive,
		Executable: !local.Archive && (local.Executable || source.info.Mode()&0o111 != 0),
	}, nil
}

// A source is an open regular file, with how it looked when it was opened.
type source struct {
	file *os.File
	info fs.FileInfo
}

func openSource(path string) (source, error) {
	// Opening a FIFO would otherwise wait for a writer.
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return source{}, errors.Unwrap(err) // the caller names the path
	}
	info, err := file.Stat()
	switch {
	case err != nil:
	case info.IsDir():
		err = errors.New("it is a folder: pack it with tar or zip, and give that as an archive")
	case !info.Mode().IsRegular():
		err = errors.New("it is not a regular file: save its bytes to one first")
	default:
		err = limits.Check("the bytes of a staged file", info.Size(), limits.FileBytes)
	}
	if err != nil {
		file.Close()
		return source{}, err
	}
	return source{file, info}, nil
}

func (s source) unchanged() error {
	now, err := s.file.Stat()
	if err == nil && (now.Size() != s.info.Size() || !now.ModTime().Equal(s.info.ModTime())) {
		return errChanged
	}
	return err
}

// read hands over the file from its start, and returns the digest of what it has handed over.
func (s source) read(ctx context.Context, take func([]byte) error) (ids.Digest, error) {
	hash := sha256.New()
	for offset, size := int64(0), s.info.Size(); offset < size; offset += chunkBytes {
		chunk := make([]byte, min(chunkBytes, size-offset)) // gRPC may keep what it is sent
		if _, err := s.file.ReadAt(chunk, offset); errors.Is(err, io.EOF) {
			return "", errChanged
		} else if err != nil {
			return "", err
		}
		hash.Write(chunk)
		if err := cmp.Or(status.FromContextError(ctx.Err()).Err(), take(chunk)); err != nil {
			return "", plain(err)
		}
	}
	return ids.NewDigest(hash.Sum(nil)), s.unchanged()
}

func (s source) upload(ctx context.Context, cc grpc.ClientConnInterface, digest ids.Digest, progress func(done, total int64)) error {
	stream, err := plyardv1.NewFileServiceClient(cc).UploadFile(ctx)
	if err != nil {
		return err
	}
	done, total := int64(0), s.info.Size()
	progress(done, total)
	header := &plyardv1.FileHeader{Digest: string(digest), SizeBytes: total}
	if err = stream.Send(&plyardv1.UploadFileRequest{Part: &plyardv1.UploadFileRequest_Header{Header: header}}); err == nil {
		var sent ids.Digest
		sent, err = s.read(ctx, func(chunk []byte) error {
			if err := stream.Send(&plyardv1.UploadFileRequest{Part: &plyardv1.UploadFileRequest_Data{Data: chunk}}); err != nil {
				return err
			}
			done += int64(len(chunk))
			progress(done, total)
			return nil
		})
		if err == nil && sent != digest {
			return errChanged
		}
	}
	// io.EOF means that the leader has answered early: it has the bytes, refuses them, or is gone.
	if err == nil || errors.Is(err, io.EOF) {
		_, err = stream.CloseAndRecv()
	}
	return err
}
