package replica

import (
	"context"
	"fmt"
	"slices"

	"github.com/hashicorp/raft"
)

// A Member is a replica as the cluster's configuration lists it.
type Member struct {
	ID      ID     `json:"id"`
	Address string `json:"address"`
	Voter   bool   `json:"voter"`
}

// Members returns the latest configuration that this replica knows, committed or not.
// It is empty on a replica that is waiting to be added.
func (r *Replica[R]) Members() []Member { return latestMembers(r.raft) }

// AddNonvoter starts replicating to a replica. For a member it only updates the address.
// A replica that replaces another at the same address is added after that one's removal.
func (r *Replica[R]) AddNonvoter(ctx context.Context, id ID, address string) error {
	if !id.valid() {
		return fmt.Errorf("%q is not a replica id, which is %d hexadecimal digits", id, idLength)
	}
	if err := checkAddress(address); err != nil {
		return err
	}
	return r.reconfigure(ctx, func(t *tenure, members []Member) error {
		for _, m := range members {
			if m.Address == address && m.ID != id {
				return fmt.Errorf("address %s belongs to replica %s: remove that replica first", address, m.ID)
			}
		}
		return r.submit(ctx, t, func() raft.Future {
			return r.raft.AddNonvoter(raft.ServerID(id), raft.ServerAddress(address), 0, 0)
		}, nil)
	})
}

// Promote waits until a member has caught up and then makes it a voter. Counting it any earlier
// could hold up every commit.
func (r *Replica[R]) Promote(ctx context.Context, id ID) error {
	t := r.roles.tenure()
	if t == nil {
		return ErrNotLeader
	}
	if m, ok := findMember(r.Members(), id); ok && !m.Voter {
		if _, err := r.awaitCurrent(ctx, t, []ID{id}); err != nil {
			return fmt.Errorf("wait for replica %s at %s to catch up: %w", id, m.Address, err)
		}
	}
	return r.reconfigure(ctx, func(t *tenure, members []Member) error {
		m, ok := findMember(members, id)
		if !ok {
			return fmt.Errorf("replica %s is %w", id, ErrNotMember)
		}
		return r.submit(ctx, t, func() raft.Future {
			return r.raft.AddVoter(raft.ServerID(id), raft.ServerAddress(m.Address), 0, 0)
		}, nil)
	})
}

// Remove takes a replica out of the cluster; one that is not in it is no error. It refuses if the
// remaining voters have no quorum in reach, because a removal counts from the moment it is
// appended and could then be neither committed nor undone. A leader that removes itself steps down.
func (r *Replica[R]) Remove(ctx context.Context, id ID) error {
	return r.reconfigure(ctx, func(t *tenure, members []Member) error {
		rest := slices.DeleteFunc(members, func(m Member) bool { return m.ID == id })
		if len(voters(rest, "")) == 0 {
			return fmt.Errorf("cannot remove replica %s: it is the only voter", id)
		}
		asking, cancel := context.WithTimeoutCause(ctx, r.cfg.answerLimit(),
			fmt.Errorf("cannot remove replica %s: too few of the other voters answer; remove or restart those that are down first", id))
		defer cancel()
		asking, release := t.bound(asking)
		defer release()
		followers, round := &r.transport.followers, r.startRound()
		if err := followers.replied.await(asking, func() bool { return followers.answered(rest, r.id, t.term, round) }); err != nil {
			return err
		}
		return r.submit(ctx, t, func() raft.Future { return r.raft.RemoveServer(raft.ServerID(id), 0, 0) }, nil)
	})
}

// reconfigure runs one change at a time, so that what it checks still holds when it acts.
func (r *Replica[R]) reconfigure(ctx context.Context, change func(*tenure, []Member) error) error {
	if err := r.reconfiguring.Acquire(ctx, 1); err != nil {
		return err
	}
	defer r.reconfiguring.Release(1)
	t := r.roles.tenure()
	if t == nil {
		return ErrNotLeader
	}
	return change(t, r.Members())
}

func findMember(members []Member, id ID) (Member, bool) {
	if i := slices.IndexFunc(members, func(m Member) bool { return m.ID == id }); i >= 0 {
		return members[i], true
	}
	return Member{}, false
}

func latestMembers(r *raft.Raft) []Member { return membersOf(r.GetConfiguration().Configuration()) }

func membersOf(c raft.Configuration) []Member {
	members := make([]Member, len(c.Servers))
	for i, s := range c.Servers {
		members[i] = Member{ID(s.ID), string(s.Address), s.Suffrage == raft.Voter}
	}
	return members
}

func configurationOf(members []Member) (c raft.Configuration) {
	for _, m := range members {
		server := raft.Server{Suffrage: raft.Nonvoter, ID: raft.ServerID(m.ID), Address: raft.ServerAddress(m.Address)}
		if m.Voter {
			server.Suffrage = raft.Voter
		}
		c.Servers = append(c.Servers, server)
	}
	return c
}
