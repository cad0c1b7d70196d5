package turnstile

import (
	"crypto/tls"
	"io"
	"net"
	"testing"
	"time"

	"google.golang.org/grpc/credentials"

	"github.com/plyard/plyard/rpc/auth"
)

// A doorman sees the connection that the turnstile hands to TLS.
type doorman struct {
	credentials.TransportCredentials
	saw *conn
}

func (d *doorman) ServerHandshake(raw net.Conn) (net.Conn, credentials.AuthInfo, error) {
	d.saw = raw.(*conn)
	return d.TransportCredentials.ServerHandshake(raw)
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestOnlyANodesConnectionStaysInTheLaneOfNodes(t *testing.T) {
	authority := must(auth.NewAuthority(time.Now()))
	issue := func(role auth.Role) *auth.Credentials {
		return must(authority.Issue(auth.Identity{Role: role, Name: "some"}, time.Now(), time.Hour))
	}
	replica := issue(auth.RoleRM)
	for name, test := range map[string]struct {
		caller *tls.Config
		want   Lane
	}{
		"a node":   {issue(auth.RoleNM).ClientTLS(auth.RoleRM, ""), Nodes},
		"a user":   {issue(auth.RoleUser).ClientTLS(auth.RoleRM, ""), Others},
		"a master": {must(auth.AnonymousTLS(replica.CAPEM(), auth.RoleRM, "")), Others},
	} {
		here, there := net.Pipe()
		test.caller.NextProtos = []string{"h2"}
		go func() { _, _ = io.Copy(io.Discard, tls.Client(there, test.caller)) }()
		door := &doorman{TransportCredentials: credentials.NewTLS(replica.ServerTLS())}
		if _, _, err := Before(door).ServerHandshake(here); err != nil || door.saw.lane != test.want {
			t.Errorf("%s is in the wrong lane, or was refused: %v", name, err)
		}
		here.Close()
	}
}
