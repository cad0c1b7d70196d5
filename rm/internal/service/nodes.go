package service

import (
	"cmp"
	"context"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/plyard/plyard/fsm"
	"github.com/plyard/plyard/fsm/statev1"
	"github.com/plyard/plyard/rm/internal/access"
	"github.com/plyard/plyard/rm/internal/presence"
	"github.com/plyard/plyard/rm/internal/term"
	"github.com/plyard/plyard/rpc/auth"
	"github.com/plyard/plyard/rpc/ids"
	"github.com/plyard/plyard/rpc/limits"
	pb "github.com/plyard/plyard/rpc/plyardv1"
	"github.com/plyard/plyard/rpc/validate"
)

const (
	// silentAfter ends the stream of a node that has frozen or been cut off, so that nothing more is
	// placed there. Whether it is lost is for package liveness to say.
	silentAfter = 5 * time.Second
	inboxLength = 16
)

var (
	errReconnected = status.Error(codes.Unavailable, "the node has opened another stream")
	errSilent      = status.Errorf(codes.Unavailable, "the node sent nothing for %s", silentAfter)
	errWrittenOff  = status.Error(codes.Unavailable, "the node was written off, and must register again")
)

type nodes struct {
	pb.UnimplementedNodeServiceServer
	Parts
}

// A nodeStream is one NodeManager's stream. Three loops serve it, so that a slow commit delays no
// answer to a heartbeat and a node that does not read delays no commit: listen, record and push.
type nodeStream struct {
	Parts
	term    *term.Term
	stream  pb.NodeService_ConnectServer
	info    *pb.NodeInfo
	name    ids.Node
	session *presence.Session

	inbox     chan *pb.ConnectRequest
	answerDue chan struct{}
}

func (n *nodes) Connect(stream pb.NodeService_ConnectServer) error {
	ctx, end := context.WithCancelCause(stream.Context())
	defer end(nil)
	first, err := stream.Recv()
	if err != nil {
		return err
	}
	hello, t := first.GetHello(), term.Of(ctx)
	if err := checkHello(ctx, hello); err != nil {
		return err
	}
	s := &nodeStream{
		Parts: n.Parts, term: t, stream: stream, info: hello.GetInfo(), name: ids.Node(hello.GetInfo().GetName()),
		inbox: make(chan *pb.ConnectRequest, inboxLength), answerDue: make(chan struct{}, 1),
	}
	if s.session, err = t.Heard.Connect(hello, func() { end(errReconnected) }); err != nil {
		return status.Error(codes.AlreadyExists, err.Error())
	}
	context.AfterFunc(ctx, s.session.Close) // at once, even if push is stuck in a send
	if err := s.register(ctx, capped(hello.GetHealth())); err != nil {
		return err
	}

	// Recv returns only once this handler has, so listen cannot be waited for.
	go func() { end(s.listen(ctx, func() { end(errSilent) })) }()
	recorded := make(chan struct{})
	go func() {
		defer close(recorded)
		end(s.record(ctx))
	}()
	end(s.push(ctx))
	<-recorded
	return context.Cause(ctx)
}

func checkHello(ctx context.Context, hello *pb.Hello) error {
	info, seen := hello.GetInfo(), hello.GetLeadership()
	if name := auth.Caller(ctx).Name; info.GetName() != name {
		return status.Errorf(codes.PermissionDenied, "a stream must begin with a hello from %s, whose certificate it has", name)
	}
	if ours := term.Of(ctx).Leadership(); ours.Before(ids.Leadership{Epoch: seen.GetEpoch(), Term: seen.GetTerm()}) {
		return status.Errorf(codes.Unavailable, "this leader is of epoch %d and term %d, and the node has obeyed one of epoch %d and term %d",
			ours.Epoch, ours.Term, seen.GetEpoch(), seen.GetTerm())
	}
	return access.Invalid(cmp.Or(
		validate.Resources(info.GetCapacity()),
		limits.Check("the bytes of an address", max(len(info.GetAddress()), len(info.GetMetricsAddress()), len(info.GetHost())), limits.AddressBytes),
		validate.Name("the instance id", info.GetInstanceId()),
		validate.Name("the rack", info.GetRack()),
		validate.Name("the enforcement", info.GetEnforcement()),
		validate.Name("the version", info.GetVersion()),
		validate.Name("the way that it found the leader", hello.GetFoundLeaderBy()),
	))
}

func capped(health *pb.Health) *pb.Health {
	return &pb.Health{State: health.GetState(), Report: limits.Diagnostics(health.GetReport())}
}

// register writes nothing for a node that is as the state has it, so a failover costs no entry per
// node. Either way, the state is current afterwards: the node will kill what its first list lacks.
func (s *nodeStream) register(ctx context.Context, health *pb.Health) error {
	state, err := s.term.Read(ctx)
	if err != nil {
		return err
	}
	known := state.Node(s.name)
	if known != nil && !known.Lost && proto.Equal(known.Info, s.info) && proto.Equal(capped(known.Health), health) {
		return nil
	}
	register := &statev1.RegisterNode{Info: s.info, Health: health}
	if _, err := propose(ctx, "", &statev1.Command{Operation: &statev1.Command_RegisterNode{RegisterNode: register}}); err != nil {
		return err
	}
	// Any other hello is no sign of life, or a node that can do nothing but dial would never be lost.
	if known == nil || known.Lost {
		s.session.Hear()
	}
	s.Logger.Info("a node has registered", "node", s.name, "address", s.info.GetAddress(), "wasLost", known != nil && known.Lost)
	return nil
}

func (s *nodeStream) listen(ctx context.Context, onSilence func()) error {
	silence := time.AfterFunc(silentAfter, onSilence)
	defer silence.Stop()
	for {
		message, err := s.stream.Recv()
		if err != nil {
			return status.Errorf(codes.Unavailable, "the node's stream has ended: %v", err)
		}
		silence.Reset(silentAfter)
		s.session.Hear()
		if message.GetHeartbeat() != nil {
			select {
			case s.answerDue <- struct{}{}:
			default:
			}
		}
		select {
		case s.inbox <- message:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (n *nodes) GetLiveAttempt(ctx context.Context, request *pb.GetLiveAttemptRequest) (*pb.GetLiveAttemptResponse, error) {
	_, app, err := read(ctx, func(state *fsm.State) (*fsm.App, error) { return access.App(state, request.GetApplicationId()) })
	if err != nil {
		return nil, err
	}
	if app.State.Ended() {
		return nil, status.Errorf(codes.NotFound, "%s has ended", app.ID)
	}
	return &pb.GetLiveAttemptResponse{Attempt: app.Attempt().View()}, nil
}
