package nm

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"syscall"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/plyard/plyard/chaos/crashpoint"
	"github.com/plyard/plyard/nm/reconcile"
	"github.com/plyard/plyard/rpc/auth"
	"github.com/plyard/plyard/rpc/ids"
	"github.com/plyard/plyard/rpc/plyardv1"
	"github.com/plyard/plyard/rpc/validate"
)

const (
	// signalPatience is how long a signal waits for a container whose start is accepted.
	signalPatience = 5 * time.Second
	keptSignals    = 10_000
)

// A service answers masters, tasks and the leader.
type service struct {
	plyardv1.UnimplementedContainerServiceServer
	*agent

	signalling sync.Mutex                  // Makes a delivery and the note of it one step.
	delivered  *reconcile.Recent[delivery] // In memory only: after a restart, a repeat is delivered again.
}

type delivery struct {
	container ids.Container
	request   ids.Request
}

func newService(a *agent) *service {
	return &service{agent: a, delivered: reconcile.NewRecent[delivery](keptSignals)}
}

func (s *service) StartContainer(ctx context.Context, request *plyardv1.StartContainerRequest) (*plyardv1.StartContainerResponse, error) {
	id, err := parseContainer(request.GetContainerId())
	if err != nil {
		return nil, err
	}
	return &plyardv1.StartContainerResponse{}, s.start(ctx, callerOf(ctx), id, request.GetCommand())
}

func (s *service) start(ctx context.Context, caller reconcile.Caller, id ids.Container, command *plyardv1.Command) error {
	if err := s.admit(ctx, caller, id); err != nil {
		return refuse(id, err)
	}
	if err := s.commit(ctx, id, func() error { return s.node.Start(caller, id, command) }); err != nil {
		return refuse(id, err)
	}
	crashpoint.Reach("nm.start.answering")
	return nil
}

func (s *service) StopContainer(ctx context.Context, request *plyardv1.StopContainerRequest) (*plyardv1.StopContainerResponse, error) {
	id, err := parseContainer(request.GetContainerId())
	if err != nil {
		return nil, err
	}
	return &plyardv1.StopContainerResponse{}, s.release(ctx, callerOf(ctx), id)
}

func (s *service) release(ctx context.Context, caller reconcile.Caller, id ids.Container) error {
	err := s.confirm(ctx, caller, id)
	if err == nil {
		err = s.commit(ctx, id, func() error {
			s.node.Release(id)
			return nil
		})
	}
	if err != nil && !errors.Is(err, reconcile.ErrOver) {
		return refuse(id, err)
	}
	return nil
}

// commit makes a change to a container, and returns when that is on disk.
func (s *service) commit(ctx context.Context, id ids.Container, change func() error) error {
	err := errShuttingDown
	if s.step(func() { err = change() }); err != nil {
		return err
	}
	return s.await(ctx, func() bool { return s.node.Durable(id) })
}

func (s *service) DeliverSignal(ctx context.Context, request *plyardv1.DeliverSignalRequest) (*plyardv1.DeliverSignalResponse, error) {
	id, err := parseContainer(request.GetContainerId())
	if err != nil {
		return nil, err
	}
	signal, err := validate.Signal(request.GetSignal())
	if err := cmp.Or(err, validate.Name("the request id", request.GetRequestId())); err != nil {
		return nil, status.Error(codes.InvalidArgument, err.Error())
	}
	if auth.Caller(ctx).Role == auth.RoleRM {
		err = s.find(ctx, id)
	} else {
		err = s.confirm(ctx, callerOf(ctx), id)
	}
	if err != nil && !errors.Is(err, reconcile.ErrOver) { // The first delivery may be what ended it.
		return nil, refuse(id, err)
	}
	brief, cancel := context.WithTimeout(ctx, signalPatience)
	defer cancel()
	_ = s.await(brief, func() bool { return s.node.Status(id) != reconcile.Starting }) // deliver finds out.
	if err := s.deliver(ctx, delivery{id, ids.Request(request.GetRequestId())}, signal); err != nil {
		return nil, refuse(id, err)
	}
	return &plyardv1.DeliverSignalResponse{}, nil
}

func (s *service) deliver(ctx context.Context, d delivery, signal syscall.Signal) error {
	s.signalling.Lock()
	defer s.signalling.Unlock()
	if s.delivered.Has(d) || ctx.Err() != nil {
		return ctx.Err()
	}
	if s.runner.Signal(d.container, signal) != nil {
		return status.Errorf(codes.FailedPrecondition, "%s is not running", d.container)
	}
	if d.request != "" {
		s.delivered.Add(d)
	}
	return nil
}

func (s *service) FindMaster(ctx context.Context, _ *plyardv1.FindMasterRequest) (*plyardv1.FindMasterResponse, error) {
	attempt, err := s.liveAttempt(ctx, auth.Caller(ctx).Attempt.App())
	if err != nil {
		return nil, err
	}
	return &plyardv1.FindMasterResponse{AttemptId: attempt.GetId(), Address: attempt.GetAddress()}, nil
}

func (s *service) FindReplicas(context.Context, *plyardv1.FindReplicasRequest) (*plyardv1.FindReplicasResponse, error) {
	return &plyardv1.FindReplicasResponse{Addresses: s.replicaAddresses()}, nil
}
