package files

import (
	"context"
	"errors"
	"io"
	"strings"
	"sync"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/plyard/plyard/fsm"
	"github.com/plyard/plyard/rm/internal/access"
	"github.com/plyard/plyard/rm/internal/term"
	"github.com/plyard/plyard/rpc/ids"
	"github.com/plyard/plyard/rpc/leader"
	pb "github.com/plyard/plyard/rpc/plyardv1"
	"github.com/plyard/plyard/rpc/wait"
)

const (
	// nodePatience is how long a reader that does not follow waits for a node, which may be restarting.
	nodePatience = 5 * time.Second
	nodeRetry    = 100 * time.Millisecond
)

// A logReader sends one log, from its node while the container lives and from the store after that.
// Both count offsets alike, so it can change over at any byte.
type logReader struct {
	store  *Store
	cursor *pb.LogCursor // moves on with each chunk
	stream pb.FileService_ReadLogServer
}

func (f service) ReadLog(request *pb.ReadLogRequest, stream pb.FileService_ReadLogServer) error {
	ctx, cursor := stream.Context(), request.GetCursor()
	if cursor.GetStream().Part() == "" || cursor.GetOffset() < 0 {
		return status.Error(codes.InvalidArgument, "a log's cursor needs stdout or stderr, and an offset that is not negative")
	}
	c, err := term.Find(ctx, func(state *fsm.State) (*fsm.Container, error) {
		return access.OwnContainer(ctx, state, cursor.GetContainerId())
	})
	if err != nil {
		return err
	}
	r := logReader{store: f.store, cursor: proto.CloneOf(cursor), stream: stream}
	if c.Live() {
		if err = r.readLive(ctx, c); err == nil {
			return nil
		}
		if c = term.Of(ctx).State().Container(c.ID); c == nil || c.Live() {
			return err
		}
	}
	return r.readStored(ctx, c)
}

// readLive reads from the container's node, through any restart of its NodeManager. It fails as
// soon as the container's ending is committed.
func (r logReader) readLive(ctx context.Context, c *fsm.Container) error {
	var watcher sync.WaitGroup
	defer watcher.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	watcher.Go(func() {
		defer cancel()
		_, _ = term.Of(ctx).AwaitContainer(ctx, c.ID, func(*fsm.Container) bool { return false })
	})
	for heard := time.Now(); ; {
		before := r.cursor.GetOffset()
		err := r.tail(ctx, c.Node)
		if r.cursor.GetOffset() > before {
			heard = time.Now()
		}
		switch {
		case errors.Is(err, io.EOF):
			return nil
		case !r.cursor.GetFollow() && time.Since(heard) >= nodePatience:
			return status.Errorf(codes.FailedPrecondition, "the log of %s is on %s, which cannot be reached: %s", c.ID, c.Node, leader.Describe(err))
		case !wait.For(ctx, nodeRetry):
			return ctx.Err()
		}
	}
}

// tail returns io.EOF at the end of the log.
func (r logReader) tail(ctx context.Context, name ids.Node) error {
	node, err := term.Of(ctx).State().FindNode(name)
	if err != nil {
		return err
	}
	client, err := r.store.Dialer.Node(node.Info)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	stalled := time.AfterFunc(nodePatience, func() {
		if !r.cursor.GetFollow() { // A log that is followed may be quiet for hours.
			cancel()
		}
	})
	defer stalled.Stop()
	chunks, err := client.TailLog(ctx, &pb.TailLogRequest{Cursor: proto.CloneOf(r.cursor)})
	for err == nil {
		var reply *pb.TailLogResponse
		if reply, err = chunks.Recv(); err == nil {
			stalled.Stop() // The reader may be slow.
			err = r.send(reply.GetChunk())
			stalled.Reset(nodePatience)
		}
	}
	if status.Code(err) == codes.Canceled {
		return status.FromContextError(context.DeadlineExceeded).Err()
	}
	return err
}

func (r logReader) readStored(ctx context.Context, c *fsm.Container) error {
	name := r.cursor.GetStream().Part()
	log := c.Results.File(name)
	switch problem := c.Results.GetProblem(); {
	case log != nil:
	case c.Results == nil && !c.Started.IsZero() && !c.Ending.GetNeverRan():
		return status.Errorf(codes.DataLoss, "the logs of %s went with its node, %s", c.ID, c.Node)
	case strings.Contains(problem, name.Problem(fsm.Evicted)):
		return status.Errorf(codes.DataLoss, "the %s of %s was %s", name, c.ID, fsm.Evicted)
	case c.Results.Lacks(name):
		return status.Errorf(codes.DataLoss, "the cluster does not have the %s of %s: %s", name, c.ID, strings.TrimPrefix(problem, name.Problem("")))
	default:
		return nil
	}
	r.cursor.Offset = max(r.cursor.GetOffset(), log.GetSkippedBytes())
	read := r.store.readSound
	if tail := r.cursor.GetTailBytes(); tail > 0 {
		// Checking the digest would mean reading all that the reader has asked to be spared.
		r.cursor.Offset, read = max(r.cursor.GetOffset(), log.GetSkippedBytes()+log.GetSizeBytes()-tail), r.store.read
	}
	err := read(ctx, ids.Digest(log.GetDigest()), r.cursor.GetOffset()-log.GetSkippedBytes(), func(data []byte) error {
		return r.send(&pb.LogChunk{Offset: r.cursor.GetOffset(), Data: data})
	})
	if failure, ok := errors.AsType[storeError](err); ok && r.cursor.GetFollow() { // Who follows a job outlasts any outage.
		return storeError{codes.Unavailable, failure.cause}
	}
	return err
}

func (r logReader) send(chunk *pb.LogChunk) error {
	r.cursor.Offset = chunk.GetOffset() + int64(len(chunk.GetData()))
	return r.stream.Send(&pb.ReadLogResponse{Chunk: chunk})
}
