package auth

import (
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/hkdf"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"crypto/x509"
	"crypto/x509/pkix"
	"fmt"
	"time"
)

const (
	// A certificate is valid from this long before it is issued, for peers whose clocks are behind.
	clockSkew = time.Hour
	// Every client file pins the CA, so it has to outlast the cluster.
	authorityYears = 100

	gossipKeySize = 32 // AES-256
)

// An Authority is a cluster's certificate authority. Its key is the cluster's one root secret: the
// token key and the gossip key derive from it, so every replica signs alike with nothing more to share.
type Authority struct {
	cert      *x509.Certificate
	key       *ecdsa.PrivateKey
	tokenKey  ed25519.PrivateKey
	gossipKey []byte
}

// NewAuthority makes the authority of a new cluster.
func NewAuthority(now time.Time) (*Authority, error) {
	template := &x509.Certificate{
		// The random part lets a TLS error tell another cluster's CA from a bad signature.
		Subject:               pkix.Name{CommonName: "Plyard CA " + rand.Text()[:10]},
		NotBefore:             now.Add(-clockSkew),
		NotAfter:              now.AddDate(authorityYears, 0, 0),
		KeyUsage:              x509.KeyUsageCertSign | x509.KeyUsageCRLSign,
		BasicConstraintsValid: true,
		IsCA:                  true,
		MaxPathLenZero:        true,
	}
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, fmt.Errorf("make the CA's key: %w", err)
	}
	cert, err := sign(template, &key.PublicKey, template, key)
	if err != nil {
		return nil, fmt.Errorf("make the CA's certificate: %w", err)
	}
	return deriveAuthority(cert, key)
}

func deriveAuthority(cert *x509.Certificate, key *ecdsa.PrivateKey) (*Authority, error) {
	secret, err := key.Bytes()
	if err != nil {
		return nil, fmt.Errorf("read the CA's key: %w", err)
	}
	seed, err := hkdf.Key(sha256.New, secret, nil, "plyard token key 1", ed25519.SeedSize)
	if err != nil {
		return nil, fmt.Errorf("derive the token key: %w", err)
	}
	gossipKey, err := hkdf.Key(sha256.New, secret, nil, "plyard gossip key 1", gossipKeySize)
	if err != nil {
		return nil, fmt.Errorf("derive the gossip key: %w", err)
	}
	return &Authority{cert: cert, key: key, tokenKey: ed25519.NewKeyFromSeed(seed), gossipKey: gossipKey}, nil
}

// Issue makes a key and a certificate for id that is valid until now plus validity. A daemon's
// credentials also hold the gossip key and the key that verifies tokens; a replica's hold the authority.
func (a *Authority) Issue(id Identity, now time.Time, validity time.Duration) (*Credentials, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, fmt.Errorf("make a key for %s: %w", id, err)
	}
	cert, err := a.certificate(id, &key.PublicKey, now, validity)
	if err != nil {
		return nil, err
	}
	keyPEM, err := encodeKey(key)
	if err != nil {
		return nil, err
	}
	id.Groups = DistinctGroups(id.Groups)
	c := &Credentials{identity: id, ca: a.cert}
	c.leaf.Store(&leaf{cert, key, keyPEM})
	if id.Role.isDaemon() {
		c.daemon = a.daemonKeys()
	}
	if id.Role == RoleRM {
		c.authority = a
	}
	return c, nil
}

func (a *Authority) certificate(id Identity, key *ecdsa.PublicKey, now time.Time, validity time.Duration) (*x509.Certificate, error) {
	if err := id.Certifiable(); err != nil {
		return nil, fmt.Errorf("issue a certificate: %w", err)
	}
	if validity <= 0 {
		return nil, fmt.Errorf("issue a certificate for %s: its validity must be above zero, not %s", id, validity)
	}
	template := &x509.Certificate{
		Subject:               id.subject(),
		NotBefore:             now.Add(-clockSkew),
		NotAfter:              now.Add(validity),
		KeyUsage:              x509.KeyUsageDigitalSignature,
		ExtKeyUsage:           []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth},
		BasicConstraintsValid: true,
	}
	if id.Role.isDaemon() {
		template.DNSNames = []string{id.Role.serverName()}
		template.ExtKeyUsage = append(template.ExtKeyUsage, x509.ExtKeyUsageServerAuth)
	}
	cert, err := sign(template, key, a.cert, a.key)
	if err != nil {
		return nil, fmt.Errorf("issue a certificate for %s: %w", id, err)
	}
	return cert, nil
}

// String names the authority, and keeps its keys out of anything that prints it.
func (a *Authority) String() string { return a.cert.Subject.CommonName }

// Fingerprint returns the SHA-256 of the CA's certificate, in hex.
func (a *Authority) Fingerprint() string { return fmt.Sprintf("%x", fingerprint(a.cert)) }

// Secret returns a key for one purpose. It is the same on every replica, and tells nothing of any other key.
func (a *Authority) Secret(purpose string) []byte {
	mac := hmac.New(sha256.New, a.tokenKey.Seed())
	mac.Write([]byte(purpose))
	return mac.Sum(nil)
}

func (a *Authority) daemonKeys() daemonKeys {
	return daemonKeys{gossip: a.gossipKey, token: a.tokenKey.Public().(ed25519.PublicKey)}
}

func sign(template *x509.Certificate, subject *ecdsa.PublicKey, issuer *x509.Certificate, key *ecdsa.PrivateKey) (*x509.Certificate, error) {
	der, err := x509.CreateCertificate(rand.Reader, template, issuer, subject, key)
	if err != nil {
		return nil, err
	}
	return x509.ParseCertificate(der)
}
