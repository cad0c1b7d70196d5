package service

import (
	"context"
	"errors"
	"io"

	"github.com/plyard/plyard/rm/internal/access"
	"github.com/plyard/plyard/rm/internal/shallow"
	"github.com/plyard/plyard/rm/internal/term"
	"github.com/plyard/plyard/rm/internal/turnstile"
	"github.com/plyard/plyard/rm/steps"
	pb "github.com/plyard/plyard/rpc/plyardv1"
)

// A conversation is the stream on which a master hears of its events, and may commit.
type conversation struct {
	send     func(*pb.ConverseResponse) error
	after    uint64 // the last event that the master has
	outcomes chan outcome
}

// An outcome is the revision that a commit has made, or what ends the stream.
type outcome struct {
	revision uint64
	err      error
}

func (m *masters) WatchEvents(request *pb.WatchEventsRequest, stream pb.MasterService_WatchEventsServer) error {
	c := &conversation{after: request.GetAfter(), send: func(news *pb.ConverseResponse) error {
		return stream.Send(&pb.WatchEventsResponse{Events: news.GetEvents()})
	}}
	return c.hold(stream.Context())
}

func (m *masters) Converse(stream pb.MasterService_ConverseServer) error {
	first, err := stream.Recv()
	if err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	if first.GetWatch() == nil {
		return access.Invalid(errors.New("a conversation must begin with a watch"))
	}
	c := &conversation{send: stream.Send, after: first.GetWatch().GetAfter(), outcomes: make(chan outcome, 1)}
	go m.listen(stream, c.outcomes) // Recv returns only once the stream has ended, so it cannot be waited for.
	return c.hold(stream.Context())
}

// listen commits one message, and leaves the next to a new goroutine, which waits on a smaller stack.
func (m *masters) listen(stream pb.MasterService_ConverseServer, outcomes chan<- outcome) {
	request, err := stream.Recv()
	switch {
	case errors.Is(err, io.EOF): // It has no more to say, and may still listen.
		return
	case err != nil:
	case request.GetCommit() == nil:
		err = access.Invalid(errors.New("after its watch, a conversation takes only commits"))
	default:
		_, err = m.Commit(stream.Context(), request.GetCommit())
	}
	select {
	case outcomes <- outcome{request.GetCommit().GetRevision(), err}:
		if err == nil {
			go m.listen(stream, outcomes)
		}
	case <-stream.Context().Done():
	}
}

// hold returns a [shallow.Rest] that tells the master its news until ctx ends.
func (c *conversation) hold(ctx context.Context) error {
	app, err := callersApp(ctx)
	if err != nil {
		return err
	}
	changes := term.Of(ctx).WatchMaster(app.ID)
	var last outcome
	tell := func() error { return c.tell(ctx, last.revision) }
	return shallow.Rest(func() error {
		defer changes.Close()
		for last.err == nil {
			if err := shallow.Aside(tell); err != nil {
				return err
			}
			select {
			case last = <-c.outcomes:
			case <-changes.C:
				last = outcome{}
				turnstile.Others.Pass() // One entry can wake thousands. A commit has passed already.
			case <-ctx.Done():
				return ctx.Err()
			}
		}
		return last.err
	})
}

// tell sends the new events, and with the first of them the answer to a commit, unless revision is 0.
func (c *conversation) tell(ctx context.Context, revision uint64) error {
	state := term.Of(ctx).State()
	app, err := access.Master(ctx, state)
	if err != nil {
		return err
	}
	for page := range steps.Events(state, app, c.after) {
		if err := c.send(&pb.ConverseResponse{Events: page, Committed: revision}); err != nil {
			return err
		}
		c.after, revision = page[len(page)-1].GetSequence(), 0
	}
	if revision == 0 {
		return nil
	}
	return c.send(&pb.ConverseResponse{Committed: revision})
}
