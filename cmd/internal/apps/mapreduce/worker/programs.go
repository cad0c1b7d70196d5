package worker

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"sort"

	"github.com/plyard/plyard/cmd/internal/apps/mapreduce/records"
	"github.com/plyard/plyard/rpc/plyardv1"
	"github.com/plyard/plyard/rpc/resources"
)

// A program is what makes a job the kind that it is.
type program interface {
	mapText(text io.Reader, emit records.Emit) error
	partition(key []byte) int
	// fold is nil unless a key's values can be added up wherever they meet.
	fold() records.Fold
	reduceRecords(in records.Stream, w *bufio.Writer) error
}

func programOf(t *task) program {
	switch t.job.GetProgram().(type) {
	case *plyardv1.MapReduceJob_WordCount:
		return wordCount{t}
	case *plyardv1.MapReduceJob_Sort:
		return lineSort{t}
	default:
		return streaming{t}
	}
}

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// scatter must give the same partition on every machine and in every release.
func (t *task) scatter(key []byte) int {
	if t.job.GetReducers() == 1 {
		return 0
	}
	return int(crc32.Checksum(key, castagnoli) % t.job.GetReducers())
}

// scan gives take the pieces that split cuts a text into. what names such a piece for people.
func (t *task) scan(text io.Reader, split bufio.SplitFunc, what string, take func([]byte) error) error {
	scanner, longest := bufio.NewScanner(text), t.memory().record
	scanner.Buffer(make([]byte, bufferBytes), longest+len("\r\n"))
	scanner.Split(split)
	for scanner.Scan() {
		if err := take(scanner.Bytes()); err != nil {
			return err
		}
	}
	if errors.Is(scanner.Err(), bufio.ErrTooLong) {
		return fmt.Errorf("%s is longer than %s, the most that a task of %s can sort: give the job more memory",
			what, resources.FormatMiB(int64(longest>>20)), resources.FormatMiB(t.job.GetResources().GetMemoryMib()))
	}
	return scanner.Err()
}

// lineSort makes each line a key, and gives each reducer a range of them.
type lineSort struct{ *task }

func (s lineSort) mapText(text io.Reader, emit records.Emit) error {
	return s.scan(text, bufio.ScanLines, "a line", func(line []byte) error { return emit(line, nil) })
}

func (s lineSort) partition(key []byte) int {
	bounds := s.setup.Bounds
	return sort.Search(len(bounds), func(i int) bool { return bytes.Compare(key, bounds[i]) < 0 })
}

func (lineSort) fold() records.Fold { return nil }

func (lineSort) reduceRecords(in records.Stream, w *bufio.Writer) error {
	return in(func(key, _ []byte) error { return writeLine(w, key, "", nil) })
}

func writeLine(w *bufio.Writer, key []byte, separator string, value []byte) error {
	_, _ = w.Write(key) // The error stays, and the last write returns it.
	_, _ = w.WriteString(separator)
	_, _ = w.Write(value)
	return w.WriteByte('\n')
}
