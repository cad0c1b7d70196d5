package nm

import (
	"context"
	"errors"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

var errSilent = status.Error(codes.Unavailable, "the leader has fallen silent")

// A watchdog ends a stream that has gone silent. A frozen peer closes no connection.
type watchdog struct {
	ctx      context.Context
	cancel   context.CancelCauseFunc
	timer    *time.Timer
	patience time.Duration
}

// newWatchdog returns a context that ends when the watchdog has not been fed for patience.
func newWatchdog(ctx context.Context, patience time.Duration) (context.Context, *watchdog) {
	w := &watchdog{patience: patience}
	w.ctx, w.cancel = context.WithCancelCause(ctx)
	w.timer = time.AfterFunc(patience, func() { w.cancel(errSilent) })
	return w.ctx, w
}

func (w *watchdog) feed() { w.timer.Reset(w.patience) }

// stop ends the context.
func (w *watchdog) stop() {
	w.timer.Stop()
	w.cancel(nil)
}

// explain turns the error of a stream that the watchdog ended into one that has the stream opened again.
func (w *watchdog) explain(err error) error {
	if errors.Is(context.Cause(w.ctx), errSilent) {
		return errSilent
	}
	return err
}
