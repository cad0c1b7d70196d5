package presence

import (
	"cmp"
	"fmt"
	"sync"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/plyard/plyard/rpc/ids"
	pb "github.com/plyard/plyard/rpc/plyardv1"
)

type node struct {
	signs   uint64
	heard   time.Time
	session *Session // nil while it holds no stream
}

// A Session is one stream from a NodeManager. What was measured on it goes when it closes, since a
// stale figure would pass for a current one.
type Session struct {
	book      *Book
	node      *node
	hello     *pb.Hello
	interrupt func()
	beat      *beat // nil until the first heartbeat
	measured  measure
}

// A beat is what is kept of a heartbeat.
type beat struct {
	machine, total *pb.Usage
	containers     func() map[string]*pb.Usage // decodes them when somebody first asks
	strays         uint32
}

// Connect opens a session. It interrupts an earlier one of the same NodeManager, which has given
// that stream up, and refuses a second NodeManager of the same name.
func (b *Book) Connect(hello *pb.Hello, interrupt func()) (*Session, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	info := hello.GetInfo()
	n := b.nodes[ids.Node(info.GetName())]
	if n == nil {
		n = &node{}
		b.nodes[ids.Node(info.GetName())] = n
	}
	if n.session != nil {
		if other := n.session.hello.GetInfo(); other.GetInstanceId() != info.GetInstanceId() || other.GetAddress() != info.GetAddress() {
			return nil, fmt.Errorf("a NodeManager at %s is connected as %s: give this one another name, or stop that one", other.GetAddress(), other.GetName())
		}
		n.session.interrupt()
		n.session.count(measure{})
		b.turned(ids.Node(info.GetName()))
	}
	n.session = &Session{book: b, node: n, hello: hello, interrupt: interrupt}
	return n.session, nil
}

func (s *Session) name() ids.Node { return ids.Node(s.hello.GetInfo().GetName()) }

// Hear notes a sign of life.
func (s *Session) Hear() {
	s.book.mu.Lock()
	defer s.book.mu.Unlock()
	s.node.signs++
	s.node.heard = time.Now()
}

// Beat notes a heartbeat.
func (s *Session) Beat(heartbeat *pb.NodeHeartbeat) {
	s.book.mu.Lock()
	defer s.book.mu.Unlock()
	s.count(measureOf(heartbeat.GetContainersTotal()))
	wasReady := s.ready()
	encoded := &pb.NodeHeartbeat{Containers: heartbeat.GetContainers()}
	s.beat = &beat{heartbeat.GetUsage(), heartbeat.GetContainersTotal(), sync.OnceValue(encoded.ContainerUsages), heartbeat.GetStrays()}
	if s.ready() != wasReady {
		s.book.turned(s.name())
	}
}

// ready holds once the node has compared its containers with its grants and has killed its strays.
// Until then the room that the state shows as free may be in use.
func (s *Session) ready() bool {
	return s != nil && s.beat != nil && s.beat.strays == 0
}

// Close ends the session. Closing it again does nothing.
func (s *Session) Close() {
	s.book.mu.Lock()
	defer s.book.mu.Unlock()
	if s.node.session == s {
		s.count(measure{})
		s.node.session = nil
		s.book.turned(s.name())
	}
}

// FromNode counts a node's signs of life.
func (b *Book) FromNode(name ids.Node) uint64 {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.node(name).signs
}

// Connected reports whether a node holds a stream.
func (b *Book) Connected(name ids.Node) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.node(name).session != nil
}

// Usage returns what a container was last measured to use, or nil.
func (b *Book) Usage(name ids.Node, id ids.Container) *pb.Usage {
	if usages := b.usages(name); usages != nil {
		return usages()[string(id)]
	}
	return nil
}

func (b *Book) usages(name ids.Node) func() map[string]*pb.Usage {
	b.mu.Lock()
	defer b.mu.Unlock()
	if s := b.node(name).session; s != nil && s.beat != nil {
		return s.beat.containers
	}
	return nil
}

// Describe adds what the leader has heard to a node's view.
func (b *Book) Describe(view *pb.Node) {
	b.mu.Lock()
	defer b.mu.Unlock()
	n := b.node(ids.Node(view.GetInfo().GetName()))
	if n.signs > 0 {
		view.LastHeard = timestamppb.New(n.heard)
	}
	if s := n.session; s != nil {
		view.Connected, view.FoundLeaderBy = s.beat != nil, s.hello.GetFoundLeaderBy()
		last := cmp.Or(s.beat, &beat{})
		view.Usage, view.ContainerUsage = last.machine, cmp.Or(last.total, &pb.Usage{})
	}
}

func (b *Book) node(name ids.Node) node {
	if n := b.nodes[name]; n != nil {
		return *n
	}
	return node{}
}
