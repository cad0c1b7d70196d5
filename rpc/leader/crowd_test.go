package leader_test

import (
	"context"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/plyard/plyard/rpc/ids"
	"github.com/plyard/plyard/rpc/leader"
)

func TestOneOfACrowdStaysAwayFromANewLeaderThatOthersHaveReached(t *testing.T) {
	c := newCluster(t)
	old, successor := c.replicas[0], c.replicas[1]
	hasty, calm := c.dial(leader.Config{Addresses: addressesOf(old)}), c.dial(leader.Config{Addresses: addressesOf(old)})
	wantServed(t, call(t, hasty, ""), old)
	wantServed(t, call(t, calm, ""), old)
	hasty.Pace(time.Second)
	calm.Pace(1_000_000 * time.Hour)

	old.kill()
	c.elect(successor, 2, successor, c.replicas[2])
	calm.Hint(successor.address, ids.Leadership{Epoch: 1, Term: 2})
	held := call(t, calm, "")
	for range 20 {
		wantServed(t, call(t, hasty, ""), successor)
	}
	select {
	case got := <-held:
		t.Fatalf("it did not stay away: %+v", got)
	default:
	}
	calm.Pace(time.Second)
	wantServed(t, call(t, calm, ""), successor)
}

func TestAHurryBringsAlongTheCallsThatWereStayingAway(t *testing.T) {
	c := newCluster(t)
	old, successor := c.replicas[0], c.replicas[1]
	conn := c.dial(leader.Config{Addresses: addressesOf(c.replicas...)})
	wantServed(t, call(t, conn, ""), old)
	conn.Pace(1_000_000 * time.Hour)

	old.kill()
	c.elect(successor, 2, successor, c.replicas[2])
	held := call(t, conn, "")
	defer conn.Hurry()()
	conn.Pace(1_000_000 * time.Hour)
	wantServed(t, held, successor)
}

func TestOneOfACrowdReturnsAtOnceToALeaderThatStillLeads(t *testing.T) {
	c := newCluster(t)
	conn := c.dial(leader.Config{Addresses: addressesOf(c.replicas[0])})
	wantServed(t, call(t, conn, ""), c.replicas[0])
	conn.Pace(1_000_000 * time.Hour)

	tries := 0
	err := conn.Do(t.Context(), func(context.Context, grpc.ClientConnInterface) error {
		if tries++; tries == 1 {
			return status.Error(codes.Unavailable, "the stream has ended")
		}
		return nil
	})
	if err != nil || tries != 2 {
		t.Errorf("got %v after %d tries, want success at the second", err, tries)
	}
}
