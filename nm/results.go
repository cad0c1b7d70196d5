package nm

import (
	"bufio"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/plyard/plyard/chaos/crashpoint"
	"github.com/plyard/plyard/nm/internal/logfile"
	"github.com/plyard/plyard/nm/reconcile"
	"github.com/plyard/plyard/rpc/archive"
	"github.com/plyard/plyard/rpc/ids"
	"github.com/plyard/plyard/rpc/limits"
	"github.com/plyard/plyard/rpc/plyardv1"
	"github.com/plyard/plyard/rpc/wait"
)

const uploadChunkBytes = 256 << 10

// Outputs wait for room so many times as long as a log, and no less than leastOutputsPatience.
const (
	outputsPatienceFactor = 10
	leastOutputsPatience  = 15 * time.Second
)

// A source writes the same bytes each time it is called. It is read once for its digest and again
// for each upload, so that storing needs no room on a disk that the task may have filled.
type source func(io.Writer) error

// errRefused marks an error as the file store's, where any other is the source's.
var errRefused = errors.New("the file store refused")

// store uploads what an ended container left.
func (a *agent) store(t *transfer, do reconcile.Store) reconcile.Kept {
	folder, results := a.dir.Folder(do.ID), &plyardv1.Results{}
	var stdoutErr, stderrErr, outputsErr error
	var uploads sync.WaitGroup
	uploads.Go(func() { results.Stdout, stdoutErr = a.storeLog(t, do.ID, folder.Stdout()) })
	uploads.Go(func() { results.Stderr, stderrErr = a.storeLog(t, do.ID, folder.Stderr()) })
	if len(do.Outputs) > 0 {
		results.Outputs, outputsErr = a.storeOutputs(t, do)
	}
	uploads.Wait()
	crashpoint.Reach("nm.finish.stored")

	var problems []string
	errs := map[plyardv1.Part]error{plyardv1.PartStdout: stdoutErr, plyardv1.PartStderr: stderrErr, plyardv1.PartOutputs: outputsErr}
	for _, part := range plyardv1.Parts() {
		if err := errs[part]; err != nil {
			problems = append(problems, part.Problem(err.Error()))
		}
	}
	results.Problem = limits.Diagnostics(strings.Join(problems, "; "))
	kept := reconcile.Kept{Results: results, Abandoned: errors.Is(outputsErr, errRefused)}
	if outputsErr != nil && !kept.Abandoned {
		kept.BadOutputs = outputsErr.Error()
	}
	return kept
}

// storeLog waits for room in a full store, but not for good: the container's ending waits too, and
// a store in which no application can end is never pruned.
func (a *agent) storeLog(t *transfer, id ids.Container, path string) (*plyardv1.StoredFile, error) {
	forRoom, cancel := context.WithTimeout(t.patience, a.config.LogPatience)
	defer cancel()
	var skipped int64
	tail := func(w io.Writer) error {
		log, err := logfile.Open(path, 0, a.config.LogBytes)
		if errors.Is(err, os.ErrNotExist) {
			return nil
		} else if err != nil {
			return err
		}
		defer log.Close()
		skipped = log.Start()
		_, err = io.Copy(w, log)
		return err
	}
	for try := 1; ; try++ {
		file, err := describe(t.ctx, tail)
		if err != nil || file.GetSizeBytes() == 0 {
			return nil, err
		}
		file.SkippedBytes = skipped
		switch err = a.upload(t.ctx, file, tail); {
		case err == nil:
			return file, nil
		case status.Code(err) == codes.ResourceExhausted:
			if try == 1 {
				a.warn(err, "cannot store a container's log yet", "container", id)
			}
			if !wait.For(forRoom, backOff(try)) {
				return nil, err
			}
		case try >= transferTries || !wait.For(t.ctx, backOff(try)):
			return nil, err
		}
	}
}

