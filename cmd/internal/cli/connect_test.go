package cli

import (
	"testing"
	"time"

	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/durationpb"
)

func TestACommandThatIsPutOffForLongSaysWhyOnce(t *testing.T) {
	l := &scriptedLeader{refusals: make(chan error, 3)}
	refuse := func(why string, wait time.Duration) {
		refusal, err := status.Newf(codes.ResourceExhausted, "%s: try again in %s", why, wait).WithDetails(&errdetails.RetryInfo{RetryDelay: durationpb.New(wait)})
		if err != nil {
			t.Fatal(err)
		}
		l.refusals <- refusal.Err()
	}
	refuse("a short wait goes unmentioned", time.Millisecond)
	refuse("the leader is too busy", quietWait)
	refuse("the leader is still too busy", time.Millisecond)

	got := converse(t, l.start(t).config, "run", "--detach", "--", "true")
	if want := (exchange{0, scriptedApp + "\n", "plyard: waiting for a turn: the leader is too busy\n"}); got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
}
