package cli

import (
	"context"
	"errors"
	"fmt"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/plyard/plyard/rpc/ids"
	"github.com/plyard/plyard/rpc/plyardv1"
)

// quietKill is how long a kill may take before the user is told what the command waits for.
const quietKill = 500 * time.Millisecond

// killFor kills the job because of an interrupt.
func (l *launch) killFor(ctx context.Context, id ids.App, interrupt syscall.Signal) error {
	return exitBy(interrupt, fmt.Errorf("interrupted: %s", l.kill(ctx, id, "its client received "+unix.SignalName(interrupt))))
}

// abandon ends a launch that cannot go on. Like any program in a pipeline, a job whose output has
// nowhere to go is killed; one that the command has merely lost sight of runs on.
func (l *launch) abandon(ctx context.Context, id ids.App, err error) error {
	switch {
	case !errors.As(err, new(printError)):
		return fmt.Errorf(`cannot follow %s: %w; it may still run: see "plyard app status %[1]s"`, id, err)
	case errors.Is(err, syscall.EPIPE):
		return exitBy(syscall.SIGPIPE, fmt.Errorf("the output was closed: %s", l.kill(ctx, id, "its client's output was closed")))
	default:
		return fmt.Errorf("%w: %s", err, l.kill(ctx, id, "its client could not write its output"))
	}
}

// kill returns a sentence that says what became of the job.
func (l *launch) kill(ctx context.Context, id ids.App, reason string) string {
	slow := time.AfterFunc(quietKill, func() { l.noticef("killing %s; interrupt again to leave now", id) })
	defer slow.Stop()
	var app *plyardv1.Application
	again, err := l.interrupts.await(inBackground(func() (err error) {
		app, err = l.Kill(ctx, id, reason)
		return err
	}))
	switch {
	case again != 0:
		return fmt.Sprintf(`%s may still run: end it with "plyard app kill %[1]s"`, id)
	case err != nil:
		return fmt.Sprintf(`%s may still run (%v): end it with "plyard app kill %[1]s"`, id, err)
	case app.GetState() == plyardv1.ApplicationState_APPLICATION_STATE_KILLED:
		if l.tidy != nil {
			l.tidy(ctx, app)
		}
		return fmt.Sprintf("%s was killed", id)
	default:
		return fmt.Sprintf("%s had already ended", id)
	}
}
