// Package duties is what a leader does unasked: it schedules, judges who is alive, keeps time and samples use.
// Each is a thin loop that feeds a pure function and proposes what comes out.
package duties

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/plyard/plyard/fsm"
	"github.com/plyard/plyard/fsm/statev1"
	"github.com/plyard/plyard/rm/internal/term"
	"github.com/plyard/plyard/rm/liveness"
	"github.com/plyard/plyard/rm/scheduler"
)

// Config holds a leader's settings.
type Config struct {
	Scheduler scheduler.Scheduler
	Timeouts  liveness.Timeouts
	// What is kept of applications that have ended.
	KeepApps      int
	KeepFor       time.Duration
	KeepFileBytes int64
	Logger        *slog.Logger
}

type leader struct {
	Config
	*term.Term
}

// Run carries out the duties until ctx ends or a command cannot be committed.
func Run(ctx context.Context, t *term.Term, config Config) error {
	l := leader{config, t}
	loops, ctx := errgroup.WithContext(ctx)
	loops.Go(func() error { return l.schedule(ctx) })
	loops.Go(func() error { return l.judge(ctx) })
	loops.Go(func() error { return l.keepTime(ctx) })
	loops.Go(func() error { return l.sample(ctx) })
	return loops.Wait()
}

// decide commits a decision, unless the state has outrun it.
func (l leader) decide(ctx context.Context, cmd *statev1.Command) error {
	_, err := l.Propose(ctx, cmd)
	return unlessOutrun(err)
}

// unlessOutrun drops the refusal of a decision that the state has outrun: the next look corrects it.
func unlessOutrun(err error) error {
	if refusal, ok := errors.AsType[*fsm.Refusal](err); ok && refusal.Kind != fsm.Stale {
		return nil
	}
	return err
}
