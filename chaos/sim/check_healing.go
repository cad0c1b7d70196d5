package sim

import (
	"fmt"
	"time"
)

// healingBound is how long the work may take once every fault has worn off. It is several times what
// the longest jobs need one after another.
const healingBound = 20 * time.Minute

// checkHealing ends the run once all work has ended and has left nothing behind, which must be in time.
func (w *world) checkHealing() {
	for n := range w.latest.Nodes() {
		if !n.DrainDeadline.IsZero() && w.now > w.healedAt {
			w.undrain(n.Name) // The drain was held up in the network until after its undrain.
		}
	}
	left := w.leftOver()
	if left != "" {
		if w.now-w.healedAt > healingBound {
			w.judge("healing", fmt.Errorf("%s after the last fault, %s", healingBound, left))
		}
		return
	}
	for _, r := range w.replicas {
		w.compareHash(r)
	}
	w.observeSettling()
	w.note(nil, "the cluster has settled after %d steps, at entry %d with the hash %s", w.tally.Steps, w.index, w.hashes[w.index])
	w.finished = true
}

// leftOver names something that is not over yet, or is empty.
func (w *world) leftOver() string {
	for _, j := range w.client.jobs {
		if !j.answered {
			return "the client has no answer about " + j.submission.GetName()
		}
	}
	for app := range w.latest.LiveApps() {
		return string(app.ID) + " has not ended"
	}
	for _, m := range w.machines {
		switch n := w.latest.Node(m.name); {
		case n == nil || n.Lost || m.agent.contactSince == 0:
			return string(m.name) + " is not back"
		case !w.latest.NodeLoad(m.name).Allocated.IsZero():
			return "the state still holds room on " + string(m.name)
		case len(m.claims)+len(m.records)+len(m.agent.node.Census()) > 0:
			return string(m.name) + " still has a container's processes, files or record"
		}
	}
	for _, r := range w.replicas {
		if r.state.Index() != uint64(len(w.log)) {
			return r.host.name + " has not caught up"
		}
	}
	return ""
}
