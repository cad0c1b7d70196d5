package leader_test

import (
	"context"
	"crypto/tls"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/plyard/plyard/rpc/auth"
	"github.com/plyard/plyard/rpc/ids"
	"github.com/plyard/plyard/rpc/leader"
	"github.com/plyard/plyard/rpc/plyardv1"
)

func wantError(t *testing.T, err error, code codes.Code, parts ...string) {
	t.Helper()
	if status.Code(err) != code {
		t.Fatalf("got %v, want %s", err, code)
	}
	for _, part := range parts {
		if !strings.Contains(err.Error(), part) {
			t.Errorf("%q lacks %q", err, part)
		}
	}
}

func TestOtherErrorsAreNotRepeated(t *testing.T) {
	c := newCluster(t)
	wantError(t, next(t, call(t, c.dial(leader.Config{Addresses: c.addresses()}), "unknown")).err, codes.NotFound)
	if n := c.replicas[0].served.Load(); n != 1 {
		t.Errorf("the call was made %d times", n)
	}
}

func TestGivingUpSaysWhatEachAddressAnswered(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	c.elect(nil, 2, c.replicas...)
	c.replicas[0].kill()
	c.replicas[1].freeze()
	conn := c.dial(leader.Config{Addresses: c.addresses(), GiveUpAfter: 2 * time.Second})
	wantError(t, next(t, call(t, conn, "")).err, codes.Unavailable, "found no leader for 2s",
		c.replicas[0].address+": connection refused",
		c.replicas[1].address+": does not answer",
		c.replicas[2].address+": names no leader")
}

func TestACallThatHangsOnAFrozenLeaderGivesUp(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	conn := c.dial(leader.Config{Addresses: c.addresses(), GiveUpAfter: 2 * time.Second})
	wantServed(t, call(t, conn, ""), c.replicas[0])
	c.replicas[0].freeze()
	wantError(t, next(t, call(t, conn, "")).err, codes.Unavailable, c.replicas[0].address+": does not answer")
}

func TestALeaderThatAlwaysRefusesIsGivenUpOn(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	c.takingOver.Store(true)
	conn := c.dial(leader.Config{Addresses: c.addresses(), GiveUpAfter: 2 * time.Second})
	wantError(t, next(t, call(t, conn, "")).err, codes.Unavailable, "still taking over")
}

func TestTimeWithALeaderDoesNotCountTowardsGivingUp(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	old := c.replicas[0]
	stream := listen(t, c.dial(leader.Config{Addresses: c.addresses(), GiveUpAfter: 3 * time.Second}))
	wantServed(t, stream, old)
	before := old.asked.Load()
	eventually(t, "the stream is older than GiveUpAfter", func() bool { return old.asked.Load() >= before+3 })
	c.elect(c.replicas[1], 2, c.replicas[1:]...)
	old.kill()
	wantServed(t, stream, c.replicas[1])
}

// None of these has a GiveUpAfter, so a Conn that took them for an outage would wait for ever.
func TestBadCredentialsEndTheWait(t *testing.T) {
	c, other := newCluster(t), newCluster(t)
	c.replicas[2].kill()
	anonymous := must(auth.AnonymousTLS(c.issue(auth.RoleUser).CAPEM(), auth.RoleRM, ""))
	attempt := ids.NewApp(1, 1).Attempt(1)
	later := c.issue(auth.RoleUser).ClientTLS(auth.RoleRM, "")
	later.Time = func() time.Time { return time.Now().Add(48 * time.Hour) }

	for want, config := range map[string]leader.Config{
		"belongs to another cluster":         {TLS: other.issue(auth.RoleUser).ClientTLS(auth.RoleRM, "")},
		"has a certificate that has expired": {TLS: later},
		"refuses our certificate as expired": {TLS: expired(t, c)},
		"is not a ResourceManager":           {TLS: c.issue(auth.RoleUser).ClientTLS(auth.RoleNM, "")},
		"not signed by this cluster":         {TLS: anonymous, Token: other.authority.Token(auth.RoleMaster, 1, attempt)},
	} {
		config.Addresses = c.addresses()
		wantError(t, next(t, call(t, c.dial(config), "")).err, codes.Unauthenticated, want)
	}

	master := c.dial(leader.Config{Addresses: c.addresses(), TLS: anonymous, Token: c.authority.Token(auth.RoleMaster, 1, attempt)})
	wantServed(t, call(t, master, ""), c.replicas[0])
}

func expired(t *testing.T, c *cluster) *tls.Config {
	creds := must(c.authority.Issue(auth.Identity{Role: auth.RoleUser, Name: "test"}, time.Now(), 2*time.Second))
	eventually(t, "the certificate has expired", func() bool { return time.Now().After(creds.Expiry()) })
	return creds.ClientTLS(auth.RoleRM, "")
}

func TestAnAddressThatChangedHandsIsPassedOver(t *testing.T) {
	c, other := newCluster(t), newCluster(t)
	c.elect(nil, 2, c.replicas...)
	pending := call(t, c.dial(leader.Config{Addresses: addressesOf(other.replicas[0], c.replicas[1])}), "")
	eventually(t, "the search goes on", func() bool { return c.replicas[1].asked.Load() > 5 })
	c.elect(c.replicas[0], 3, c.replicas...)
	wantServed(t, pending, c.replicas[0])
}

func TestADeadlineSaysWhyNoLeaderWasFound(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Millisecond)
	defer cancel()
	_, err := plyardv1.NewClientServiceClient(newCluster(t).dial(leader.Config{})).GetNode(ctx, &plyardv1.GetNodeRequest{})
	wantError(t, err, codes.DeadlineExceeded, "no replica's address is known")
}

func TestCloseEndsEveryCall(t *testing.T) {
	c := newCluster(t)
	connected, waiting := c.dial(leader.Config{Addresses: c.addresses()}), c.dial(leader.Config{})
	stream, pending := listen(t, connected), call(t, waiting, "")
	wantServed(t, stream, c.replicas[0])
	connected.Close()
	waiting.Close()
	for _, ended := range []<-chan outcome{stream, pending, call(t, connected, ""), call(t, connected.Replica(c.replicas[0].address), "")} {
		wantError(t, next(t, ended).err, codes.Canceled, "closed")
	}
}

func TestReplicaIsNotRedirected(t *testing.T) {
	c := newCluster(t)
	follower := c.dial(leader.Config{Addresses: c.addresses()}).Replica(c.replicas[1].address)
	wantError(t, next(t, call(t, follower, "")).err, codes.Unavailable, "does not lead")
}
