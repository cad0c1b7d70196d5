package runner

import (
	"path/filepath"
	"time"

	"github.com/plyard/plyard/nm/internal/shim"
	"github.com/plyard/plyard/rpc/wait"
)

// sparePause keeps the making of a spare out of the way of the container that used the last.
const sparePause = 100 * time.Millisecond

// keepSpare has one shim waiting, so that a container on a quiet node need not wait for one to start.
func (r *Runner) keepSpare() {
	for wait.For(r.ctx, sparePause) {
		spare, err := r.newSpare()
		if err != nil {
			wait.For(r.ctx, retryPause) // A start makes its own meanwhile, and reports what goes wrong.
			continue
		}
		select {
		case r.spares <- spare:
		case <-r.ctx.Done():
			spare.Dismiss()
		}
	}
}

func (r *Runner) takeSpare() (*shim.Spare, error) {
	select {
	case spare := <-r.spares:
		if !spare.Dead() {
			return spare, nil
		}
		spare.Dismiss()
	default:
	}
	return r.newSpare()
}

func (r *Runner) newSpare() (*shim.Spare, error) {
	return shim.NewSpare(r.config.ShimCommand, filepath.Join(r.config.Dir, sparesDir))
}
