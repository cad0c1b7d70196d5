package rm

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/plyard/plyard/rpc/auth"
	"github.com/plyard/plyard/rpc/leader"
	pb "github.com/plyard/plyard/rpc/plyardv1"
)

// ErrRemoved ends a replica that its cluster has removed. Starting it again is of no use.
var ErrRemoved = errors.New("has been removed from the cluster")

// removalWatch is how often a replica that hears no leader asks whether it still belongs.
const removalWatch = time.Second

// leaveIfRemoved stops a replica once another one refuses its certificate. Its own log cannot tell
// it: a replica is revoked after it has been sent its last entry.
func (m *manager) leaveIfRemoved() {
	conn := leader.Dial(leader.Config{TLS: m.credentials.ClientTLS(auth.RoleRM, "")})
	defer conn.Close()
	for {
		select {
		case <-time.After(removalWatch):
		case <-m.life.Done():
			return
		}
		if time.Since(m.log.Status().LastContact) < removalWatch {
			continue
		}
		var asking sync.WaitGroup
		for _, address := range slices.Concat(m.config.Join, m.replicaAddresses(), m.gossip.Replicas()) {
			asking.Go(func() {
				ctx, cancel := context.WithTimeout(m.life, 2*removalWatch)
				defer cancel()
				_, err := pb.NewClusterServiceClient(conn.Replica(address)).FindLeader(ctx, &pb.FindLeaderRequest{})
				if removal := m.removal(err); removal != nil {
					m.fail(removal)
				}
			})
		}
		asking.Wait()
	}
}

// removal returns the error to stop with, if another replica's answer says that this one is revoked.
// The code alone would not do: a certificate that has expired gets the same.
func (m *manager) removal(answer error) error {
	if s := status.Convert(answer); s.Code() != codes.Unauthenticated || !strings.Contains(s.Message(), "has been revoked") {
		return nil
	}
	return fmt.Errorf("replica %s %w: delete %s, which holds the key of the cluster's certificate authority; to come back, it needs an empty folder and a new --token",
		m.config.Name, ErrRemoved, m.config.DataDir)
}
