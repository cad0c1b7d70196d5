package records

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
)

var errBroken = errors.New("a run of sorted records is damaged")

// A cursor is a place in a run.
type cursor struct {
	key, value []byte
	unread     []byte
	// Both are nil for a run in memory. The buffer has room for the run's largest record.
	buffer []byte
	source io.Reader
}

// next reports false at the end of the run.
func (c *cursor) next() (bool, error) {
	for !c.take() {
		if c.source == nil {
			if len(c.unread) > 0 {
				return false, errBroken
			}
			return false, nil
		}
		kept := copy(c.buffer, c.unread)
		n, err := io.ReadFull(c.source, c.buffer[kept:])
		if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || n == 0 && err == nil {
			c.source = nil
		} else if err != nil {
			return false, err
		}
		c.unread = c.buffer[:kept+n]
	}
	return true, nil
}

// take moves on to the next record, if all of it has been read.
func (c *cursor) take() bool {
	keySize, n := binary.Uvarint(c.unread)
	if n <= 0 {
		return false
	}
	valueSize, m := binary.Uvarint(c.unread[n:])
	if m <= 0 {
		return false
	}
	rest := c.unread[n+m:]
	if keySize > uint64(len(rest)) || valueSize > uint64(len(rest))-keySize {
		return false
	}
	c.key, c.value, c.unread = rest[:keySize], rest[keySize:keySize+valueSize], rest[keySize+valueSize:]
	return true
}

// merge emits the records of all runs in order.
func merge(runs []*cursor, emit Emit) error {
	var heap []*cursor
	for _, c := range runs {
		if more, err := c.next(); err != nil {
			return err
		} else if more {
			heap = append(heap, c)
		}
	}
	for i := len(heap)/2 - 1; i >= 0; i-- {
		sink(heap, i)
	}
	for len(heap) > 0 {
		if err := emit(heap[0].key, heap[0].value); err != nil {
			return err
		}
		if more, err := heap[0].next(); err != nil {
			return err
		} else if !more {
			heap[0], heap = heap[len(heap)-1], heap[:len(heap)-1]
		}
		sink(heap, 0)
	}
	return nil
}

// sink is container/heap's, without its two calls through an interface for each comparison.
func sink(heap []*cursor, i int) {
	for child := 2*i + 1; child < len(heap); i, child = child, 2*child+1 {
		if child+1 < len(heap) && bytes.Compare(heap[child+1].key, heap[child].key) < 0 {
			child++
		}
		if bytes.Compare(heap[i].key, heap[child].key) <= 0 {
			return
		}
		heap[i], heap[child] = heap[child], heap[i]
	}
}
