package fsm

import (
	"github.com/plyard/plyard/rpc/ids"
	pb "github.com/plyard/plyard/rpc/plyardv1"
)

func (s *State) putContainer(c Container) {
	s.changes.Nodes = append(s.changes.Nodes, c.Node)
	s.changes.Containers = append(s.changes.Containers, ContainerChange{&c, s.replaceContainer(s.App(c.App), c.ID, &c)})
}

func (s *State) replaceContainer(app *App, id ids.Container, c *Container) (old *Container) {
	s.changes.Apps = append(s.changes.Apps, app.ID)
	isLive := c != nil && c.Live()
	switch old = s.live.swap(isLive, id, c); {
	case old != nil && isLive && old.Holds().Equal(c.Holds()):
		// It was assigned, started or asked to stop, and keeps its room.
		s.touch(app.ID, c.Node, c.Tags...)
		s.liveOnNode.set(pairOf(c.Node, id), c)
		s.unstarted.setIf(c.awaitsStart(), id, none{})
		return old
	case old != nil:
		s.deriveLiveContainer(app, old, out)
	default:
		if old = s.ended.swap(false, id, "").unpack(); old != nil {
			s.deriveEndedContainer(id, old, out)
		}
	}
	if isLive {
		s.deriveLiveContainer(app, c, in)
	} else if c != nil {
		id, record := s.pack(c)
		s.ended.set(id, record)
		s.deriveEndedContainer(id, c, in)
	}
	if app.State.Ended() {
		s.fileApp(app, in)
	}
	return old
}

func (s *State) deriveLiveContainer(app *App, c *Container, sign sign) {
	one := []*Container{c}
	s.deriveInApp(app, one, sign)
	s.deriveOnNode(s.Node(c.Node), one, sign)
	s.deriveTags(app, c, sign)
}

// putGranted and seatGranted together are putContainer for many new ones whose tags are counted.
func (s *State) putGranted(app *App, granted []*Container) {
	for _, c := range granted {
		s.changes.Containers = append(s.changes.Containers, ContainerChange{Container: c})
		s.live.set(c.ID, c)
	}
	s.deriveInApp(app, granted, in)
}

func (s *State) seatGranted(node *Node, granted []*Container) {
	s.changes.Nodes = append(s.changes.Nodes, node.Name)
	s.deriveOnNode(node, granted, in)
}

func (s *State) deriveInApp(app *App, live []*Container, sign sign) {
	s.touch(app.ID, "")
	load := loadOf(live...)
	s.addQueueLoad(app.queue, load, sign)
	addLoad(s.appLoads, app.ID, load, sign)
	for _, c := range live {
		if c.awaitsStart() {
			s.unstarted.setIf(sign == in, c.ID, none{})
		}
	}
}

// deriveOnNode takes some containers of one node, whose record only a broken state lacks.
func (s *State) deriveOnNode(node *Node, live []*Container, sign sign) {
	name := live[0].Node
	s.touch("", name)
	addLoad(s.nodeLoads, name, loadOf(live...), sign)
	for _, c := range live {
		s.derivePartition(c, node, sign)
		s.liveOnNode.setIf(sign == in, pairOf(name, c.ID), c)
	}
}

func loadOf(live ...*Container) (sum Load) {
	for _, c := range live {
		sum.Allocated, sum.Containers = sum.Allocated.Add(c.Holds()), sum.Containers+1
		if c.Master {
			sum.Masters = sum.Masters.Add(c.Holds())
		}
	}
	return sum
}

func (c *Container) awaitsStart() bool {
	return c.Started.IsZero() && c.Stop == pb.Cause_CAUSE_UNSPECIFIED
}

func (s *State) deriveEndedContainer(id ids.Container, c *Container, sign sign) {
	s.addTally(c.App, tally{ended: 1}, sign)
	s.endedInApp.setIf(sign == in, pairOf(c.App, pairOf(c.Finished.Clock, id)), none{})
	for _, f := range []*pb.StoredFile{c.Results.GetStdout(), c.Results.GetStderr(), c.Results.GetOutputs()} {
		if f != nil {
			s.addTally(c.App, tally{resultBytes: f.GetSizeBytes()}, sign)
			s.referToFile(ids.Digest(f.GetDigest()), f.GetSizeBytes(), sign)
		}
	}
}
