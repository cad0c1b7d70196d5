package rm_test

import (
	"context"
	"fmt"
	"slices"
	"testing"

	"google.golang.org/grpc/codes"

	"github.com/plyard/plyard/rpc/am"
	pb "github.com/plyard/plyard/rpc/plyardv1"
)

func watching(after uint64) *pb.ConverseRequest {
	return &pb.ConverseRequest{Message: &pb.ConverseRequest_Watch{Watch: &pb.WatchEventsRequest{After: after}}}
}

func committing(commit *pb.CommitRequest) *pb.ConverseRequest {
	return &pb.ConverseRequest{Message: &pb.ConverseRequest_Commit{Commit: commit}}
}

func converse(t *testing.T, master pb.MasterServiceClient, requests ...*pb.ConverseRequest) pb.MasterService_ConverseClient {
	stream := must(master.Converse(t.Context()))
	for _, request := range requests {
		_ = stream.Send(request) // Recv tells.
	}
	return stream
}

func TestAConversationAnswersCommitsInOrderAndBringsEachEventOnce(t *testing.T) {
	c := start(t, 1, nil)
	c.readyNode()
	_, master := c.unmanaged()
	more := ask(3)
	more.Revision = 2
	stream := converse(t, master, watching(0), committing(ask(2)), committing(ask(2)), committing(more))
	ok(t, stream.CloseSend()) // It goes on listening.
	var answers, events []uint64
	for len(answers) < 3 || len(events) < 3 {
		news := must(stream.Recv())
		if news.GetCommitted() != 0 {
			answers = append(answers, news.GetCommitted())
		}
		for _, event := range news.GetEvents() {
			events = append(events, event.GetSequence())
		}
	}
	if !slices.Equal(answers, []uint64{1, 1, 2}) || !slices.Equal(events, []uint64{1, 2, 3}) {
		t.Errorf("it was answered %v, and heard of %v", answers, events)
	}
	later, watch := converse(t, master, watching(2)), must(master.WatchEvents(t.Context(), &pb.WatchEventsRequest{After: 2}))
	for _, rest := range [][]*pb.Event{must(later.Recv()).GetEvents(), must(watch.Recv()).GetEvents()} {
		if len(rest) != 1 || rest[0].GetSequence() != 3 {
			t.Errorf("after the second event come %v", rest)
		}
	}

	must(master.Finish(t.Context(), &pb.FinishRequest{FinalStatus: pb.FinalStatus_FINAL_STATUS_SUCCEEDED}))
	_, err := stream.Recv()
	refused(t, err, codes.Aborted, "has ended")
}

func TestAConversationEndsWithWhatIsWrong(t *testing.T) {
	c := start(t, 1, nil)
	c.readyNode()
	_, master := c.unmanaged()
	for _, test := range []struct {
		requests []*pb.ConverseRequest
		code     codes.Code
		words    string
	}{
		{nil, codes.InvalidArgument, "must begin with a watch"},
		{[]*pb.ConverseRequest{committing(ask(1))}, codes.InvalidArgument, "must begin with a watch"},
		{[]*pb.ConverseRequest{watching(0), watching(0)}, codes.InvalidArgument, "takes only commits"},
		{[]*pb.ConverseRequest{watching(0), committing(&pb.CommitRequest{})}, codes.FailedPrecondition, "register again"},
		{[]*pb.ConverseRequest{watching(0), committing(&pb.CommitRequest{Revision: 7}), committing(ask(1))}, codes.FailedPrecondition, "register again"},
	} {
		stream := converse(t, master, test.requests...)
		_ = stream.CloseSend()
		_, err := stream.Recv()
		refused(t, err, test.code, test.words)
	}
	if revision := must(drain(master.Register(t.Context(), &pb.RegisterRequest{})))[0].GetRegistration().GetRevision(); revision != 0 {
		t.Errorf("%d commits took effect", revision)
	}
}

func TestACommitIsAnsweredBeforeTheNextOnesRefusalEndsTheConversation(t *testing.T) {
	c := start(t, 1, nil)
	_, master := c.unmanaged()
	for revision := uint64(1); revision <= 50; revision++ {
		stream := converse(t, master, watching(0), committing(&pb.CommitRequest{Revision: revision}), watching(0))
		if news, err := stream.Recv(); news.GetCommitted() != revision {
			t.Fatalf("commit %d got %v and %v", revision, news, err)
		}
		_, err := stream.Recv()
		refused(t, err, codes.InvalidArgument, "takes only commits")
	}
}

func TestAMastersConversationOutlastsRefusalsAndLeadersButNotItsAttempt(t *testing.T) {
	c := start(t, 3, nil)
	id, conn := c.unmanagedOn()
	conversation, ended := am.NewConversation(conn), make(chan error, 1)
	commit := func(ctx context.Context, revision uint64) error {
		return conversation.Commit(ctx, &pb.CommitRequest{RequestId: fmt.Sprint(revision), Revision: revision})
	}
	early, giveUp := context.WithCancel(t.Context())
	giveUp()
	refused(t, commit(early, 1), codes.Canceled, "canceled")
	go func() { ended <- conversation.Listen(t.Context(), 0, func([]*pb.Event) {}) }()

	// The answer to a commit that was given up goes to nobody else.
	refused(t, commit(t.Context(), 7), codes.FailedPrecondition, "register again")
	revision := uint64(1)
	for range 3 {
		moved, heir := make(chan error, 1), c.replicas[(c.leader()+1)%3].config.Name
		go func() { moved <- c.admin.TransferLeadership(t.Context(), heir) }()
		for last := false; !last; revision++ {
			last = len(moved) > 0
			ok(t, commit(t.Context(), revision))
		}
		ok(t, <-moved)
	}

	must(c.admin.Kill(t.Context(), id, ""))
	refused(t, <-ended, codes.Aborted, "has ended")
	refused(t, commit(t.Context(), revision), codes.Aborted, "has ended")
}
