package auth

import (
	"crypto/tls"
	"errors"
	"net"
	"testing"
	"time"
)

// handshake connects the two over loopback, and returns what either end objects to.
func handshake(t *testing.T, client, server *tls.Config) error {
	t.Helper()
	listener, err := tls.Listen("tcp", "127.0.0.1:0", server)
	check(t, err)
	defer listener.Close()
	served := make(chan error, 1)
	go func() {
		conn, err := listener.Accept()
		if err == nil {
			defer conn.Close()
			err = conn.(*tls.Conn).Handshake()
		}
		served <- err
	}()
	conn, err := net.Dial("tcp", listener.Addr().String())
	check(t, err)
	defer conn.Close()
	err = tls.Client(conn, client).Handshake()
	return errors.Join(err, <-served)
}

func TestClientsVerifyRoleAndName(t *testing.T) {
	a := newAuthority(t)
	replica, node, user := issue(t, a, RoleRM, "rm-1"), issue(t, a, RoleNM, "node-1"), issue(t, a, RoleUser, ServerNameRM)
	anonymous, err := AnonymousTLS(user.CAPEM(), RoleNM, "node-1")
	check(t, err)

	check(t, handshake(t, user.ClientTLS(RoleRM, ""), replica.ServerTLS()))
	check(t, handshake(t, replica.ClientTLS(RoleNM, "node-1"), node.ServerTLS()))
	check(t, handshake(t, anonymous, node.ServerTLS()))

	wantError(t, handshake(t, anonymous, issue(t, a, RoleNM, "node-2").ServerTLS()), "nm node-2, not nm node-1")
	wantError(t, handshake(t, user.ClientTLS(RoleRM, ""), node.ServerTLS()), ServerNameNM, ServerNameRM)
	wantError(t, handshake(t, node.ClientTLS(RoleRM, ""), user.ServerTLS()), "failed to verify certificate")
	wantError(t, handshake(t, node.ClientTLS(RoleUser, ""), user.ServerTLS()), "failed to verify certificate")
	wantError(t, handshake(t, user.ClientTLS(RoleRM, ""), issue(t, newAuthority(t), RoleRM, "rm-1").ServerTLS()), "unknown authority")
}

func TestServersRefuseOldTLSAndExpiredCertificates(t *testing.T) {
	a := newAuthority(t)
	server := issue(t, a, RoleRM, "rm-1").ServerTLS()

	old := issue(t, a, RoleUser, "u").ClientTLS(RoleRM, "")
	old.MinVersion, old.MaxVersion = tls.VersionTLS12, tls.VersionTLS12
	wantError(t, handshake(t, old, server), "protocol version")

	expired, err := a.Issue(Identity{Role: RoleUser, Name: "u"}, time.Now().Add(-time.Hour), time.Minute)
	check(t, err)
	wantError(t, handshake(t, expired.ClientTLS(RoleRM, ""), server), "expired")
}

func TestRaftIsOnlyBetweenReplicas(t *testing.T) {
	a := newAuthority(t)
	raft := issue(t, a, RoleRM, "rm-1").RaftTLS()
	check(t, handshake(t, issue(t, a, RoleRM, "rm-2").RaftTLS(), raft))

	for _, role := range []Role{RoleNM, RoleAdmin, RoleUser} {
		other := issue(t, a, role, "x")
		wantError(t, handshake(t, other.RaftTLS(), raft), "only role rm")
		wantError(t, handshake(t, raft, other.RaftTLS()), "failed to verify certificate")
	}
	anonymous := raft.Clone()
	anonymous.GetClientCertificate = nil
	wantError(t, handshake(t, anonymous, raft), "didn't provide a certificate")
	wantError(t, handshake(t, issue(t, newAuthority(t), RoleRM, "rm-2").RaftTLS(), raft), "unknown authority")
}
