package gate

import (
	"testing"
	"time"

	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

// offer returns how long a submission is told to wait, or how it leaves.
func offer(t *testing.T, in *Intake, bytes int, at time.Duration) (wait time.Duration, leave func()) {
	t.Helper()
	leave, err := in.Enter(bytes, time.Unix(0, 0).Add(at))
	if err == nil {
		return 0, leave
	}
	if status.Code(err) != codes.ResourceExhausted {
		t.Fatal(err)
	}
	return status.Convert(err).Details()[0].(*errdetails.RetryInfo).GetRetryDelay().AsDuration(), nil
}

func TestAnIntakeIsBoundedByCountAndByBytes(t *testing.T) {
	for bytes, want := range map[int]int{0: 256, 100 << 10: 5, 256 << 10: 1, 1 << 20: 1} {
		var in Intake
		var leaves []func()
		for wait, leave := offer(t, &in, bytes, 0); wait == 0; wait, leave = offer(t, &in, bytes, 0) {
			leaves = append(leaves, leave)
		}
		if len(leaves) != want || in.Refused() != 1 {
			t.Fatalf("of %d bytes it let in %d and refused %d, want %d and 1", bytes, len(leaves), in.Refused(), want)
		}
		leaves[0]()
		if wait, _ := offer(t, &in, bytes, 0); wait != 0 {
			t.Errorf("of %d bytes, one has left and the next must wait %s", bytes, wait)
		}
	}
}

func TestALateCommitClosesTheIntakeForLongerTheLaterItIs(t *testing.T) {
	var in Intake
	_, leaveFirst := offer(t, &in, 0, 0)
	_, leaveSecond := offer(t, &in, 0, behindAfter)
	for at, want := range map[time.Duration]time.Duration{300 * time.Millisecond: 300 * time.Millisecond, time.Hour: mostRetry} {
		if wait, _ := offer(t, &in, 0, at); wait != want {
			t.Errorf("after %s it asks to wait %s, want %s", at, wait, want)
		}
	}
	leaveFirst()
	if wait, _ := offer(t, &in, 0, time.Second); wait != time.Second-behindAfter {
		t.Errorf("it asks to wait %s, which is not the age of the second", wait)
	}
	leaveSecond()
	if wait, _ := offer(t, &in, 0, time.Hour); wait != 0 {
		t.Errorf("an empty intake asks to wait %s", wait)
	}
}
