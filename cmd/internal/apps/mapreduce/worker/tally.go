package worker

import (
	"encoding/binary"
	"hash/maphash"
	"math/bits"
	"math/rand/v2"

	"github.com/plyard/plyard/cmd/internal/apps/mapreduce/records"
)

const (
	headBytes  = 8
	slotBytes  = 24
	firstSlots = 1 << 10
)

// A tally counts words in bounded memory, and emits them all when it is full. Unlike a Go map it
// allocates nothing for a word, and finds most with one read of memory.
type tally struct {
	slots []slot // a power of two, at most half of them used
	used  int
	text  []byte // the words

	maxSlots, maxText int
	seed              maphash.Seed
	salt              uint64
	emit              records.Emit
}

type slot struct {
	head         uint64 // The word's first bytes. With its size, they are all of most words.
	count        uint64 // 0 in a free slot.
	offset, size uint32
}

func newTally(memoryBytes int, emit records.Emit) *tally {
	return &tally{
		slots: make([]slot, firstSlots), maxSlots: memoryBytes / 4 * 3 / slotBytes, maxText: memoryBytes / 4,
		seed: maphash.MakeSeed(), salt: rand.Uint64(), emit: emit,
	}
}

func (t *tally) add(word []byte) error {
	s, head := t.find(word)
	if s.count > 0 {
		s.count++
		return nil
	}
	switch crowded := 2*t.used == len(t.slots); {
	case len(word) > t.maxText:
		return t.emit(word, []byte{1})
	case len(t.text)+len(word) > t.maxText, crowded && 2*len(t.slots) > t.maxSlots:
		if err := t.drain(); err != nil {
			return err
		}
		s, _ = t.find(word)
	case crowded:
		t.grow()
		s, _ = t.find(word)
	}
	*s = slot{head, 1, uint32(len(t.text)), uint32(len(word))}
	t.used, t.text = t.used+1, append(t.text, word...)
	return nil
}

// find returns a word's slot, or the free one where it belongs.
func (t *tally) find(word []byte) (_ *slot, head uint64) {
	if cap(word) >= headBytes { // Reading past the word's end and masking is faster than copying.
		head = binary.LittleEndian.Uint64(word[:headBytes]) & (1<<(8*min(len(word), headBytes)) - 1)
	} else {
		var padded [headBytes]byte
		copy(padded[:], word)
		head = binary.LittleEndian.Uint64(padded[:])
	}
	var hash uint64
	if len(word) <= headBytes {
		high, low := bits.Mul64(head^t.salt, 0x9e3779b97f4a7c15)
		hash = high ^ low
	} else {
		hash = maphash.Bytes(t.seed, word)
	}
	for mask := uint64(len(t.slots) - 1); ; hash++ {
		s := &t.slots[hash&mask]
		if s.count == 0 || s.head == head && int(s.size) == len(word) && (len(word) <= headBytes || string(t.word(s)) == string(word)) {
			return s, head
		}
	}
}

func (t *tally) word(s *slot) []byte { return t.text[s.offset : s.offset+s.size] }

func (t *tally) grow() {
	old := t.slots
	t.slots = make([]slot, 2*len(old))
	for i := range old {
		if old[i].count > 0 {
			s, _ := t.find(t.word(&old[i]))
			*s = old[i]
		}
	}
}

// drain emits each word with its count, and forgets them.
func (t *tally) drain() error {
	var count []byte
	for i := range t.slots {
		if s := &t.slots[i]; s.count > 0 {
			count = binary.AppendUvarint(count[:0], s.count)
			if err := t.emit(t.word(s), count); err != nil {
				return err
			}
		}
	}
	clear(t.slots)
	t.used, t.text = 0, t.text[:0]
	return nil
}
