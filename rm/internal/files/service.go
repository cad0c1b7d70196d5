package files

import (
	"context"
	"errors"
	"io"
	"slices"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/plyard/plyard/chaos/crashpoint"
	"github.com/plyard/plyard/fsm"
	"github.com/plyard/plyard/fsm/statev1"
	"github.com/plyard/plyard/rm/internal/access"
	"github.com/plyard/plyard/rm/internal/term"
	"github.com/plyard/plyard/rpc/auth"
	"github.com/plyard/plyard/rpc/ids"
	pb "github.com/plyard/plyard/rpc/plyardv1"
	"github.com/plyard/plyard/rpc/validate"
)

// leaseFor is how long an uploaded file waits for a submission or an ending to name it.
const leaseFor = time.Hour

var errOffset = status.Error(codes.InvalidArgument, "the offset must not be negative")

// Service returns what the leader serves to users and nodes.
func (s *Store) Service() pb.FileServiceServer { return service{store: s} }

type service struct {
	pb.UnimplementedFileServiceServer
	store *Store
}

func (f service) UploadFile(stream pb.FileService_UploadFileServer) (err error) {
	ctx := stream.Context()
	stream = &pacedUpload{FileService_UploadFileServer: stream, timeout: f.store.UploadTimeout}
	first, err := stream.Recv()
	if err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	header := first.GetHeader()
	if header == nil {
		return status.Error(codes.InvalidArgument, "an upload must begin with its header")
	}
	if err := validate.FileHeader(header.GetDigest(), header.GetSizeBytes()); err != nil {
		return access.Invalid(err)
	}
	digest, size := ids.Digest(header.GetDigest()), header.GetSizeBytes()
	defer f.store.mindDisk(ctx)()
	defer func() { f.store.noteUpload(auth.Caller(ctx), digest, err) }()

	if err := f.store.ready(ctx); err != nil {
		return err
	}
	// Knowing a digest is no permission to use the file, so only its own holder is spared the bytes.
	if term.Of(ctx).State().Leased(digest, size, access.Caller(ctx)) && f.store.has(ctx, digest) {
		if err = f.store.makeWay(ctx, 0); err == nil {
			err = lease(ctx, digest, size)
		}
	} else if err = f.store.makeWay(ctx, size); err == nil {
		err = f.receive(stream, digest, size)
	}
	if err != nil {
		return err
	}
	crashpoint.Reach("rm.upload.kept")
	if err := f.store.spread(ctx, digest); err != nil {
		return err
	}
	crashpoint.Reach("rm.upload.secured")
	return stream.SendAndClose(&pb.UploadFileResponse{})
}

func (f service) receive(stream pb.FileService_UploadFileServer, digest ids.Digest, size int64) error {
	allowed := f.store.forNewWork()
	if auth.Caller(stream.Context()).Role == auth.RoleNM {
		allowed = f.store.forAcceptedWork()
		if size > allowed.quotaBytes { // A node would wait for room after RESOURCE_EXHAUSTED.
			return status.Errorf(codes.OutOfRange, "%s is more than its whole quota of %s (--file-quota)", amount(size), amount(allowed.quotaBytes))
		}
	}
	refund, err := f.store.chargeUser(stream.Context(), digest, size)
	if err != nil {
		return err
	}
	defer refund()
	release, err := f.store.reserve(digest, size, allowed)
	if err != nil {
		return err
	}
	defer release()
	pending, err := f.store.Disk.Receive(&chunkReader{next: func() ([]byte, error) {
		part, err := stream.Recv()
		return part.GetData(), err
	}}, digest, size)
	if err != nil {
		return err
	}
	defer pending.Discard()
	if err := lease(stream.Context(), digest, size); err != nil {
		return err
	}
	crashpoint.Reach("rm.upload.leased")
	return f.store.put(stream.Context(), digest, pending)
}

func lease(ctx context.Context, digest ids.Digest, size int64) error {
	op := &statev1.LeaseFile{Digest: string(digest), SizeBytes: size, Duration: durationpb.New(leaseFor)}
	_, err := term.Of(ctx).Propose(ctx, &statev1.Command{Caller: string(access.Caller(ctx)), Operation: &statev1.Command_LeaseFile{LeaseFile: op}})
	return err
}

func (f service) DownloadFile(request *pb.DownloadFileRequest, stream pb.FileService_DownloadFileServer) error {
	ctx := stream.Context()
	if request.GetOffset() < 0 {
		return errOffset
	}
	digest, err := term.Find(ctx, func(state *fsm.State) (ids.Digest, error) {
		c, err := callersContainer(ctx, state, request.GetContainerId())
		if err != nil {
			return "", err
		}
		its := slices.ContainsFunc(state.App(c.App).Submission.GetFiles(), func(f *pb.File) bool { return f.GetDigest() == request.GetDigest() })
		if source := request.GetSourceId(); source != "" {
			outputs, err := outputsFor(state, c, source)
			its = err == nil && outputs != nil && outputs.GetDigest() == request.GetDigest()
		}
		if !its {
			return "", status.Errorf(codes.PermissionDenied, "%s has no file %.80q", c.ID, request.GetDigest())
		}
		return ids.Digest(request.GetDigest()), nil
	})
	if err != nil {
		return err
	}
	return f.store.read(ctx, digest, request.GetOffset(), func(data []byte) error {
		return stream.Send(&pb.DownloadFileResponse{Data: data})
	})
}

func (f service) ReadOutputs(request *pb.ReadOutputsRequest, stream pb.FileService_ReadOutputsServer) error {
	ctx := stream.Context()
	if request.GetOffset() < 0 {
		return errOffset
	}
	outputs, err := term.Find(ctx, func(state *fsm.State) (*pb.StoredFile, error) {
		switch c, err := access.OwnContainer(ctx, state, request.GetContainerId()); {
		case err != nil:
			return nil, err
		case c.Live():
			return nil, status.Errorf(codes.FailedPrecondition, "%s has not ended, so its outputs are not stored yet", c.ID)
		case c.Results.Lacks(pb.PartOutputs):
			return nil, status.Errorf(codes.NotFound, "the cluster does not have the outputs of %s: %s", c.ID, c.Results.GetProblem())
		case c.Results.GetOutputs() == nil:
			return nil, status.Errorf(codes.NotFound, "%s left no outputs", c.ID)
		default:
			return c.Results.GetOutputs(), nil
		}
	})
	if err != nil {
		return err
	}
	return f.store.read(ctx, ids.Digest(outputs.GetDigest()), request.GetOffset(), func(data []byte) error {
		return stream.Send(&pb.ReadOutputsResponse{Data: data})
	})
}
