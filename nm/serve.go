package nm

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	grpchealth "google.golang.org/grpc/health"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/reflection"

	"github.com/plyard/plyard/nm/internal/shuffle"
	"github.com/plyard/plyard/rpc/auth"
	"github.com/plyard/plyard/rpc/enroll"
	"github.com/plyard/plyard/rpc/leader"
	"github.com/plyard/plyard/rpc/plyardv1"
)

// serve recovers the node's containers, and then runs every part of the agent until ctx ends.
func serve(parent context.Context, m *machine) error {
	ctx, fail := context.WithCancelCause(parent)
	defer fail(nil)
	peers, err := m.dir.Peers()
	if err != nil {
		return err
	}
	conn := leader.Dial(leader.Config{
		Addresses: slices.Concat(m.config.Join, peers.Replicas),
		TLS:       m.credentials.ClientTLS(auth.RoleRM, ""),
		Discover: func(context.Context) []string {
			return slices.Concat(m.config.Join, m.gossip.Replicas())
		},
	})
	defer conn.Close()
	a := newAgent(ctx, m, conn)
	a.replicas, a.saved.Peers = peers.Replicas, peers
	checks, err := a.newHealthMonitor()
	if err != nil {
		return err
	}
	if err := a.recover(); err != nil {
		return err
	}
	followScripts, err := a.askProviders()
	if err != nil {
		return err
	}
	m.gossip.AddSeeds(slices.Concat(m.config.Seeds, peers.Gossip)...)

	rpc := newRPCServer(a)
	metrics := a.newMetricsServer()
	a.workers.Go(func() { fail(fmt.Errorf("serve gRPC: %w", rpc.Serve(m.rpc))) })
	a.workers.Go(func() { fail(fmt.Errorf("serve metrics: %w", metrics.Serve(m.metrics))) })
	a.workers.Go(func() { checks.Run(ctx) })
	a.workers.Go(followScripts)
	a.workers.Go(a.serveHadoop)
	a.workers.Go(a.sweepResources)
	a.workers.Go(a.measure)
	a.workers.Go(a.holdToDiskAmounts)
	a.workers.Go(a.followLeader)
	a.workers.Go(func() {
		enroll.KeepRenewed(ctx, m.credentials, m.config.credentialsDir(), a.log, func(ctx context.Context) (*auth.Credentials, error) {
			return enroll.Renew(ctx, conn)
		})
	})
	a.workers.Go(a.followGossip)
	a.workers.Go(a.reportSearches)
	a.workers.Go(func() { a.warn(m.dir.EmptyTrash(), "cannot delete all that earlier containers left") })
	a.log.Info("the NodeManager is serving", "node", m.config.Name, "address", m.address,
		"capacity", m.config.Capacity.String(), "enforcement", a.enforcement(), "runAs", m.account.name)

	<-ctx.Done()
	rpc.Stop()
	err = metrics.Close()
	a.wait()
	if parent.Err() == nil {
		err = errors.Join(context.Cause(ctx), err)
	}
	return err
}

func newRPCServer(a *agent) *grpc.Server {
	guard := auth.NewGuard(auth.Methods(), a.credentials)
	server := grpc.NewServer(
		grpc.Creds(credentials.NewTLS(a.credentials.ServerTLS())),
		grpc.InTapHandle(guard.Tap),
		grpc.UnaryInterceptor(guard.Unary),
		grpc.StreamInterceptor(guard.Stream),
		grpc.KeepaliveEnforcementPolicy(keepalive.EnforcementPolicy{MinTime: 4 * time.Second, PermitWithoutStream: true}),
		grpc.KeepaliveParams(keepalive.ServerParameters{Time: time.Minute, MaxConnectionAge: enroll.ConnectionAge(a.credentials.Lifetime())}),
		grpc.WaitForHandlers(true),
	)
	plyardv1.RegisterContainerServiceServer(server, newService(a))
	plyardv1.RegisterShuffleServiceServer(server, shuffle.NewService(a.shuffles))
	plyardv1.RegisterNodeProfileServiceServer(server, profileService{})
	grpc_health_v1.RegisterHealthServer(server, grpchealth.NewServer())
	reflection.Register(server)
	return server
}
