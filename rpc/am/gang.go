package am

import (
	"fmt"
	"net"
	"slices"
	"strings"

	"github.com/plyard/plyard/rpc/ids"
)

// A gang's tasks are assigned in waves: all of them at first, and later those that run again. Each
// run leaves its wave and its host in the checkpoint, so that whichever attempt starts a task tells
// it the same hosts.

// A run is one container of a gang.
type run struct {
	container, wave uint64 // a wave has the number of its first container
	task            int
	host            string
}

const runPart = "run-"

// gather assigns the idle containers once every task that is ready can have one.
func (t *Table) gather() {
	if len(t.idle) < t.ready() {
		return
	}
	for _, c := range t.idle {
		if t.ready() == 0 {
			t.app.Release(c.ID)
			continue
		}
		host, _, _ := net.SplitHostPort(c.Address)
		r := run{c.ID.Number(), t.idle[0].ID.Number(), t.assign(c.ID), host}
		t.runs = append(t.runs, r)
		t.app.put(t.key(fmt.Sprint(runPart, r.container)), fmt.Appendf(nil, "%d %d %q", r.wave, r.task, r.host))
	}
	t.idle = nil
}

func (t *Table) loadRuns() error {
	for key, value := range t.app.checkpoint {
		var r run
		if _, err := fmt.Sscanf(key, tableKeys+runPart+"%d", &r.container); err != nil || key != t.key(fmt.Sprint(runPart, r.container)) {
			continue
		}
		if _, err := fmt.Sscanf(string(value), "%d %d %q", &r.wave, &r.task, &r.host); err != nil || r.task < 0 || r.task >= t.tasks.Count {
			return damaged(key)
		}
		t.runs = append(t.runs, r)
	}
	slices.SortFunc(t.runs, func(a, b run) int { return int(a.container - b.container) })
	return nil
}

// hosts lists where each task was when the wave of a container began.
func (t *Table) hosts(c ids.Container) string {
	hosts := make([]string, t.tasks.Count)
	for _, r := range t.runs {
		if r.wave <= c.Number() {
			hosts[r.task] = r.host
		}
	}
	return strings.Join(hosts, ",")
}
