package fsm

import (
	"fmt"
	"iter"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/plyard/plyard/fsm/statev1"
	"github.com/plyard/plyard/rpc/ids"
	"github.com/plyard/plyard/rpc/limits"
	pb "github.com/plyard/plyard/rpc/plyardv1"
)

// A certificate names its holder's generation, and the state the one in force. So revoking needs
// neither a list of certificates nor a clock, and a name can be used again without reviving old ones.

// A Role is a kind of identity, spelt as in certificates. Every other one is a person's.
type Role string

// The roles that have names of their own.
const (
	RoleRM Role = "rm"
	RoleNM Role = "nm"
	// RoleJoiner holds the join tokens of the role that is its name.
	RoleJoiner Role = "joiner"
)

// A Caller is who a command was made for: a person's name, or a daemon's after a prefix. No name has a slash.
type Caller string

// CallerOf returns the caller that stands for an identity.
func CallerOf(role Role, name string) Caller {
	return Caller(callerPrefixes[role] + name)
}

var callerPrefixes = map[Role]string{RoleRM: "replica/", RoleNM: "node/", RoleJoiner: "join-token/"}

// NodeCaller returns the caller that stands for a node.
func NodeCaller(node ids.Node) Caller { return CallerOf(RoleNM, string(node)) }

// Identity returns what is known of a certificate's holder, or nil.
func (s *State) Identity(who Caller) *pb.Identity { return s.identities.get(who) }

// Identities ranges over the holders of certificates.
func (s *State) Identities() iter.Seq[*pb.Identity] {
	return func(yield func(*pb.Identity) bool) {
		for _, id := range s.identities.all() {
			if Role(id.GetRole()) != RoleJoiner && !yield(id) {
				return
			}
		}
	}
}

// Revoked reports whether a certificate or join token of some generation is refused. A later one
// than the state knows is not: a replica that lags must let a newcomer in.
func (s *State) Revoked(who Caller, generation uint64) bool {
	return generation < s.Identity(who).GetGeneration()
}

func callerOf(id *pb.Identity) Caller { return CallerOf(Role(id.GetRole()), id.GetName()) }

func (s *State) putIdentity(id *pb.Identity) {
	s.identities.set(callerOf(id), id)
	s.changes.Identities = true
}

func (s *State) checkNewIdentity(id *pb.Identity) error {
	switch {
	case id.GetName() == "" || strings.Contains(id.GetName(), "/"):
		return refuse(Invalid, "%.80q cannot name an identity", id.GetName())
	case s.identities.has(callerOf(id)):
		return nil
	}
	return exhausted(limits.Check("identities", s.identities.len()+1, limits.Identities))
}

func (s *State) addIdentity(op *statev1.AddIdentity) error {
	if err := s.checkNewIdentity(op.GetIdentity()); err != nil {
		return err
	}
	id := proto.CloneOf(op.GetIdentity())
	name, old := id.GetName(), s.Identity(callerOf(id))
	switch role, node := Role(id.GetRole()), s.Node(ids.Node(name)); {
	case role == RoleRM && s.replicas.has(ids.Replica(name)):
		return refuse(Exists, "the cluster has a replica named %s: choose another name or, to replace it, run plyard cluster remove-replica first", name)
	case role == RoleNM && node != nil && !node.Lost:
		return refuse(Exists, "the cluster has a node named %s, at %s: choose another name or, to replace it, run plyard node remove first", name, node.Info.GetAddress())
	case old != nil && !old.GetRevoked() && !op.GetReplace():
		return refuse(Exists, "%s has been added before: pass --replace if its credentials are to stop working", name)
	}
	// A name that is new to a restored state may have been someone's in the time that was lost.
	id.Generation, id.Revoked, id.ChangeTime = max(old.GetGeneration(), s.generationFloor), false, s.now.timestamp()
	if op.GetReplace() && !old.GetRevoked() {
		id.Generation = s.generationAfter(id)
	}
	s.putIdentity(id)
	message := fmt.Sprintf("%s was given a certificate of the role %s", name, id.GetRole())
	if len(id.GetGroups()) > 0 {
		message += ", in the groups " + strings.Join(id.GetGroups(), ", ")
	}
	if old != nil && !old.GetRevoked() {
		message += "; its earlier ones are revoked"
	}
	s.record(EventIdentityAdded, name, message)
	return nil
}

// renewIdentity also adopts a certificate that the state has no record of, such as a development cluster's.
func (s *State) renewIdentity(holder *pb.Identity) error {
	if err := s.checkNewIdentity(holder); err != nil {
		return err
	}
	if s.Revoked(callerOf(holder), holder.GetGeneration()) {
		return refuse(Conflict, "%s has been revoked", holder.GetName())
	}
	id := proto.CloneOf(holder)
	id.Revoked, id.ChangeTime = false, s.now.timestamp()
	if old := s.Identity(callerOf(id)); old != nil {
		id.ChangeTime = old.GetChangeTime()
	}
	s.putIdentity(id)
	return nil
}

func (s *State) revokeIdentity(op *statev1.RevokeIdentity) error {
	role, name := Role(op.GetRole()), op.GetName()
	old := s.Identity(CallerOf(role, name))
	switch {
	case role == RoleRM || role == RoleJoiner || strings.Contains(name, "/"):
		return refuse(Invalid, "only a person or a node can be revoked by itself: a replica is revoked as it is removed")
	case old == nil && role == RoleNM && s.Node(ids.Node(name)) == nil:
		return refuse(NotFound, "there is no node %.300q", name)
	case old == nil && role != RoleNM:
		return refuse(NotFound, "there is no user %.300q", name)
	case !old.GetRevoked():
		s.revoke(role, name)
		s.record(EventIdentityRevoked, name, fmt.Sprintf("the certificates of %s were revoked", name))
	}
	return nil
}

// revoke begins a generation of which no certificate exists. A daemon takes its role's join tokens
// along, since its machine may still have one.
func (s *State) revoke(role Role, name string) {
	id := proto.CloneOf(s.Identity(CallerOf(role, name)))
	if id == nil {
		id = &pb.Identity{Role: string(role), Name: name}
	}
	id.Generation, id.Revoked, id.ChangeTime, id.ExpiryTime = s.generationAfter(id), true, s.now.timestamp(), nil
	s.putIdentity(id)
	if role == RoleRM || role == RoleNM {
		s.revoke(RoleJoiner, string(role))
	}
}
