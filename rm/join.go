package rm

import (
	"context"
	"fmt"
	"slices"
	"time"

	"google.golang.org/grpc/status"

	"github.com/plyard/plyard/rpc/auth"
	"github.com/plyard/plyard/rpc/leader"
	pb "github.com/plyard/plyard/rpc/plyardv1"
)

const (
	catchUpPause = 20 * time.Millisecond
	refusedPause = 500 * time.Millisecond
	joinPatience = 10 * time.Second
)

// join tells the leader of this replica until it has caught up and votes. It does so at every start,
// since its addresses or its binary may have changed. A leader that knows all that writes nothing.
func (m *manager) join() {
	conn := m.dialLeader()
	defer conn.Close()
	for complaint := ""; ; {
		// A newcomer counts as caught up after its first batch of entries. Its own record comes after them all.
		ready := m.log.CaughtUp() && m.replica(m.log.ID()) != nil && m.files.Sync()
		request := &pb.JoinClusterRequest{Replica: m.self, Ready: ready, HasLog: len(m.log.Members()) > 0}
		reply, err := pb.NewPeerServiceClient(conn).JoinCluster(m.life, request)
		if refusal := m.shutOut(reply); refusal != nil {
			m.fail(refusal)
			return
		}
		if reply.GetVoter() && m.log.CaughtUp() {
			break
		}
		pause := catchUpPause
		if err != nil {
			pause = refusedPause
			if message := status.Convert(err).Message(); message != complaint && m.life.Err() == nil {
				complaint = message
				m.config.Logger.Warn("cannot join the cluster yet; trying again", "error", message)
			}
		}
		select {
		case <-time.After(pause):
		case <-m.life.Done():
			return
		}
	}
	m.files.Sync() // Uploads did not wait for this replica until it voted. Keep retries a failure.
	for r := range m.machine.State().Replicas() {
		m.gossip.AddSeeds(r.GetGossipAddress())
	}
}

// shutOut returns why this replica can never join as it is, if the leader says so.
func (m *manager) shutOut(reply *pb.JoinClusterResponse) error {
	switch version := reply.GetClusterVersion(); {
	case reply.GetForeignLog():
		return m.leftBehind("the leader does not know its log")
	case reply != nil && reply.FileStore != nil:
		return m.config.Store.disagreement(reply.GetFileStore())
	case version > m.self.GetMaxVersion():
		return fmt.Errorf("the cluster is at cluster version %d, and this binary supports %d: upgrade it", version, m.self.GetMaxVersion())
	default:
		return nil
	}
}

func (m *manager) dialLeader() *leader.Conn {
	return leader.Dial(leader.Config{
		Addresses:   slices.Concat(m.config.Join, []string{m.self.GetAddress()}),
		TLS:         m.credentials.ClientTLS(auth.RoleRM, ""),
		GiveUpAfter: joinPatience,
		Discover:    func(context.Context) []string { return slices.Concat(m.replicaAddresses(), m.gossip.Replicas()) },
	})
}
