package sim

import (
	"slices"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/plyard/plyard/fsm"
	"github.com/plyard/plyard/fsm/statev1"
	"github.com/plyard/plyard/rm/presence"
	"github.com/plyard/plyard/rm/steps"
	"github.com/plyard/plyard/rpc/auth"
	"github.com/plyard/plyard/rpc/ids"
	pb "github.com/plyard/plyard/rpc/plyardv1"
)

var errReconnected = status.Error(codes.Unavailable, "the node has opened another stream")

// A nodeStream is a leader's side of one NodeManager's stream.
type nodeStream struct {
	*leader // nil until the hello
	end     *end
	deliver func(*pb.ConnectResponse)

	info    *pb.NodeInfo
	session *presence.Session
	told    steps.GrantList
	wake    func()

	inbox                            []*pb.ConnectRequest
	registered, recording, answerDue bool
	lastHeard                        time.Duration
}

func (s *nodeStream) connect(l *leader, hello *pb.Hello) {
	if l == nil {
		s.end.close(errFollower)
		return
	}
	err := steps.CheckHello(l.leadership(), hello)
	if err == nil {
		s.session, err = l.heard.Connect(hello, func() { l.streamOf(hello.GetInfo().GetName()).interrupt() })
	}
	if err != nil {
		s.end.close(err)
		return
	}
	s.leader, s.info, s.wake, s.end.onBreak = l, hello.GetInfo(), l.w.waker(l.process, s.push), s.close
	s.told = steps.GrantList{Node: ids.Node(s.info.GetName()), Leadership: l.leadership(), Token: noToken}
	l.nodes = append(l.nodes, s)
	l.confirm(s.unlessFailed(func() {
		register, signOfLife := steps.RegisterNode(l.state(), hello, nil)
		if register == nil {
			s.begin()
			return
		}
		s.commit(register, func() {
			if signOfLife {
				s.session.Hear()
			}
			s.begin()
		})
	}))
}

func noToken(auth.Role, uint64, ids.Attempt) string { return "" }

// streamOf returns the newest stream of a node that has one.
func (l *leader) streamOf(node string) *nodeStream {
	for _, s := range slices.Backward(l.nodes) {
		if s.info.GetName() == node {
			return s
		}
	}
	return nil
}

// interrupt runs under the book's lock, so the session is closed in a step of its own.
func (s *nodeStream) interrupt() { s.w.soon(s.process, func() { s.close(errReconnected) }) }

func (s *nodeStream) close(why error) {
	s.end.close(why)
	s.session.Close()
	s.nodes = slices.DeleteFunc(s.nodes, func(other *nodeStream) bool { return other == s })
	s.noticeReadiness()
}

func (s *nodeStream) unlessFailed(then func()) func(error) {
	return func(err error) {
		if err != nil {
			s.close(steps.Coded(err))
		} else if !s.end.closed {
			then()
		}
	}
}

func (s *nodeStream) commit(cmd *statev1.Command, then func()) {
	cmd.Caller = string(fsm.NodeCaller(s.told.Node))
	s.propose(cmd, s.unlessFailed(then))
}

func (s *nodeStream) begin() {
	s.registered, s.answerDue, s.lastHeard = true, true, s.w.now
	s.wake()
	s.record()
}

func (s *nodeStream) receive(message *pb.ConnectRequest) {
	s.inbox = append(s.inbox, message)
	if !s.registered {
		return
	}
	s.lastHeard = s.w.now
	s.session.Hear()
	if message.GetHeartbeat() != nil {
		s.answerDue = true
		s.wake()
	}
	s.record()
}

func (s *nodeStream) record() {
	if !s.recording && len(s.inbox) > 0 {
		reports, heartbeat := steps.Record(s.state(), s.info, s.inbox)
		s.inbox, s.recording = s.inbox[:0], true
		s.recordEach(reports, heartbeat)
	}
}

func (s *nodeStream) recordEach(reports []*statev1.Command, heartbeat *pb.NodeHeartbeat) {
	if len(reports) > 0 {
		s.commit(reports[0], func() { s.recordEach(reports[1:], heartbeat) })
		return
	}
	if heartbeat != nil {
		s.session.Beat(heartbeat)
		s.noticeReadiness()
	}
	s.recording = false
	s.record()
}

func (s *nodeStream) push() {
	if !s.registered || s.end.closed {
		return
	}
	messages, err := s.told.Tell(s.state(), s.answerDue)
	if s.answerDue = false; err != nil {
		s.close(err)
	}
	for _, message := range messages {
		if len(message.GetGrants())+len(message.GetGone()) > 0 {
			s.w.note(s.process, "tells %s %v", s.told.Node, message)
		}
		s.end.send(func() { s.deliver(message) })
	}
}

func (l *leader) dropSilentNodes() {
	for _, s := range slices.Backward(l.nodes) {
		if s.registered && l.w.now-s.lastHeard >= pb.SilentAfter(heartbeatEvery) {
			s.close(errNoAnswer)
		}
	}
}
