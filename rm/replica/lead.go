package replica

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/hashicorp/raft"

	"github.com/plyard/plyard/rpc/wait"
)

// Lead calls serve each time this replica becomes the leader, once the machine has applied all that
// earlier leaders committed. Serve's context ends the moment the leadership does, and Lead waits for
// serve to return before it goes on. Lead returns when ctx ends or the replica closes.
//
// If serve returns early, Lead hands over to another replica. If none can take over, or if the only
// voter's disk recovers from a stall, serve is called again with the same term.
func (r *Replica[R]) Lead(ctx context.Context, serve func(ctx context.Context, term uint64) error) {
	for ctx.Err() == nil && r.ctx.Err() == nil {
		changed := r.roles.changed.next()
		if t := r.roles.tenure(); t != nil {
			r.serveTenure(ctx, t, serve)
			continue
		}
		select {
		case <-changed:
		case <-ctx.Done():
		case <-r.ctx.Done():
		}
	}
}

func (r *Replica[R]) serveTenure(caller context.Context, t *tenure, serve func(context.Context, uint64) error) {
	// As a child of the tenure's, this context has ended before raft acts in another role.
	ctx, cancel := context.WithCancel(t.ctx)
	defer cancel()
	defer context.AfterFunc(caller, cancel)()

	err := r.submit(ctx, t, func() raft.Future { return r.raft.Barrier(0) }, nil)
	if err == nil {
		if last := r.lastLed.Load(); last != nil {
			r.cfg.Observer.TookOver(time.Since(*last))
		}
		serving, stop := context.WithCancel(ctx)
		err = serve(serving, t.term)
		stop()
		r.noteLeader()
	}
	if ctx.Err() != nil || caller.Err() != nil {
		return
	}
	r.cfg.Logger.Error("cannot serve as leader; handing over", "term", t.term, "error", err)
	if r.Transfer(ctx, "") != nil {
		wait.For(ctx, r.cfg.ElectionTimeout)
	}
}

// Transfer hands the leadership to a voter, or to any that is fit if to is empty. It returns once
// this replica follows the new leader.
func (r *Replica[R]) Transfer(ctx context.Context, to ID) error {
	t := r.roles.tenure()
	if t == nil {
		return ErrNotLeader
	}
	if to == r.id {
		return nil
	}
	heir, err := r.chooseHeir(ctx, t, to)
	if err != nil {
		return err
	}
	err = r.submit(ctx, t, func() raft.Future {
		return r.raft.LeadershipTransferToServer(raft.ServerID(heir.ID), raft.ServerAddress(heir.Address))
	}, nil)
	if t.ctx.Err() == nil && err != nil {
		return fmt.Errorf("hand over to replica %s: %w", heir.ID, err)
	}
	// Raft reports success as soon as it stops leading, whoever comes next.
	ctx, cancel := context.WithTimeout(ctx, r.cfg.stallLimit())
	defer cancel()
	var leader ID
	if err := r.roles.changed.await(ctx, func() bool { leader = r.Status().Leader; return leader != "" }); err != nil {
		return fmt.Errorf("hand over to replica %s: no leader has emerged: %w", heir.ID, err)
	}
	if leader == r.id || to != "" && leader != to {
		return fmt.Errorf("hand over to replica %s: replica %s won the election; try again", heir.ID, leader)
	}
	return nil
}

// chooseHeir returns a voter that answers now and holds all that was committed at the call. Raft's
// own choice may be a dead replica, and it takes no proposals while it tries one.
func (r *Replica[R]) chooseHeir(ctx context.Context, t *tenure, wanted ID) (Member, error) {
	members := r.Members()
	candidates := voters(members, r.id)
	if wanted != "" {
		switch m, ok := findMember(members, wanted); {
		case !ok:
			return Member{}, fmt.Errorf("replica %s is %w", wanted, ErrNotMember)
		case !m.Voter:
			return Member{}, fmt.Errorf("replica %s cannot lead: it is not a voter", wanted)
		}
		candidates = []ID{wanted}
	}
	if len(candidates) == 0 {
		return Member{}, errors.New("cannot hand over: this replica is the only voter")
	}
	ctx, cancel := context.WithTimeoutCause(ctx, r.cfg.answerLimit(),
		fmt.Errorf("cannot hand over: none of the replicas %v is reachable and up to date", candidates))
	defer cancel()
	id, err := r.awaitCurrent(ctx, t, candidates)
	heir, _ := findMember(members, id)
	return heir, err
}

// awaitCurrent returns the first candidate to answer afresh while holding all committed so far.
func (r *Replica[R]) awaitCurrent(ctx context.Context, t *tenure, candidates []ID) (found ID, err error) {
	ctx, release := t.bound(ctx)
	defer release()
	followers := &r.transport.followers
	committed, round := max(r.raft.CommitIndex(), 1), r.startRound()
	err = followers.replied.await(ctx, func() bool {
		for _, id := range candidates {
			if f := followers.get(id, t.term); f.round >= round && f.match >= committed {
				found = id
				return true
			}
		}
		return false
	})
	return found, err
}