// storeOutputs outlasts the file store's refusals: the outputs are what the task ran for. Only the
// wait for room has an end, since the application's own results may be what fills the store.
func (a *agent) storeOutputs(t *transfer, do reconcile.Store) (*plyardv1.StoredFile, error) {
	var count int
	tar := func(w io.Writer) (err error) {
		bounds := archive.Limits{MaxBytes: limits.FileBytes}
		count, err = archive.Pack(w, a.dir.Folder(do.ID).Work(), do.Outputs, bounds)
		return err
	}
	var file *plyardv1.StoredFile
	var err error
	var fullSince time.Time
	for try := 1; ; try++ {
		if status.Code(err) != codes.ResourceExhausted { // Any other refusal may be about the digest.
			if file, err = describe(t.ctx, tar); err != nil || count == 0 {
				return nil, err
			}
		}
		if err = a.upload(t.ctx, file, tar); err == nil {
			return file, nil
		}
		// These two errors do not wrap errRefused, and so fail the container.
		switch code := status.Code(err); {
		case code == codes.OutOfRange:
			return nil, errors.New(err.Error())
		case code != codes.ResourceExhausted:
		case fullSince.IsZero():
			fullSince = time.Now()
		case time.Since(fullSince) >= max(outputsPatienceFactor*a.config.LogPatience, leastOutputsPatience):
			return nil, fmt.Errorf("after %s, %s", time.Since(fullSince).Round(time.Second), err.Error())
		}
		if try == 1 && t.patience.Err() == nil {
			a.warn(err, "cannot store a container's outputs yet", "container", do.ID)
		}
		if !errors.Is(err, errRefused) || !wait.For(t.patience, backOff(try)) {
			return nil, err
		}
	}
}

func describe(ctx context.Context, content source) (*plyardv1.StoredFile, error) {
	hash, file := sha256.New(), &plyardv1.StoredFile{}
	err := content(writerFunc(func(data []byte) error {
		file.SizeBytes += int64(len(data))
		hash.Write(data)
		return errors.Join(ctx.Err(), limits.Check("the bytes of a stored file", file.SizeBytes, limits.FileBytes))
	}))
	file.Digest = string(ids.NewDigest(hash.Sum(nil)))
	return file, err
}

func (a *agent) upload(ctx context.Context, file *plyardv1.StoredFile, content source) error {
	var unreadable error
	err := a.leader.Do(ctx, func(ctx context.Context, cc grpc.ClientConnInterface) error {
		stream, err := plyardv1.NewFileServiceClient(cc).UploadFile(ctx)
		if err != nil {
			return err
		}
		header := &plyardv1.FileHeader{Digest: file.GetDigest(), SizeBytes: file.GetSizeBytes()}
		ended := stream.Send(&plyardv1.UploadFileRequest{Part: &plyardv1.UploadFileRequest_Header{Header: header}})
		crashpoint.Reach("nm.finish.uploading")
		chunks := bufio.NewWriterSize(writerFunc(func(data []byte) error {
			for chunk := range slices.Chunk(data, uploadChunkBytes) {
				if ended == nil { // gRPC may hold on to a message, and the writer's caller reuses its bytes.
					ended = stream.Send(&plyardv1.UploadFileRequest{Part: &plyardv1.UploadFileRequest_Data{Data: slices.Clone(chunk)}})
				}
			}
			return ended
		}), int(min(file.GetSizeBytes(), uploadChunkBytes)))
		if err := errors.Join(content(chunks), chunks.Flush()); err != nil && ended == nil {
			unreadable = err
			return nil
		}
		_, err = stream.CloseAndRecv() // Also where the stream ended early, only this says how.
		return err
	})
	if err != nil {
		return refusal{status.Convert(err)}
	}
	return unreadable
}

// A refusal is errRefused with the store's own code and words.
type refusal struct{ status *status.Status }

func (r refusal) Error() string              { return errRefused.Error() + ": " + r.status.Message() }
func (r refusal) Unwrap() error              { return errRefused }
func (r refusal) GRPCStatus() *status.Status { return r.status }

type writerFunc func([]byte) error

func (w writerFunc) Write(data []byte) (int, error) {
	if err := w(data); err != nil {
		return 0, err
	}
	return len(data), nil
}
