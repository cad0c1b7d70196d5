package auth

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"errors"
	"fmt"
	"time"

	"github.com/plyard/plyard/rpc/plyardv1"
)

// A Request is a new private key that waits for its certificate. The key stays where it was made.
type Request struct {
	key    *ecdsa.PrivateKey
	public []byte
}

// NewRequest makes a key.
func NewRequest() (*Request, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, fmt.Errorf("make a key: %w", err)
	}
	public, err := x509.MarshalPKIXPublicKey(&key.PublicKey)
	return &Request{key, public}, err
}

// PublicKey returns what to send to the cluster.
func (r *Request) PublicKey() []byte { return r.public }

// Complete joins the key with the cluster's answer, and checks that they belong together.
func (r *Request) Complete(answer *plyardv1.Certification) (*Credentials, error) {
	key, err := encodeKey(r.key)
	if err != nil {
		return nil, err
	}
	c, err := assemble(source{"the cluster's CA certificate", answer.GetCa()}, source{"the new certificate", answer.GetCertificate()}, source{"the new key", key})
	if err == nil {
		err = c.equip(source{"the CA's key from the cluster", answer.GetAuthorityKey()}, source{"the daemon's keys from the cluster", answer.GetDaemonKeys()})
	}
	if err != nil {
		return nil, err
	}
	return c, nil
}

// ParsePublicKey reads what [Request.PublicKey] returns.
func ParsePublicKey(der []byte) (*ecdsa.PublicKey, error) {
	parsed, _ := x509.ParsePKIXPublicKey(der) // One message serves for every fault.
	if key, ok := parsed.(*ecdsa.PublicKey); ok && key.Curve == elliptic.P256() {
		return key, nil
	}
	return nil, errors.New("the public key must be a P-256 key in PKIX DER")
}

// Certify is [Authority.Issue] for a key that was made elsewhere. A replica's answer holds the
// authority's own key, so send it only to one.
func (a *Authority) Certify(id Identity, key *ecdsa.PublicKey, now time.Time, validity time.Duration) (*plyardv1.Certification, error) {
	cert, err := a.certificate(id, key, now, validity)
	if err != nil {
		return nil, err
	}
	answer := &plyardv1.Certification{Ca: encodeBlock(certificateBlock, a.cert.Raw), Certificate: encodeBlock(certificateBlock, cert.Raw)}
	switch id.Role {
	case RoleRM:
		answer.AuthorityKey, err = encodeKey(a.key)
	case RoleNM:
		answer.DaemonKeys = encodeDaemonKeys(a.daemonKeys(), a.cert)
	default:
	}
	return answer, err
}
