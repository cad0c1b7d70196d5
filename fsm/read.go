package fsm

import (
	"cmp"
	"fmt"
	"iter"

	"github.com/plyard/plyard/rpc/ids"
	pb "github.com/plyard/plyard/rpc/plyardv1"
	"github.com/plyard/plyard/rpc/resources"
)

// The records that these methods return are shared and must not be changed. One that does not
// exist is nil.

// Version returns the cluster version, which gates what commands may be proposed.
func (s *State) Version() uint32 { return s.version }

// Epoch returns the cluster's epoch, or 0 before the first has begun.
func (s *State) Epoch() uint64 { return s.epoch }

// Index returns the log index of the last entry applied.
func (s *State) Index() uint64 { return s.index }

// Now returns the time of the last command applied.
func (s *State) Now() Moment { return s.now }

// Replica returns a replica by name.
func (s *State) Replica(name ids.Replica) *pb.Replica { return s.replicas.get(name) }

// Replicas ranges over the replicas by name.
func (s *State) Replicas() iter.Seq[*pb.Replica] { return values(s.replicas.all()) }

// Node returns a node by name.
func (s *State) Node(name ids.Node) *Node { return s.nodes.get(name) }

// Nodes ranges over the nodes by name.
func (s *State) Nodes() iter.Seq[*Node] { return values(s.nodes.all()) }

// NodeLoad returns what is held on a node.
func (s *State) NodeLoad(name ids.Node) Load { return s.nodeLoads.get(name) }

// Free returns the room that is left on a node.
func (s *State) Free(n *Node) resources.Resources {
	return n.Capacity.Sub(s.NodeLoad(n.Name).Allocated)
}

// Counted returns the part of a size that a node must have free. That is all of it, but for the vcores
// under the calculator that counts memory alone.
func (s *State) Counted(size resources.Resources) resources.Resources {
	if s.scheduling.GetCalculator() == pb.Calculator_CALCULATOR_MEMORY {
		size.VCores = 0
	}
	return size
}

// App returns an application by id.
func (s *State) App(id ids.App) *App { return s.apps.get(id) }

// Apps ranges over all applications, oldest first.
func (s *State) Apps() iter.Seq[*App] { return values(s.apps.all()) }

// LiveApps ranges over the applications that have not ended, oldest first.
func (s *State) LiveApps() iter.Seq[*App] { return lookUp(s.apps, keys(s.liveApps.all())) }

// WaitingApps ranges over the applications of a queue that need a master or have open asks, by
// priority and then oldest first.
func (s *State) WaitingApps(queue ids.Queue) iter.Seq[*App] {
	return func(yield func(*App) bool) {
		for key := range under(s.waitingApps, queue) {
			if !yield(s.App(key.id)) {
				return
			}
		}
	}
}

// Submitted returns the application that a user submitted under a request id.
func (s *State) Submitted(user ids.User, request ids.Request) *App {
	return s.App(s.submissions.get(pairOf(user, request)))
}

// Applied reports whether a caller's request has taken effect, as far as the state remembers.
func (s *State) Applied(caller Caller, request ids.Request) bool {
	return s.requests.has(pairOf(caller, request))
}

// AppLoad returns what an application's live containers hold.
func (s *State) AppLoad(id ids.App) Load { return s.appLoads.get(id) }

// Holders ranges over the applications that have live containers, which some that have ended do.
func (s *State) Holders() iter.Seq[ids.App] { return keys(s.appLoads.all()) }

// Ask returns one of an application's asks.
func (s *State) Ask(app ids.App, id ids.Ask) *Ask { return s.asks.get(pairOf(app, id)) }

// Asks ranges over an application's asks by id.
func (s *State) Asks(app ids.App) iter.Seq[*Ask] { return values(under(s.asks, app)) }

// OpenAsks ranges over the asks that an application still waits for, by priority.
func (s *State) OpenAsks(app ids.App) iter.Seq[*Ask] { return values(under(s.openAsks, app)) }

// Backlog returns what an application's asks wait for.
func (s *State) Backlog(app ids.App) Backlog { return s.tallies.get(app).pending }

// Checkpoint ranges over an application's checkpoint by key.
func (s *State) Checkpoint(app ids.App) iter.Seq2[string, []byte] { return under(s.checkpoint, app) }

// History ranges over an application's story, oldest first.
func (s *State) History(app ids.App) iter.Seq[*pb.HistoryEntry] { return values(under(s.history, app)) }

// Container returns a container by id. One that has ended is decoded each time.
func (s *State) Container(id ids.Container) *Container {
	if c := s.live.get(id); c != nil {
		return c
	}
	return s.ended.get(id).unpack()
}

