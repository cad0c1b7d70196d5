package fsm_test

import (
	"slices"
	"testing"

	"github.com/plyard/plyard/fsm"
	"github.com/plyard/plyard/fsm/statev1"
	"github.com/plyard/plyard/rpc/ids"
)

// randomGrants returns entries for the masters and the open asks of a state. Each has one placement, or those of a gang.
func (f fuzzer) randomGrants() (entries []*command) {
	var gangs []*fsm.Ask // A gang that came twice in a row would be one run.
	for range 12 {
		app, node := pick(f, slices.Collect(f.LiveApps())...), pick[ids.Node](f, "n1", "n2", "n3", "n4")
		if app == nil {
			return nil
		}
		switch ask := pick(f, slices.Collect(f.OpenAsks(app.ID))...); {
		case ask == nil:
			entries = append(entries, grant(app.ID, pick(f, "", "none"), node, 1))
		case !ask.Spec.GetGang():
			entries = append(entries, redeem(app.ID, string(ask.ID), node, f.Uint64N(4)))
			entries[len(entries)-1].GetGrant().Placements[0].Local = f.IntN(3) == 0
		case !slices.Contains(gangs, ask):
			gangs, entries = append(gangs, ask), append(entries, grant(app.ID, string(ask.ID), node, 1+f.IntN(3)))
		}
	}
	return entries
}

func TestABatchOfGrantsDoesWhatEachWouldInAnEntryOfItsOwn(t *testing.T) {
	several := 0
	for seed := range *seeds {
		f := newFuzzer(t, seed)
		f.trusting = true
		for range 300 {
			_ = f.apply(f.next()) // Either answer is right.
			together, apart, batch := *f.cluster, f.Clone(), &statev1.Grant{}
			for _, entry := range f.randomGrants() {
				want(t, "the refusal", apart.Apply(f.Index()+1, f.term, f.stamp(entry)), nil)
				batch.Placements = append(batch.Placements, entry.GetGrant().GetPlacements()...)
			}
			if len(apart.TakeChanges().Containers) < 2 {
				continue
			}
			several++
			together.State, together.trusting = f.Clone(), false
			together.do(&command{Operation: &statev1.Command_Grant{Grant: batch}})
			want(t, "the hash after the batch", hash(t, together.State), hash(t, apart))
			if t.Failed() {
				t.Fatalf("with seed %d, after %v", seed, batch)
			}
		}
	}
	if several < int(*seeds) {
		t.Fatalf("only %d batches granted several containers", several)
	}
}
