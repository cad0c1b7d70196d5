// Package term is one stretch of leadership: the right to read the state linearizably and to change
// it. Everything that only a leader may do takes a Term, and ends with its context.
package term

import (
	"context"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/plyard/plyard/fsm"
	"github.com/plyard/plyard/fsm/statev1"
	"github.com/plyard/plyard/rm/internal/machine"
	"github.com/plyard/plyard/rm/presence"
	"github.com/plyard/plyard/rm/replica"
	"github.com/plyard/plyard/rm/survey"
	"github.com/plyard/plyard/rpc/ids"
)

// A Term is this replica's leadership in one Raft term.
type Term struct {
	*machine.Machine
	// Heard is what the leader knows beside the state.
	Heard *presence.Book
	// Survey is the cluster as people search it.
	Survey survey.Survey

	log    *replica.Replica[error]
	number uint64
	wall   func() time.Time
	began  time.Time
	clock  time.Duration // the cluster's, when the term began
}

// New begins a term, once the machine has applied everything from earlier ones.
func New(log *replica.Replica[error], m *machine.Machine, number uint64, wall func() time.Time) *Term {
	clock := m.Clock()
	return &Term{Machine: m, Heard: presence.New(), log: log, number: number, wall: wall, began: time.Now(), clock: clock}
}

// Leadership returns the term's place among the cluster's leaders.
func (t *Term) Leadership() ids.Leadership {
	return ids.Leadership{Epoch: t.State().Epoch(), Term: t.number}
}

// Began returns when the term began.
func (t *Term) Began() time.Time { return t.began }

// Now reads both clocks. The cluster's follows this machine's monotonic clock, which does not jump.
func (t *Term) Now() fsm.Moment {
	return fsm.NewMoment(t.wall(), t.clock+time.Since(t.began))
}

// Read returns a state that holds everything committed before the call.
func (t *Term) Read(ctx context.Context) (*fsm.State, error) {
	if err := t.log.Confirm(ctx); err != nil {
		return nil, err
	}
	return t.State(), nil
}

// Find asks a question whose answer may be a little old, as long as it is no refusal. A leader that
// was replaced unawares would refuse what its successor knows, so a refusal is asked again after Read.
func Find[T any](ctx context.Context, ask func(*fsm.State) (T, error)) (T, error) {
	t := Of(ctx)
	answer, err := ask(t.State())
	if err == nil {
		return answer, nil
	}
	state, err := t.Read(ctx)
	if err != nil {
		return answer, err
	}
	return ask(state)
}

// Stamp gives a command this term, the time and the cluster version.
func (t *Term) Stamp(cmd *statev1.Command) *statev1.Command {
	cmd.Term, cmd.At, cmd.Version = t.number, t.Now().Proto(), t.State().Version()
	if cmd.GetVersion() == 0 {
		cmd.Version = fsm.Version // A new cluster starts at its first replica's version.
	}
	return cmd
}

// Propose commits a command and returns a state that holds it. The error is an *fsm.Refusal, or one
// of package replica's.
func (t *Term) Propose(ctx context.Context, cmd *statev1.Command) (*fsm.State, error) {
	data, err := proto.Marshal(t.Stamp(cmd))
	if err != nil {
		return nil, err
	}
	refusal, err := t.log.Propose(ctx, data)
	if err != nil {
		return nil, err
	}
	return t.State(), refusal
}

// AwaitContainer returns the first state in which a container has ended, is gone, or is as wanted.
func (t *Term) AwaitContainer(ctx context.Context, id ids.Container, wanted func(*fsm.Container) bool) (*fsm.State, error) {
	changes := t.WatchContainer(id)
	defer changes.Close()
	for {
		state := t.State()
		if c := state.Container(id); c == nil || !c.Live() || wanted(c) {
			return state, nil
		}
		if err := changes.Wait(ctx); err != nil {
			return nil, err
		}
	}
}

type contextKey struct{}

// With returns a context that carries t.
func With(ctx context.Context, t *Term) context.Context {
	return context.WithValue(ctx, contextKey{}, t)
}

// Of returns the term under which a call to one of the leader's services was let in. The call's
// context ends with it.
func Of(ctx context.Context) *Term { return ctx.Value(contextKey{}).(*Term) }
