package fleet

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	pb "github.com/plyard/plyard/rpc/plyardv1"
	"github.com/plyard/plyard/rpc/wait"
)

const (
	nodesPerRack = 40
	// joinAtOnce bounds the handshakes under way. One process does for all the machines, and would
	// otherwise be late for each.
	joinAtOnce = 16
)

// usage is what every machine and every running container is said to use.
var usage = &pb.Usage{CpuCores: new(0.9), MemoryBytes: new(int64(900 << 20)), DiskReadBytesPerSecond: new(1e6), DiskWriteBytesPerSecond: new(1e6)}

// A node is a NodeManager.
type node struct {
	fleet *Fleet
	info  *pb.NodeInfo
	line  *line

	joined    func()
	following atomic.Uint64 // the term of the leader whose list it has, or 0
}

// AddNodes returns once so many more nodes have registered.
func (f *Fleet) AddNodes(ctx context.Context, count int, capacity *pb.Resources) error {
	before := f.Census().Nodes
	return Each(ctx, count, func(ctx context.Context, i int) error { return f.addNode(ctx, before+i, capacity) })
}

func (f *Fleet) addNode(ctx context.Context, number int, capacity *pb.Resources) error {
	line, err := f.lineOf(number)
	if err != nil {
		return err
	}
	name := nodeName(number)
	joined, host := make(chan struct{}), name+".invalid"
	n := &node{fleet: f, line: line, joined: sync.OnceFunc(func() { close(joined) }), info: &pb.NodeInfo{
		Name: name, InstanceId: rand.Text(), Host: host, Address: host + ":7320", Rack: fmt.Sprintf("/rack-%d", number/nodesPerRack+1),
		Capacity: capacity, Enforcement: "none",
	}}
	f.mu.Lock()
	f.nodes = append(f.nodes, n)
	f.mu.Unlock()
	f.workers.Go(n.run)
	select {
	case <-joined:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// run goes to whomever the fleet has last heard of, after the wait that a NodeManager would keep.
func (n *node) run() {
	f, held, pace := n.fleet, 0, pb.UsualPace
	for pause := time.Duration(0); wait.For(f.life, pause); {
		f.joining <- struct{}{}
		c := &conversation{node: n, grants: map[string]phase{}, counted: &held, pace: pace, arrived: sync.OnceFunc(func() { <-f.joining })}
		began := time.Now()
		err := c.run(f.life, n.line.conn.Replica(f.leaderAddress()))
		c.arrived()
		pace, pause = c.pace, n.line.absence(began)
		// A node that was written off is refused, and registers again.
		if code := status.Code(err); code != codes.Unavailable && code != codes.FailedPrecondition {
			f.failed("node "+n.info.GetName(), err)
		}
	}
}

// A phase is how far the leader has been told that a container has come.
type phase int

const (
	granted phase = iota
	started
	ended
)

// A conversation is one stream. A node remembers nothing from the last, since its grants say it all.
type conversation struct {
	*node
	counted *int // its part of the fleet's count of grants
	arrived func()

	mu     sync.Mutex // Recv aside, whoever holds it may use the stream.
	stream pb.NodeService_ConnectClient
	grants map[string]phase
	heard  time.Time
	pace   time.Duration
	beat   *pb.ConnectRequest // nil if the running containers have changed since the last
}

func (c *conversation) run(ctx context.Context, cc grpc.ClientConnInterface) (err error) {
	var beating sync.WaitGroup
	defer beating.Wait()
	ctx, hangUp := context.WithCancel(ctx)
	defer hangUp()
	defer func() {
		if c.following.Swap(0) != 0 {
			c.line.following.Add(-1)
		}
	}()
	if c.stream, err = pb.NewNodeServiceClient(cc).Connect(ctx); err != nil {
		return err
	}
	c.send(&pb.ConnectRequest{Hello: &pb.Hello{Info: c.info, FoundLeaderBy: "gossip"}})
	for {
		message, err := c.stream.Recv()
		if errors.Is(err, io.EOF) || err != nil && ctx.Err() != nil {
			return status.Error(codes.Unavailable, "the stream has ended")
		} else if err != nil {
			return err
		}
		c.hear(message)
		if message.GetWhole() && c.following.Swap(message.GetLeadership().GetTerm()) == 0 {
			c.line.following.Add(1)
			c.arrived()
			c.joined()
			beating.Go(func() {
				defer hangUp()
				c.keepBeating(ctx)
			})
		}
	}
}

// send leaves it to Recv to say why it has failed.
func (c *conversation) send(message *pb.ConnectRequest) { _ = c.stream.Send(message) }

func (c *conversation) hear(message *pb.ConnectResponse) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.heard, c.pace = time.Now(), message.Pace()
	c.line.setPace(c.pace)
	var reports []*pb.ContainerReport
	for _, grant := range message.GetGrants() {
		id := grant.GetContainerId()
		next, report := c.fleet.config.Conduct.react(grant)
		if next > c.grants[id] && report != nil {
			reports = append(reports, report)
		}
		c.grants[id], c.beat = max(next, c.grants[id]), nil
	}
	for _, id := range message.GetGone() {
		delete(c.grants, id)
	}
	if message.GetWhole() {
		c.fleet.held.Add(int64(len(c.grants) - *c.counted))
		*c.counted = len(c.grants)
	}
	if len(reports) > 0 {
		c.send(&pb.ConnectRequest{Reports: reports})
	}
}

// react returns where a container goes from what its grant shows, and the report of that, if it is news.
func (c Conduct) react(grant *pb.Grant) (phase, *pb.ContainerReport) {
	report := &pb.ContainerReport{ContainerId: grant.GetContainerId(), Started: c != Wait}
	switch {
	case grant.GetStopCause() != pb.Cause_CAUSE_UNSPECIFIED:
		report.Ending = &pb.Ending{Cause: grant.GetStopCause(), NeverRan: c == Wait}
		return ended, report
	case c == Wait:
		return granted, nil
	case !grant.GetStarted():
		return started, report
	case c == Exit:
		report.Ending = &pb.Ending{Cause: pb.Cause_CAUSE_EXITED, ExitCode: new(int32(0))}
		return ended, report
	}
	return started, nil
}

// keepBeating returns when the stream has ended, or the leader has fallen silent.
func (c *conversation) keepBeating(ctx context.Context) {
	for pace, lives := c.heartbeat(); lives && wait.For(ctx, pace); {
		pace, lives = c.heartbeat()
	}
}

func (c *conversation) heartbeat() (pace time.Duration, leaderLives bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.beat == nil {
		usages := map[string]*pb.Usage{}
		for id, phase := range c.grants {
			if phase == started {
				usages[id] = usage
			}
		}
		c.beat = &pb.ConnectRequest{Heartbeat: (&pb.NodeHeartbeat{Usage: usage}).WithContainers(usages)}
	}
	c.send(c.beat)
	return c.pace, time.Since(c.heard) < pb.SilentAfter(c.pace)
}
