package runner

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/plyard/plyard/nm/internal/cgroup/proc"
)

// Purge kills every container and shim that a stopped NodeManager left in dir, its Config.Dir, and
// removes their cgroups. The records stay, so the next Open reports the containers as ended. It does
// all that it can before it reports a damaged record. A folder that does not exist is no error.
func Purge(dir string) error {
	if _, err := os.Stat(filepath.Join(dir, containersDir)); errors.Is(err, os.ErrNotExist) {
		return nil
	}
	r, err := lockFolder(Config{Dir: dir})
	if err != nil {
		return err
	}
	err = errors.Join(r.loadTree(), r.loadContainers())
	defer time.AfterFunc(killPatience, r.cancel).Stop()
	defer r.cancel()
	for _, c := range r.unfinished() {
		r.workers.Go(func() { r.watch(c) })
		r.workers.Go(func() { r.purge(c) })
	}
	r.workers.Wait()
	for _, c := range r.unfinished() {
		err = errors.Join(err, fmt.Errorf("%s has not ended %v after SIGKILL", c.id, killPatience))
	}
	return errors.Join(err, r.removeTree(), awaitShims(r.ctx, r.all()), r.lock.Unlock())
}

// purge lets the shim live to record the task's end, and wakes it in case it is stopped.
func (r *Runner) purge(c *container) {
	if claim, _ := c.folder.Claim(); claim != nil { // The watcher reports a claim that cannot be read.
		_ = claim.Shim.Signal(syscall.SIGCONT) // It may be gone.
	}
	r.stop(c, time.Now(), false)
}

// awaitShims waits for the shims that have written their record and are on their way out.
func awaitShims(ctx context.Context, containers []*container) error {
	for _, c := range containers {
		if proc.Until(ctx, func() bool { return !c.folder.Busy() }) != nil {
			return fmt.Errorf("the shim of %s has not ended", c.id)
		}
	}
	return nil
}
