package gate

import (
	"testing"
	"time"

	"google.golang.org/grpc/status"

	"github.com/plyard/plyard/rpc/auth"
	pb "github.com/plyard/plyard/rpc/plyardv1"
)

func TestAUserIsHeldToTheRateAndNobodyElseSuffers(t *testing.T) {
	const list = pb.ClientService_ListApplications_FullMethodName
	throttle, now, analyst := NewThrottle(10), time.Now(), auth.Identity{Role: auth.RoleUser, Name: "analyst"}
	admits := func(caller auth.Identity, method string, want int) {
		t.Helper()
		got := 0
		for range 100 {
			if throttle.admit(caller, method, now) == nil {
				got++
			}
		}
		if got != want {
			t.Errorf("%d of 100 calls to %s by %s are let in, want %d", got, method, caller, want)
		}
	}
	admits(analyst, list, 10)
	const want = "analyst is past the limit of 10 calls a second (--user-rate): try again in 100ms"
	if got := status.Convert(throttle.admit(analyst, list, now)).Message(); got != want {
		t.Errorf("the refusal is %q, want %q", got, want)
	}
	admits(analyst, pb.ClusterService_FindLeader_FullMethodName, 100)
	admits(auth.Identity{Role: auth.RoleUser, Name: "intern"}, list, 10)
	admits(auth.Identity{Role: auth.RoleAdmin, Name: "operator"}, list, 100)

	now = now.Add(100 * time.Millisecond)
	admits(analyst, list, 1)
	now = now.Add(time.Hour)
	admits(analyst, list, 10)
	throttle = NewThrottle(0)
	admits(analyst, list, 100)
}
