package fleet

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"strconv"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/plyard/plyard/rpc/am"
	"github.com/plyard/plyard/rpc/auth"
	"github.com/plyard/plyard/rpc/ids"
	"github.com/plyard/plyard/rpc/leader"
	pb "github.com/plyard/plyard/rpc/plyardv1"
)

const (
	// MastersPerConnection share one, since a process may open only so many files. Each call carries
	// its own master's token.
	MastersPerConnection = 100
	// eventsPerCommit keeps a commit's assignments within its limit.
	eventsPerCommit = 2000
)

var errFinished = errors.New("the master has finished")

// A Master is the unmanaged master of one application. It sends heartbeats, and acknowledges its
// events as they come.
type Master struct {
	fleet *Fleet
	app   ids.App
	conn  *leader.Conn
	rm    pb.MasterServiceClient
	token grpc.CallOption
	talk  *am.Conversation
	life  context.Context
	end   context.CancelCauseFunc
	news  chan struct{} // has a value if there are events to acknowledge

	committing sync.Mutex
	revision   uint64
	asks       int

	mu           sync.Mutex
	acknowledged uint64
	unacked      []*pb.Event
	tally        Tally
	changed      chan struct{} // is closed when the tally changes
}

// A Tally counts the containers that a master has heard of.
type Tally struct{ Granted, Ended int }

// AddMaster submits an application, and returns its master once that has registered.
func (f *Fleet) AddMaster(ctx context.Context, queue string) (*Master, error) {
	app, err := f.admin.Submit(ctx, &pb.Submission{Name: "simulated", Queue: queue, Master: &pb.Submission_Unmanaged{Unmanaged: &pb.UnmanagedMaster{}}})
	if err != nil {
		return nil, err
	}
	conn := f.trunk()
	issued, err := pb.NewClientServiceClient(conn).GetMasterToken(ctx, &pb.GetMasterTokenRequest{ApplicationId: string(app)})
	if err != nil {
		return nil, err
	}
	m := &Master{
		fleet: f, app: app, conn: conn, rm: pb.NewMasterServiceClient(conn), token: grpc.PerRPCCredentials(auth.TokenCredentials(issued.GetToken())),
		news: make(chan struct{}, 1), changed: make(chan struct{}),
	}
	if err := conn.Do(ctx, m.register); err != nil {
		return nil, fmt.Errorf("register the master of %s: %w", app, err)
	}
	m.talk = am.NewConversation(conn, m.token)
	m.life, m.end = context.WithCancelCause(f.life)
	f.workers.Go(func() { m.stop(m.talk.Listen(m.life, 0, m.hear)) })
	f.workers.Go(func() { m.stop(m.attend()) })
	return m, nil
}

// trunk returns a new master's connection.
func (f *Fleet) trunk() *leader.Conn {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.masters++; f.masters > len(f.trunks)*MastersPerConnection {
		f.trunks = append(f.trunks, dial(f.config.Admin, f.config.Replicas, func() {}))
	}
	return f.trunks[len(f.trunks)-1]
}

func (m *Master) stop(err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.life.Err() != nil {
		return
	}
	m.end(fmt.Errorf("the simulated master of %s: %w", m.app, err))
	if status.Code(err) == codes.Aborted {
		m.fleet.expired.Add(1)
	} else {
		m.fleet.fail(context.Cause(m.life))
	}
}

func (m *Master) register(ctx context.Context, cc grpc.ClientConnInterface) error {
	stream, err := pb.NewMasterServiceClient(cc).Register(ctx, &pb.RegisterRequest{}, m.token)
	for err == nil {
		_, err = stream.Recv()
	}
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}

func (m *Master) hear(events []*pb.Event) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, event := range events {
		switch event.GetKind() {
		case pb.EventKind_EVENT_KIND_GRANTED:
			m.tally.Granted++
		case pb.EventKind_EVENT_KIND_ENDED:
			m.tally.Ended++
		default:
		}
	}
	m.unacked = append(m.unacked, events...)
	close(m.changed)
	m.changed = make(chan struct{})
	m.remind()
}

func (m *Master) remind() {
	select {
	case m.news <- struct{}{}:
	default:
	}
}

func (m *Master) attend() (err error) {
	beats := time.NewTicker(pb.UsualPace)
	for err == nil {
		select {
		case <-beats.C:
			var reply *pb.HeartbeatResponse
			reply, err = m.rm.Heartbeat(m.life, &pb.HeartbeatRequest{}, m.token)
			beats.Reset(reply.Pace())
			m.conn.Pace(reply.Pace())
		case <-m.news:
			err = m.commit(m.life, &pb.CommitRequest{})
		case <-m.life.Done():
			err = m.life.Err()
		}
	}
	return err
}

// commit adds what the master has to say about its events, and gives the asks their ids.
func (m *Master) commit(ctx context.Context, request *pb.CommitRequest) error {
	m.committing.Lock()
	defer m.committing.Unlock()
	m.mu.Lock()
	events := m.unacked[:min(len(m.unacked), eventsPerCommit)]
	if m.unacked = m.unacked[len(events):]; len(m.unacked) > 0 {
		m.remind()
	} else {
		m.unacked = nil
	}
	m.acknowledged += uint64(len(events))
	request.Acknowledge = m.acknowledged
	m.mu.Unlock()

	request.RequestId, request.Revision, request.Assign = rand.Text(), m.revision+1, map[string]string{}
	for _, event := range events {
		if event.GetKind() == pb.EventKind_EVENT_KIND_GRANTED && m.fleet.config.Conduct != Wait {
			request.Assign[event.GetContainer().GetId()] = strconv.FormatUint(event.GetSequence(), 10)
		}
	}
	for _, ask := range request.GetAsks() {
		m.asks++
		ask.Id = strconv.Itoa(m.asks)
	}
	m.revision++
	return m.talk.Commit(ctx, request)
}

// Ask commits so many asks, each for count containers of a size.
func (m *Master) Ask(ctx context.Context, asks, count int, size *pb.Resources) error {
	request := &pb.CommitRequest{}
	for range asks {
		request.Asks = append(request.Asks, &pb.Ask{Resources: size, Count: uint64(count)})
	}
	return m.commit(ctx, request)
}

// Checkpoint commits a small change to the application's checkpoint.
func (m *Master) Checkpoint(ctx context.Context) error {
	return m.commit(ctx, &pb.CommitRequest{Put: map[string][]byte{"latest": []byte(rand.Text())}})
}

// Await returns once the master has heard of at least so many grants and endings.
func (m *Master) Await(ctx context.Context, least Tally) error {
	for {
		m.mu.Lock()
		tally, changed := m.tally, m.changed
		m.mu.Unlock()
		if tally.Granted >= least.Granted && tally.Ended >= least.Ended {
			return nil
		}
		select {
		case <-changed:
		case <-m.life.Done():
			return context.Cause(m.life)
		case <-ctx.Done():
			return fmt.Errorf("%s has %d of %d grants and %d of %d endings: %w", m.app, tally.Granted, least.Granted, tally.Ended, least.Ended, context.Cause(ctx))
		}
	}
}

// Finish ends the application. Its nodes then end what it holds.
func (m *Master) Finish(ctx context.Context) error {
	m.end(errFinished)
	defer m.conn.Hurry()()
	_, err := m.rm.Finish(ctx, &pb.FinishRequest{FinalStatus: pb.FinalStatus_FINAL_STATUS_SUCCEEDED}, m.token)
	return err
}
