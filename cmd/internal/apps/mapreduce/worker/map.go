package worker

import (
	"bufio"
	"bytes"
	"errors"
	"io"

	"github.com/plyard/plyard/cmd/internal/apps/mapreduce/records"
	"github.com/plyard/plyard/cmd/internal/apps/mapreduce/wire"
	"github.com/plyard/plyard/rpc/shuffle"
)

func (t *task) mapSplit(p program, config records.Config) error {
	var consumed int64
	source, err := t.split.Open(t.ctx, t.store, func(n int) error {
		consumed += int64(n)
		t.update(func(status *wire.Report) { status.Progress = 0.8 * float64(consumed) / float64(t.split.Length) })
		return t.count(wire.MapInputBytes, int64(n))
	})
	if err != nil {
		return err
	}
	defer source.Close()
	text := &lineCounter{source: source, task: t}
	if t.writesPart() {
		return t.writePart(func(w *bufio.Writer) error { return streaming{t}.mapOnly(text, w) })
	}

	sorter := records.NewSorter(config, int(t.job.GetReducers()))
	emit, flush := t.counted(wire.MapOutputRecords, func(key, value []byte) error { return sorter.Add(p.partition(key), key, value) })
	defer flush()
	if err := p.mapText(text, emit); err != nil {
		return err
	}
	if err := sorter.Finish(); err != nil {
		return err
	}
	// The NodeManager may be restarting. If it stays away, this container is written off.
	for failures := 0; ; failures++ {
		if err := t.ship(sorter); !errors.Is(err, shuffle.ErrUnreachable) {
			return err
		}
		if err := pause(t.ctx, failures); err != nil {
			return err
		}
	}
}

// ship leaves the map's output with its node.
func (t *task) ship(sorter *records.Sorter) error {
	node, err := t.shuffle.Dial(t.shuffle.Node, t.shuffle.Address)
	if err != nil {
		return err
	}
	defer node.Close()
	return node.Write(t.ctx, wire.Output(t.master.job, t.run), int(t.job.GetReducers()), func(partition int, w io.Writer) error {
		return records.Ship(writerFunc(func(data []byte) error {
			t.update(func(*wire.Report) {})
			_, err := w.Write(data)
			return err
		}), sorter.Partition(partition))
	})
}

type lineCounter struct {
	source  io.Reader
	task    *task
	midLine bool
}

func (c *lineCounter) Read(p []byte) (int, error) {
	n, err := c.source.Read(p)
	ended := lines(p[:n])
	if n > 0 {
		c.midLine = p[n-1] != '\n'
	} else if c.midLine && errors.Is(err, io.EOF) {
		c.midLine, ended = false, 1
	}
	_ = c.task.count(wire.MapInputLines, ended) // The source stops by itself.
	return n, err
}

func lines(data []byte) int64 { return int64(bytes.Count(data, []byte("\n"))) }
