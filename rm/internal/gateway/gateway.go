// Package gateway serves Hadoop's clients and masters, and YARN's REST routes. It is a translator that
// has no rights of its own: it makes each call again to the leader, as the person or the attempt that
// the caller's token names, so ACLs, quotas and revocation hold as for anyone.
//
// Every replica answers, and holds a call through an election. It keeps nothing that a caller would
// miss at another replica. It reads its own copy of the state only where an old answer does no harm,
// or where the leader refuses what was decided from one.
package gateway

import (
	"context"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/plyard/plyard/nm/hadoop"
	hd "github.com/plyard/plyard/nm/hadoop/hadoopv1"
	"github.com/plyard/plyard/nm/hadoop/ipc"
	"github.com/plyard/plyard/rm/internal/machine"
	"github.com/plyard/plyard/rpc/auth"
	"github.com/plyard/plyard/rpc/ids"
	"github.com/plyard/plyard/rpc/leader"
)

// patience is how long a call waits for a leader, or for this replica to catch up, before its caller
// is sent to the next.
const patience = 10 * time.Second

// A Gateway is an [ipc.Service].
type Gateway struct {
	Machine   *machine.Machine
	Authority *auth.Authority
	// Leader carries masters' calls, each with its own token.
	Leader *leader.Conn
	// Leads reports whether this replica is the leader.
	Leads   func() bool
	Version string
}

// Password implements [ipc.Service].
func (g *Gateway) Password(_ context.Context, identifier []byte) ([]byte, error) {
	if attempt, isMaster := masterClaim(identifier); isMaster {
		return []byte(g.masterToken(attempt)), nil
	}
	return g.userPassword(identifier), nil
}

// Open implements [ipc.Service].
func (g *Gateway) Open(identifier []byte) (ipc.Session, error) {
	if attempt, isMaster := masterClaim(identifier); isMaster {
		return g.newMaster(attempt).session(), nil
	}
	p, err := g.newPerson(identifier)
	if err != nil {
		return ipc.Session{}, err
	}
	return p.session(), nil
}

// masterClaim tells the two kinds of identifier apart: a person's has fields that a master's lacks.
func masterClaim(identifier []byte) (_ ids.Attempt, isMaster bool) {
	claim := &hd.MasterClaim{}
	err := proto.Unmarshal(identifier, claim)
	return hadoop.Attempt(claim.GetAttempt()), err == nil && len(claim.ProtoReflect().GetUnknown()) == 0
}

func (g *Gateway) masterToken(attempt ids.Attempt) string {
	return g.Authority.Token(auth.RoleMaster, hadoop.Epoch(attempt), attempt)
}

func (g *Gateway) userPassword(identifier []byte) []byte {
	return hadoop.Password(g.Authority.Secret("hadoop user 1"), identifier)
}

func (g *Gateway) nodeKey(node ids.Node) []byte {
	return g.Authority.Secret("hadoop node 1 " + string(node))
}

func (g *Gateway) endpoints() []*hd.Endpoint {
	return hadoop.Endpoints(slices.Collect(g.Machine.State().Replicas()))
}
