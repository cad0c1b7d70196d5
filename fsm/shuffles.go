package fsm

import (
	"iter"
	"slices"

	"github.com/plyard/plyard/rpc/ids"
)

// ShufflesOn ranges over the applications that may keep outputs with a node's shuffle service.
func (s *State) ShufflesOn(node ids.Node) iter.Seq[ids.App] { return keys(under(s.shuffles, node)) }

// shuffleOn lets an application keep outputs on some nodes, which may repeat. The caller stores app.
func (s *State) shuffleOn(app *App, nodes []ids.Node) {
	app.ShuffleNodes = slices.Clip(app.ShuffleNodes)
	seen := map[ids.Node]bool{}
	for _, node := range nodes {
		if !seen[node] && !s.shuffles.has(pairOf(node, app.ID)) {
			app.ShuffleNodes = append(app.ShuffleNodes, node)
		}
		seen[node] = true
	}
}

// awaitsShuffles reports whether a drain has outputs to wait for, and time left to do so.
func (s *State) awaitsShuffles(n *Node) bool {
	for range s.ShufflesOn(n.Name) {
		return !n.evicted && !n.Lost
	}
	return false
}

// deriveShuffles looks only at the end of a list, which may be long and only grows or is emptied.
func (s *State) deriveShuffles(id ids.App, old, next *App) {
	var before, after []ids.Node
	if old != nil {
		before = old.ShuffleNodes
	}
	if next != nil {
		after = next.ShuffleNodes
	}
	same := min(len(before), len(after))
	for _, node := range slices.Concat(before[same:], after[same:]) {
		s.shuffles.setIf(len(after) > same, pairOf(node, id), none{})
		s.changes.Nodes = append(s.changes.Nodes, node)
	}
}
