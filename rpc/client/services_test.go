package client_test

import (
	"context"
	"slices"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/plyard/plyard/rpc/plyardv1"
)

type logKey struct {
	container string
	stream    plyardv1.LogStream
}

type storedLog struct {
	skipped int64
	data    string
}

// grant adds a container and returns its id.
func (c *cluster) grant() (id string) {
	c.update(func() {
		id = string(appID.Attempt(1).Container(uint64(len(c.containers) + 1)))
		c.containers = append(c.containers, &plyardv1.Container{Id: id, State: plyardv1.ContainerState_CONTAINER_STATE_ALLOCATED})
		c.logs[logKey{id, stdout}], c.logs[logKey{id, stderr}] = &storedLog{}, &storedLog{}
	})
	return id
}

func (c *cluster) indexOf(id string) int {
	return slices.IndexFunc(c.containers, func(k *plyardv1.Container) bool { return k.GetId() == id })
}

func (c *cluster) change(id string, change func(*plyardv1.Container)) {
	c.update(func() {
		i := c.indexOf(id)
		c.containers[i] = proto.CloneOf(c.containers[i])
		change(c.containers[i])
	})
}

func (c *cluster) start(id, task string) string {
	c.change(id, func(k *plyardv1.Container) { k.Task, k.State = task, plyardv1.ContainerState_CONTAINER_STATE_RUNNING })
	return id
}

func (c *cluster) print(id string, stream plyardv1.LogStream, text string) {
	c.update(func() { c.logs[logKey{id, stream}].data += text })
}

func (c *cluster) exit(id string, code int32, outputs []byte) {
	stored := func(data []byte) *plyardv1.StoredFile {
		if len(data) == 0 {
			return nil
		}
		c.blobs[digestOf(data)] = data
		return &plyardv1.StoredFile{Digest: digestOf(data), SizeBytes: int64(len(data))}
	}
	c.change(id, func(k *plyardv1.Container) {
		k.State, k.FinishTime = plyardv1.ContainerState_CONTAINER_STATE_COMPLETED, timestamppb.New(time.Now())
		k.Ending = &plyardv1.Ending{Cause: plyardv1.Cause_CAUSE_EXITED, ExitCode: &code}
		k.Results = &plyardv1.Results{
			Stdout:  stored([]byte(c.logs[logKey{id, stdout}].data)),
			Stderr:  stored([]byte(c.logs[logKey{id, stderr}].data)),
			Outputs: stored(outputs),
		}
	})
}

func (c *cluster) lose(id string) {
	c.change(id, func(k *plyardv1.Container) {
		k.State, k.FinishTime = plyardv1.ContainerState_CONTAINER_STATE_COMPLETED, timestamppb.New(time.Now())
		k.Ending = &plyardv1.Ending{Cause: plyardv1.Cause_CAUSE_NODE_LOST}
	})
}

func completed(k *plyardv1.Container) bool {
	return k.GetState() == plyardv1.ContainerState_CONTAINER_STATE_COMPLETED
}

func (r *replica) SubmitApplication(context.Context, *plyardv1.SubmitApplicationRequest) (*plyardv1.SubmitApplicationResponse, error) {
	return &plyardv1.SubmitApplicationResponse{ApplicationId: string(appID)}, nil
}

func (r *replica) GetApplication(_ context.Context, request *plyardv1.GetApplicationRequest) (*plyardv1.GetApplicationResponse, error) {
	if request.GetApplicationId() != string(appID) {
		return nil, status.Error(codes.NotFound, "there is no such application")
	}
	return &plyardv1.GetApplicationResponse{Application: &plyardv1.Application{Id: string(appID)}}, nil
}

func (r *replica) GetMasterToken(context.Context, *plyardv1.GetMasterTokenRequest) (*plyardv1.GetMasterTokenResponse, error) {
	return &plyardv1.GetMasterTokenResponse{AttemptId: string(appID.Attempt(1)), Token: "secret"}, nil
}

func (r *replica) GetContainer(context.Context, *plyardv1.GetContainerRequest) (*plyardv1.GetContainerResponse, error) {
	return &plyardv1.GetContainerResponse{}, nil
}

func (r *replica) SignalContainer(context.Context, *plyardv1.SignalContainerRequest) (*plyardv1.SignalContainerResponse, error) {
	return &plyardv1.SignalContainerResponse{}, nil
}

func (r *replica) ResizeContainer(context.Context, *plyardv1.ResizeContainerRequest) (*plyardv1.ResizeContainerResponse, error) {
	return &plyardv1.ResizeContainerResponse{}, nil
}

func (r *replica) DrainNode(context.Context, *plyardv1.DrainNodeRequest) (*plyardv1.DrainNodeResponse, error) {
	return &plyardv1.DrainNodeResponse{}, nil
}

