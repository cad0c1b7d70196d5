package bench

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"os"
	"path/filepath"
	"runtime"
	"time"

	"golang.org/x/sync/errgroup"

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
	// Each spinner is to be a thread that the kernel has to share the cores with.
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(spinners + 1))
	loads, working := errgroup.WithContext(ctx)
	busy, relent := context.WithCancel(working)
	for range spinners {
		loads.Go(func() error { spin(busy); return nil })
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
	r.add("spinners", "Spinning threads", float64(spinners))
	r.add("writtenMib", "MiB written and synced", float64(written>>20))
	return err
}

func spin(ctx context.Context) {
	for sum := sha256.Sum256(nil); ctx.Err() == nil; {
		sum = sha256.Sum256(sum[:])
	}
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
