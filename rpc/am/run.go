package am

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"sync/atomic"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"

	"github.com/plyard/plyard/rpc/auth"
	"github.com/plyard/plyard/rpc/leader"
	"github.com/plyard/plyard/rpc/plyardv1"
	"github.com/plyard/plyard/rpc/wait"
)

// stalePause keeps two processes that share an attempt from registering in a hot loop.
const stalePause = 100 * time.Millisecond

// Run is the application's master until the handler finishes the application, and then returns
// nil, whatever the outcome. It waits for a leader for as long as it takes. It returns an error that
// wraps [ErrAttemptOver] if the cluster ends the attempt. If ctx ends it returns that error and
// leaves the containers running, for a successor.
func Run(ctx context.Context, config Config, begin Begin) error {
	if len(config.Replicas) == 0 && config.NodeManager == "" {
		return fmt.Errorf("the master knows no address in its cluster: set %s or %s", plyardv1.EnvRMAddresses, plyardv1.EnvNMAddress)
	}
	tls, err := auth.AnonymousTLS(config.CACert, auth.RoleRM, "")
	if err != nil {
		return err
	}
	m := &master{config: config, nodes: newDialer(config)}
	defer m.nodes.close()
	dial := leader.Config{Addresses: config.Replicas, TLS: tls, Token: config.Token, DialOptions: config.DialOptions}
	if config.NodeManager != "" {
		dial.Discover = m.nodes.findReplicas
	}
	m.leader = leader.Dial(dial)
	defer m.leader.Close()

	for {
		err := m.serve(ctx, begin)
		if errors.Is(err, ErrStale) {
			m.note("registering again: " + err.Error())
			if err = wait.Sleep(ctx, stalePause); err == nil {
				continue
			}
		}
		if err != nil && ctx.Err() != nil {
			return ctx.Err()
		}
		return err
	}
}

// A master is what lasts from one registration to the next. It is safe for concurrent use.
type master struct {
	config   Config
	leader   *leader.Conn
	nodes    *dialer
	progress atomic.Pointer[float64]
}

func (m *master) note(line string) {
	if m.config.Log != nil {
		m.config.Log.Print(line)
	}
}

// serve registers, and runs one Core until it ends.
func (m *master) serve(ctx context.Context, begin Begin) error {
	l := newLoop(ctx, m)
	defer l.stop()
	// Heartbeats are due while a long registration is still being read, and while begin runs.
	l.group.Go(l.heartbeat)
	registered, err := m.register(l.ctx)
	if err != nil {
		return callError("register", err)
	}
	if l.core, err = NewCore(begin, registered, rand.Text()); err != nil {
		return err
	}
	after := l.core.handled
	l.group.Go(func() { l.watch(after) })
	return l.run()
}

func (m *master) register(ctx context.Context) (whole *plyardv1.RegisterResponse, err error) {
	request := &plyardv1.RegisterRequest{Address: m.config.Address, TrackingUrl: m.config.TrackingURL, Constraints: m.config.Constraints}
	err = m.leader.Do(ctx, func(ctx context.Context, cc grpc.ClientConnInterface) error {
		whole = &plyardv1.RegisterResponse{}
		stream, err := plyardv1.NewMasterServiceClient(cc).Register(ctx, request)
		if err != nil {
			return err
		}
		return receive(stream, func(part *plyardv1.RegisterResponse) { proto.Merge(whole, part) })
	})
	return whole, err
}

// receive passes on a stream's messages until it ends.
func receive[M any](stream interface{ Recv() (*M, error) }, take func(*M)) error {
	for {
		message, err := stream.Recv()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		take(message)
	}
}
