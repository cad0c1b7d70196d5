package input

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/plyard/plyard/rpc/storage"
)

const (
	samples        = 256 // places in the input
	sampleBytes    = 16 << 10
	linesPerSample = 256
	boundBytes     = 64
	samplers       = 8
)

// Sample sets Bounds so that the partitions of a sort get about as many lines each. Any bounds give
// a right result, but the lines that share their first 64 bytes all go to one partition.
func (p *Plan) Sample(ctx context.Context, store *storage.Client, partitions int) error {
	if partitions < 2 || len(p.Files) == 0 {
		return nil
	}
	places := p.places()
	found := make([][][]byte, len(places))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(samplers)
	for i, place := range places {
		group.Go(func() (err error) {
			if found[i], err = place.firstLines(ctx, store); err != nil {
				return fmt.Errorf("%s: %w", place.File.Path, err)
			}
			return nil
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	lines := slices.Concat(found...)
	slices.SortFunc(lines, bytes.Compare)
	for i := 1; i < partitions && len(lines) > 0; i++ {
		p.Bounds = append(p.Bounds, lines[i*len(lines)/partitions])
	}
	return nil
}

// places returns splits that are spread evenly over the input's bytes.
func (p *Plan) places() (places []Split) {
	var total, next int64
	for _, f := range p.Files {
		total += f.Size
	}
	step := total/samples + 1
	for i := range p.Files {
		f := &p.Files[i]
		for ; next < f.Size; next += step {
			if f.compressed() {
				places = append(places, Split{f, 0, f.Size})
			} else {
				places = append(places, Split{f, next, min(step, sampleBytes, f.Size-next)})
			}
		}
		next -= f.Size
	}
	return places
}

func (s Split) firstLines(ctx context.Context, store *storage.Client) (lines [][]byte, err error) {
	text, err := s.Open(ctx, store, func(int) error { return ctx.Err() })
	if err != nil {
		return nil, err
	}
	defer text.Close()
	data := make([]byte, sampleBytes)
	n, err := text.Read(data)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	for line := range bytes.Lines(data[:n]) {
		line = bytes.TrimRight(line, "\r\n")
		if lines = append(lines, bytes.Clone(line[:min(len(line), boundBytes)])); len(lines) == linesPerSample {
			break
		}
	}
	return lines, nil
}
