package ipc

import (
	"crypto/md5"
	"encoding/base64"
	"fmt"
	"regexp"
	"strings"
)

// DIGEST-MD5 (RFC 2831) is the only way in which Hadoop's clients prove a token. The password does
// not travel. Nothing that follows is signed or encrypted.

const realm = "default"

// A Digest holds the directives of a challenge or of a response to it.
type Digest map[string]string

var directive = regexp.MustCompile(`([\w-]+)=(?:"([^"]*)"|([^,]*))`)

// ParseDigest reads directives. It knows no escapes, since every value that counts is base64 or hex.
func ParseDigest(text []byte) Digest {
	d := Digest{}
	for _, match := range directive.FindAllStringSubmatch(string(text), -1) {
		d[match[1]] = match[2] + match[3]
	}
	return d
}

func challenge(nonce string) []byte {
	return fmt.Appendf(nil, `realm="%s",nonce="%s",qop="auth",charset=utf-8,algorithm=md5-sess`, realm, nonce)
}

// Proofs returns what a client that knows the password sends, and what the server then answers.
func (d Digest) Proofs(nonce string, password []byte) (client, server string) {
	sum := func(parts ...string) string {
		digest := md5.Sum([]byte(strings.Join(parts, ":")))
		return string(digest[:])
	}
	hex := func(parts ...string) string { return fmt.Sprintf("%x", sum(parts...)) }
	session := hex(sum(d["username"], realm, base64.StdEncoding.EncodeToString(password)), nonce, d["cnonce"])
	proof := func(verb string) string {
		return hex(session, nonce, d["nc"], d["cnonce"], "auth", hex(verb, d["digest-uri"]))
	}
	return proof("AUTHENTICATE"), proof("")
}
