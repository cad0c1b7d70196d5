package auth

import (
	"bytes"
	"crypto/ed25519"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"
)

const joinTokenVersion = "plyard-join1"

var errJoinTokenForm = errors.New("the join token is not of the form " + joinTokenVersion +
	".ROLE.GENERATION.EXPIRY.CA.SIGNATURE: pass it whole, as plyard cluster token printed it")

// A JoinToken lets a machine with no credentials enrol as a daemon. It proves each side to the
// other: it pins the CA's fingerprint, and it is signed by the cluster. Its holder can become any
// daemon of its role, so it is a secret.
type JoinToken struct {
	Role       Role // RoleRM or RoleNM
	Expiry     time.Time
	generation uint64
	ca         []byte
	claim      string
	signature  []byte
}

// JoinToken returns the text of a token. generation is that of the role's tokens.
func (a *Authority) JoinToken(role Role, generation uint64, expiry time.Time) string {
	encode := base64.RawURLEncoding.EncodeToString
	claim := fmt.Sprintf("%s.%s.%d.%d.%s", joinTokenVersion, role, generation, expiry.Unix(), encode(fingerprint(a.cert)))
	return claim + "." + encode(ed25519.Sign(a.tokenKey, []byte(claim)))
}

// ParseJoinToken reads a token, with any white space that pasting has put into it. Only the cluster
// can tell whether it is genuine. Errors quote no part of it.
func ParseJoinToken(text string) (*JoinToken, error) {
	fields := strings.Split(strings.Join(strings.Fields(string(source{text: []byte(text)}.tidy())), ""), ".")
	if len(fields) != 6 || fields[0] != joinTokenVersion {
		return nil, errJoinTokenForm
	}
	decode := base64.RawURLEncoding.Strict().DecodeString
	generation, generationErr := strconv.ParseUint(fields[2], 10, 64)
	expiry, expiryErr := strconv.ParseInt(fields[3], 10, 64)
	ca, caErr := decode(fields[4])
	signature, signatureErr := decode(fields[5])
	if errors.Join(generationErr, expiryErr, caErr, signatureErr) != nil || !Role(fields[1]).isDaemon() ||
		len(ca) != sha256.Size || len(signature) != ed25519.SignatureSize {
		return nil, errJoinTokenForm
	}
	return &JoinToken{Role(fields[1]), time.Unix(expiry, 0).UTC(), generation, ca, strings.Join(fields[:5], "."), signature}, nil
}

// Text returns the token as it is sent.
func (t *JoinToken) Text() string {
	return t.claim + "." + base64.RawURLEncoding.EncodeToString(t.signature)
}

// String keeps the token out of anything that prints it.
func (t *JoinToken) String() string { return "join token for role " + string(t.Role) }

var joinTokenText = regexp.MustCompile(joinTokenVersion + `\.(rm|nm)\.[\w.-]+`)

// HideJoinTokens blanks the join tokens in a message, such as one about a setting that got a token by mistake.
func HideJoinTokens(message string) string {
	return joinTokenText.ReplaceAllString(message, "<join token>")
}

// Pins reports whether the token is for the cluster that issued some credentials.
func (t *JoinToken) Pins(c *Credentials) bool { return bytes.Equal(t.ca, fingerprint(c.ca)) }

// TLS returns a configuration that accepts only a replica of the token's cluster, so that the token
// is sent to nobody else.
func (t *JoinToken) TLS() *tls.Config {
	return &tls.Config{
		MinVersion: tls.VersionTLS13,
		ServerName: ServerNameRM,
		// The root is not at hand until the replica has sent it. VerifyConnection does all that this skips.
		InsecureSkipVerify: true,
		VerifyConnection: func(state tls.ConnectionState) (err error) {
			roots := x509.NewCertPool()
			for _, cert := range state.PeerCertificates {
				if bytes.Equal(fingerprint(cert), t.ca) {
					roots.AddCert(cert)
				}
			}
			if state.VerifiedChains, err = state.PeerCertificates[0].Verify(x509.VerifyOptions{Roots: roots, DNSName: ServerNameRM}); err != nil {
				return err
			}
			return checkPeer(state, RoleRM, "")
		},
	}
}

func verifyJoinToken(key ed25519.PublicKey, text string, now time.Time) (Identity, error) {
	t, err := ParseJoinToken(text)
	switch {
	case err != nil:
		return Identity{}, err
	case len(key) != ed25519.PublicKeySize || !ed25519.Verify(key, []byte(t.claim), t.signature):
		return Identity{}, errors.New("the join token is not signed by this cluster: it is mistyped, so copy it again")
	case now.After(t.Expiry):
		return Identity{}, fmt.Errorf("the join token expired at %s: make a new one with plyard cluster token", t.Expiry.Format(time.RFC3339))
	}
	return Identity{Role: RoleJoiner, Name: string(t.Role), Generation: t.generation}, nil
}

func fingerprint(ca *x509.Certificate) []byte {
	sum := sha256.Sum256(ca.Raw)
	return sum[:]
}
