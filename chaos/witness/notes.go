package witness

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"time"

	"github.com/plyard/plyard/rpc/ids"
	"github.com/plyard/plyard/rpc/plyardv1"
)

// A Deed is what a note tells of.
type Deed string

// The deeds. A master notes its own only once they are committed, so its death can cost a note, but
// nothing can rightly double one.
const (
	Began   Deed = "began"   // A task has begun.
	Ended   Deed = "ended"   // A task has done its work, and is about to exit.
	Ticked  Deed = "ticked"  // A master has raised a counter in its checkpoint to Count.
	Handled Deed = "handled" // A master has handled event Sequence, as the Count-th by its checkpoint.
)

// A Note is one line of evidence.
type Note struct {
	At        time.Time     `json:"at"` // By the clock of its node.
	Deed      Deed          `json:"deed"`
	Job       string        `json:"job"`
	Container ids.Container `json:"container"`
	Node      ids.Node      `json:"node"`

	Task     int         `json:"task,omitempty"`
	Attempt  ids.Attempt `json:"attempt,omitempty"`
	Count    uint64      `json:"count,omitempty"`
	Sequence uint64      `json:"sequence,omitempty"`
}

// ReadNotes parses a ledger, or a witness's standard output. An unfinished last line is that of a
// witness that was killed.
func ReadNotes(text []byte) (notes []Note, err error) {
	for line := range bytes.Lines(text[:bytes.LastIndexByte(text, '\n')+1]) {
		var note Note
		if err := json.Unmarshal(line, &note); err != nil {
			return notes, fmt.Errorf("%.200q is not a note: %w", line, err)
		}
		notes = append(notes, note)
	}
	return notes, nil
}

func (s Script) write(note Note) {
	note.At, note.Job = time.Now(), s.Job
	note.Container, note.Node = ids.Container(os.Getenv(plyardv1.EnvContainerID)), ids.Node(os.Getenv(plyardv1.EnvNode))
	line, _ := json.Marshal(note) // It has only plain fields.
	line = append(line, '\n')
	if s.Ledger != "" {
		insist(func() error { return addTo(s.Ledger, line) })
	}
	insist(func() error {
		n, err := os.Stdout.Write(line)
		line = line[n:]
		return err
	})
}

func addTo(path string, line []byte) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND, 0)
	if err != nil {
		return err
	}
	defer file.Close()
	_, err = file.Write(line)
	return err
}

// insist outlasts a full disk, which is a drill's doing and must not fail the job.
func insist(write func() error) {
	for write() != nil {
		time.Sleep(100 * time.Millisecond)
	}
}
