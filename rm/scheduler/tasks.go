package scheduler

import (
	"cmp"
	"slices"

	"github.com/plyard/plyard/rpc/resources"
)

// A task is a kind of container for which masters must leave a node.
type task struct {
	size resources.Resources
	rule
}

// compare puts the largest first.
func (t task) compare(u task) int {
	order := cmp.Or(cmp.Compare(u.size.MemoryMiB, t.size.MemoryMiB), cmp.Compare(u.size.VCores, t.size.VCores), cmp.Compare(u.key, t.key))
	if order != 0 || t.size.Equal(u.size) {
		return order
	}
	return cmp.Compare(u.size.String(), t.size.String())
}

func (a *app) knowTask(d *demand) {
	t := task{d.needs, d.rule}
	if !t.size.IsZero() && len(a.tasks) < keptTaskSizes && !slices.ContainsFunc(a.tasks, func(u task) bool { return t.compare(u) == 0 }) {
		a.tasks = append(a.tasks, t)
	}
}

// keptTaskSizes bounds what a flood of different asks can cost.
const keptTaskSizes = 64

// sizes counts the tasks of the applications that have started, largest first.
type sizes []sizeCount

type sizeCount struct {
	task
	apps int
}

func (m *Memo) countTaskSizes(a *app, sign int) {
	if a.started == 0 {
		return
	}
	for _, t := range a.tasks {
		i, found := slices.BinarySearchFunc(m.taskSizes, t, sizeCount.compare)
		if !found {
			m.taskSizes = slices.Insert(m.taskSizes, i, sizeCount{task: t})
		}
		if m.taskSizes[i].apps += sign; m.taskSizes[i].apps == 0 {
			m.taskSizes = slices.Delete(m.taskSizes, i, i+1)
		}
	}
}
