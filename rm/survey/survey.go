// Package survey is the cluster as people look at it: applications and nodes in a form that is quick to
// search, the totals, and the last hour's use. It follows the state by reading only what has changed,
// and the parts that nobody asks about are never built. It decides nothing, and is not API.
package survey

import (
	"slices"
	"sync"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/plyard/plyard/fsm"
	"github.com/plyard/plyard/rm/scheduler"
	"github.com/plyard/plyard/rpc/ids"
	pb "github.com/plyard/plyard/rpc/plyardv1"
)

const (
	// SampleEvery is the time between two samples of the history.
	SampleEvery = 5 * time.Second
	keptSamples = int(time.Hour / SampleEvery)
)

// A Survey may be handed any state in any order. The zero value is ready, and safe for concurrent use.
type Survey struct {
	mu      sync.Mutex
	apps    apps
	nodes   nodes
	memo    scheduler.Memo
	history []*pb.UseSample
}

// Record adds a sample to the history.
func (s *Survey) Record(state *fsm.State, now time.Time, measured *pb.Usage) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.history = append(s.history[max(len(s.history)+1-keptSamples, 0):], s.sample(state, now, measured))
}

func (s *Survey) sample(state *fsm.State, now time.Time, measured *pb.Usage) *pb.UseSample {
	s.nodes.follow(state)
	load := state.QueueLoad(fsm.RootQueue)
	return &pb.UseSample{
		Time: timestamppb.New(now), Capacity: s.nodes.capacity.Proto(),
		Allocated: load.Allocated.Proto(), LiveContainers: uint64(load.Containers), Usage: measured,
	}
}

// Use returns the totals, and the samples that were recorded after a time.
func (s *Survey) Use(state *fsm.State, now time.Time, measured *pb.Usage, after time.Time) *pb.GetClusterUseResponse {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.apps.follow(state)
	return &pb.GetClusterUseResponse{
		Now:     s.sample(state, now, measured),
		History: slices.DeleteFunc(slices.Clone(s.history), func(sample *pb.UseSample) bool { return !sample.GetTime().AsTime().After(after) }),
		Pending: s.apps.pending.size.Proto(), PendingContainers: uint64(s.apps.pending.containers),
	}
}

// Shares returns each queue's share of the nodes without a label, and of those with each label in use.
func (s *Survey) Shares(state *fsm.State) map[ids.Label]map[ids.Queue]scheduler.Share {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.nodes.follow(state)
	shares := map[ids.Label]map[ids.Queue]scheduler.Share{"": s.memo.Shares(state)}
	for label := range s.nodes.labelled {
		if label != "" {
			shares[label] = s.memo.SharesOf(state, label)
		}
	}
	return shares
}
