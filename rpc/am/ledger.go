package am

import (
	"encoding/binary"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"

	"github.com/plyard/plyard/rpc/ids"
)

// A table's checkpoint is a tally, and pages of marks with two bytes for each task. A page whose
// marks are all zero is absent, so there is usually none, and the worst case at limits.Tasks is
// about 230 KiB. Which task runs where is not stored: the containers themselves say so.
const (
	tableFormat  = 1
	marksPerPage = 64
	tableKeys    = ownKeys + "table/"
)

type tally struct {
	Format    int    `json:"format"`
	Count     int    `json:"count"`
	Next      int    `json:"next"` // tasks from this one on have never had a container
	Succeeded int    `json:"succeeded,omitempty"`
	Failed    int    `json:"failed,omitempty"`
	Stopped   int    `json:"stopped,omitempty"`
	Story     string `json:"-"` // of the first task that failed for good; stored apart, as it is long and never changes
	Status    int32  `json:"status,omitempty"`
}

// A mark is what is unusual about a task.
type mark struct {
	failures    int // by its own fault; 10 bits
	falseStarts int // in a row; 4 bits
	waiting     bool
	stopped     bool
}

const (
	falseStartsShift = 10
	waitingBit       = 1 << 14
	stoppedBit       = 1 << 15
)

func (m mark) pack() uint16 {
	bits := uint16(m.failures | m.falseStarts<<falseStartsShift)
	if m.waiting {
		bits |= waitingBit
	}
	if m.stopped {
		bits |= stoppedBit
	}
	return bits
}

func unpackMark(bits uint16) mark {
	return mark{
		failures:    int(bits % (1 << falseStartsShift)),
		falseStarts: int(bits % waitingBit >> falseStartsShift),
		waiting:     bits&waitingBit != 0,
		stopped:     bits&stoppedBit != 0,
	}
}

// key puts the part first, so that no ask's id can spell a key of another table.
func (t *Table) key(part string) string { return tableKeys + part + "/" + t.tasks.Ask.GetId() }

// page returns the key and the marks of the page that holds a task.
func (t *Table) page(task int) (string, []mark) {
	n := task / marksPerPage
	return t.key(strconv.Itoa(n)), t.marks[n*marksPerPage : min((n+1)*marksPerPage, len(t.marks))]
}

func (t *Table) mark(task int, m mark) {
	if t.marks[task] == m {
		return
	}
	t.marks[task] = m
	key, page := t.page(task)
	if !slices.ContainsFunc(page, func(m mark) bool { return m != mark{} }) {
		t.app.delete(key)
		return
	}
	var packed []byte
	for _, m := range page {
		packed = binary.BigEndian.AppendUint16(packed, m.pack())
	}
	t.app.put(key, packed)
}

// save ends each of the table's steps: it stores the tally, and asks for what is missing.
func (t *Table) save() {
	t.gather()
	encoded, _ := json.Marshal(t.tally) // numbers cannot fail to encode
	t.app.put(t.key("tally"), encoded)
	if t.tally.Story != "" {
		t.app.put(t.key("story"), []byte(t.tally.Story))
	}
	if t.Done() {
		t.app.Withdraw(ids.Ask(t.tasks.Ask.GetId()))
	} else {
		t.app.Want(t.ready()-len(t.idle), t.tasks.Ask)
	}
}

func (t *Table) load() error {
	t.marks = make([]mark, t.tasks.Count)
	encoded, stored := t.app.checkpoint[t.key("tally")]
	if !stored {
		t.tally = tally{Format: tableFormat, Count: t.tasks.Count}
		return nil
	}
	switch err := json.Unmarshal(encoded, &t.tally); {
	case err != nil:
		return damaged(t.key("tally"))
	case t.tally.Format != tableFormat:
		return fmt.Errorf("their checkpoint has format %d, and this master reads format %d: run it with the release that began the application", t.tally.Format, tableFormat)
	case t.tally.Count != t.tasks.Count:
		return fmt.Errorf("there are %d, but an earlier attempt had %d: a group must be the same in every attempt", t.tasks.Count, t.tally.Count)
	}
	t.tally.Story = string(t.app.checkpoint[t.key("story")])
	for first := 0; first < t.tasks.Count; first += marksPerPage {
		key, page := t.page(first)
		packed, stored := t.app.checkpoint[key]
		if stored && len(packed) != 2*len(page) {
			return damaged(key)
		}
		for i := range len(packed) / 2 {
			page[i] = unpackMark(binary.BigEndian.Uint16(packed[2*i:]))
		}
	}
	return nil
}

// Forget frees the checkpoint of a table that is done. A new table for the same tasks would run them again.
func (t *Table) Forget() {
	t.app.delete(t.key("tally"))
	t.app.delete(t.key("story"))
	for first := 0; first < t.tasks.Count; first += marksPerPage {
		key, _ := t.page(first)
		t.app.delete(key)
	}
}

func damaged(key string) error {
	return fmt.Errorf("the checkpoint key %q is damaged: submit the application again", key)
}
