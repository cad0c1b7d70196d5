// Package journal lets a drill hold a real scheduler to the audit that the simulation uses. Each
// replica writes down the entries that it applies and the passes in which it found nothing to grant,
// and the drill replays them afterwards. It is not API.
//
// The Raft log would not do: snapshots cut it, faults wipe it, and it does not say which nodes a
// leader was in touch with.
package journal

import (
	"encoding/json"
	"os"
	"slices"
	"time"

	"github.com/plyard/plyard/rm/scheduler"
	"github.com/plyard/plyard/rpc/ids"
)

// Flag is the hidden flag of "plyard rm" that names the file of a [Journal].
const Flag = "drill-journal"

// A record is one line of a journal, about the entry at an index or the state that it leaves.
type record struct {
	Index uint64
	Entry *entry `json:",omitempty"`
	Rest  *rest  `json:",omitempty"`
}

type entry struct {
	Term uint64
	Data []byte // nil for an entry of Raft's own
}

// A rest is a pass that planned nothing, with all that it knew beside the state.
type rest struct {
	Ready []ids.Node
	Now   time.Duration
}

func (r *rest) ready(node ids.Node) bool { return slices.Contains(r.Ready, node) }

// A Journal is a file that all replicas of a cluster append to, in all their runs.
type Journal struct{ file *os.File }

// Open opens a journal, or begins it.
func Open(path string) (*Journal, error) {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	return &Journal{file}, err
}

// Close closes the file.
func (j *Journal) Close() error { return j.file.Close() }

// Applying must be called before an entry is applied. Then whatever is in any replica's state or
// snapshot is in the journal.
func (j *Journal) Applying(index, term uint64, data []byte) {
	j.write(record{Index: index, Entry: &entry{term, data}})
}

// Schedule implements [scheduler.Scheduler] with the configured policy. It asks once which nodes are
// ready, so that the pass and its audit get the same answers.
func (j *Journal) Schedule(in scheduler.Input) scheduler.Plan {
	known := &rest{Now: in.Now}
	for n := range in.State.Nodes() {
		if in.Ready(n.Name) {
			known.Ready = append(known.Ready, n.Name)
		}
	}
	in.Ready, in.ReadyLog = known.ready, nil
	plan := scheduler.Configured{}.Schedule(in)
	if plan.Command() == nil && in.Explain == "" {
		j.write(record{Index: in.State.Index(), Rest: known})
	}
	return plan
}

// write begins with the line break, so a record that SIGKILL has cut short spoils no other. It needs
// no sync, since the machine outlives the drill. An entry that is missing shows in the replay's hash.
func (j *Journal) write(r record) {
	line, _ := json.Marshal(r)
	_, _ = j.file.Write(append([]byte{'\n'}, line...))
}
