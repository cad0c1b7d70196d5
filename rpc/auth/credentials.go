package auth

import (
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/x509"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"
)

// Credentials are what one daemon or person needs to prove an identity and to check its peers.
// They are safe for concurrent use.
type Credentials struct {
	identity Identity
	ca       *x509.Certificate
	leaf     atomic.Pointer[leaf]

	daemon    daemonKeys // zero for a person
	authority *Authority // nil but for a replica
}

// A leaf is the part of credentials that a renewal replaces.
type leaf struct {
	cert   *x509.Certificate
	key    *ecdsa.PrivateKey
	keyPEM []byte
}

// ErrExpired marks credentials that are whole, but past their time.
var ErrExpired = errors.New("expired")

// daemonKeys are the same on all of a cluster's daemons. Neither can sign a certificate or a token.
type daemonKeys struct {
	gossip []byte
	token  ed25519.PublicKey
}

// FromPEM returns the credentials in a client's configuration: the cluster's CA certificate, and
// the holder's certificate and key. Line endings, a byte-order mark, indentation and blank lines
// make no difference. The result has no gossip key and no authority, whatever its role.
func FromPEM(ca, cert, key []byte) (*Credentials, error) {
	return assemble(source{"the CA certificate", ca}, source{"the certificate", cert}, source{"the key", key})
}

// assemble checks that the three parts belong together and can be used now.
func assemble(ca, cert, key source) (*Credentials, error) {
	c, err := assembleAtAnyTime(ca, cert, key)
	if err != nil {
		return nil, err
	}
	if err := c.checkDates(cert.name); err != nil {
		return nil, err
	}
	return c, nil
}

func assembleAtAnyTime(ca, cert, key source) (*Credentials, error) {
	var c Credentials
	var l leaf
	var err error
	if c.ca, err = ca.caCertificate(); err != nil {
		return nil, err
	}
	if l.cert, err = cert.certificate(); err != nil {
		return nil, err
	}
	if l.cert.CheckSignatureFrom(c.ca) != nil {
		return nil, fmt.Errorf("%s is not signed by %s: one is damaged, or they belong to different clusters; %s", cert.name, ca.name, wayOut)
	}
	if c.identity, err = identityOf(l.cert); err != nil {
		return nil, fmt.Errorf("%s: %w; %s", cert.name, err, wayOut)
	}
	if l.key, err = key.keyOf(l.cert, cert.name); err != nil {
		return nil, err
	}
	if l.keyPEM, err = encodeKey(l.key); err != nil {
		return nil, err
	}
	c.leaf.Store(&l)
	return &c, nil
}

// equip adds the keys that a daemon has beside its own. It reads the one source that its role needs.
func (c *Credentials) equip(authorityKey, daemonKeys source) (err error) {
	switch c.identity.Role {
	case RoleRM:
		key, err := authorityKey.keyOf(c.ca, "the CA certificate beside it")
		if err != nil {
			return err
		}
		if c.authority, err = deriveAuthority(c.ca, key); err != nil {
			return fmt.Errorf("%s: %w", authorityKey.name, err)
		}
		c.daemon = c.authority.daemonKeys()
	case RoleNM:
		c.daemon, err = daemonKeys.daemonKeys(c.ca)
	default:
	}
	return err
}

func (c *Credentials) checkDates(certName string) error {
	if err := checkDates(c.leaf.Load().cert, time.Now()); err != nil {
		return fmt.Errorf("%s (%s) %w", certName, c.identity, err)
	}
	return nil
}

// checkDates returns an error that continues a sentence about the certificate.
func checkDates(cert *x509.Certificate, now time.Time) error {
	switch {
	case now.After(cert.NotAfter):
		return fmt.Errorf("%w at %s: have new credentials issued", ErrExpired, cert.NotAfter.Format(time.RFC3339))
	case now.Before(cert.NotBefore):
		return fmt.Errorf("is not valid until %s: check the clocks of this machine and of the replicas", cert.NotBefore.Format(time.RFC3339))
	}
	return nil
}

// Identity returns whom the certificate names.
func (c *Credentials) Identity() Identity {
	id := c.identity
	id.Groups = slices.Clone(id.Groups)
	return id
}

// Expiry returns when the certificate stops being valid.
func (c *Credentials) Expiry() time.Time { return c.leaf.Load().cert.NotAfter }

// Lifetime returns how long the certificate was issued for.
func (c *Credentials) Lifetime() time.Duration {
	cert := c.leaf.Load().cert
	return cert.NotAfter.Sub(cert.NotBefore) - clockSkew
}

// Renew takes over the certificate and key of newer credentials of the same holder. TLS
// configurations that c has already given out use them from their next handshake on.
func (c *Credentials) Renew(newer *Credentials) error {
	if !newer.ca.Equal(c.ca) || newer.identity.subject().String() != c.identity.subject().String() {
		return fmt.Errorf("the %s cannot renew the %s", newer, c)
	}
	c.leaf.Store(newer.leaf.Load())
	return nil
}

// CAPEM returns the cluster's CA certificate, which is no secret.
func (c *Credentials) CAPEM() []byte { return encodeBlock(certificateBlock, c.ca.Raw) }

// CertPEM returns the holder's certificate.
func (c *Credentials) CertPEM() []byte { return encodeBlock(certificateBlock, c.leaf.Load().cert.Raw) }

// KeyPEM returns the holder's private key.
func (c *Credentials) KeyPEM() []byte { return slices.Clone(c.leaf.Load().keyPEM) }

// GossipKey returns the key that encrypts the cluster's gossip, or nil for a person's credentials.
func (c *Credentials) GossipKey() []byte { return slices.Clone(c.daemon.gossip) }

// Authority returns the cluster's authority, which only a replica's credentials hold.
func (c *Credentials) Authority() (*Authority, error) {
	if c.authority == nil {
		return nil, fmt.Errorf("the %s do not hold the CA's key: only a replica's folder does", c)
	}
	return c.authority, nil
}

// String names the holder, and keeps the keys out of anything that prints the credentials.
func (c *Credentials) String() string { return "credentials of " + c.identity.String() }
