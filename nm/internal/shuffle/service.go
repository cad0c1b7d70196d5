package shuffle

import (
	"cmp"
	"errors"
	"io"
	"os"
	"syscall"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/plyard/plyard/rpc/auth"
	"github.com/plyard/plyard/rpc/limits"
	"github.com/plyard/plyard/rpc/plyardv1"
	"github.com/plyard/plyard/rpc/validate"
)

const chunkBytes = 256 << 10

type service struct {
	plyardv1.UnimplementedShuffleServiceServer
	store *Store
}

// NewService serves a store. It must stand behind an [auth.Guard], which says whose call it is.
func NewService(store *Store) plyardv1.ShuffleServiceServer { return service{store: store} }

func (s service) WriteOutput(stream plyardv1.ShuffleService_WriteOutputServer) error {
	first, err := stream.Recv()
	if err != nil {
		return err
	}
	app, name := auth.Caller(stream.Context()).Attempt.App(), first.GetName()
	if err := validate.Name("the output's name", name); err != nil {
		return status.Error(codes.InvalidArgument, err.Error())
	}
	file, err := s.store.create(app)
	if err != nil {
		return coded(name, err)
	}
	defer os.Remove(file.Name())
	if err := cmp.Or(receive(file, first, stream), file.Close()); err != nil {
		return coded(name, err)
	}
	if err := s.store.install(app, name, file); err != nil {
		return coded(name, err)
	}
	return stream.SendAndClose(&plyardv1.WriteOutputResponse{})
}

func receive(file *os.File, message *plyardv1.WriteOutputRequest, stream plyardv1.ShuffleService_WriteOutputServer) error {
	var size int64
	for {
		n, err := file.Write(message.GetData())
		if size += int64(n); err != nil {
			return err
		}
		if partitions := message.GetPartitions(); len(partitions) > 0 {
			if err := checkPartitions(partitions, size); err != nil {
				return status.Error(codes.InvalidArgument, err.Error())
			}
			_, err = file.Write(index(partitions))
			return err
		}
		if message, err = stream.Recv(); errors.Is(err, io.EOF) {
			return status.Error(codes.InvalidArgument, "the output ended without its list of partitions")
		} else if err != nil {
			return err
		}
	}
}

func checkPartitions(partitions []*plyardv1.Partition, size int64) error {
	for _, p := range partitions {
		if p.GetSizeBytes() < 0 || p.GetSizeBytes() > size {
			return errors.New("the output's partitions are not within its data")
		}
		size -= p.GetSizeBytes()
	}
	if size > 0 {
		return errors.New("the output has more data than its partitions")
	}
	return limits.Check("the partitions of an output", len(partitions), limits.Partitions)
}

func (s service) ReadPartition(request *plyardv1.ReadPartitionRequest, stream plyardv1.ShuffleService_ReadPartitionServer) error {
	name := request.GetName()
	file, err := os.Open(s.store.path(auth.Caller(stream.Context()).Attempt.App(), name))
	if err != nil {
		return coded(name, err)
	}
	defer file.Close()
	partition, data, err := find(file, request.GetPartition())
	if err != nil {
		return coded(name, err)
	}
	for left := partition.GetSizeBytes(); left > 0 || partition != nil; partition = nil {
		chunk := make([]byte, min(left, chunkBytes)) // gRPC may hold on to a message.
		if _, err := io.ReadFull(data, chunk); err != nil {
			return coded(name, errDamaged)
		}
		if err := stream.Send(&plyardv1.ReadPartitionResponse{Partition: partition, Data: chunk}); err != nil {
			return err
		}
		left -= int64(len(chunk))
	}
	return nil
}

// coded gives an error its gRPC code, and keeps the node's paths out of it.
func coded(name string, err error) error {
	if _, ok := status.FromError(err); ok {
		return err
	}
	code := codes.Internal
	switch {
	case errors.Is(err, errUntold), errors.Is(err, syscall.EMFILE):
		code = codes.Unavailable
	case errors.Is(err, errUnwelcome):
		code = codes.FailedPrecondition
	case errors.Is(err, os.ErrNotExist):
		code, err = codes.NotFound, errors.New("the node does not have it")
	case errors.Is(err, errDamaged), errors.Is(err, errNoPartition), errors.Is(err, syscall.EIO):
		code = codes.DataLoss
	case errors.Is(err, syscall.ENOSPC), errors.Is(err, syscall.EDQUOT):
		code = codes.ResourceExhausted
	}
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		err = errno
	}
	return status.Errorf(code, "the output %.80q: %v", name, err)
}
