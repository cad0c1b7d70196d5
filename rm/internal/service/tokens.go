package service

import (
	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/plyard/plyard/rpc/auth"
	"github.com/plyard/plyard/rpc/ids"
)

const signedTokens = 1 << 15

// A signer remembers its tokens. All tasks of an attempt have the same, and signing one takes as long as
// all the rest of a grant.
type signer struct {
	authority *auth.Authority
	signed    *lru.Cache[claim, string]
}

type claim struct {
	role    auth.Role
	epoch   uint64
	attempt ids.Attempt
}

func newSigner(authority *auth.Authority) signer {
	signed, _ := lru.New[claim, string](signedTokens) // The size is positive.
	return signer{authority, signed}
}

func (s signer) token(role auth.Role, epoch uint64, attempt ids.Attempt) string {
	token, known := s.signed.Get(claim{role, epoch, attempt})
	if !known {
		token = s.authority.Token(role, epoch, attempt)
		s.signed.Add(claim{role, epoch, attempt}, token)
	}
	return token
}