func (s *State) containerCount() int { return s.live.len() + s.ended.len() }

// Containers ranges over all of an application's containers, ended ones too.
func (s *State) Containers(app ids.App) iter.Seq[*Container] {
	first := app.Attempt(0).Container(0)
	return whileOf(app, merged(values(s.live.from(first)), s.ended.from(first), func(a, b ids.Container) bool { return a.Compare(b) < 0 }))
}

// ContainersBefore ranges over an application's containers that are older than one, or over all if
// that is empty. The newest comes first.
func (s *State) ContainersBefore(app *App, before ids.Container) iter.Seq[*Container] {
	start := cmp.Or(before, app.Attempt().ID.Container(app.lastContainer))
	all := merged(values(s.live.downFrom(start)), s.ended.downFrom(start), func(a, b ids.Container) bool { return a.Compare(b) > 0 })
	return whileOf(app.ID, func(yield func(*Container) bool) {
		all(func(c *Container) bool { return c.ID == before || yield(c) })
	})
}

// LiveContainers ranges over an application's live containers.
func (s *State) LiveContainers(app ids.App) iter.Seq[*Container] {
	return whileOf(app, values(s.live.from(app.Attempt(0).Container(0))))
}

// whileOf ends a range at the first container of another application.
func whileOf(app ids.App, containers iter.Seq[*Container]) iter.Seq[*Container] {
	return func(yield func(*Container) bool) {
		containers(func(c *Container) bool { return c.App == app && yield(c) })
	}
}

// ContainersOn ranges over a node's live containers.
func (s *State) ContainersOn(node ids.Node) iter.Seq[*Container] {
	return values(under(s.liveOnNode, node))
}

// Unstarted ranges over the grants that have neither started nor been asked to stop.
func (s *State) Unstarted() iter.Seq[ids.Container] { return keys(s.unstarted.all()) }

// File returns the size of a file that the store must hold, and whether it must.
func (s *State) File(digest ids.Digest) (sizeBytes int64, ok bool) {
	f := s.files.get(digest)
	return f.sizeBytes, f.references > 0
}

// Files ranges over the files that the store must hold, with their sizes.
func (s *State) Files() iter.Seq2[ids.Digest, int64] {
	return func(yield func(ids.Digest, int64) bool) {
		s.files.all()(func(digest ids.Digest, f file) bool { return yield(digest, f.sizeBytes) })
	}
}

// FileBytes returns the size of all the files that the store must hold.
func (s *State) FileBytes() int64 { return s.fileBytes }

// Leased reports whether a caller has shown a file's bytes, recently enough to name it.
func (s *State) Leased(digest ids.Digest, sizeBytes int64, holder Caller) bool {
	l := s.leases.get(pairOf(digest, holder))
	return l != nil && l.sizeBytes == sizeBytes
}

// FindApp returns an application, or a refusal that says there is none.
func (s *State) FindApp(id ids.App) (*App, error) {
	hint := "; it may have ended long ago and been pruned"
	if s.generationFloor > 0 && id.Compare(ids.NewApp(s.epoch, 0)) < 0 {
		hint += ", or be newer than the state from which the cluster was restored or recovered"
	}
	return found(s.App(id), "application", string(id), hint)
}

// FindContainer returns a container, or a refusal that says there is none.
func (s *State) FindContainer(id ids.Container) (*Container, error) {
	return found(s.Container(id), "container", string(id), "")
}

// FindNode returns a node, or a refusal that says there is none.
func (s *State) FindNode(name ids.Node) (*Node, error) {
	return found(s.Node(name), "node", fmt.Sprintf("%.300q", name), "")
}

func found[T any](record *T, kind, name, hint string) (*T, error) {
	if record == nil {
		return nil, refuse(NotFound, "there is no %s %s%s", kind, name, hint)
	}
	return record, nil
}

// LiveAttempt returns the application of an attempt that may act for it: the newest, if it has
// not ended. This is the fence against an old master.
func (s *State) LiveAttempt(id ids.Attempt) (*App, error) {
	app := s.App(id.App())
	switch {
	case app == nil:
		return nil, refuse(Superseded, "the application of attempt %s is gone", id)
	case app.Attempt().ID != id:
		return nil, refuse(Superseded, "attempt %s has been replaced by %s", id, app.Attempt().ID)
	case app.Attempt().State.Ended():
		return nil, refuse(Superseded, "attempt %s has ended: %s", id, app.Attempt().Diagnostics)
	case app.Attempt().State == pb.AttemptState_ATTEMPT_STATE_SCHEDULED:
		return nil, refuse(Conflict, "attempt %s has no container yet", id)
	}
	return app, nil
}
