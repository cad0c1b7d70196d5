package runner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"time"

	"github.com/plyard/plyard/nm/internal/cgroup/proc"
	"github.com/plyard/plyard/nm/internal/record"
	"github.com/plyard/plyard/nm/internal/shim"
	"github.com/plyard/plyard/rpc/ids"
)

// What a Runner keeps in its folder.
const (
	lockFile      = "lock"
	treeFile      = "cgroups.json"
	containersDir = "containers"
	sparesDir     = "spares"
)

// killPatience bounds the wait for processes that SIGKILL does not end, as on a dead network mount.
const killPatience = 30 * time.Second

// Open takes over the folder and whatever an earlier Runner left there: it adopts the containers that
// still run, collects the exits of the others, and kills what belongs to no container.
//
// From then on the process inherits its orphaned descendants, and the Runner reaps them. Children
// started with os/exec are left to whoever started them.
func Open(config Config) (*Runner, error) {
	if err := config.resolve(); err != nil {
		return nil, err
	}
	if err := os.MkdirAll(filepath.Join(config.Dir, containersDir), 0o700); err != nil {
		return nil, err
	}
	r, err := lockFolder(config)
	if err != nil {
		return nil, err
	}
	if err := r.recover(); err != nil {
		r.cancel()
		return nil, errors.Join(err, r.lock.Unlock())
	}
	r.adoptOrphans()
	r.workers.Go(r.keepSpare)
	for _, c := range r.all() {
		if !isClosed(c.ended) {
			r.workers.Go(func() { r.watch(c) })
		}
	}
	return r, nil
}

func (c *Config) resolve() error {
	if c.Dir == "" || len(c.ShimCommand) == 0 {
		return fmt.Errorf("%w: a runner needs a folder and a shim command", ErrInvalid)
	}
	if c.MaxProcesses != 0 && (c.MaxProcesses < MinProcesses || c.MaxProcesses > maxProcesses) {
		return fmt.Errorf("%w: the process limit is %d, and must be from %d to %d, or 0 for none", ErrInvalid, c.MaxProcesses, MinProcesses, maxProcesses)
	}
	program, err := exec.LookPath(c.ShimCommand[0])
	if err != nil {
		return fmt.Errorf("find the shim: %w", err)
	}
	c.ShimCommand = slices.Clone(c.ShimCommand)
	if c.ShimCommand[0], err = filepath.Abs(program); err != nil {
		return err
	}
	c.Dir, err = filepath.Abs(c.Dir)
	return err
}

func lockFolder(config Config) (*Runner, error) {
	bootID, err := proc.BootID()
	if err != nil {
		return nil, fmt.Errorf("read the machine's boot id: %w", err)
	}
	lock, err := record.Lock(filepath.Join(config.Dir, lockFile))
	if errors.Is(err, record.ErrLocked) {
		return nil, fmt.Errorf("%s is in use by another NodeManager: stop that one, or choose another data folder", config.Dir)
	} else if err != nil {
		return nil, err
	}
	r := &Runner{
		config:     config,
		log:        cmp.Or(config.Logger, slog.New(slog.DiscardHandler)),
		lock:       lock,
		bootID:     bootID,
		containers: map[ids.Container]*container{},
		spares:     make(chan *shim.Spare),
		veterans:   make(chan *shim.Process),
	}
	r.ctx, r.cancel = context.WithCancel(context.Background())
	return r, nil
}

// Close lets go of the folder. Containers run on, for the next Open to adopt. If there is none, the
// Runner's cgroup is removed.
func (r *Runner) Close() error {
	r.mu.Lock()
	closed := r.ctx.Err() != nil
	r.cancel()
	r.mu.Unlock()
	if closed {
		return nil
	}
	r.workers.Wait()
	openRunners.Delete(r)
	var err error
	if len(r.unfinished()) == 0 {
		err = r.removeTree()
	}
	return errors.Join(err, r.lock.Unlock())
}

func (r *Runner) unfinished() []*container {
	return slices.DeleteFunc(r.all(), func(c *container) bool { return isClosed(c.ended) })
}
