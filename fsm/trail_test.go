package fsm_test

import (
	"testing"

	"github.com/plyard/plyard/fsm"
	"github.com/plyard/plyard/rpc/ids"
)

func TestChangedSinceNamesWhatDiffersInEitherDirectionAndAcrossBranches(t *testing.T) {
	c := newCluster(t)
	first, second := c.running(), c.running()
	older := c.Clone()
	first.runTask("n2")
	newer := c.State
	c.State = older.Clone()
	second.runTask("n3")

	check := func(s *fsm.State, since fsm.Mark, wantApps []ids.App, wantNodes ...ids.Node) {
		t.Helper()
		touched, ok := s.ChangedSince(since)
		want(t, "what changed", []any{touched.Apps, touched.Nodes, ok}, []any{wantApps, wantNodes, true})
	}
	check(newer, newer.Mark(), nil)
	check(newer, older.Mark(), []ids.App{first.id}, "n2")
	check(older, newer.Mark(), []ids.App{first.id}, "n2")
	check(c.State, newer.Mark(), []ids.App{first.id, second.id}, "n2", "n3")

	for _, unrelated := range []fsm.Mark{{}, restore(t, snapshot(t, newer)).Mark()} {
		_, ok := newer.ChangedSince(unrelated)
		want(t, "whether an unrelated mark is known", ok, false)
	}
}
