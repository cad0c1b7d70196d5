package auth

import (
	"context"
	"crypto/ed25519"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"google.golang.org/grpc/credentials"

	"github.com/plyard/plyard/rpc/ids"
)

const (
	tokenVersion = "plyard1"
	tokenHeader  = "authorization"
	tokenScheme  = "Bearer"
)

// These errors quote no part of the token, which may be a secret with one letter mistyped.
var (
	errTokenForm      = errors.New("the token is not of the form " + tokenVersion + ".ROLE.EPOCH.ATTEMPT.SIGNATURE: pass it whole and unchanged")
	errTokenSignature = errors.New("the token is not signed by this cluster: it is damaged, or belongs to another cluster")
)

// Token returns the bearer token of an attempt's master ([RoleMaster]) or of its tasks ([RoleTask]).
// A [Guard] accepts a token of no other role.
//
// Equal arguments give an equal token on every replica, so no token is ever stored. A token has no
// expiry: it is worth nothing once its attempt or its epoch is over.
func (a *Authority) Token(role Role, epoch uint64, attempt ids.Attempt) string {
	claim := fmt.Sprintf("%s.%s.%d.%s", tokenVersion, role, epoch, attempt)
	return claim + "." + base64.RawURLEncoding.EncodeToString(ed25519.Sign(a.tokenKey, []byte(claim)))
}

// verifiedTokens is how many tokens a Guard remembers. A signature takes longer to check than a heartbeat to answer.
const verifiedTokens = 1 << 15

func (g *Guard) bearerOf(token string) (Identity, error) {
	digest := sha256.Sum256([]byte(token))
	if id, known := g.verified.Get(digest); known {
		return id, nil
	}
	id, err := verifyToken(g.tokenKey, token)
	if err == nil {
		g.verified.Add(digest, id)
	}
	return id, err
}

func verifyToken(key ed25519.PublicKey, token string) (Identity, error) {
	fields := strings.SplitN(token, ".", 6)
	if len(fields) != 5 || fields[0] != tokenVersion {
		return Identity{}, errTokenForm
	}
	claim := strings.Join(fields[:4], ".")
	signature, err := base64.RawURLEncoding.Strict().DecodeString(fields[4])
	if err != nil || len(key) != ed25519.PublicKeySize || !ed25519.Verify(key, []byte(claim), signature) {
		return Identity{}, errTokenSignature
	}
	role := Role(fields[1])
	epoch, epochErr := strconv.ParseUint(fields[2], 10, 64)
	attempt, attemptErr := ids.ParseAttempt(fields[3])
	if !role.hasToken() || epochErr != nil || attemptErr != nil {
		return Identity{}, errTokenForm
	}
	return Identity{Role: role, Attempt: attempt, Epoch: epoch}, nil
}

// TokenCredentials sends the header "authorization: Bearer TOKEN" with each call, and only over TLS.
// Use it with [AnonymousTLS].
func TokenCredentials(token string) credentials.PerRPCCredentials {
	return bearer(strings.TrimSpace(token))
}

type bearer string

func (b bearer) GetRequestMetadata(context.Context, ...string) (map[string]string, error) {
	return map[string]string{tokenHeader: tokenScheme + " " + string(b)}, nil
}

func (bearer) RequireTransportSecurity() bool { return true }

// String keeps the token out of anything that prints it.
func (bearer) String() string { return "bearer token" }
