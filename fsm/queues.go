package fsm

import (
	"iter"
	"strings"
	"time"

	"github.com/plyard/plyard/rpc/ids"
	"github.com/plyard/plyard/rpc/limits"
	pb "github.com/plyard/plyard/rpc/plyardv1"
)

// The queues that every cluster starts with. Only root is there for ever.
const (
	RootQueue    ids.Queue = "root"
	DefaultQueue ids.Queue = "root.default"
)

// A Queue is a share of the cluster.
type Queue struct {
	Path ids.Queue
	Spec *pb.Queue
	// OnDemand says that it was made from its parent's template.
	OnDemand bool
	// Draining says that it was removed while in use. It takes no new work, and goes when it is empty.
	Draining bool

	expires time.Duration // when one that was made on demand goes if it is empty then, or 0
}

// Leaf reports whether q holds applications rather than queues.
func (q *Queue) Leaf() bool { return !q.Spec.GetParent() }

// Configured reports whether q is in the configuration that was last applied.
func (q *Queue) Configured() bool { return !q.OnDemand && !q.Draining }

// Scheduling returns the settings that belong to no one queue.
func (s *State) Scheduling() *pb.Scheduling { return s.scheduling }

// QueueRevision rises whenever a queue comes or goes, or any setting changes.
func (s *State) QueueRevision() uint64 { return s.queueRevision }

// Queue returns a queue by its full path.
func (s *State) Queue(path ids.Queue) *Queue { return s.queues.get(path) }

// Queues ranges over the queues by path, so over each after its parent.
func (s *State) Queues() iter.Seq[*Queue] { return values(s.queues.all()) }

// Children ranges over the queues directly below one, by name.
func (s *State) Children(path ids.Queue) iter.Seq[*Queue] {
	return lookUp(s.queues, keys(under(s.children, path)))
}

// QueueLoad returns what the applications in and below a queue hold.
func (s *State) QueueLoad(path ids.Queue) Load { return s.queueLoads.get(path) }

// QueueApps returns how many applications in and below a queue have not ended.
func (s *State) QueueApps(path ids.Queue) int64 { return s.queueApps.get(path) }

// UserApps returns how many of a user's applications in a leaf have not ended.
func (s *State) UserApps(leaf ids.Queue, user ids.User) int64 {
	return s.userApps.get(pairOf(leaf, user))
}

// QueueConfig returns the configuration that was last applied.
func (s *State) QueueConfig() *pb.QueueConfig {
	config := &pb.QueueConfig{Scheduling: s.scheduling}
	for q := range s.Queues() {
		if q.Configured() {
			config.Queues = append(config.Queues, q.Spec)
		}
	}
	return config
}

// FindQueue returns the queue that a user means by a full path, a path without "root.", or a last
// part that is unique. No name means the default queue.
func (s *State) FindQueue(name string) (ids.Queue, error) {
	if name = strings.TrimSpace(name); name == "" {
		name = DefaultQueue.Name()
	}
	for _, path := range []ids.Queue{ids.Queue(name), RootQueue.Child(name)} {
		if s.queues.has(path) {
			return path, nil
		}
	}
	const mostListed = 50
	var leaves, matches []string
	for path, q := range s.queues.all() {
		if len(leaves) < mostListed && q.Leaf() && !q.Draining {
			leaves = append(leaves, string(path))
		} else if len(leaves) == mostListed {
			leaves = append(leaves, "…")
		}
		if path.Name() == name {
			matches = append(matches, string(path))
		}
	}
	switch {
	case len(matches) == 1:
		return ids.Queue(matches[0]), nil
	case len(matches) > 1:
		return "", refuse(Invalid, "queue %q could be any of %s: give its path", name, limits.Diagnostics(strings.Join(matches, ", ")))
	case len(leaves) == 0:
		return "", refuse(NotFound, "there is no queue %q", name)
	}
	return "", refuse(NotFound, "there is no queue %q; the queues are %s", name, limits.Diagnostics(strings.Join(leaves, ", ")))
}
