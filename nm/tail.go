package nm

import (
	"context"
	"slices"
	"sync"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/plyard/plyard/nm/internal/logfile"
	"github.com/plyard/plyard/nm/reconcile"
	"github.com/plyard/plyard/rpc/plyardv1"
)

func (s *service) TailLog(request *plyardv1.TailLogRequest, stream plyardv1.ContainerService_TailLogServer) error {
	cursor := request.GetCursor()
	id, err := parseContainer(cursor.GetContainerId())
	if err != nil {
		return err
	}
	path, ok := map[plyardv1.LogStream]string{
		plyardv1.LogStream_LOG_STREAM_STDOUT: s.dir.Folder(id).Stdout(),
		plyardv1.LogStream_LOG_STREAM_STDERR: s.dir.Folder(id).Stderr(),
	}[cursor.GetStream()]
	if !ok || cursor.GetOffset() < 0 {
		return status.Error(codes.InvalidArgument, "a log's cursor needs stdout or stderr, and an offset that is not negative")
	}
	var waiter sync.WaitGroup
	defer waiter.Wait()
	ctx, cancel := context.WithCancel(stream.Context())
	defer cancel()
	if err := s.find(ctx, id); err != nil {
		return refuse(id, err)
	}

	ended := make(chan struct{})
	waiter.Go(func() {
		if s.await(ctx, func() bool { return !cursor.GetFollow() || s.node.Status(id) >= reconcile.Ended }) == nil {
			close(ended)
		}
	})
	reach := s.config.LogBytes
	if tail := cursor.GetTailBytes(); tail > 0 && (tail < reach || reach == 0) {
		reach = tail
	}
	err = logfile.Follow(ctx, path, cursor.GetOffset(), reach, ended, func(offset int64, data []byte) error {
		return stream.Send(&plyardv1.TailLogResponse{Chunk: &plyardv1.LogChunk{Offset: offset, Data: slices.Clone(data)}})
	})
	if err != nil {
		return refuse(id, err)
	}

	// A container that is gone may have been a stray, whose log is not over, or its file may have been
	// deleted before it was opened. The leader has the last word on such a log.
	var gone bool
	s.look(func() { gone = s.node.Status(id) == reconcile.Gone })
	if gone {
		return refuse(id, reconcile.ErrOver)
	}
	return nil
}
