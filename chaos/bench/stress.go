package bench

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/plyard/plyard/chaos/bench/probe"
	"github.com/plyard/plyard/chaos/local"
)

const (
	spinnersPerCore = 4
	// bytesPerSync is how much is written between two syncs.
	bytesPerSync = 64 << 20
)

// Stress keeps every core and the cluster's disk busy for a while, and runs one job after another.
// Nothing is killed, so every election and every lost node is a false alarm.
func Stress(ctx context.Context, s Setup, duration time.Duration) (*Report, error) {
	return s.run(ctx, local.Options{}, func(b *testbed, r *Report) error {
		before, err := b.leader(ctx)
		if err != nil {
			return err
		}
		runs, began := &Timing{Name: "run", What: "run -- true, under the load", measure: timed(b.runTrue)}, time.Now()
		r.Timings = []*Timing{runs}
		err = b.underLoad(ctx, r, func(ctx context.Context) (err error) {
			for more := true; more; more = err == nil && time.Since(began) < duration {
				err = cmp.Or(within(ctx, trialPatience, "run a job", runs.try), pause(ctx, leastRest))
			}
			return err
		})
		if err != nil {
			return err
		}
		after, err := b.leader(ctx)
		if err != nil {
			return err
		}
		// Terms count also the elections that nobody won.
		return b.addFalseAlarms(ctx, r, int(after.Term-before.Term))
	})
}

func (b *testbed) underLoad(ctx context.Context, r *Report, work func(context.Context) error) error {
	spinners, written := spinnersPerCore*runtime.NumCPU(), int64(0)
	loads, working := errgroup.WithContext(ctx)
	busy, relent := context.WithCancel(working)
	for range spinners {
		loads.Go(func() error { return b.spin(busy) })
	}
	loads.Go(func() (err error) {
		written, err = scribble(busy, filepath.Join(b.dir, "noise"))
		return err
	})
	loads.Go(func() error {
		defer relent()
		return work(working)
	})
	err := loads.Wait()
	r.add("spinners", "Spinning processes", float64(spinners))
	r.add("writtenMib", "MiB written and synced", float64(written>>20))
	return err
}

// spin keeps a core busy until ctx ends. A kernel may share the cores among sessions first, so a
// spinner has one of its own, as each daemon has.
func (b *testbed) spin(ctx context.Context) error {
	spinner := exec.CommandContext(ctx, b.Binary, probe.SpinCommand)
	spinner.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	// It ends with its input, and so with this process, however that dies.
	if _, err := spinner.StdinPipe(); err != nil {
		return err
	}
	if err := complete(ctx, spinner, (*exec.Cmd).Start); ctx.Err() == nil {
		return errors.Join(errors.New("a spinner did not last, so the load was not whole"), err)
	}
	return nil
}

// scribble writes one file over and over, and syncs it each time.
func scribble(ctx context.Context, path string) (written int64, err error) {
	file, err := os.Create(path)
	if err != nil {
		return 0, err
	}
	defer file.Close()
	noise := make([]byte, bytesPerSync)
	rand.Read(noise)
	for more := true; more; more = err == nil && ctx.Err() == nil {
		_, err = file.WriteAt(noise, 0)
		err = cmp.Or(err, file.Sync())
		written += bytesPerSync
	}
	return written, err
}
