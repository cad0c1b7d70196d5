package nm

import (
	"context"
	"slices"
	"sync"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/plyard/plyard/nm/internal/datadir"
	"github.com/plyard/plyard/rpc/plyardv1"
	"github.com/plyard/plyard/rpc/wait"
)

const (
	rememberEvery = time.Second
	// searchPatience is how long the search for a leader goes unmentioned. A failover is far shorter.
	searchPatience = 10 * time.Second
)

// followGossip passes on gossip's hints, and keeps the cluster's addresses for the next start, which
// may find that every address in its settings is out of use.
func (a *agent) followGossip() {
	tick := time.NewTicker(rememberEvery)
	defer tick.Stop()
	for {
		select {
		case <-a.gossip.LeaderChanged():
			if hint, ok := a.gossip.Leader(); ok {
				a.leader.Hint(hint.Address, hint.Leadership)
			}
		case <-tick.C:
			a.remember()
		case <-a.ctx.Done():
			a.remember()
			return
		}
	}
}

// savedPeers is what the data folder holds of the cluster's addresses.
type savedPeers struct {
	sync.Mutex
	datadir.Peers
}

func (a *agent) remember() {
	a.saved.Lock()
	defer a.saved.Unlock()
	peers := datadir.Peers{Replicas: a.replicaAddresses(), Gossip: a.gossip.Peers()}
	if slices.Equal(peers.Replicas, a.saved.Replicas) && slices.Equal(peers.Gossip, a.saved.Gossip) {
		return
	}
	if a.dir.SavePeers(peers) == nil { // The health checks tell what is wrong with the disk.
		a.saved.Peers = peers
	}
}

// reportSearches says what each replica answers while the node finds no leader. The link would
// search in silence for ever.
func (a *agent) reportSearches() {
	for complaint := ""; wait.For(a.ctx, time.Second); {
		var inContact bool
		if a.look(func() { inContact = !a.contact.since.IsZero() }); inContact {
			complaint = ""
			continue
		}
		ctx, cancel := context.WithTimeout(a.ctx, searchPatience+plyardv1.ReturnWithin(a.currentPace()))
		_, err := plyardv1.NewClusterServiceClient(a.leader).FindLeader(ctx, &plyardv1.FindLeaderRequest{})
		cancel()
		if s := status.Convert(err); s.Code() == codes.DeadlineExceeded && s.Message() != complaint {
			complaint = s.Message()
			a.log.Warn("the node has no leader; containers run on", "error", complaint)
		}
	}
}

func (a *agent) replicaAddresses() (addresses []string) {
	a.look(func() { addresses = a.replicas })
	if len(addresses) == 0 {
		return a.leader.Replicas()
	}
	return addresses
}
