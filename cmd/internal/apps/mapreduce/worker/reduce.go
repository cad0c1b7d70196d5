package worker

import (
	"bufio"
	"errors"
	"io"
	"maps"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/plyard/plyard/cmd/internal/apps/mapreduce/records"
	"github.com/plyard/plyard/cmd/internal/apps/mapreduce/wire"
	"github.com/plyard/plyard/rpc/ids"
	"github.com/plyard/plyard/rpc/shuffle"
)

const (
	mapsPerQuery = 8192
	nodesAtOnce  = 4
)

func (t *task) reduce(p program, config records.Config) error {
	f := &fetcher{task: t, inbox: records.NewInbox(config), fetched: make([]bool, t.setup.Maps), failing: map[ids.Node]time.Time{}}
	if err := f.fetchAll(); err != nil {
		return err
	}
	return t.writePart(func(w *bufio.Writer) error {
		return p.reduceRecords(func(emit records.Emit) error {
			var seen, told int64
			emit, flush := t.counted(wire.ReduceInputRecords, emit)
			defer flush()
			return f.inbox.Merge(func(key, value []byte) error {
				if seen += int64(len(key) + len(value) + 2); seen-told > bufferBytes {
					told = seen
					t.update(func(status *wire.Report) { status.Progress = 0.5 + min(0.5, 0.5*float64(seen)/float64(f.bytes)) })
				}
				return emit(key, value)
			})
		}, w)
	})
}

// A fetcher brings a reducer its partition of every map's output, each exactly once. It never gives
// up on one: it tells the master of its troubles, and the master decides what is lost.
type fetcher struct {
	*task
	inbox *records.Inbox

	mu      sync.Mutex
	fetched []bool // by map
	have    int
	bytes   int64
	lost    []wire.Run
	failing map[ids.Node]time.Time // since when each has been out of reach
}

func (f *fetcher) fetchAll() error {
	for idle := 0; f.have < len(f.fetched); idle++ {
		var missing []int
		for task, fetched := range f.fetched {
			if !fetched {
				missing = append(missing, task)
			}
		}
		needed := map[ids.Node]bool{}
		for page := range slices.Chunk(missing, mapsPerQuery) {
			if err := f.fetchSome(page, needed); err != nil {
				return err
			}
		}
		maps.DeleteFunc(f.failing, func(node ids.Node, _ time.Time) bool { return !needed[node] })
		stalled := len(f.fetched)-f.have == len(missing)
		f.update(func(status *wire.Report) { status.Stalled = stalled })
		if !stalled {
			idle = -1
		} else if err := pause(f.ctx, idle); err != nil {
			return err
		}
	}
	return nil
}

// fetchSome notes in needed the nodes that it was sent to.
func (f *fetcher) fetchSome(tasks []int, needed map[ids.Node]bool) error {
	query := wire.Query{Maps: tasks, Lost: f.lost, Unreachable: map[ids.Node]time.Duration{}}
	for node, since := range f.failing {
		query.Unreachable[node] = time.Since(since)
	}
	sources, err := call[wire.Sources](f.ctx, &f.master, "sources", query)
	if err != nil {
		return err
	}
	f.lost = nil
	var group errgroup.Group
	group.SetLimit(nodesAtOnce)
	for i := range sources.Nodes {
		// Each reducer begins with another node.
		source := sources.Nodes[(i+f.run.Task)%len(sources.Nodes)]
		needed[source.Node] = true
		group.Go(func() error { return f.fetchFrom(source) })
	}
	return group.Wait()
}

func (f *fetcher) fetchFrom(source wire.Source) error {
	node, err := f.shuffle.Dial(source.Node, source.Address)
	if err != nil {
		return err
	}
	defer node.Close()
	for _, output := range source.Outputs {
		var size int64
		err := f.inbox.Receive(func(open func(int64) (io.Writer, error)) error {
			return node.Read(f.ctx, wire.Output(f.master.job, output), f.run.Task-f.setup.Maps, func(n int64) (io.Writer, error) {
				size = n
				return open(n)
			})
		})
		f.note(source.Node, output, size, err)
		switch {
		case errors.Is(err, shuffle.ErrUnreachable):
			return nil
		case err != nil && !errors.Is(err, shuffle.ErrLost):
			return err
		}
	}
	return nil
}

func (f *fetcher) note(node ids.Node, output wire.Run, size int64, err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if errors.Is(err, shuffle.ErrUnreachable) {
		if _, known := f.failing[node]; !known {
			f.failing[node] = time.Now()
			f.log.Printf("still trying to fetch the output of map %d: %v", output.Task, err)
		}
		return
	}
	delete(f.failing, node)
	if errors.Is(err, shuffle.ErrLost) {
		f.lost = append(f.lost, output)
		f.log.Printf("map %d: %v", output.Task, err)
	} else if err == nil {
		f.fetched[output.Task] = true
		f.have, f.bytes = f.have+1, f.bytes+size
		f.update(func(status *wire.Report) {
			status.Progress, status.Stalled = 0.5*float64(f.have)/float64(len(f.fetched)), false
			f.counters[wire.ShuffledBytes] += size
		})
	}
}
