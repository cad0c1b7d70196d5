package nm

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/plyard/plyard/chaos/crashpoint"
	"github.com/plyard/plyard/rpc/ids"
	"github.com/plyard/plyard/rpc/plyardv1"
	"github.com/plyard/plyard/rpc/wait"
)

const (
	refusedPause = time.Second
	// verdictPatience is how long the first hello waits for the health checks.
	verdictPatience   = time.Second
	reportsPerMessage = 128
)

var errOlderLeader = status.Error(codes.Unavailable, "it is older than a leader that this node has obeyed")

// A link is the node's stream to whichever replica leads.
type link struct {
	*agent
	complaint string // What was last logged about the leader.
	unsaved   bool   // The highest leadership is in memory only.
}

// followLeader keeps a stream open for the whole run.
func (a *agent) followLeader() {
	a.awaitBriefly(verdictPatience, func() bool { return a.health != nil })
	a.awaitBriefly(providerPatience, func() bool { return a.traitsWhole })
	l := &link{agent: a}
	for {
		l.complain(a.leader.Do(a.ctx, l.converse))
		if !wait.For(a.ctx, refusedPause) {
			return
		}
	}
}

// awaitBriefly gives up in time: a slow script must not keep the node away.
func (a *agent) awaitBriefly(patience time.Duration, holds func() bool) {
	brief, cancel := context.WithTimeout(a.ctx, patience)
	defer cancel()
	_ = a.await(brief, holds)
}

func (l *link) complain(err error) {
	if message := status.Convert(err).Message(); message != l.complaint && l.ctx.Err() == nil {
		l.complaint = message
		l.log.Error("cannot work with the leader; trying again", "error", message)
	}
}

// converse is the life of one stream.
func (l *link) converse(ctx context.Context, cc grpc.ClientConnInterface) error {
	var speaker sync.WaitGroup
	defer speaker.Wait()
	ctx, dog := newWatchdog(ctx, plyardv1.SilentAfter(l.currentPace()))
	defer dog.stop()
	stream, err := plyardv1.NewNodeServiceClient(cc).Connect(ctx)
	if err != nil {
		return dog.explain(err)
	}
	address, foundBy := l.leader.Leader()
	hello := &plyardv1.Hello{Info: l.info(), FoundLeaderBy: foundBy}
	l.step(func() {
		l.node.Connected()
		highest := l.node.Leadership()
		hello.Health, hello.Leadership = l.currentHealth(), plyardv1.LeadershipOf(highest)
	})
	speaker.Go(func() { l.speak(ctx, stream, hello) })

	heard := false
	for err == nil {
		var message *plyardv1.ConnectResponse
		if message, err = stream.Recv(); err == nil {
			dog.patience = plyardv1.SilentAfter(message.Pace()) // The leader answers every heartbeat.
			dog.feed()
			l.leader.Pace(message.Pace())
			err = l.hear(message)
		}
		if err == nil && !heard {
			heard, l.complaint = true, ""
			l.log.Info("following a leader", "address", address, "term", message.GetLeadership().GetTerm(), "foundBy", foundBy)
		}
	}
	if errors.Is(err, io.EOF) {
		err = status.Error(codes.Unavailable, "the leader closed the stream")
	}
	err = dog.explain(err)
	if l.step(func() { l.contact = contact{} }) && heard {
		l.log.Info("lost the leader; containers run on", "address", address, "reason", status.Convert(err).Message())
	}
	return err
}

