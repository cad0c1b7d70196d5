package local

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"syscall"
	"time"

	"github.com/plyard/plyard/nm"
	"github.com/plyard/plyard/rpc/auth"
)

const (
	// endPatience is how long a process gets to end after a signal.
	endPatience = 30 * time.Second
	// downGrace is how long Down lets a process tidy up, which none needs in order to recover.
	downGrace = 5 * time.Second
)

// Signal sends a signal to a process. The error matches [os.ErrProcessDone] if it does not run.
func (c *Cluster) Signal(name string, signal syscall.Signal) error {
	p, err := c.member(name)
	if err != nil {
		return err
	}
	if err := p.Last.signal(signal); err != nil {
		return fmt.Errorf("signal %s: %w", name, err)
	}
	return nil
}

// Kill sends SIGKILL to a process, if it runs, and waits for its end. A node's containers run on.
func (c *Cluster) Kill(name string) error { return c.endBy(name, syscall.SIGKILL) }

// Stop is Kill with SIGTERM, and thaws a frozen process so that it can obey.
func (c *Cluster) Stop(name string) error { return c.endBy(name, syscall.SIGTERM) }

func (c *Cluster) endBy(name string, signal syscall.Signal) error {
	p, err := c.member(name)
	if err != nil {
		return err
	}
	return p.endBy(signal, endPatience)
}

func (p *member) endBy(signal syscall.Signal, patience time.Duration) error {
	err := p.Last.signal(signal)
	if err == nil {
		_ = p.Last.signal(syscall.SIGCONT) // It may have ended already.
		err = p.Last.await(patience)
	}
	if err != nil && !errors.Is(err, os.ErrProcessDone) {
		return fmt.Errorf("stop %s: %w", p.Name, err)
	}
	return nil
}

// PowerOff does what the death of a machine would: it kills a process and its containers.
func (c *Cluster) PowerOff(name string) error {
	return c.holding(func(m *manifest) error {
		p, err := m.find(name)
		if err == nil {
			err = p.endBy(syscall.SIGKILL, endPatience)
		}
		if err != nil {
			return err
		}
		return c.endContainers(p)
	})
}

// Wipe is PowerOff with the loss of the machine's disk: it also deletes the data folder.
func (c *Cluster) Wipe(name string) error {
	if err := c.PowerOff(name); err != nil {
		return err
	}
	return removeAll(c.DataDir(name))
}

// Down stops every process and every container, and removes their cgroups. If all of that worked and
// purge is set, it deletes the cluster, and its folder too unless that holds anything else.
func (c *Cluster) Down(purge bool) error {
	if !purge {
		return c.holding(c.halt)
	}
	if err := c.holding(c.destroy); err != nil {
		return err
	}
	c.releasePorts()
	if info, err := os.Lstat(c.dir); err == nil && info.IsDir() {
		_ = os.Remove(c.dir) // It stays if it holds anything.
	}
	return nil
}

func (c *Cluster) halt(m *manifest) error {
	// No node purges while another runs: that one would start the lost tasks again.
	return errors.Join(end(m.Members), each(m.Members, c.endContainers))
}

func (c *Cluster) destroy(m *manifest) error {
	if err := c.halt(m); err != nil {
		return err
	}
	if err := removeAll(c.contents(m)...); err != nil {
		return err
	}
	return os.Remove(c.path(manifestFile)) // Last, so that a purge that is cut short can be repeated.
}

func end(members []*member) error {
	return each(members, func(p *member) error {
		if p.endBy(syscall.SIGTERM, downGrace) == nil {
			return nil
		}
		return p.endBy(syscall.SIGKILL, endPatience)
	})
}

func (c *Cluster) endContainers(p *member) error {
	if p.Role != auth.RoleNM {
		return nil
	}
	if err := nm.Purge(c.DataDir(p.Name)); err != nil {
		return fmt.Errorf("end the containers of %s: %w", p.Name, err)
	}
	return nil
}

// each does the work for all members at once.
func each(members []*member, work func(*member) error) error {
	errs := make([]error, len(members))
	var workers sync.WaitGroup
	for i, p := range members {
		workers.Go(func() { errs[i] = work(p) })
	}
	workers.Wait()
	return errors.Join(errs...)
}

// removeAll also removes folders that an archive or a task has made read-only.
func removeAll(paths ...string) (err error) {
	for _, root := range paths {
		_ = filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
			if err == nil && entry.IsDir() {
				_ = os.Chmod(path, 0o700) // RemoveAll reports what stays in the way.
			}
			return nil
		})
		err = errors.Join(err, os.RemoveAll(root))
	}
	return err
}
