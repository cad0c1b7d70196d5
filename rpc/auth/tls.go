package auth

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
)

// Addresses change, so a daemon's certificate carries the name of its role in place of a host name.
// A client such as grpcurl passes one of these as the server name. Neither is ever looked up in DNS.
const (
	ServerNameRM = "rm.plyard"
	ServerNameNM = "nm.plyard"
)

// serverName is in no certificate unless the role is a daemon's.
func (r Role) serverName() string { return string(r) + ".plyard" }

// ServerTLS returns the configuration of a daemon's gRPC server. It verifies a client's certificate
// if there is one, and lets in a client with none, which may hold a token: serve it behind a [Guard].
func (c *Credentials) ServerTLS() *tls.Config {
	return &tls.Config{
		MinVersion:     tls.VersionTLS13,
		GetCertificate: c.serverChain,
		ClientCAs:      poolOf(c.ca),
		ClientAuth:     tls.VerifyClientCertIfGiven,
	}
}

// RaftTLS returns the configuration of both ends of a connection between replicas. Each end accepts
// only a replica of the same cluster.
func (c *Credentials) RaftTLS() *tls.Config {
	config := c.ClientTLS(RoleRM, "")
	config.GetCertificate, config.ClientCAs = c.serverChain, config.RootCAs
	config.ClientAuth = tls.RequireAndVerifyClientCert
	return config
}

// ClientTLS returns the configuration for calling a daemon of the role peer, at any address. Unless
// name is empty, only the replica or node of that name is accepted.
func (c *Credentials) ClientTLS(peer Role, name string) *tls.Config {
	config := clientTLS(c.ca, peer, name)
	config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return c.chain(), nil }
	return config
}

// AnonymousTLS is [Credentials.ClientTLS] for a caller that has no certificate, and proves who it is
// with [TokenCredentials].
func AnonymousTLS(caPEM []byte, peer Role, name string) (*tls.Config, error) {
	ca, err := source{"the CA certificate", caPEM}.caCertificate()
	if err != nil {
		return nil, err
	}
	return clientTLS(ca, peer, name), nil
}

func clientTLS(ca *x509.Certificate, peer Role, name string) *tls.Config {
	return &tls.Config{
		MinVersion: tls.VersionTLS13,
		RootCAs:    poolOf(ca),
		ServerName: peer.serverName(),
		// This runs after the usual verification, and on resumed sessions too.
		VerifyConnection: func(state tls.ConnectionState) error { return checkPeer(state, peer, name) },
	}
}

func checkPeer(state tls.ConnectionState, role Role, name string) error {
	id, err := Peer(state)
	switch {
	case err != nil:
		return err
	case id.Role != role:
		return fmt.Errorf("the peer is %s, and only role %s is accepted here", id, role)
	case name != "" && id.Name != name:
		return fmt.Errorf("the peer is %s, not %s %s: the address has changed hands", id, role, name)
	}
	return nil
}

// Peer returns whom the verified certificate of a connection names.
func Peer(state tls.ConnectionState) (Identity, error) {
	if len(state.VerifiedChains) == 0 {
		return Identity{}, errors.New("the peer has no verified certificate")
	}
	return identityOf(state.VerifiedChains[0][0])
}

func (c *Credentials) chain() *tls.Certificate {
	l := c.leaf.Load()
	return &tls.Certificate{Certificate: [][]byte{l.cert.Raw}, PrivateKey: l.key, Leaf: l.cert}
}

// serverChain ends with the CA, of which a machine that joins knows only the fingerprint.
func (c *Credentials) serverChain(*tls.ClientHelloInfo) (*tls.Certificate, error) {
	chain := c.chain()
	chain.Certificate = append(chain.Certificate, c.ca.Raw)
	return chain, nil
}

func poolOf(ca *x509.Certificate) *x509.CertPool {
	pool := x509.NewCertPool()
	pool.AddCert(ca)
	return pool
}
