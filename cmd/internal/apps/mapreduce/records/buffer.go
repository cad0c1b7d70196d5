package records

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"slices"
	"sort"
)

// A Buffer sorts as many records as fit in its memory. It holds no pointer to any of them, so it
// costs the collector nothing.
type Buffer struct {
	data    []byte
	entries []entry

	maxData, maxEntries int
}

type entry struct {
	head                                 uint64 // The key's first bytes, which settle most comparisons.
	partition, offset, keySize, dataSize uint32
}

const entryBytes = 24

// NewBuffer returns an empty buffer, which grows up to memoryBytes.
func NewBuffer(memoryBytes int) *Buffer {
	return &Buffer{maxData: memoryBytes / 5 * 3, maxEntries: max(memoryBytes/5*2/entryBytes, 1)}
}

// Add copies a record, or reports false if there is no room. An empty buffer takes any.
func (b *Buffer) Add(partition int, key, value []byte) bool {
	size := len(key) + len(value)
	if len(b.entries) > 0 && (len(b.entries) == b.maxEntries || len(b.data)+size > b.maxData) {
		return false
	}
	var head [8]byte
	copy(head[:], key)
	e := entry{binary.BigEndian.Uint64(head[:]), uint32(partition), uint32(len(b.data)), uint32(len(key)), uint32(size)}
	b.entries = append(grow(b.entries, 1, b.maxEntries), e)
	b.data = append(append(grow(b.data, size, b.maxData), key...), value...)
	return true
}

// grow makes room for more elements, and no more than most unless they need it.
func grow[E any](s []E, more, most int) []E {
	if len(s)+more <= cap(s) {
		return s
	}
	return append(make([]E, 0, max(len(s)+more, min(4*cap(s), most))), s...)
}

// Len returns the number of records.
func (b *Buffer) Len() int { return len(b.entries) }

// Reset empties the buffer.
func (b *Buffer) Reset() { b.data, b.entries = b.data[:0], b.entries[:0] }

// Sort orders the records by partition and key.
func (b *Buffer) Sort() {
	slices.SortFunc(b.entries, func(x, y entry) int {
		switch {
		case x.partition != y.partition:
			return cmp.Compare(x.partition, y.partition)
		case x.head != y.head:
			return cmp.Compare(x.head, y.head)
		default:
			return bytes.Compare(b.data[x.offset:x.offset+x.keySize], b.data[y.offset:y.offset+y.keySize])
		}
	})
}

// Partition returns one partition of a sorted buffer.
func (b *Buffer) Partition(partition int) Stream {
	return func(emit Emit) error {
		i := sort.Search(len(b.entries), func(i int) bool { return int(b.entries[i].partition) >= partition })
		for ; i < len(b.entries) && int(b.entries[i].partition) == partition; i++ {
			e := b.entries[i]
			record := b.data[e.offset : e.offset+e.dataSize]
			if err := emit(record[:e.keySize], record[e.keySize:]); err != nil {
				return err
			}
		}
		return nil
	}
}
