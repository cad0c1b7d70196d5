package runner

import (
	"context"
	"path/filepath"
	"sync"
	"time"

	"github.com/plyard/plyard/nm/internal/shim"
	"github.com/plyard/plyard/rpc/wait"
)

// sparePause keeps the making of a spare out of the way of the container that used the last.
const sparePause = 100 * time.Millisecond

// veteranPatience covers the time in which a busy cluster grants a container's room again.
const veteranPatience = 2 * time.Second

// keepSpare has one shim waiting, so that a container on a quiet node need not wait for one to start.
func (r *Runner) keepSpare() {
	for wait.For(r.ctx, sparePause) {
		// Without a spare, a start makes its own, and reports what goes wrong.
		if spare, err := r.newSpare(); err != nil || !r.offer(spare) {
			wait.For(r.ctx, retryPause)
		}
	}
}

// offer reports whether a spare was taken before it died or the Runner closed.
func (r *Runner) offer(spare *shim.Spare) (taken bool) {
	var watcher sync.WaitGroup
	defer watcher.Wait()
	lives, end := context.WithCancel(r.ctx)
	defer end()
	watcher.Go(func() { _ = spare.Wait(lives); end() })
	select {
	case r.spares <- spare:
		return true
	case <-lives.Done():
		spare.Dismiss()
		return false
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
	var veteran *shim.Process
	select {
	case veteran = <-r.veterans:
	default:
	}
	return shim.NewSpare(r.config.ShimCommand, filepath.Join(r.config.Dir, sparesDir), veteran)
}

// retire ends the shim of a container that has ended, unless the next one comes soon.
func (r *Runner) retire(veteran *shim.Process) {
	if veteran.Free() {
		select {
		case r.veterans <- veteran:
			return
		case <-time.After(veteranPatience):
		case <-r.ctx.Done():
		}
	}
	veteran.Dismiss()
}
