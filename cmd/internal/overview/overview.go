// Package overview gathers what the web page and "plyard top" show of a cluster at a glance, with
// calls whose answers do not grow with the cluster. It draws nothing, and is not API.
package overview

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/plyard/plyard/cmd/internal/wording"
	"github.com/plyard/plyard/rpc/auth"
	"github.com/plyard/plyard/rpc/client"
	pb "github.com/plyard/plyard/rpc/plyardv1"
)

const (
	// Patience is how long a live view's client should look for a leader. It outlasts a failover.
	Patience = 3 * time.Second
	// Deadline ends a look at a leader that takes calls and answers none.
	Deadline = 10 * time.Second
)

// Live returns the standings of the applications that have not ended.
func Live() []pb.Standing {
	return []pb.Standing{pb.Standing_STANDING_ACCEPTED, pb.Standing_STANDING_RUNNING}
}

// A Snapshot is the cluster at one moment.
type Snapshot struct {
	Cluster *client.ClusterStatus
	// Err says why no leader has answered. The fields below are then empty, never old.
	Err error

	// Use has the history of all the leaders that the Source has seen.
	Use   *pb.GetClusterUseResponse
	Nodes *pb.SearchNodesResponse
	// Apps lists the newest live ones, and counts all.
	Apps *pb.SearchApplicationsResponse
	// Events, newest first, are for admins.
	Events []*pb.ClusterEvent
}

// A Source takes snapshots. It remembers the history of use, which a new leader begins afresh. It is
// safe for concurrent use.
type Source struct {
	Client *client.Client

	mu      sync.Mutex
	history []*pb.UseSample
}

// Take returns a snapshot with up to so many applications and events. It fails only if ctx ends.
func (s *Source) Take(ctx context.Context, apps, events uint32) (*Snapshot, error) {
	var (
		snapshot Snapshot
		cluster  *client.ClusterStatus
		ended    error
	)
	limited, cancel := context.WithTimeout(ctx, Deadline)
	defer cancel()
	var calls errgroup.Group
	calls.Go(func() error {
		cluster, ended = s.Client.Status(ctx)
		return nil
	})
	calls.Go(func() (err error) {
		snapshot.Use, err = s.use(limited)
		return err
	})
	calls.Go(func() (err error) {
		snapshot.Nodes, err = s.Client.SearchNodes(limited, &pb.SearchNodesRequest{})
		return err
	})
	calls.Go(func() (err error) {
		snapshot.Apps, err = s.Client.SearchApps(limited, &pb.SearchApplicationsRequest{Standings: Live(), Limit: apps})
		return err
	})
	if s.Client.Identity().Role == auth.RoleAdmin {
		calls.Go(func() (err error) {
			snapshot.Events, err = s.Client.LastEvents(limited, events)
			slices.Reverse(snapshot.Events)
			return err
		})
	}
	if err := calls.Wait(); err != nil {
		snapshot = Snapshot{Err: err}
	} else if ended == nil && !cluster.HasQuorum {
		// The replicas answered during an election, which the other calls have waited out.
		cluster, ended = s.Client.Status(ctx)
	}
	snapshot.Cluster = cluster
	return &snapshot, ended
}

func (s *Source) use(ctx context.Context) (*pb.GetClusterUseResponse, error) {
	s.mu.Lock()
	after := newest(s.history)
	s.mu.Unlock()
	use, err := s.Client.Use(ctx, after)
	if err != nil {
		return nil, err
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	var kept []*pb.UseSample
	now := use.GetNow().GetTime().AsTime()
	for _, sample := range slices.Concat(s.history, use.GetHistory()) {
		// A sample from the future is that of a leader whose clock was ahead.
		if at := sample.GetTime().AsTime(); at.After(newest(kept)) && !at.After(now) && now.Sub(at) <= longestWindow {
			kept = append(kept, sample)
		}
	}
	s.history, use.History = kept, kept
	return use, nil
}

func newest(samples []*pb.UseSample) time.Time {
	if len(samples) == 0 {
		return time.Time{}
	}
	return samples[len(samples)-1].GetTime().AsTime()
}

// A Tone says how a state should strike the reader.
type Tone string

// The tones.
const (
	Good  Tone = "good"
	Busy  Tone = "busy"
	Warn  Tone = "warn"
	Bad   Tone = "bad"
	Quiet Tone = "quiet"
)

// ToneOf returns the tone of a state of an application, attempt, step, container, node or queue.
func ToneOf(state protoreflect.Enum) Tone {
	if state == pb.NodeState_NODE_STATE_RUNNING || state == pb.QueueState_QUEUE_STATE_RUNNING {
		return Good
	}
	switch wording.Name(state) {
	case "SUCCEEDED", "FINISHED":
		return Good
	case "RUNNING":
		return Busy
	case "ACCEPTED", "SCHEDULED", "ALLOCATED", "LAUNCHED", "DECOMMISSIONING", "DRAINING", "STOPPED":
		return Warn
	case "FAILED", "LOST", "UNHEALTHY":
		return Bad
	default:
		return Quiet
	}
}

// A Verdict sums up the replicas in one sentence.
type Verdict struct {
	Tone Tone
	Text string
}

// Verdict says who leads and how many replicas may fail, or what is wrong.
func (s *Snapshot) Verdict() Verdict {
	c := s.Cluster
	switch {
	case !slices.ContainsFunc(c.Replicas, func(r client.ReplicaStatus) bool { return r.Report != nil }):
		return Verdict{Bad, "The cluster cannot be reached"}
	case !c.HasQuorum:
		return Verdict{Bad, "The cluster has no leader"}
	case s.Err != nil:
		return Verdict{Bad, "The leader does not answer"}
	}
	v := Verdict{Good, fmt.Sprintf("%s leads, and %d replicas may fail", c.Leader, c.FailureTolerance)}
	if c.FailureTolerance < 2 {
		v.Text = fmt.Sprintf("%s leads, and %s replica may fail", c.Leader, []string{"no", "one"}[c.FailureTolerance])
	}
	if slices.ContainsFunc(c.Replicas, func(r client.ReplicaStatus) bool { return !r.Healthy || len(r.Report.GetWarnings()) > 0 }) {
		v.Tone = Warn
	}
	return v
}

// Role says in a word what a replica does.
func Role(r client.ReplicaStatus) Verdict {
	switch {
	case r.Report == nil:
		return Verdict{Bad, "unreachable"}
	case !r.Healthy:
		return Verdict{Bad, "unhealthy"}
	case r.Report.GetLeading():
		return Verdict{Good, "leader"}
	case r.Report.GetLeader() == "":
		return Verdict{Warn, "leaderless"}
	case !r.Voter:
		return Verdict{Warn, "joining"}
	default:
		return Verdict{Good, "follower"}
	}
}

// A Count is how many applications or nodes are in one state.
type Count struct {
	State protoreflect.Enum
	N     uint64
}

// AppCounts lists the standings that any application has.
func (s *Snapshot) AppCounts() []Count { return counts[pb.Standing](s.Apps.GetCounts()) }

// NodeCounts lists the states that any node has.
func (s *Snapshot) NodeCounts() []Count { return counts[pb.NodeState](s.Nodes.GetCounts()) }

func counts[E interface {
	~int32
	protoreflect.Enum
}](byNumber map[int32]uint64) (list []Count) {
	for _, number := range slices.Sorted(maps.Keys(byNumber)) {
		list = append(list, Count{E(number), byNumber[number]})
	}
	return list
}
