package cgroup

import (
	"context"
	"sync"
	"time"

	"github.com/plyard/plyard/nm/internal/cgroup/proc"
)

// A session stands in for a cgroup. It enforces nothing, and finds its members in the process table.
type session struct {
	leader, keeper proc.ID
	leaderSeen     bool

	mu  sync.Mutex
	cpu time.Duration // The highest reading, since a member that ends can take its share along.
}

// Session returns the group to use where there are no cgroups: the session that leader leads, with
// its process groups, and the descendants of these and of keeper. Keeper is the leader's parent and
// no member. While it lives and adopts orphans, not even a daemon gets away.
func Session(leader, keeper proc.ID) Group {
	_, err := leader.Info()
	return &session{leader: leader, keeper: keeper, leaderSeen: err == nil}
}

// pick returns the members among all, zombies included.
func (s *session) pick(all []proc.Info) []proc.Info {
	// A session is known by its leader's pid, which may be a stranger's if the leader ended unseen.
	ours := s.leaderSeen
	children := map[int][]proc.Info{}
	for _, p := range all {
		children[p.Parent] = append(children[p.Parent], p)
		if p.PID == s.leader.PID && p.ID != s.leader {
			ours = false
		}
	}
	var members []proc.Info
	seen := map[int]bool{}
	var add func(...proc.Info)
	add = func(found ...proc.Info) {
		for _, p := range found {
			if !seen[p.PID] {
				seen[p.PID] = true
				members = append(members, p)
				add(children[p.PID]...)
			}
		}
	}
	for _, p := range all {
		if p.ID == s.keeper {
			add(children[p.PID]...)
		} else if ours && p.Session == s.leader.PID {
			add(p)
		}
	}
	return members
}

func (s *session) Members() ([]proc.ID, error) {
	all, err := proc.All()
	var members []proc.ID
	for _, p := range s.pick(all) {
		if !p.Ended {
			members = append(members, p.ID)
		}
	}
	return members, err
}

// Usage adds up the members. A page that several of them share counts once for each.
func (s *session) Usage() Usage {
	all, _ := proc.All() // With no table there is no member, and the figures are absent.
	var total proc.Use
	measured := false
	for _, p := range s.pick(all) {
		if use, err := p.Use(); err == nil {
			total.CPU += use.CPU + use.ChildrenCPU
			total.ResidentBytes += use.ResidentBytes
			measured = true
		}
	}
	if !measured {
		return Usage{}
	}
	if use, err := s.keeper.Use(); err == nil {
		total.CPU += use.ChildrenCPU
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.cpu = max(s.cpu, total.CPU)
	return Usage{CPU: new(s.cpu), MemoryBytes: &total.ResidentBytes}
}

// Kill goes through twice: a member that forks and ends while the table is read can hide its child
// from one reading.
func (s *session) Kill(ctx context.Context) error {
	if err := killMembers(ctx, s, func() {}); err != nil {
		return err
	}
	return killMembers(ctx, s, func() {})
}

func (*session) Resize(Limits) error { return nil }
func (*session) OutOfMemory() bool   { return false }
func (*session) Remove() error       { return nil }
