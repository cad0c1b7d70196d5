package worker

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"io"

	"github.com/plyard/plyard/cmd/internal/apps/mapreduce/records"
)

// streaming speaks Hadoop Streaming's line protocol with the job's commands.
type streaming struct{ *task }

func (s streaming) separator() string { return cmp.Or(s.job.GetStreaming().GetSeparator(), "\t") }

func (s streaming) mapText(text io.Reader, emit records.Emit) error {
	mapTo := func(emit records.Emit) error {
		return s.pipe("mapper", s.job.GetStreaming().GetMapper(), feedLines(text), s.parse("mapper", s.separator(), s.job.GetStreaming().GetKeyFields(), emit))
	}
	if s.job.GetStreaming().GetCombiner() == "" {
		return mapTo(emit)
	}
	// What the combiner writes is sorted and partitioned anew, so it may write its keys in any order.
	// Like a reducer, it has a tab after the key. Only a key whose fields are cut by tabs holds more.
	keyFields := uint32(1)
	if s.separator() == "\t" {
		keyFields = s.job.GetStreaming().GetKeyFields()
	}
	buffer := records.NewBuffer(s.memory().sorting / 2)
	combine := func() error {
		defer buffer.Reset()
		buffer.Sort()
		return s.pipe("combiner", s.job.GetStreaming().GetCombiner(), feedRecords(buffer.Partition(0), "\t"), s.parse("combiner", "\t", keyFields, emit))
	}
	err := mapTo(func(key, value []byte) error {
		for !buffer.Add(0, key, value) {
			if err := combine(); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil || buffer.Len() == 0 {
		return err
	}
	return combine()
}

// mapOnly is the map of a job without reducers.
func (s streaming) mapOnly(text io.Reader, w *bufio.Writer) error {
	return s.pipe("mapper", s.job.GetStreaming().GetMapper(), feedLines(text), copyTo(w))
}

func (s streaming) partition(key []byte) int {
	if n := s.job.GetStreaming().GetPartitionFields(); n > 0 {
		key, _ = cutFields(key, []byte(s.separator()), n)
	}
	return s.scatter(key)
}

func (streaming) fold() records.Fold { return nil }

func (s streaming) reduceRecords(in records.Stream, w *bufio.Writer) error {
	if reducer := s.job.GetStreaming().GetReducer(); reducer != "" {
		return s.pipe("reducer", reducer, feedRecords(in, "\t"), copyTo(w))
	}
	return in(func(key, value []byte) error {
		if len(value) == 0 {
			return writeLine(w, key, "", nil)
		}
		return writeLine(w, key, s.separator(), value)
	})
}

// parse makes a record of each line that a command writes.
func (s streaming) parse(role, between string, keyFields uint32, emit records.Emit) func(io.Reader) error {
	separator, keyFields := []byte(between), max(keyFields, 1)
	return func(output io.Reader) error {
		return s.scan(output, bufio.ScanLines, "a line from the "+role, func(line []byte) error { return emit(cutFields(line, separator, keyFields)) })
	}
}

// cutFields cuts a line after n fields. A line that has no more is all key.
func cutFields(line, separator []byte, n uint32) (key, value []byte) {
	rest := line
	for range n {
		var found bool
		if _, rest, found = bytes.Cut(rest, separator); !found {
			return line, nil
		}
	}
	return line[:len(line)-len(rest)-len(separator)], rest
}

// feedLines ends each line with a plain newline. It holds no whole line, so one may have any length.
func feedLines(text io.Reader) func(*bufio.Writer) error {
	return func(w *bufio.Writer) error {
		r := bufio.NewReaderSize(text, bufferBytes)
		for midLine := false; ; {
			piece, more, err := r.ReadLine()
			switch {
			case errors.Is(err, io.EOF) && !midLine:
				return nil
			case err != nil && !errors.Is(err, io.EOF):
				return err
			case more:
				_, err = w.Write(piece)
			default:
				err = writeLine(w, piece, "", nil)
			}
			if midLine = more; err != nil {
				return err
			}
		}
	}
}

func feedRecords(in records.Stream, separator string) func(*bufio.Writer) error {
	return func(w *bufio.Writer) error {
		return in(func(key, value []byte) error { return writeLine(w, key, separator, value) })
	}
}

func copyTo(w *bufio.Writer) func(io.Reader) error {
	return func(output io.Reader) error {
		_, err := io.Copy(w, output)
		return err
	}
}
