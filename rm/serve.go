package rm

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/health"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/reflection"

	"github.com/plyard/plyard/rm/internal/service"
	"github.com/plyard/plyard/rm/internal/shallow"
	"github.com/plyard/plyard/rm/internal/turnstile"
	"github.com/plyard/plyard/rpc/enroll"
	"github.com/plyard/plyard/rpc/limits"
	pb "github.com/plyard/plyard/rpc/plyardv1"
)

// serve runs every part until ctx ends or one of them fails.
func (m *manager) serve(ctx context.Context) error {
	checks := health.NewServer()
	announce(checks, false)
	rpc, gateway := m.newRPCServer(checks), m.newGateway()
	pb.RegisterHadoopServiceServer(rpc, gateway.Service())
	metrics := m.newMetricsServer()

	var workers sync.WaitGroup
	workers.Go(func() { m.fail(fmt.Errorf("serve gRPC: %w", rpc.Serve(m.rpc))) })
	workers.Go(func() { m.fail(fmt.Errorf("serve metrics: %w", metrics.Serve(m.metrics))) })
	workers.Go(func() { m.serveHadoop(gateway) })
	workers.Go(m.files.Keep)
	workers.Go(m.join)
	workers.Go(m.yieldToNewerEpoch)
	workers.Go(m.leaveIfRemoved)
	workers.Go(m.keepRenewed)
	workers.Go(m.shutOutRevoked)
	workers.Go(func() {
		m.log.Lead(m.life, func(ctx context.Context, number uint64) error { return m.lead(ctx, number, checks) })
	})
	m.config.Logger.Info("the replica is serving", "replica", m.self.GetName(), "address", m.self.GetAddress(), "id", m.self.GetId())

	var failure error
	select {
	case <-ctx.Done():
	case <-m.life.Done():
		failure = context.Cause(m.life)
	}
	_ = m.log.Close() // It hands over while callers are still served. Its error is close's to report.
	m.fail(nil)
	rpc.Stop()
	failure = errors.Join(failure, metrics.Close())
	workers.Wait()
	m.dialer.Close()
	return failure
}

func (m *manager) newRPCServer(checks *health.Server) *grpc.Server {
	server := grpc.NewServer(
		grpc.Creds(turnstile.Before(credentials.NewTLS(m.credentials.ServerTLS()))),
		grpc.InTapHandle(m.guard.Tap),
		grpc.ChainUnaryInterceptor(m.guard.Unary, m.gate.Unary),
		grpc.StreamInterceptor(m.admitStream),
		grpc.KeepaliveEnforcementPolicy(keepalive.EnforcementPolicy{MinTime: 4 * time.Second, PermitWithoutStream: true}),
		grpc.KeepaliveParams(keepalive.ServerParameters{Time: time.Minute, MaxConnectionAge: enroll.ConnectionAge(m.config.DaemonCertLifetime)}),
		grpc.WaitForHandlers(true),
		grpc.ReadBufferSize(0),       // TLS has one, and a leader has a connection for each node.
		grpc.WriteBufferSize(16<<10), // one TLS record
		grpc.StaticStreamWindowSize(limits.WindowBytes),
		grpc.StaticConnWindowSize(limits.WindowBytes),
	)
	service.Register(server, service.Parts{
		Log: m.log, Machine: m.machine, Files: m.files, Intake: &m.intake, Dialer: m.dialer,
		Authority: m.authority, Scheduler: m.scheduler, Logger: m.config.Logger,
		DaemonLifetime: m.config.DaemonCertLifetime, UserLifetime: m.config.UserCertLifetime,
	})
	pb.RegisterClusterServiceServer(server, clusterService{manager: m})
	pb.RegisterFileServiceServer(server, m.files.Service())
	pb.RegisterPeerFileServiceServer(server, m.files.PeerService())
	pb.RegisterProfileServiceServer(server, profileService{manager: m})
	grpc_health_v1.RegisterHealthServer(server, checks)
	reflection.Register(server)
	return server
}

// admitStream is the guard and then the gate, as for a unary call, but with none of their frames on an open stream's stack.
func (m *manager) admitStream(server any, stream grpc.ServerStream, info *grpc.StreamServerInfo, handler grpc.StreamHandler) error {
	var entered []func(error) error
	err := shallow.Handle(func() error {
		for _, enter := range []func(grpc.ServerStream, string) (grpc.ServerStream, func(error) error, error){m.guard.EnterStream, m.gate.EnterStream} {
			inside, leave, err := enter(stream, info.FullMethod)
			if err != nil {
				return err
			}
			stream, entered = inside, append(entered, leave)
		}
		return handler(server, stream)
	})
	for _, leave := range slices.Backward(entered) {
		err = leave(err)
	}
	return err
}

// announce lets a load balancer find the leader: only there is ClientService healthy.
func announce(checks *health.Server, leading bool) {
	status := grpc_health_v1.HealthCheckResponse_NOT_SERVING
	if leading {
		status = grpc_health_v1.HealthCheckResponse_SERVING
	}
	checks.SetServingStatus(pb.ClientService_ServiceDesc.ServiceName, status)
}
