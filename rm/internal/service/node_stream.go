package service

import (
	"context"
	"slices"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/plyard/plyard/chaos/crashpoint"
	"github.com/plyard/plyard/fsm"
	"github.com/plyard/plyard/rm/internal/access"
	"github.com/plyard/plyard/rm/internal/machine"
	"github.com/plyard/plyard/rm/internal/shallow"
	"github.com/plyard/plyard/rm/internal/term"
	"github.com/plyard/plyard/rm/internal/turnstile"
	"github.com/plyard/plyard/rm/presence"
	"github.com/plyard/plyard/rm/steps"
	"github.com/plyard/plyard/rpc/auth"
	"github.com/plyard/plyard/rpc/ids"
	pb "github.com/plyard/plyard/rpc/plyardv1"
	"github.com/plyard/plyard/rpc/wait"
)

const inboxLength = 16

var (
	errReconnected = status.Error(codes.Unavailable, "the node has opened another stream")
	errSilent      = status.Error(codes.Unavailable, "the node has fallen silent")
)

type nodes struct {
	pb.UnimplementedNodeServiceServer
	Parts
	signer signer
	pushes pushRate
}

// A nodeStream is one NodeManager's stream. Listening, pushing and committing go on side by side, so that a slow
// commit delays no answer to a heartbeat, and a node that does not read delays no commit.
type nodeStream struct {
	*nodes
	term    *term.Term
	stream  pb.NodeService_ConnectServer
	info    *pb.NodeInfo
	name    ids.Node
	session *presence.Session
	told    steps.GrantList

	end       context.CancelCauseFunc
	silence   *time.Timer
	inbox     inbox
	answerDue chan struct{}
}

func (n *nodes) Connect(stream pb.NodeService_ConnectServer) error {
	ctx, end := context.WithCancelCause(stream.Context())
	s, err := n.open(ctx, stream, end)
	if err != nil {
		end(nil)
		return err
	}
	s.silence = time.AfterFunc(pb.SilentAfter(s.term.Heard.Pace()), func() { end(errSilent) })
	go s.listen(ctx) // Recv returns only once the stream has ended, so it cannot be waited for.
	changes := s.term.WatchNode(s.name)
	return shallow.Rest(func() error {
		defer changes.Close()
		end(s.push(ctx, changes))
		s.inbox.close()
		return context.Cause(ctx)
	})
}

// open returns once the node is registered.
func (n *nodes) open(ctx context.Context, stream pb.NodeService_ConnectServer, end context.CancelCauseFunc) (*nodeStream, error) {
	first, err := stream.Recv()
	if err != nil {
		return nil, err
	}
	hello, t := first.GetHello(), term.Of(ctx)
	if err := checkHello(ctx, hello); err != nil {
		return nil, err
	}
	name := ids.Node(hello.GetInfo().GetName())
	s := &nodeStream{
		nodes: n, term: t, stream: stream, info: hello.GetInfo(), name: name,
		told:  steps.GrantList{Node: name, Leadership: t.Leadership(), Token: n.signer.token},
		inbox: inbox{messages: make(chan *pb.ConnectRequest, inboxLength)}, answerDue: make(chan struct{}, 1), end: end,
	}
	if s.session, err = t.Heard.Connect(hello, func() { end(errReconnected) }); err != nil {
		return nil, status.Error(codes.AlreadyExists, err.Error())
	}
	context.AfterFunc(ctx, s.session.Close) // at once, even if push is stuck in a send
	return s, s.register(ctx, hello, first.GetTraits())
}

// checkHello also lets a certificate speak for the nodes that are its groups. No call adds any to a node's: that takes
// the authority's key, with which a benchmark puts many simulated nodes on one connection.
func checkHello(ctx context.Context, hello *pb.Hello) error {
	if caller, name := auth.Caller(ctx), hello.GetInfo().GetName(); name != caller.Name && !slices.Contains(caller.Groups, name) {
		return status.Errorf(codes.PermissionDenied, "a stream must begin with a hello from %s, whose certificate it has", caller.Name)
	}
	return steps.CheckHello(term.Of(ctx).Leadership(), hello)
}

// register leaves the state current, whether or not it writes: the node will kill what its first list lacks.
func (s *nodeStream) register(ctx context.Context, hello *pb.Hello, traits *pb.Traits) error {
	state, err := s.term.Read(ctx)
	if err != nil {
		return err
	}
	register, signOfLife := steps.RegisterNode(state, hello, traits)
	if register == nil {
		return nil
	}
	if _, err := propose(ctx, "", register); err != nil {
		return err
	}
	if signOfLife {
		s.session.Hear()
	}
	s.Logger.Info("a node has registered", "node", s.name, "address", s.info.GetAddress(), "wasLost", signOfLife && state.Node(s.name) != nil)
	return nil
}

// push keeps the node's list of grants equal to the state's.
func (s *nodeStream) push(ctx context.Context, changes *machine.Watch) error {
	due, changed := true, true
	tell := func() error { return s.tell(changes, due, changed) }
	for {
		if err := shallow.Aside(tell); err != nil {
			return err
		}
		if changed {
			wait.For(ctx, s.pushes.note(time.Now()))
		}
		select {
		case <-changes.C:
			due, changed = false, true
			turnstile.Nodes.Pass()
		case <-s.answerDue:
			due, changed = true, false
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (s *nodeStream) tell(changes *machine.Watch, due, changed bool) (err error) {
	var messages []*pb.ConnectResponse
	if state, changedSince := s.term.Take(changes); changed || changedSince {
		messages, err = s.told.Tell(state, due)
	} else {
		messages, err = s.told.Answer(state)
	}
	for _, message := range messages {
		message.HeartbeatInterval = durationpb.New(s.term.Heard.Pace())
		if err := s.stream.Send(message); err != nil {
			return err
		}
		if message.GetWhole() && len(message.GetGrants()) > 0 {
			crashpoint.Reach("rm.grant.pushed")
		}
	}
	return err
}

// listen takes one message, and leaves the next to a new goroutine. That one waits on a stack of half the size,
// since it has decoded and committed nothing.
func (s *nodeStream) listen(ctx context.Context) {
	if err := s.receive(ctx); err != nil {
		s.silence.Stop()
		s.end(err)
		return
	}
	go s.listen(ctx)
	s.inbox.attend(func(messages []*pb.ConnectRequest) {
		if err := s.record(ctx, messages); err != nil {
			s.end(err)
		}
	})
}

func (s *nodeStream) receive(ctx context.Context) error {
	message, err := s.stream.Recv()
	if err != nil {
		return status.Errorf(codes.Unavailable, "the node's stream has ended: %v", err)
	}
	s.hear(message.GetHeartbeat() != nil)
	return s.enqueue(ctx, message)
}

func (s *nodeStream) hear(answer bool) {
	s.silence.Reset(pb.SilentAfter(s.term.Heard.Pace()))
	s.session.Hear()
	if answer {
		select {
		case s.answerDue <- struct{}{}:
		default:
		}
	}
}

// enqueue waits while the inbox is full. The node's heartbeats lie unread meanwhile, which is the
// leader's fault, so it answers as if it heard them.
func (s *nodeStream) enqueue(ctx context.Context, message *pb.ConnectRequest) error {
	select {
	case s.inbox.messages <- message:
		return nil
	default:
	}
	for beats := time.Tick(pb.UsualPace); ; s.hear(true) {
		select {
		case s.inbox.messages <- message:
			return nil
		case <-beats:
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
