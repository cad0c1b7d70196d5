package nm

import (
	"context"
	"errors"
	"sync/atomic"

	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/proto"

	"github.com/plyard/plyard/nm/hadoop"
	hd "github.com/plyard/plyard/nm/hadoop/hadoopv1"
	"github.com/plyard/plyard/nm/hadoop/ipc"
	"github.com/plyard/plyard/nm/reconcile"
	"github.com/plyard/plyard/rpc/ids"
	"github.com/plyard/plyard/rpc/plyardv1"
)

// A hadoopService answers masters that speak Hadoop's protocol, by the rules that hold for any other.
type hadoopService struct {
	*service
	key atomic.Pointer[[]byte] // Nil until a leader has given it.
}

func (a *agent) serveHadoop() {
	if a.hadoop != nil {
		ipc.Serve(a.ctx, a.hadoop, &hadoopService{service: newService(a)})
	}
}

func (m *machine) hadoopAddress() string {
	if m.hadoop == nil {
		return ""
	}
	return hostPort(m.config.Advertise, m.config.HadoopPort)
}

func (s *hadoopService) Password(ctx context.Context, identifier []byte) ([]byte, error) {
	if s.key.Load() == nil {
		patience, cancel := context.WithTimeout(ctx, leaderPatience)
		defer cancel()
		reply, err := plyardv1.NewHadoopServiceClient(s.leader).GetHadoopNodeKey(patience, &plyardv1.GetHadoopNodeKeyRequest{})
		if err != nil {
			return nil, ipc.NodeNotReady.For(codes.Unavailable, errNoLeader)
		}
		s.key.Store(new(reply.GetKey()))
	}
	return hadoop.Password(*s.key.Load(), identifier), nil
}

func (s *hadoopService) Open(identifier []byte) (ipc.Session, error) {
	claim := &hd.MasterClaim{}
	err := proto.Unmarshal(identifier, claim)
	attempt := hadoop.Attempt(claim.GetAttempt())
	m := hadoopMaster{s.service, reconcile.Caller{Epoch: hadoop.Epoch(attempt), Attempt: attempt}}
	return ipc.Session{Protocol: hadoop.NodeProtocol, Methods: map[string]ipc.Method{
		"startContainers":      ipc.Handle(m.startContainers),
		"stopContainers":       ipc.Handle(m.stopContainers),
		"getContainerStatuses": ipc.Handle(m.getContainerStatuses),
	}}, err
}

// A hadoopMaster is one attempt's connection.
type hadoopMaster struct {
	*service
	caller reconcile.Caller
}

// startContainers reads a container's token only for its name. What lets a master start it is the grant.
func (m hadoopMaster) startContainers(ctx context.Context, request *hd.StartRequest) (*hd.StartResponse, error) {
	var o outcomes
	for _, start := range request.GetStarts() {
		claim := &hd.ContainerClaim{}
		if proto.Unmarshal(start.GetContainerToken().GetIdentifier(), claim) != nil || claim.GetContainer() == nil {
			return nil, ipc.BadToken.Errorf("the container's token names no container")
		}
		o.try(claim.GetContainer(), func(id ids.Container) error {
			command, err := hadoop.Command(start.GetLaunch(), nil)
			if err != nil {
				return err
			}
			return m.start(ctx, m.caller, id, command)
		})
	}
	return &hd.StartResponse{Succeeded: o.succeeded, Failed: o.failed}, o.retry
}

func (m hadoopMaster) stopContainers(ctx context.Context, request *hd.ContainersRequest) (*hd.StopResponse, error) {
	var o outcomes
	for _, container := range request.GetContainers() {
		o.try(container, func(id ids.Container) error { return m.release(ctx, m.caller, id) })
	}
	return &hd.StopResponse{Succeeded: o.succeeded, Failed: o.failed}, o.retry
}

// getContainerStatuses asks the leader, which remembers how a container ended after its node has forgotten.
func (m hadoopMaster) getContainerStatuses(ctx context.Context, request *hd.ContainersRequest) (*hd.StatusResponse, error) {
	var o outcomes
	var statuses []*hd.ContainerStatus
	for _, container := range request.GetContainers() {
		o.try(container, func(id ids.Container) error {
			if err := m.admit(ctx, m.caller, id); err != nil && !errors.Is(err, reconcile.ErrOver) {
				return refuse(id, err)
			}
			patience, cancel := context.WithTimeout(ctx, leaderPatience)
			defer cancel()
			reply, err := plyardv1.NewClientServiceClient(m.leader).GetContainer(patience, &plyardv1.GetContainerRequest{ContainerId: string(id)})
			if err == nil {
				statuses = append(statuses, hadoop.Status(reply.GetContainer()))
			}
			return err
		})
	}
	return &hd.StatusResponse{Statuses: statuses, Failed: o.failed}, o.retry
}

// outcomes are those of a call about several containers. A passing fault fails the whole call, since
// only that makes a client repeat it.
type outcomes struct {
	succeeded []*hd.ContainerId
	failed    []*hd.Failure
	retry     error
}

func (o *outcomes) try(container *hd.ContainerId, do func(ids.Container) error) {
	if o.retry != nil {
		return
	}
	err := do(hadoop.Container(container))
	if err == nil {
		o.succeeded = append(o.succeeded, container)
	} else if e := ipc.ExceptionOf(err); e.Class == ipc.Standby {
		o.retry = ipc.NodeNotReady.Errorf("%s", e.Message)
	} else {
		o.failed = append(o.failed, &hd.Failure{Container: container, Exception: &hd.Exception{ClassName: string(e.Class), Message: e.Message}})
	}
}
