package bench

import (
	"context"
	"fmt"
	"time"

	"github.com/plyard/plyard/fsm"
	pb "github.com/plyard/plyard/rpc/plyardv1"
)

// A story is what has been read of a cluster's events. The cluster keeps only the newest, so a
// benchmark that causes many must read as it goes.
type story struct {
	read      uint64 // the sequence of the last
	lostNodes int
}

func (s *story) add(events []*pb.ClusterEvent) error {
	for _, e := range events {
		if e.GetSequence() <= s.read {
			continue
		}
		if missed := e.GetSequence() - s.read - 1; missed > 0 {
			return fmt.Errorf("the lost nodes cannot be counted: the cluster has dropped %d events before they were read", missed)
		}
		if s.read++; e.GetKind() == string(fsm.EventNodeLost) {
			s.lostNodes++
		}
	}
	return nil
}

func (b *testbed) readStory(ctx context.Context) error {
	events, err := b.admin.Events(ctx, time.Time{})
	if err != nil {
		return err
	}
	return b.story.add(events)
}

// addFalseAlarms reports elections that no fault called for, and the lost nodes, of which none has died.
func (b *testbed) addFalseAlarms(ctx context.Context, r *Report, elections int) error {
	err := b.readStory(ctx)
	r.add("falseElections", "False elections", float64(elections))
	r.add("falselyLostNodes", "Falsely lost nodes", float64(b.story.lostNodes))
	b.alarmed = elections > 0 || b.story.lostNodes > 0
	return err
}
