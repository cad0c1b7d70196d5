package nm

import (
	"slices"
	"time"

	"github.com/plyard/plyard/nm/internal/datadir"
)

const rememberEvery = time.Second

// followGossip passes on gossip's hints, and keeps the cluster's addresses for the next start, which
// may find that every address in its settings is out of use.
func (a *agent) followGossip(saved datadir.Peers) {
	tick := time.NewTicker(rememberEvery)
	defer tick.Stop()
	for {
		select {
		case <-a.gossip.LeaderChanged():
			if hint, ok := a.gossip.Leader(); ok {
				a.leader.Hint(hint.Address, hint.Leadership)
			}
		case <-tick.C:
			saved = a.remember(saved)
		case <-a.ctx.Done():
			a.remember(saved)
			return
		}
	}
}

func (a *agent) remember(saved datadir.Peers) datadir.Peers {
	peers := datadir.Peers{Replicas: a.replicaAddresses(), Gossip: a.gossip.Peers()}
	if slices.Equal(peers.Replicas, saved.Replicas) && slices.Equal(peers.Gossip, saved.Gossip) {
		return saved
	}
	if a.dir.SavePeers(peers) != nil {
		return saved // The health checks tell what is wrong with the disk.
	}
	return peers
}

func (a *agent) replicaAddresses() (addresses []string) {
	a.look(func() { addresses = a.replicas })
	if len(addresses) == 0 {
		return a.leader.Replicas()
	}
	return addresses
}