func (l *link) hear(message *plyardv1.ConnectResponse) error {
	leadership := message.GetLeadership().ID()
	var highest ids.Leadership
	l.look(func() { highest = l.node.Leadership() })
	if highest.Before(leadership) {
		l.fence(leadership)
	} else if l.unsaved {
		l.fence(highest)
	}
	var addresses, seeds []string
	for _, replica := range message.GetReplicas() {
		addresses = append(addresses, replica.GetAddress())
		if seed := replica.GetGossipAddress(); seed != "" {
			seeds = append(seeds, seed)
		}
	}
	obeyed := true
	l.step(func() {
		if obeyed = l.node.Hear(message); !obeyed {
			return
		}
		l.pace = message.Pace()
		if len(addresses) > 0 {
			l.replicas = addresses
		}
		if shuffles := message.GetShuffles(); shuffles != nil {
			l.shuffles.KeepOnly(shuffles.GetApplicationIds())
			l.workers.Go(func() { l.warn(l.shuffles.Sweep(), "cannot remove the shuffled outputs of an ended application") })
		}
		if l.node.Whole() {
			l.contact.last = time.Now()
			if l.contact.since.IsZero() {
				l.contact.since = l.contact.last
			}
		}
	})
	if !obeyed {
		l.complain(errOlderLeader)
		return errOlderLeader
	}
	if len(seeds) > 0 {
		l.gossip.AddSeeds(seeds...)
	}
	if len(addresses) > 0 {
		l.remember() // At once: the only replica that the settings name may be the next to go.
	}
	return nil
}

// fence saves a leadership, so that a restart obeys no older one. If the disk refuses, the leader is
// obeyed all the same: only through it can the node report endings, or stop the task that filled the disk.
func (l *link) fence(leadership ids.Leadership) {
	err := l.dir.SaveLeadership(leadership)
	if err == nil {
		crashpoint.Reach("nm.connect.fenced")
	} else if !l.unsaved {
		l.warn(err, "cannot save the leader's term; following it, and trying again")
	}
	l.unsaved = err != nil
}

// speak sends the hello, and then reports, heartbeats and changed traits. If it fails, Recv says why.
func (a *agent) speak(ctx context.Context, stream plyardv1.NodeService_ConnectClient, hello *plyardv1.Hello) {
	beaten, pace := time.Now(), a.currentPace()
	var told *plyardv1.Traits
	a.look(func() { told = a.traits })
	due, err := true, stream.Send(&plyardv1.ConnectRequest{Hello: hello, Traits: told})
	for err == nil {
		message := &plyardv1.ConnectRequest{}
		changed := a.look(func() {
			message.Reports = a.node.Reports(reportsPerMessage)
			if a.traits != told {
				told, message.Traits = a.traits, a.traits
			}
			if beat := a.node.Heartbeat(a.currentHealth(), due || a.contact.wanted); beat != nil {
				beat.WithContainers(a.sample.containers).Usage = a.sample.node
				due, a.contact.wanted, message.Heartbeat = false, false, beat
			}
		})
		if message.Heartbeat != nil || message.Traits != nil || len(message.Reports) > 0 {
			err = stream.Send(message)
			if slices.ContainsFunc(message.Reports, func(r *plyardv1.ContainerReport) bool { return r.GetEnding() != nil }) {
				crashpoint.Reach("nm.finish.reported")
			}
			continue
		}
		// Each end times the other's silence by the pace that it last knew, so the faster one counts.
		pace = min(pace, a.currentPace())
		select {
		case <-changed:
		case <-time.After(time.Until(beaten.Add(pace))):
			due, beaten, pace = true, time.Now(), a.currentPace()
		case <-ctx.Done():
			return
		}
	}
}

func (a *agent) currentPace() (pace time.Duration) {
	a.look(func() { pace = a.pace })
	return pace
}

func (m *machine) info() *plyardv1.NodeInfo {
	return &plyardv1.NodeInfo{
		Name:        string(m.config.Name),
		InstanceId:  m.dir.Instance(),
		Address:     m.address,
		Host:        m.config.Advertise,
		Rack:        m.config.Rack,
		Capacity:    m.config.Capacity.Proto(),
		Enforcement: m.enforcement(),
		Version:     m.config.Version,

		MetricsAddress: m.metricsAddress(),
		Aliases:        m.aliases,
		HadoopAddress:  m.hadoopAddress(),
	}
}

func (m *machine) enforcement() string {
	if enforced, _ := m.runner.Enforced(); !enforced {
		return "none"
	}
	return fmt.Sprintf("cgroup v%d", m.runner.CgroupVersion())
}
