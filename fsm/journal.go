package fsm

import (
	"iter"

	"github.com/plyard/plyard/fsm/statev1"
	"github.com/plyard/plyard/rpc/ids"
	"github.com/plyard/plyard/rpc/limits"
	pb "github.com/plyard/plyard/rpc/plyardv1"
)

// LastClusterEvents ranges over the last n lines of the cluster's story, oldest first.
func (s *State) LastClusterEvents(n uint64) iter.Seq[*pb.ClusterEvent] {
	last := s.journal.last()
	return values(s.journal.from(last - min(n, last) + 1))
}

// ClusterEvents ranges over the cluster's story, oldest first.
func (s *State) ClusterEvents() iter.Seq[*pb.ClusterEvent] { return values(s.journal.all()) }

// record adds a line to the cluster's story, in the name of whoever asked for the command. It is
// written in the same entry as the change, so the story misses none and invents none.
func (s *State) record(kind ClusterEventKind, subject, message string) {
	sequence := s.journal.last() + 1
	s.journal.set(sequence, &pb.ClusterEvent{
		Sequence: sequence, Time: s.now.timestamp(), Kind: string(kind), Subject: subject, By: string(s.caller), Message: limits.Diagnostics(message),
	})
	if sequence > limits.KeptClusterEvents {
		s.journal.delete(sequence - limits.KeptClusterEvents)
	}
}

func (s *State) takeNote(op *statev1.Note) error {
	if op.GetContainer() == "" {
		s.record(ClusterEventKind(op.GetKind()), op.GetSubject(), op.GetMessage())
		return nil
	}
	c, err := s.FindContainer(ids.Container(op.GetContainer()))
	if err == nil {
		s.noteOn(c, HistoryKind(op.GetKind()), op.GetMessage())
	}
	return err
}

// noteOn adds a line about a container to its application's story.
func (s *State) noteOn(c *Container, kind HistoryKind, message string) {
	app := *s.App(c.App)
	s.note(&app, kind, c.ID, message)
	s.putApp(app)
}
