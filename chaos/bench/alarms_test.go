package bench

import (
	"errors"
	"testing"

	pb "github.com/plyard/plyard/rpc/plyardv1"
)

func TestEachLostNodeCountsOnceThoughTheClusterForgetsIt(t *testing.T) {
	var events []*pb.ClusterEvent
	for i, kind := range []string{"NODE_LOST", "NODE_JOINED", "NODE_LOST", "NODE_JOINED", "NODE_LOST", "NODE_JOINED"} {
		events = append(events, &pb.ClusterEvent{Sequence: uint64(i + 1), Kind: kind})
	}
	var s story
	if err := errors.Join(s.add(events[:3]), s.add(events[2:4])); err != nil || s.lostNodes != 2 {
		t.Errorf("got %d lost nodes and the error %v, want 2", s.lostNodes, err)
	}
	if err := s.add(events[5:]); err == nil {
		t.Error("a loss was dropped unread, and the count goes on")
	}
}
