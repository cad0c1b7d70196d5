package audit

import (
	"fmt"
	"slices"

	"github.com/plyard/plyard/fsm"
	"github.com/plyard/plyard/fsm/statev1"
	"github.com/plyard/plyard/rpc/ids"
)

// A Tally counts containers that were granted: all, those bound by a label or a constraint, and those of gangs.
type Tally struct{ Containers, Bound, InGangs int }

// Commit checks what a state makes of a batch that reaches it, which may have been planned before
// other entries. The state may decline any placement. What it takes must meet its label and its
// constraint now, and be all of its gang. It leaves the state as it was, and adds to the tally.
func Commit(state *fsm.State, grant *statev1.Grant, tally *Tally) (violations []string) {
	state = state.Clone()
	for rest := grant.GetPlacements(); len(rest) > 0; {
		first, app := rest[0], state.App(ids.App(rest[0].GetApp()))
		if app == nil || app.State.Ended() {
			rest = rest[1:]
			continue
		}
		w, together := wishOf(state, app, ids.Ask(first.GetAsk())), rest[:1]
		if w.gang() {
			end := slices.IndexFunc(rest, func(p *statev1.Placement) bool { return p.GetApp() != first.GetApp() || p.GetAsk() != first.GetAsk() })
			if together = rest; end >= 0 {
				together = rest[:end]
			}
		}
		rest = rest[len(together):]
		apart, taken := disband(state, w), takes(state, together...)
		if taken == 0 {
			continue
		}
		tally.add(w, int(taken))
		if taken != w.count() {
			violations = append(violations, fmt.Sprintf("%s was granted with only %d of its gang of %d", w, taken, w.count()))
		}
		for _, p := range together {
			if why := unfit(apart, w, ids.Node(p.GetNode())); takes(apart, p) > 0 && why != "" {
				violations = append(violations, fmt.Sprintf("%s was granted on %s, against %s", w, p.GetNode(), why))
			}
		}
	}
	return violations
}

func (t *Tally) add(w wish, containers int) {
	if t.Containers += containers; w.choosy() || w.label() != "" {
		t.Bound += containers
	}
	if w.gang() && containers > 1 {
		t.InGangs += containers
	}
}

// unfit returns the rule by which a wish may not have a node, whoever's turn it is, or "".
func unfit(state *fsm.State, w wish, name ids.Node) string {
	n := state.Node(name)
	if n == nil {
		return "" // The state takes no such placement.
	}
	if lent := w.ask != nil && w.label() == "" && state.Label(n.Label).GetShared(); n.Label != w.label() && !lent {
		return fmt.Sprintf("its label %q", w.label())
	}
	return unmet(state, w, n)
}
