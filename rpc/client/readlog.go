package client

import (
	"context"

	"google.golang.org/grpc"

	"github.com/plyard/plyard/rpc/ids"
	"github.com/plyard/plyard/rpc/plyardv1"
)

// ReadLog hands one of a container's logs to sink: what there is now or, with follow, all of it until
// the container has ended. Each piece comes with the count of the bytes before it that the log's size
// cap dropped. The error is DATA_LOSS if the log went with its node.
//
// With follow, once it has reached a leader, it outlasts any outage until ctx ends.
func (c *Client) ReadLog(ctx context.Context, id ids.Container, stream plyardv1.LogStream, follow bool, sink func(data []byte, dropped int64) error) error {
	// A log may stay empty for hours, so it cannot show that the cluster was ever within reach.
	if follow {
		if _, err := c.Container(ctx, id); err != nil {
			return err
		}
	}
	cursor := logCursor{container: id, stream: stream, follow: follow, outlast: follow}
	return c.readLog(ctx, cursor, sink)
}

type logCursor struct {
	container ids.Container
	stream    plyardv1.LogStream
	follow    bool
	outlast   bool // never gives up on finding a leader
}

// readLog delivers each byte of a log once, with the count of those that the cap dropped before it.
func (c *Client) readLog(ctx context.Context, cursor logCursor, deliver func(data []byte, dropped int64) error) error {
	var offset int64
	var stop error
	open := func(ctx context.Context, cc grpc.ClientConnInterface) (plyardv1.FileService_ReadLogClient, error) {
		return plyardv1.NewFileServiceClient(cc).ReadLog(ctx, &plyardv1.ReadLogRequest{Cursor: &plyardv1.LogCursor{
			ContainerId: string(cursor.container), Stream: cursor.stream, Offset: offset, Follow: cursor.follow,
		}})
	}
	take := func(reply *plyardv1.ReadLogResponse) error {
		start, data := reply.GetChunk().GetOffset(), reply.GetChunk().GetData()
		if end := start + int64(len(data)); end > offset {
			stop = deliver(data[max(0, offset-start):], max(0, start-offset))
			offset = end
		}
		return stop
	}
	for {
		if err := receive(ctx, c, open, take); stop != nil || !cursor.outlast || !gaveUp(err) {
			return err
		}
	}
}
