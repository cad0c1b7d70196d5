package ui

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/plyard/plyard/cmd/internal/cli/render"
	pb "github.com/plyard/plyard/rpc/plyardv1"
)

// The drawing of a DAG, in pixels.
const (
	boxWidth, boxHeight = 164, 54
	columnGap, rowGap   = 52, 14
	// mostDrawnSteps is where a drawing stops being easier to read than the table.
	mostDrawnSteps = 120
	labelColumns   = 19
)

// A graph is a DAG from left to right: each step stands one column after the last that it needs.
type graph struct {
	Width, Height int
	Boxes         []*slot
	Edges         string // an SVG path
}

// A slot is a place in a column: a step's box, or the gap through which the edges from one step pass.
type slot struct {
	Step  *pb.Step // nil for a gap
	X, Y  int
	after []*slot // in the column before
}

func (s *slot) height() int {
	if s.Step == nil {
		return 0
	}
	return boxHeight
}

func (s *slot) middle() int { return s.Y + s.height()/2 }

// pull is the height at which its edges would be shortest.
func (s *slot) pull() (y int) {
	for _, before := range s.after {
		y += before.middle()
	}
	return y / max(len(s.after), 1)
}

// Label is as much of the step's name as fits.
func (s *slot) Label() string { return render.Clip(s.Step.GetName(), labelColumns) }

// drawGraph returns nil unless some steps need others, and they are few enough.
func drawGraph(steps []*pb.Step) *graph {
	if len(steps) > mostDrawnSteps || !slices.ContainsFunc(steps, func(s *pb.Step) bool { return len(s.GetNeeds()) > 0 }) {
		return nil
	}
	columns := intoColumns(steps)
	g := &graph{Width: len(columns)*(boxWidth+columnGap) - columnGap}
	heightOf := func(column []*slot) (height int) {
		for _, s := range column {
			height += s.height() + rowGap
		}
		return height - rowGap
	}
	for _, column := range columns {
		g.Height = max(g.Height, heightOf(column))
	}
	var edges strings.Builder
	for i, column := range columns {
		slices.SortStableFunc(column, func(a, b *slot) int { return cmp.Compare(a.pull(), b.pull()) })
		y := (g.Height - heightOf(column)) / 2
		for _, s := range column {
			s.X, s.Y, y = i*(boxWidth+columnGap), y, y+s.height()+rowGap
			for _, before := range s.after {
				fmt.Fprintf(&edges, "M%d %dC%d %[2]d %[3]d %d %d %[4]d", s.X-columnGap, before.middle(), s.X-columnGap/2, s.middle(), s.X)
			}
			if s.Step == nil {
				fmt.Fprintf(&edges, "h%d", boxWidth)
			} else {
				g.Boxes = append(g.Boxes, s)
			}
		}
	}
	g.Edges = edges.String()
	return g
}

// intoColumns gives each step a box, and a gap in each column that its edges must cross.
func intoColumns(steps []*pb.Step) (columns [][]*slot) {
	type track struct {
		first int     // its box's column
		slots []*slot // the box, and then the gaps
	}
	byName, tracks := map[string]*pb.Step{}, map[string]*track{}
	for _, step := range steps {
		byName[step.GetName()] = step
	}
	put := func(t *track, s *slot) {
		column := t.first + len(t.slots)
		if column == len(columns) {
			columns = append(columns, nil)
		}
		columns[column], t.slots = append(columns[column], s), append(t.slots, s)
	}
	// The needs come from a submission, which has no cycle.
	var place func(step *pb.Step) *track
	place = func(step *pb.Step) *track {
		if t := tracks[step.GetName()]; t != nil {
			return t
		}
		t, box := &track{}, &slot{Step: step}
		var needed []*track
		for _, name := range step.GetNeeds() {
			if other := byName[name]; other != nil { // Its master may not have reported it yet.
				needed = append(needed, place(other))
				t.first = max(t.first, place(other).first+1)
			}
		}
		for _, n := range needed {
			for n.first+len(n.slots) < t.first {
				put(n, &slot{after: []*slot{n.slots[len(n.slots)-1]}})
			}
			box.after = append(box.after, n.slots[t.first-1-n.first])
		}
		put(t, box)
		tracks[step.GetName()] = t
		return t
	}
	for _, step := range steps {
		place(step)
	}
	return columns
}
