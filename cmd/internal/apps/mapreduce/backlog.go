package mapreduce

import (
	"maps"
	"slices"

	"github.com/plyard/plyard/cmd/internal/apps/mapreduce/input"
	"github.com/plyard/plyard/rpc/ids"
	"github.com/plyard/plyard/rpc/limits"
)

// A backlog is the tasks that wait for a worker. It is not stored: it follows from the ledger.
type backlog struct {
	homes  []*home // the first is for the tasks that may run anywhere
	byNode map[ids.Node]*home
	splits []input.Split

	// By task. A map's home is the least busy of the nodes that hold its input.
	usual, waitsAt []*home
	reducers       queue

	waitingMaps, waitingReducers int
}

// A home is a node that holds input, with the ask for containers there.
type home struct {
	number int
	node   ids.Node
	own    queue // the maps that wait here
	shared queue // those that wait at another node, and would be as local here
	maps   int   // how many wait here
	spare  int   // the workers that could take one of them; see Job.countSpares
	asked  int   // -1 if that is not known
}

// A queue may hold tasks that no longer wait.
type queue []int

// homeNodes returns the nodes that get an ask each.
func homeNodes(splits []input.Split) []ids.Node {
	named := map[ids.Node]bool{}
	for _, split := range splits {
		for _, node := range split.File.Nodes {
			named[node] = true
		}
	}
	return slices.Sorted(maps.Keys(named))[:min(len(named), limits.Workers)]
}

func newBacklog(splits []input.Split, reducers int, takesWork func(ids.Node) bool) *backlog {
	b := &backlog{homes: []*home{{asked: -1}}, byNode: map[ids.Node]*home{}, splits: splits, waitsAt: make([]*home, len(splits)+reducers)}
	for _, node := range homeNodes(splits) {
		b.byNode[node] = &home{number: len(b.homes), node: node, asked: -1}
		b.homes = append(b.homes, b.byNode[node])
	}
	load := make([]int, len(b.homes))
	for _, split := range splits {
		best := b.anywhere()
		for _, node := range split.File.Nodes {
			if h := b.byNode[node]; h != nil && takesWork(node) && (best == b.anywhere() || load[h.number] < load[best.number]) {
				best = h
			}
		}
		load[best.number]++
		b.usual = append(b.usual, best)
	}
	return b
}

func (b *backlog) anywhere() *home { return b.homes[0] }

// add has a task wait at its usual place.
func (b *backlog) add(task int) {
	if task < len(b.splits) {
		b.addAt(task, b.usual[task])
	} else {
		b.addAt(task, b.anywhere())
	}
}

func (b *backlog) addAt(task int, h *home) {
	if b.waitsAt[task] != nil {
		return
	}
	b.waitsAt[task] = h
	if task >= len(b.splits) {
		b.reducers, b.waitingReducers = append(b.reducers, task), b.waitingReducers+1
		return
	}
	h.own, h.maps, b.waitingMaps = append(h.own, task), h.maps+1, b.waitingMaps+1
	for _, node := range b.splits[task].File.Nodes {
		if other := b.byNode[node]; other != nil && other != h {
			other.shared = append(other.shared, task)
		}
	}
}

func (b *backlog) remove(task int) {
	switch h := b.waitsAt[task]; {
	case h == nil:
	case task >= len(b.splits):
		b.waitingReducers--
	default:
		h.maps, b.waitingMaps = h.maps-1, b.waitingMaps-1
	}
	b.waitsAt[task] = nil
}

// take removes the first task of a queue that waits and suits.
func (b *backlog) take(q *queue, suits func(task int) bool) (task int, ok bool) {
	for len(*q) > 0 && b.waitsAt[(*q)[0]] == nil {
		*q = (*q)[1:]
	}
	for _, task := range *q {
		if b.waitsAt[task] != nil && suits(task) {
			b.remove(task)
			return task, true
		}
	}
	return 0, false
}
