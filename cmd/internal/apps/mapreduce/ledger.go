package mapreduce

import (
	"encoding/binary"
	"strconv"

	"github.com/plyard/plyard/cmd/internal/apps/mapreduce/wire"
	"github.com/plyard/plyard/rpc/am"
	"github.com/plyard/plyard/rpc/ids"
)

const marksPerPage = 128

// A ledger is what the checkpoint knows of each task. It is stored in pages of four varints a task,
// so a result changes few bytes, and 100,000 maps on 2,000 nodes take half of a checkpoint.
type ledger struct {
	app    *am.App
	prefix string
	maps   int
	marks  []mark

	keepers []*keeper // the nodes that have had map output; marks count them from 1
	byName  map[ids.Node]int

	mapsDone, reducersDone int
}

type mark struct {
	runs     int  // how many have begun
	winner   int  // the run whose output counts, or 0
	keeper   int  // where a map's winner left it
	failures int  // by its own fault
	counted  bool // a run has been added to the counters, which a rerun of a lost map must not be
}

type keeper struct {
	name    ids.Node
	outputs int
}

func newLedger(app *am.App, prefix string, maps, reducers int) *ledger {
	return &ledger{app: app, prefix: prefix, maps: maps, marks: make([]mark, maps+reducers), keepers: []*keeper{{}}, byName: map[ids.Node]int{}}
}

func loadLedger(app *am.App, prefix string, maps, reducers int) (*ledger, error) {
	l := newLedger(app, prefix, maps, reducers)
	for {
		name, ok := app.Get(l.key("node/", len(l.keepers)))
		if !ok {
			break
		}
		l.byName[ids.Node(name)], l.keepers = len(l.keepers), append(l.keepers, &keeper{name: ids.Node(name)})
	}
	for first := 0; first < len(l.marks); first += marksPerPage {
		key := l.key("tasks/", first/marksPerPage)
		page, ok := app.Get(key)
		for task := first; ok && task < min(first+marksPerPage, len(l.marks)); task++ {
			var fields [4]int
			for i := range fields {
				value, n := binary.Uvarint(page)
				if n <= 0 || i == 2 && value >= uint64(len(l.keepers)) {
					return nil, damaged(key)
				}
				fields[i], page = int(value), page[n:]
			}
			l.replace(task, mark{runs: fields[0], winner: fields[1], keeper: fields[2], failures: fields[3] / 2, counted: fields[3]%2 == 1})
		}
	}
	return l, nil
}

func (l *ledger) key(kind string, n int) string { return l.prefix + kind + strconv.Itoa(n) }

func (l *ledger) change(task int, change func(*mark)) {
	m := l.marks[task]
	change(&m)
	l.replace(task, m)

	first := task - task%marksPerPage
	page := make([]byte, 0, 5*marksPerPage)
	for _, m := range l.marks[first:min(first+marksPerPage, len(l.marks))] {
		last := 2 * m.failures
		if m.counted {
			last++
		}
		for _, field := range [...]int{m.runs, m.winner, m.keeper, last} {
			page = binary.AppendUvarint(page, uint64(field))
		}
	}
	l.app.Put(l.key("tasks/", first/marksPerPage), page)
}

// replace keeps the totals in step.
func (l *ledger) replace(task int, m mark) {
	old := l.marks[task]
	l.marks[task] = m
	l.keepers[old.keeper].outputs--
	l.keepers[m.keeper].outputs++
	if won := min(m.winner, 1) - min(old.winner, 1); task < l.maps {
		l.mapsDone += won
	} else {
		l.reducersDone += won
	}
}

// keeperOn returns a node's number, which it gets with its first output.
func (l *ledger) keeperOn(name ids.Node) int {
	if l.byName[name] == 0 {
		l.app.Put(l.key("node/", len(l.keepers)), []byte(name))
		l.byName[name], l.keepers = len(l.keepers), append(l.keepers, &keeper{name: name})
	}
	return l.byName[name]
}

// writesPart is true of reducers, and of the maps of a job that has none.
func (l *ledger) writesPart(task int) bool { return task >= l.maps || l.maps == len(l.marks) }

// complete reports whether every part has its winner. Map output that is lost after that is no loss.
func (l *ledger) complete() bool {
	if reducers := len(l.marks) - l.maps; reducers > 0 {
		return l.reducersDone == reducers
	}
	return l.mapsDone == l.maps
}

// parts returns the winners of the tasks that write parts.
func (l *ledger) parts() (winners []wire.Run) {
	for task, m := range l.marks {
		if l.writesPart(task) {
			winners = append(winners, wire.Run{Task: task, Number: m.winner})
		}
	}
	return winners
}

func (l *ledger) forget() {
	for _, key := range append(l.app.Keys(l.prefix+"tasks/"), l.app.Keys(l.prefix+"node/")...) {
		l.app.Delete(key)
	}
}
