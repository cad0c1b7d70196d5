package fsm

import (
	"fmt"

	"github.com/plyard/plyard/rpc/ids"
	"github.com/plyard/plyard/rpc/limits"
	pb "github.com/plyard/plyard/rpc/plyardv1"
)

// putReplica records a replica, and raises the cluster version to what all of them support.
func (s *State) putReplica(r *pb.Replica) error {
	name := ids.Replica(r.GetName())
	if name == "" {
		return refuse(Invalid, "a replica needs a name")
	}
	if r.GetMaxVersion() < s.version {
		return refuse(Conflict, "replica %s supports cluster version %d, and the cluster is at %d: upgrade it", name, r.GetMaxVersion(), s.version)
	}
	if place, known := s.FileStore(); known && place != r.GetFileStore() {
		return refuse(Conflict, "replica %s has the file store %q, and the cluster has %q", name, r.GetFileStore(), place)
	}
	switch old := s.Replica(name); {
	case old == nil:
		if err := limits.Check("replicas", s.replicas.len()+1, limits.Replicas); err != nil {
			return exhausted(err)
		}
		s.record(EventReplicaJoined, r.GetName(), fmt.Sprintf("%s joined at %s", name, r.GetAddress()))
	case old.GetId() != r.GetId():
		s.record(EventReplicaJoined, r.GetName(), fmt.Sprintf("%s joined anew at %s, without its earlier data", name, r.GetAddress()))
	case old.GetAddress() != r.GetAddress():
		s.record(EventReplicaMoved, r.GetName(), fmt.Sprintf("%s moved from %s to %s", name, old.GetAddress(), r.GetAddress()))
	}
	s.replicas.set(name, r)
	s.fileStore = new(r.GetFileStore())
	s.raiseVersion(s.versionWith(r))
	return nil
}

// removeReplica also revokes it, or it would join again at its next start.
func (s *State) removeReplica(name ids.Replica) error {
	if _, err := s.FindReplica(name); err != nil {
		return err
	}
	s.replicas.delete(name)
	s.revoke(RoleRM, string(name))
	s.record(EventReplicaRemoved, string(name), fmt.Sprintf("%s was removed and revoked", name))
	s.raiseVersion(s.versionWithout(string(name)))
	return nil
}

// FileStore returns where the replicas keep the cluster's files, unless none has said so yet.
func (s *State) FileStore() (place string, known bool) {
	if s.fileStore == nil {
		return "", false
	}
	return *s.fileStore, true
}

// FindReplica returns a replica, or a refusal that says there is none.
func (s *State) FindReplica(name ids.Replica) (*pb.Replica, error) {
	return found(s.Replica(name), "replica", fmt.Sprintf("%.300q", name), "")
}

func (s *State) raiseVersion(version uint32) {
	if version > s.version {
		s.version = version
		s.record(EventVersionRaised, "", fmt.Sprintf("every replica supports cluster version %d, which is now in force", version))
	}
}

// versionWith returns the highest cluster version that r and the other replicas all support.
func (s *State) versionWith(r *pb.Replica) uint32 {
	if others := s.versionWithout(r.GetName()); others > 0 {
		return min(others, r.GetMaxVersion())
	}
	return r.GetMaxVersion()
}

// versionWithout returns the highest cluster version that all but one replica support, or 0 if there is no other.
func (s *State) versionWithout(name string) (version uint32) {
	for other := range s.Replicas() {
		if other.GetName() != name && (version == 0 || other.GetMaxVersion() < version) {
			version = other.GetMaxVersion()
		}
	}
	return version
}
