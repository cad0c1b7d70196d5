package runner

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/plyard/plyard/nm/internal/cgroup/proc"
	"github.com/plyard/plyard/nm/internal/shim"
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
		r.workers.Go(func() { r.stop(c, time.Now(), false) }) // Its shim lives to record the end.
	}
	r.workers.Wait()
	for _, c := range r.unfinished() {
		err = errors.Join(err, fmt.Errorf("%s has not ended %v after SIGKILL", c.id, killPatience))
	}
	return errors.Join(err, r.removeTree(), r.awaitShims(), r.removeSpares(), r.lock.Unlock())
}

// awaitShims waits for the shims to end. One that has let go of its folder may not have seen yet that its
// NodeManager is gone.
func (r *Runner) awaitShims() error {
	for _, c := range r.all() {
		claim, _ := c.folder.Claim() // One that cannot be read has been reported.
		if claim == nil || c.earlierBoot {
			continue
		} else if claim.Cgroup != nil && !maps.Equal(claim.Cgroup, r.tree.Child(string(c.id))) {
			continue // The folder is a copy, and the shim may go on serving the original.
		}
		ended := func() bool {
			_ = claim.Shim.Signal(syscall.SIGCONT) // It may be frozen at any moment, or gone.
			return claim.Shim.Ended()
		}
		if proc.Until(r.ctx, ended) != nil {
			return fmt.Errorf("the shim of %s has not ended", c.id)
		}
	}
	return nil
}

// removeSpares first waits for their shims, which are on no record but hold their locks to the end.
func (r *Runner) removeSpares() error {
	dir := filepath.Join(r.config.Dir, sparesDir)
	spares, _ := os.ReadDir(dir) // There may never have been one.
	for _, spare := range spares {
		folder := shim.Folder(filepath.Join(dir, spare.Name()))
		if proc.Until(r.ctx, func() bool { return !folder.Busy() }) != nil {
			return fmt.Errorf("the spare shim in %s has not ended", folder)
		}
	}
	return os.RemoveAll(dir)
}
