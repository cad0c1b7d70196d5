package hadoop

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"strings"

	"google.golang.org/protobuf/proto"

	hd "github.com/plyard/plyard/nm/hadoop/hadoopv1"
	"github.com/plyard/plyard/rpc/ids"
)

// A token is an identifier, which says who its holder is, and a password that follows from the
// identifier and a key. So none is stored, and every replica knows them all.

// The kinds of token, by which a client picks one.
const (
	UserTokenKind      = "RM_DELEGATION_TOKEN"
	MasterTokenKind    = "YARN_AM_RM_TOKEN"
	NodeTokenKind      = "NMToken"
	ContainerTokenKind = "ContainerToken"
)

// NewToken returns a token with every field set.
func NewToken(kind string, identifier, password []byte, service string) *hd.Token {
	return &hd.Token{Kind: &kind, Identifier: append([]byte{}, identifier...), Password: append([]byte{}, password...), Service: &service}
}

// Password returns the password that a key gives to an identifier.
func Password(key, identifier []byte) []byte {
	mac := hmac.New(sha256.New, key)
	mac.Write(identifier)
	return mac.Sum(nil)
}

// Identifier encodes a claim.
func Identifier(claim proto.Message) []byte {
	data, _ := proto.Marshal(claim) // Its strings have all been through protobuf already.
	return data
}

// MasterToken wraps a master's own token as Hadoop's. The master fills in the service.
func MasterToken(attempt ids.Attempt, own string) *hd.Token {
	return NewToken(MasterTokenKind, Identifier(&hd.MasterClaim{Attempt: AttemptID(attempt)}), []byte(own), "")
}

// Bearer spells a user's token for an HTTP header.
func Bearer(identifier, password []byte) string {
	return base64.RawURLEncoding.EncodeToString(identifier) + "." + base64.RawURLEncoding.EncodeToString(password)
}

// ParseBearer reads what Bearer wrote. Of anything else it returns halves that do not match.
func ParseBearer(text string) (identifier, password []byte) {
	first, second, _ := strings.Cut(strings.TrimSpace(text), ".")
	identifier, _ = base64.RawURLEncoding.DecodeString(first)
	password, _ = base64.RawURLEncoding.DecodeString(second)
	return identifier, password
}
