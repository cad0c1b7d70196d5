package check

import (
	"fmt"
	"slices"

	"github.com/plyard/plyard/chaos/history"
	"github.com/plyard/plyard/chaos/witness"
	"github.com/plyard/plyard/rpc/ids"
	"github.com/plyard/plyard/rpc/resources"
)

// capacity checks the leader's books, and then what the tasks say ran side by side. A task that was
// killed left no note of its end, and is not counted.
func capacity(h *history.History, v *Verdict) {
	fits := func(used, capacity resources.Resources) bool {
		if h.SharesVCores {
			used.VCores = 0
		}
		return used.FitsIn(capacity)
	}
	for name, node := range h.Nodes {
		if !fits(node.Peak, node.Capacity) {
			v.violated("the leader granted %s on %s, which has %s", node.Peak, name, node.Capacity)
		}
	}
	whole := groupBy(h.NotesOf(witness.Ended), func(n witness.Note) ids.Container { return n.Container })
	notes := slices.DeleteFunc(slices.Clone(h.Notes), func(n witness.Note) bool { return whole[n.Container] == nil })
	slices.SortStableFunc(notes, func(a, b witness.Note) int { return a.At.Compare(b.At) })

	size, used, most := resources.FromProto(witness.Size()), map[ids.Node]resources.Resources{}, int64(0)
	for _, note := range notes {
		if note.Deed == witness.Ended {
			used[note.Node] = used[note.Node].Sub(size)
			continue
		}
		used[note.Node] = used[note.Node].Add(size)
		most = max(most, used[note.Node].VCores/size.VCores)
		if node, known := h.Nodes[note.Node]; known && !fits(used[note.Node], node.Capacity) {
			v.violated("tasks of %s ran at once on %s, which has %s", used[note.Node], note.Node, node.Capacity)
		}
	}
	v.Evidence = fmt.Sprintf("%s, with up to %s at once", Count(len(h.Nodes), "node"), Count(int(most), "task"))
}
