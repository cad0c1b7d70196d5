package records

import (
	"bufio"
	"cmp"
	"io"
	"os"
	"slices"
)

// widestMerge keeps a merge's reads long and its open files few.
const widestMerge = 64

// A spill is a file with one run for each partition.
type spill struct {
	path    string
	offsets []int64 // where each run begins, and then where the last ends
	largest int
}

func (s spill) size() int64 { return s.offsets[len(s.offsets)-1] }

// memory returns what reading the spill takes.
func (s spill) memory() int { return max(s.largest, bufferBytes) }

// A pile is the spills of one task.
type pile struct {
	Config
	partitions int
	spills     []spill
}

// A spillFile tells its pile's owner of each write.
type spillFile struct {
	file    *os.File
	spilled func(int) error
}

func (f spillFile) Write(data []byte) (int, error) {
	n, err := f.file.Write(data)
	return n, cmp.Or(err, f.spilled(n))
}

func (p *pile) create() (spillFile, error) {
	file, err := os.CreateTemp(p.Dir, "spill-")
	return spillFile{file, p.Spilled}, err
}

// spill adds a file of these runs.
func (p *pile) spill(run func(partition int) Stream) error {
	out, err := p.create()
	if err != nil {
		return err
	}
	defer out.file.Close()
	s, w := spill{path: out.file.Name(), offsets: []int64{0}}, bufio.NewWriterSize(out, bufferBytes)
	for partition := range p.partitions {
		size, largest, err := encode(w, p.folded(run(partition)))
		if err != nil {
			return err
		}
		s.offsets, s.largest = append(s.offsets, s.size()+size), max(s.largest, largest)
	}
	p.spills = append(p.spills, s)
	return cmp.Or(w.Flush(), out.file.Close())
}

// narrow merges the smallest spills until one merge can read all that are left.
func (p *pile) narrow() error {
	for {
		slices.SortFunc(p.spills, func(a, b spill) int { return cmp.Compare(a.size(), b.size()) })
		width, memory := 0, 0
		for _, s := range p.spills[:min(len(p.spills), widestMerge)] {
			if memory += s.memory(); memory > p.MemoryBytes && width >= 2 {
				break
			}
			width++
		}
		if width == len(p.spills) {
			return nil
		}
		// The last round merges only so many that the rest fit.
		width = min(width, max(len(p.spills)-width+1, 2))
		merged := p.spills[:width]
		p.spills = p.spills[width:]
		if err := p.spill(func(partition int) Stream { return read(merged, partition, nil) }); err != nil {
			return err
		}
		for _, s := range merged {
			if err := os.Remove(s.path); err != nil {
				return err
			}
		}
	}
}

// read merges one partition of some spills with runs that are in memory.
func read(spills []spill, partition int, held [][]byte) Stream {
	return func(emit Emit) error {
		var runs []*cursor
		for _, run := range held {
			runs = append(runs, &cursor{unread: run})
		}
		for _, s := range spills {
			offset, size := s.offsets[partition], s.offsets[partition+1]-s.offsets[partition]
			if size == 0 {
				continue
			}
			file, err := os.Open(s.path)
			if err != nil {
				return err
			}
			defer file.Close()
			if end, err := file.Seek(0, io.SeekEnd); err != nil || end < s.size() {
				return cmp.Or(err, errBroken)
			}
			runs = append(runs, &cursor{buffer: make([]byte, min(size, int64(s.memory()))), source: io.NewSectionReader(file, offset, size)})
		}
		return merge(runs, emit)
	}
}
