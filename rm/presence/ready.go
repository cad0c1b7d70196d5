package presence

import (
	"slices"

	"github.com/plyard/plyard/rpc/ids"
)

// keptTurns is how far ReadySince can look back, at the least.
const keptTurns = 1024

// Suspect replaces the list of nodes that gossip holds as gone.
func (b *Book) Suspect(nodes []ids.Node) {
	b.mu.Lock()
	defer b.mu.Unlock()
	before := b.suspects
	b.suspects = map[ids.Node]bool{}
	for _, name := range nodes {
		if b.suspects[name] = true; !before[name] {
			b.turned(name)
		}
	}
	for name := range before {
		if !b.suspects[name] {
			b.turned(name)
		}
	}
}

// Ready reports whether containers may be placed on a node, as far as the leader's contact goes.
func (b *Book) Ready(name ids.Node) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.node(name).session.ready() && !b.suspects[name]
}

// Changed returns a channel, for one receiver, that has a value when Ready may have changed.
func (b *Book) Changed() <-chan struct{} { return b.changed }

// ReadySince returns the nodes for which Ready may have changed since it returned a mark, and the next
// mark. known is false if that was too long ago.
func (b *Book) ReadySince(mark uint64) (nodes []ids.Node, next uint64, known bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	next = b.forgotten + uint64(len(b.turns))
	if mark < b.forgotten || mark > next {
		return nil, next, false
	}
	return slices.Clone(b.turns[mark-b.forgotten:]), next, true
}

// turned notes that Ready may have changed for a node.
func (b *Book) turned(name ids.Node) {
	if len(b.turns) == 2*keptTurns {
		b.turns, b.forgotten = slices.Delete(b.turns, 0, keptTurns), b.forgotten+keptTurns
	}
	b.turns = append(b.turns, name)
	select {
	case b.changed <- struct{}{}:
	default:
	}
}
