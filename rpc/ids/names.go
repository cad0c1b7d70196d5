package ids

import (
	"encoding/hex"
	"fmt"
	"regexp"
)

// A Node is a NodeManager's name. It stays the same across restarts.
type Node string

// A Replica is a ResourceManager replica's name.
type Replica string

// A Label names a partition of the nodes. The empty one is that of the nodes without a label.
type Label string

// A User is the name in a user's certificate.
type User string

// An Ask names a request for containers. Its master chooses it; it is unique in its application.
type Ask string

// A Request names one mutation, so that repeating it has no second effect.
type Request string

// A Digest is the SHA-256 of a file's bytes, in lower-case hex.
type Digest string

// Lengths are checked apart: a counted repeat is compiled as so many copies, at every start of a program.
var (
	namePattern   = regexp.MustCompile(`^[A-Za-z0-9_][A-Za-z0-9._@-]*$`)
	digestPattern = regexp.MustCompile(`^[0-9a-f]*$`)
)

// ParseName checks the name of a node, replica or user. Such a name is safe in a path, a table
// and a certificate.
func ParseName[T Node | Replica | User](s string) (T, error) {
	if len(s) > 253 || !namePattern.MatchString(s) {
		return "", fmt.Errorf("%.80q is not a valid name: use up to 253 letters, digits and . _ @ -, and start with a letter, digit or _", s)
	}
	return T(s), nil
}

// NewDigest returns the digest whose raw SHA-256 is sum.
func NewDigest(sum []byte) Digest { return Digest(hex.EncodeToString(sum)) }

// ParseDigest checks that s is a SHA-256 in hex.
func ParseDigest(s string) (Digest, error) {
	d := tidy(s)
	if len(d) != 64 || !digestPattern.MatchString(d) {
		return "", fmt.Errorf("%.80q is not a SHA-256 digest, which is 64 hex digits", s)
	}
	return Digest(d), nil
}

// A Leadership orders leaders. An epoch begins with a cluster, and again whenever its state is
// taken back in time; a term is Raft's.
type Leadership struct {
	Epoch uint64
	Term  uint64
}

// Before reports whether l was replaced by m.
func (l Leadership) Before(m Leadership) bool {
	return l.Epoch < m.Epoch || l.Epoch == m.Epoch && l.Term < m.Term
}
