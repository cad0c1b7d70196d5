package am

import (
	"context"
	"sync"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/plyard/plyard/rpc/leader"
	"github.com/plyard/plyard/rpc/plyardv1"
)

// A Conversation carries a master's events and commits on one stream, through every failover. [Run] has one, so only
// a master that does without Run needs it. It is safe for concurrent use.
type Conversation struct {
	conn    *leader.Conn
	options []grpc.CallOption

	turn  chan struct{} // has a value while a commit awaits its answer
	ended chan struct{} // is closed once err is set
	err   error

	mu      sync.Mutex // Recv aside, whoever holds it may use the stream.
	stream  plyardv1.MasterService_ConverseClient
	waiting *waitingCommit
}

type waitingCommit struct {
	request *plyardv1.CommitRequest
	answer  chan error
}

// NewConversation returns one that waits for [Conversation.Listen].
func NewConversation(conn *leader.Conn, options ...grpc.CallOption) *Conversation {
	return &Conversation{conn: conn, options: options, turn: make(chan struct{}, 1), ended: make(chan struct{})}
}

// Listen passes on the events after a sequence number, until ctx or the attempt ends. Call it once. No commit is
// answered while hear runs.
func (c *Conversation) Listen(ctx context.Context, after uint64, hear func([]*plyardv1.Event)) error {
	defer close(c.ended)
	exchange := func(ctx context.Context, cc grpc.ClientConnInterface) error {
		stream, err := plyardv1.NewMasterServiceClient(cc).Converse(ctx, c.options...)
		if err != nil {
			return err
		}
		c.begin(stream, after)
		err = receive(stream, func(news *plyardv1.ConverseResponse) {
			if news.GetCommitted() != 0 {
				c.answer(nil)
			}
			if events := news.GetEvents(); len(events) > 0 {
				after = events[len(events)-1].GetSequence()
				hear(events)
			}
		})
		if err == nil {
			return status.Error(codes.Unavailable, "the leader closed the stream of events")
		}
		return err
	}
	// A refused commit takes its stream along. If the error was not about that commit, the next stream gets it too.
	for c.err = c.conn.Do(ctx, exchange); c.answer(c.err); {
		c.err = c.conn.Do(ctx, exchange)
	}
	return c.err
}

// Commit is the call of that name, repeated until a leader answers. If ctx ends first, it may still take effect.
func (c *Conversation) Commit(ctx context.Context, request *plyardv1.CommitRequest) error {
	defer c.conn.Hurry()()
	commit, turn := &waitingCommit{request, make(chan error, 1)}, c.turn
	for {
		select {
		case turn <- struct{}{}:
			turn = nil
			c.mu.Lock()
			c.waiting = commit
			c.sendWaiting()
			c.mu.Unlock()
		case err := <-commit.answer:
			return err
		case <-c.ended:
			return c.err
		case <-ctx.Done():
			return status.FromContextError(ctx.Err()).Err()
		}
	}
}

// begin and sendWaiting leave it to Recv to say why a stream has failed.
func (c *Conversation) begin(stream plyardv1.MasterService_ConverseClient, after uint64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.stream = stream
	_ = stream.Send(&plyardv1.ConverseRequest{Message: &plyardv1.ConverseRequest_Watch{Watch: &plyardv1.WatchEventsRequest{After: after}}})
	c.sendWaiting()
}

func (c *Conversation) sendWaiting() {
	if c.stream != nil && c.waiting != nil {
		_ = c.stream.Send(&plyardv1.ConverseRequest{Message: &plyardv1.ConverseRequest_Commit{Commit: c.waiting.request}})
	}
}

// answer reports whether a commit was waiting.
func (c *Conversation) answer(err error) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.waiting == nil {
		return false
	}
	c.waiting.answer <- err
	c.waiting = nil
	<-c.turn
	return true
}
