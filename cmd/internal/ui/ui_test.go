package ui

import (
	"fmt"
	"slices"
	"testing"

	"pgregory.net/rapid"

	pb "github.com/plyard/plyard/rpc/plyardv1"
)

func TestAnExcerptSplitsNoCharacterAndTellsOfGaps(t *testing.T) {
	for _, c := range []struct {
		from, start int64
		data        string
		ended       bool
		want        excerpt
	}{
		{0, 0, "one\r\ntwo", false, excerpt{Text: "one\ntwo", Next: 8}},
		{4, 4, "ab\xe6\x97", false, excerpt{Text: "ab", Next: 6}},
		{4, 4, "ab\xe6\x97", true, excerpt{Text: "ab\xe6\x97", Next: 8}},
		{0, 0, "ab\r", false, excerpt{Text: "ab", Next: 2}},
		{0, 2045, "ne\nwhole line\n", false, excerpt{Gap: "2.0KiB not shown", Text: "whole line\n", Next: 2059}},
		{90, 0, "new\n", false, excerpt{Gap: "the task has truncated its log", Text: "new\n", Next: 4}},
	} {
		if got := excerptOf(&pb.LogChunk{Offset: c.start, Data: []byte(c.data)}, c.from, c.ended); got != c.want {
			t.Errorf("%q at %d, from %d: got %+v, want %+v", c.data, c.start, c.from, got, c.want)
		}
	}
}

func TestInAGraphEachStepStandsAloneAndAfterWhatItNeeds(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		steps := []*pb.Step{{Name: "0"}, {Name: "1", Needs: []string{"0"}}}
		for range rapid.IntRange(0, 15).Draw(t, "more") {
			step := &pb.Step{Name: fmt.Sprint(len(steps))}
			for _, needed := range rapid.SliceOfNDistinct(rapid.SampledFrom(steps), 0, 2, (*pb.Step).GetName).Draw(t, "needs") {
				step.Needs = append(step.Needs, needed.GetName())
			}
			steps = append(steps, step)
		}
		g := drawGraph(rapid.Permutation(steps).Draw(t, "order"))
		if len(g.Boxes) != len(steps) {
			t.Fatalf("%d boxes for %d steps", len(g.Boxes), len(steps))
		}
		for i, a := range g.Boxes {
			if a.Y < 0 || a.X+boxWidth > g.Width || a.Y+boxHeight > g.Height {
				t.Fatalf("%s is outside the drawing", a.Label())
			}
			for _, b := range g.Boxes[i+1:] {
				if a.X == b.X && (b.Y < a.Y+boxHeight || slices.Contains(b.Step.GetNeeds(), a.Label())) || slices.Contains(a.Step.GetNeeds(), b.Label()) {
					t.Fatalf("%s and %s overlap, or are in the wrong order", a.Label(), b.Label())
				}
			}
		}
	})
}
