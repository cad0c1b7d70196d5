// Package worker runs the tasks of a MapReduce job, one after another, in a container that the job's
// master has started. It is not API.
//
// A worker outlives any master. It runs on while there is none, and holds a result until one has
// committed it.
package worker

import (
	"context"
	"log"
	"os"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/plyard/plyard/cmd/internal/apps/mapreduce/wire"
	"github.com/plyard/plyard/rpc/ids"
	"github.com/plyard/plyard/rpc/plyardv1"
	"github.com/plyard/plyard/rpc/shuffle"
	"github.com/plyard/plyard/rpc/storage"
)

const (
	reportEvery = time.Second
	// gcPercent is low because the heap is a few large slices without pointers, which cost nothing to collect.
	gcPercent = 40
)

type worker struct {
	master  *master
	shuffle shuffle.Config
	store   *storage.Client
	log     *log.Logger

	setup wire.Setup
	job   *plyardv1.MapReduceJob // nil until a master has sent the setup
	task  *task
}

// Main runs a worker until its container is stopped. It returns nil only when it leaves a part for
// the cluster to keep.
func Main(ctx context.Context) error {
	master, err := newMaster(os.Getenv(wire.EnvJob), os.Getenv(wire.EnvSecret))
	if err != nil {
		return err
	}
	config, err := storage.FromEnv(os.Getenv)
	if err != nil {
		return err
	}
	w := &worker{master: master, shuffle: shuffle.FromEnv(), store: storage.New(config), log: log.New(os.Stderr, "", log.LstdFlags|log.LUTC)}
	for {
		report := w.task.report()
		report.Worker, report.NeedsSetup = ids.Container(os.Getenv(plyardv1.EnvContainerID)), w.job == nil
		order, err := call[wire.Order](ctx, master, "sync", report)
		if err != nil {
			return err
		}
		if order.Leave {
			return w.leave(report.Run)
		}
		if err := w.obey(ctx, report.Run, order); err != nil {
			return err
		}
		if w.task != nil { // Without one, it is the master that waits before it answers.
			select {
			case <-w.task.done:
			case <-time.After(reportEvery):
			}
		}
	}
}

func (w *worker) obey(ctx context.Context, current wire.Run, order wire.Order) error {
	if order.Setup != nil {
		w.setup, w.job = *order.Setup, &plyardv1.MapReduceJob{}
		if err := proto.Unmarshal(order.Setup.Job, w.job); err != nil {
			return err
		}
		debug.SetGCPercent(gcPercent)
		debug.SetMemoryLimit(int64(w.memory().heap))
	}
	if order.Run == current {
		return nil
	}
	if w.task != nil {
		w.task.stop()
		if order.Discard && w.task.writesPart() {
			_ = w.store.Remove(ctx, w.draft(current)) // It goes with its folder in any case.
		}
		w.task = nil
		runtime.GC() // The next task uses the same memory, not more.
	}
	if order.Run != (wire.Run{}) {
		w.task = w.begin(ctx, order.Run, order.Split)
	}
	return nil
}

// draft returns where a run writes its part.
func (w *worker) draft(run wire.Run) string {
	setup := w.setup
	if setup.Drafts == "" {
		setup.Drafts = "plyard-drafts"
	}
	return setup.Draft(run)
}

func (w *worker) leave(run wire.Run) error {
	if err := os.MkdirAll(wire.Kept, 0o777); err != nil {
		return err
	}
	return os.Rename(w.draft(run), filepath.Join(wire.Kept, w.setup.Part(run.Task)))
}

// A budget divides a container's memory, in bytes.
type budget struct {
	heap    int // at which the collector works hard; the rest is for the program itself, file cache and a job's commands
	sorting int
	record  int // the longest line or word; a merge holds two, and the key before them
}

func (w *worker) memory() budget {
	total := int(min(w.job.GetResources().GetMemoryMib(), 4<<10) << 20)
	if w.job.GetStreaming() != nil {
		return budget{heap: total / 3, sorting: total / 8, record: total / 16}
	}
	return budget{heap: total / 2, sorting: total / 4, record: total / 8}
}
