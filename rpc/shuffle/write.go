package shuffle

import (
	"bufio"
	"context"
	"errors"
	"io"
	"slices"

	"github.com/plyard/plyard/rpc/plyardv1"
)

const chunkBytes = 256 << 10

// Write stores an output of one or more partitions, which appears whole or not at all. It calls
// fill once for each partition, in order.
func (c *Conn) Write(ctx context.Context, name string, partitions int, fill func(partition int, w io.Writer) error) error {
	call, cancel := context.WithCancel(ctx)
	defer cancel()
	stream, err := plyardv1.NewShuffleServiceClient(c.conn).WriteOutput(call)
	if err != nil {
		return c.explain(ctx, err)
	}
	out := &sender{stream: stream}
	out.send(&plyardv1.WriteOutputRequest{Name: name})
	chunks, list := bufio.NewWriterSize(out, chunkBytes), make([]*plyardv1.Partition, partitions)
	for i := 0; i < partitions && out.err == nil; i++ {
		list[i] = &plyardv1.Partition{}
		if err := fill(i, summer{chunks, list[i]}); err != nil && out.err == nil {
			return err
		}
	}
	if chunks.Flush() == nil {
		out.send(&plyardv1.WriteOutputRequest{Partitions: list})
	}
	if out.err != nil && !errors.Is(out.err, io.EOF) {
		return c.explain(ctx, out.err)
	}
	if _, err := stream.CloseAndRecv(); err != nil { // Also where the stream ended early, only this says how.
		return c.explain(ctx, err)
	}
	return nil
}

// A sender keeps its stream's first error.
type sender struct {
	stream plyardv1.ShuffleService_WriteOutputClient
	err    error
}

func (s *sender) send(message *plyardv1.WriteOutputRequest) {
	if s.err == nil {
		s.err = s.stream.Send(message)
	}
}

func (s *sender) Write(data []byte) (int, error) {
	for chunk := range slices.Chunk(data, chunkBytes) {
		s.send(&plyardv1.WriteOutputRequest{Data: slices.Clone(chunk)}) // gRPC may hold on to a message.
		if s.err != nil {
			return 0, s.err
		}
	}
	return len(data), nil
}

type summer struct {
	w         io.Writer
	partition *plyardv1.Partition
}

func (s summer) Write(data []byte) (int, error) {
	add(s.partition, data)
	return s.w.Write(data)
}
