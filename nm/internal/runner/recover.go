package runner

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/plyard/plyard/chaos/crashpoint"
	"github.com/plyard/plyard/nm/internal/record"
	"github.com/plyard/plyard/nm/internal/shim"
	"github.com/plyard/plyard/rpc/ids"
)

// discardedSuffix marks a container's folder as forgotten, in one step, before it is emptied.
const discardedSuffix = ".discarded"

// recover reads every record before it kills anything, so a damaged one costs no other container.
func (r *Runner) recover() error {
	if err := r.loadTree(); err != nil {
		return err
	}
	if err := r.loadContainers(); err != nil {
		return err
	}
	_ = os.RemoveAll(filepath.Join(r.config.Dir, sparesDir)) // Their shims have ended with the last NodeManager.
	return r.prepareTree()
}

// loadContainers loads all that it can, and reports the rest.
func (r *Runner) loadContainers() error {
	dir := filepath.Join(r.config.Dir, containersDir)
	entries, err := os.ReadDir(dir)
	for _, e := range entries {
		switch {
		case strings.HasSuffix(e.Name(), discardedSuffix):
			err = errors.Join(err, os.RemoveAll(filepath.Join(dir, e.Name())))
		case isContainerID(e.Name()):
			c := r.newContainer(ids.Container(e.Name()))
			err = errors.Join(err, explain(r.load(c), c.folder))
		}
	}
	return err
}

func (r *Runner) load(c *container) error {
	busy := c.folder.Busy() // Asked first: if nobody is at work, what is read next is final.
	claim, err := c.folder.Claim()
	if err != nil {
		return err
	}
	exit, err := c.folder.Exit()
	if err != nil {
		return err
	}
	if claim != nil {
		c.command, c.earlierBoot = claim.Command, claim.BootID != r.bootID
	}
	switch {
	case exit != nil:
	case claim == nil && !busy:
		return discard(c.folder) // Nothing came of this start, so the next one may go ahead.
	case c.earlierBoot:
		// The pids in its records mean nothing now, and are not even looked at.
		exit = new(r.record(c, shim.Failure(Rebooted, "the machine restarted while it ran")))
	default:
		if err := c.noteStart(); err != nil {
			return err
		}
	}
	if exit != nil {
		c.exit = *exit
		close(c.ended)
	}
	r.containers[c.id] = c
	return nil
}

// explain adds the way out to the error about a record that cannot be understood.
func explain(err error, folder shim.Folder) error {
	if errors.Is(err, record.ErrUnreadable) {
		return fmt.Errorf("%w; to give up that one container, delete the folder %s and start the NodeManager again", err, folder)
	}
	return err
}

func discard(folder shim.Folder) error {
	trash := string(folder) + discardedSuffix
	if err := os.RemoveAll(trash); err != nil {
		return err
	}
	if err := os.Rename(string(folder), trash); err != nil && !errors.Is(err, os.ErrNotExist) {
		return err
	}
	crashpoint.Reach("nm.remove.renamed")
	_ = os.RemoveAll(trash) // The container is forgotten, and the next Open tries again.
	return nil
}