func (r *replica) UndrainNode(context.Context, *plyardv1.UndrainNodeRequest) (*plyardv1.UndrainNodeResponse, error) {
	return &plyardv1.UndrainNodeResponse{}, nil
}

func (r *replica) RemoveNode(context.Context, *plyardv1.RemoveNodeRequest) (*plyardv1.RemoveNodeResponse, error) {
	return &plyardv1.RemoveNodeResponse{}, nil
}

// TransferLeadership loses its answer, as a leader that has just handed over may.
func (r *replica) TransferLeadership(_ context.Context, request *plyardv1.TransferLeadershipRequest) (*plyardv1.TransferLeadershipResponse, error) {
	if request.GetFrom().GetTerm() != get(r.cluster, func() uint64 { return r.term }) {
		return &plyardv1.TransferLeadershipResponse{}, nil
	}
	r.elect((r.index + 1) % len(r.replicas))
	return nil, errDeposed
}

func (r *replica) ListContainers(_ *plyardv1.ListContainersRequest, stream plyardv1.ClientService_ListContainersServer) error {
	for page := range slices.Chunk(get(r.cluster, func() []*plyardv1.Container { return slices.Clone(r.containers) }), 2) {
		if err := stream.Send(&plyardv1.ListContainersResponse{Containers: page}); err != nil {
			return err
		}
	}
	return nil
}

func (r *replica) WatchApplication(request *plyardv1.WatchApplicationRequest, stream plyardv1.ClientService_WatchApplicationServer) error {
	sent := map[*plyardv1.Container]bool{}
	return r.follow(stream.Context(), func() func() (bool, error) {
		app, over := &plyardv1.Application{Id: string(appID), State: r.state}, r.state.Ended()
		var changed []*plyardv1.Container
		for _, k := range r.containers {
			if request.GetContainers() {
				if over = over && completed(k); !sent[k] {
					changed, sent[k] = append(changed, k), true
				}
			}
		}
		return func() (bool, error) {
			for page := range slices.Chunk(changed, 2) {
				if err := stream.Send(&plyardv1.WatchApplicationResponse{Containers: page}); err != nil {
					return true, err
				}
			}
			return over, stream.Send(&plyardv1.WatchApplicationResponse{Application: app})
		}
	})
}

func (r *replica) ReadLog(request *plyardv1.ReadLogRequest, stream plyardv1.FileService_ReadLogServer) error {
	r.mu.Lock()
	r.open++
	r.peak = max(r.peak, r.open)
	r.mu.Unlock()
	defer get(r.cluster, func() int { r.open--; return r.open })

	cursor := request.GetCursor()
	offset := cursor.GetOffset()
	return r.follow(stream.Context(), func() func() (bool, error) {
		k, log := r.containers[r.indexOf(cursor.GetContainerId())], *r.logs[logKey{cursor.GetContainerId(), cursor.GetStream()}]
		return func() (bool, error) {
			if completed(k) && k.GetResults() == nil {
				return true, status.Error(codes.DataLoss, "the log went with its node")
			}
			offset = max(offset, log.skipped)
			for data := range slices.Chunk([]byte(log.data[offset-log.skipped:]), 5) {
				if err := stream.Send(&plyardv1.ReadLogResponse{Chunk: &plyardv1.LogChunk{Offset: offset, Data: data}}); err != nil {
					return true, err
				}
				offset += int64(len(data))
			}
			return completed(k) || !cursor.GetFollow(), nil
		}
	})
}

func (r *replica) ReadOutputs(request *plyardv1.ReadOutputsRequest, stream plyardv1.FileService_ReadOutputsServer) error {
	tar := get(r.cluster, func() []byte {
		return r.blobs[r.containers[r.indexOf(request.GetContainerId())].GetResults().GetOutputs().GetDigest()]
	})
	for data := range slices.Chunk(tar[request.GetOffset():], 300) {
		if err := stream.Send(&plyardv1.ReadOutputsResponse{Data: data}); err != nil {
			return err
		}
	}
	return nil
}

func (r *replica) UploadFile(stream plyardv1.FileService_UploadFileServer) error {
	first, err := stream.Recv()
	if err != nil {
		return err
	}
	header := first.GetHeader()
	if get(r.cluster, func() []byte { return r.blobs[header.GetDigest()] }) == nil {
		data := []byte{}
		for int64(len(data)) < header.GetSizeBytes() {
			part, err := stream.Recv()
			if err == nil {
				err = r.maybeFailOver()
			}
			if err != nil {
				return err
			}
			data = append(data, part.GetData()...)
		}
		if digestOf(data) != header.GetDigest() {
			return status.Error(codes.InvalidArgument, "the bytes do not match the digest")
		}
		r.update(func() { r.blobs[header.GetDigest()] = data })
	}
	return stream.SendAndClose(&plyardv1.UploadFileResponse{})
}
