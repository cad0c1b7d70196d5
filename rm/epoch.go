package rm

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/plyard/plyard/rpc/auth"
	"github.com/plyard/plyard/rpc/leader"
	pb "github.com/plyard/plyard/rpc/plyardv1"
)

// epochWatch is how often a replica asks whether its cluster has begun again without it.
const epochWatch = 2 * time.Second

// yieldToNewerEpoch stops a replica that a restore or a recovery has left behind. Enough of those
// would otherwise be a second cluster, which accepts jobs that no node will run.
//
// Gossip only suggests whom to ask: any node can speak there, and this takes a replica's word.
func (m *manager) yieldToNewerEpoch() {
	conn := leader.Dial(leader.Config{TLS: m.credentials.ClientTLS(auth.RoleRM, "")})
	defer conn.Close()
	tick := time.NewTicker(epochWatch)
	defer tick.Stop()
	for {
		var asking sync.WaitGroup
		for _, address := range m.possibleSuccessors() {
			asking.Go(func() {
				ctx, cancel := context.WithTimeout(m.life, epochWatch)
				defer cancel()
				reply, _ := pb.NewClusterServiceClient(conn.Replica(address)).FindLeader(ctx, &pb.FindLeaderRequest{}) // Silence is no news.
				if ours, theirs := m.machine.State().Epoch(), reply.GetLeadership().GetEpoch(); ours != 0 && ours < theirs {
					m.fail(m.leftBehind(fmt.Sprintf("it is of epoch %d, and the replica at %s of epoch %d", ours, address, theirs)))
				}
			})
		}
		asking.Wait()
		select {
		case <-tick.C:
		case <-m.gossip.LeaderChanged():
		case <-m.life.Done():
			return
		}
	}
}

// possibleSuccessors is empty in a healthy cluster, where the leader is in touch with every member.
func (m *manager) possibleSuccessors() (addresses []string) {
	if hint, ok := m.gossip.Leader(); ok && hint.Epoch > m.machine.State().Epoch() {
		addresses = append(addresses, hint.Address)
	}
	if m.gate.Term() != nil {
		followers := m.log.Followers()
		for _, member := range m.log.Members() {
			if r := m.replica(member.ID); r != nil && member.ID != m.log.ID() && time.Since(followers[member.ID].LastContact) > epochWatch {
				addresses = append(addresses, r.GetAddress())
			}
		}
	}
	return addresses
}

func (m *manager) leftBehind(evidence string) error {
	return fmt.Errorf("the cluster has been restored or recovered without this replica, or has replaced it (%s): "+
		"move the folder %s in %s away, and start it with --join to have it join afresh", evidence, raftFolder, m.config.DataDir)
}
