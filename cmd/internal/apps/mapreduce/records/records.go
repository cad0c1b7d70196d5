// Package records sorts and merges keys with their values in bounded memory. It owns the format in
// which they are spilled and shuffled, and knows nothing of clusters. It is not API.
//
// A run is records in the order of their keys' bytes: each is the lengths of its key and value as
// varints, then both. A run that is shuffled, unless empty, ends with the size of its largest record
// in four bytes, from which a reader knows what memory merging it takes.
package records

import (
	"bufio"
	"encoding/binary"
	"io"
)

const (
	bufferBytes  = 64 << 10
	headerBytes  = 2 * binary.MaxVarintLen32
	trailerBytes = 4
)

// Emit takes a record, whose bytes last only until it returns.
type Emit func(key, value []byte) error

// A Stream gives its records to emit, and stops at the first error.
type Stream func(emit Emit) error

// A Fold adds one value of a key to the total of its others, in whose bytes it may work.
type Fold func(total, value []byte) []byte

// Config says where and how records are sorted.
type Config struct {
	// Dir takes what does not fit in memory. Its owner removes it.
	Dir string
	// MemoryBytes bounds the records that are held at once, unless one, or two that are merged, need more.
	MemoryBytes int
	// Fold, if set, leaves one record of each key.
	Fold Fold
	// Spilled is told of each write to Dir. An error stops the work.
	Spilled func(bytes int) error
}

// folded leaves one record of each key in a sorted stream.
func (c Config) folded(in Stream) Stream {
	if c.Fold == nil {
		return in
	}
	return func(emit Emit) error {
		var last, total []byte
		begun := false
		err := in(func(key, value []byte) (err error) {
			if begun && string(key) == string(last) {
				total = c.Fold(total, value)
				return nil
			}
			if begun {
				err = emit(last, total)
			}
			begun, last, total = true, append(last[:0], key...), append(total[:0], value...)
			return err
		})
		if err != nil || !begun {
			return err
		}
		return emit(last, total)
	}
}

// encode writes a run, and returns its size and that of its largest record.
func encode(w *bufio.Writer, in Stream) (size int64, largest int, err error) {
	header := make([]byte, 0, headerBytes)
	err = in(func(key, value []byte) error {
		header = binary.AppendUvarint(binary.AppendUvarint(header[:0], uint64(len(key))), uint64(len(value)))
		n := len(header) + len(key) + len(value)
		size, largest = size+int64(n), max(largest, n)
		_, _ = w.Write(header) // The error stays, and the last write returns it.
		_, _ = w.Write(key)
		_, err := w.Write(value)
		return err
	})
	return size, largest, err
}

// Ship writes a sorted stream for an [Inbox].
func Ship(w io.Writer, in Stream) error {
	buffered := bufio.NewWriter(w)
	size, largest, err := encode(buffered, in)
	if err != nil || size == 0 {
		return err
	}
	_, _ = buffered.Write(binary.BigEndian.AppendUint32(nil, uint32(largest)))
	return buffered.Flush()
}
