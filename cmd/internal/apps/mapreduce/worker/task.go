package worker

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"os"
	"sync"
	"time"

	"github.com/plyard/plyard/cmd/internal/apps/mapreduce/input"
	"github.com/plyard/plyard/cmd/internal/apps/mapreduce/records"
	"github.com/plyard/plyard/cmd/internal/apps/mapreduce/wire"
)

const bufferBytes = 64 << 10

// A task is one run of a map or a reducer.
type task struct {
	*worker
	master master // its own
	ctx    context.Context
	cancel context.CancelFunc
	done   chan struct{}
	run    wire.Run
	split  *input.Split // nil for a reducer

	mu       sync.Mutex
	status   wire.Report
	counters map[string]int64
	tail     []string // of the command that has last written an error
	own      int      // how many of the counters are the job's own
}

func (w *worker) begin(ctx context.Context, run wire.Run, split *input.Split) *task {
	t := &task{worker: w, master: *w.master, done: make(chan struct{}), run: run, split: split, status: wire.Report{Run: run}, counters: map[string]int64{}}
	t.ctx, t.cancel = context.WithCancel(ctx)
	go func() {
		defer close(t.done)
		work, clock, what := t.reduce, wire.ReduceMilliseconds, w.setup.Name(run.Task)
		if split != nil {
			work, clock, what = t.mapSplit, wire.MapMilliseconds, what+" ("+split.String()+")"
		}
		w.log.Printf("%s begins its run %d", what, run.Number)
		began := time.Now()
		err := t.inScratch(work)
		_ = t.count(clock, time.Since(began).Milliseconds()) // A stopped run's result is not read.
		result := &wire.Result{Counters: t.counters}
		if err != nil {
			result = &wire.Result{Error: err.Error()}
			if t.ctx.Err() == nil {
				w.log.Printf("%s failed: %v", what, err)
			}
		}
		t.update(func(status *wire.Report) { status.Result = result })
	}()
	return t
}

func (t *task) inScratch(work func(program, records.Config) error) error {
	dir, err := os.MkdirTemp("", "spills-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	p := programOf(t)
	return work(p, records.Config{
		Dir: dir, MemoryBytes: t.memory().sorting, Fold: p.fold(),
		Spilled: func(bytes int) error { return t.count(wire.SpilledBytes, int64(bytes)) },
	})
}

func (t *task) stop() {
	t.cancel()
	<-t.done
}

// report is empty for no task.
func (t *task) report() wire.Report {
	if t == nil {
		return wire.Report{}
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	report := t.status
	if len(t.tail) > 0 {
		report.Said = quote(t.tail)
	}
	return report
}

// update changes the next report, and shows that the task lives.
func (t *task) update(change func(*wire.Report)) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.status.Pulse++
	change(&t.status)
}

// count adds to a counter. It is called all through the work, and so also tells that to stop.
func (t *task) count(name string, n int64) error {
	t.update(func(*wire.Report) { t.counters[name] += n })
	return t.ctx.Err()
}

// counted passes records on to emit, and counts them in batches. The caller defers flush.
func (t *task) counted(name string, emit records.Emit) (_ records.Emit, flush func()) {
	var n int64
	counting := func(key, value []byte) error {
		if n++; n == 4096 {
			if n = 0; t.count(name, 4096) != nil {
				return t.ctx.Err()
			}
		}
		return emit(key, value)
	}
	return counting, func() { _ = t.count(name, n) }
}

func (t *task) writesPart() bool { return t.split == nil || t.job.GetReducers() == 0 }

// writePart makes the run's draft of what write gives, with a newline after its last line.
func (t *task) writePart(write func(*bufio.Writer) error) error {
	draft, err := t.store.Create(t.ctx, t.draft(t.run))
	if err != nil {
		return err
	}
	defer draft.Abort()
	var midLine bool
	w := bufio.NewWriterSize(writerFunc(func(data []byte) error {
		midLine = data[len(data)-1] != '\n'
		_, err := draft.Write(data)
		return cmp.Or(err, t.count(wire.OutputBytes, int64(len(data))), t.count(wire.OutputLines, lines(data)))
	}), bufferBytes)
	if err := cmp.Or(write(w), w.Flush()); err != nil {
		return err
	}
	if midLine {
		if err := errors.Join(w.WriteByte('\n'), w.Flush()); err != nil {
			return err
		}
	}
	return draft.Commit()
}

type writerFunc func([]byte) error

func (f writerFunc) Write(data []byte) (int, error) {
	if len(data) == 0 {
		return 0, nil
	}
	if err := f(data); err != nil {
		return 0, err
	}
	return len(data), nil
}
