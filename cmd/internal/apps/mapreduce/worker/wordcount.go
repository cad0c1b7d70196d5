package worker

import (
	"bufio"
	"encoding/binary"
	"io"
	"strconv"

	"github.com/plyard/plyard/cmd/internal/apps/mapreduce/records"
)

var isSpace = [256]bool{' ': true, '\t': true, '\n': true, '\v': true, '\f': true, '\r': true}

// wordCount's values are counts, as varints.
type wordCount struct{ *task }

// mapText adds words up as they come, so that it sorts each word once and not each of its uses.
func (c wordCount) mapText(text io.Reader, emit records.Emit) error {
	counts := newTally(c.memory().sorting/2, emit)
	err := c.scan(text, wholeWords, "a word", func(chunk []byte) error {
		for i := 0; i < len(chunk); i++ {
			if isSpace[chunk[i]] {
				continue
			}
			start := i
			for i < len(chunk) && !isSpace[chunk[i]] {
				i++
			}
			if err := counts.add(chunk[start:i]); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return err
	}
	return counts.drain()
}

// wholeWords cuts after the last white space, so a line may have any length.
func wholeWords(data []byte, atEOF bool) (advance int, chunk []byte, _ error) {
	end := len(data)
	for !atEOF && end > 0 && !isSpace[data[end-1]] {
		end--
	}
	if end == 0 {
		return 0, nil, nil
	}
	return end, data[:end], nil
}

func (c wordCount) partition(key []byte) int { return c.scatter(key) }

func (wordCount) fold() records.Fold {
	return func(total, value []byte) []byte {
		a, _ := binary.Uvarint(total)
		b, _ := binary.Uvarint(value)
		return binary.AppendUvarint(total[:0], a+b)
	}
}

func (wordCount) reduceRecords(in records.Stream, w *bufio.Writer) error {
	var digits []byte
	return in(func(word, value []byte) error {
		count, _ := binary.Uvarint(value)
		digits = strconv.AppendUint(digits[:0], count, 10)
		return writeLine(w, word, "\t", digits)
	})
}
