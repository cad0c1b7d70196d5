package report

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/plyard/plyard/chaos/history"
	"github.com/plyard/plyard/rpc/ids"
)

// In pixels. A long drill scrolls, so that its labels keep their room.
const (
	leastWidth     = 980
	leastPerSecond = 12
	letterWidth    = 8
	labelGap       = 6
	leastBar       = 3
	tickGap        = 70
)

type timeline struct {
	Width int
	Ticks []mark
	Lanes []lane
}

type lane struct {
	Name   string
	Levels int // Marks that would overlap go below each other.
	Marks  []mark
}

// A mark is a bar. Its label is within it if there is room, and beside it otherwise.
type mark struct {
	Left, Width, Level int
	Class              string
	Label, Detail      string
	Beside             bool
}

type painter struct{ perSecond float64 }

func drawTimeline(h *history.History) timeline {
	const margin = 60 // For the last label.
	p := painter{max(leastPerSecond, (leastWidth-margin)/h.Length.Seconds())}
	t := timeline{Width: p.x(h.Length) + margin}
	step := time.Second
	for _, seconds := range []time.Duration{2, 5, 10} {
		if p.x(step) < tickGap {
			step = seconds * time.Second
		}
	}
	for at := time.Duration(0); at <= h.Length; at += step {
		t.Ticks = append(t.Ticks, mark{Left: p.x(at), Label: at.String()})
	}

	attempts, stalls := h.Masters()
	length := func(s history.Span) string { return history.Spell(s.Length()) }
	t.Lanes = []lane{
		stacked("Clients' outages", p.marks(h.Outages, "outage", length)),
		flat("Leader", p.marks(h.Leaders, "leader", func(s history.Span) string { return s.Subject })),
		stacked("Canary's stalls", p.marks(stalls, "stall", length)),
		flat("Canary's attempt", p.marks(attempts, "master", func(s history.Span) string { return fmt.Sprint(ids.Attempt(s.Subject).Number()) })),
	}
	t.Lanes = append(t.Lanes, p.faultLanes(h)...)
	return t
}

// faultLanes has one lane for each daemon that was struck or in trouble.
func (p painter) faultLanes(h *history.History) (lanes []lane) {
	const containers = "Masters, shims"
	marks := map[string][]mark{}
	for _, f := range h.Struck() {
		m := p.mark(history.Span{From: f.Began, To: f.Healed, Subject: f.What}, "fault", f.Kind)
		for _, name := range f.Daemons {
			marks[name] = append(marks[name], m)
		}
		if len(f.Daemons) == 0 {
			marks[containers] = append(marks[containers], m)
		}
	}
	for _, trouble := range h.Troubles {
		noticed := func(f history.Fault) bool { return f.Kind == trouble.Label && f.Began == trouble.From }
		if !slices.ContainsFunc(h.Faults, noticed) {
			marks[trouble.Subject] = append(marks[trouble.Subject], p.mark(trouble, "trouble", trouble.Label))
		}
	}
	rank := func(name string) int {
		return slices.Index([]bool{strings.HasPrefix(name, "rm"), name != containers, true}, true)
	}
	for _, name := range slices.SortedFunc(maps.Keys(marks), func(a, b string) int { return cmp.Or(rank(a)-rank(b), cmp.Compare(a, b)) }) {
		lanes = append(lanes, stacked(name, marks[name]))
	}
	return lanes
}

func (p painter) x(at time.Duration) int { return int(at.Seconds() * p.perSecond) }

func (p painter) marks(spans []history.Span, class string, label func(history.Span) string) (marks []mark) {
	for _, s := range spans {
		marks = append(marks, p.mark(s, class, label(s)))
	}
	return marks
}

func (p painter) mark(s history.Span, class, label string) mark {
	m := mark{Left: p.x(s.From), Width: max(leastBar, p.x(s.To)-p.x(s.From)), Class: class, Label: label}
	m.Beside = m.labelWidth() > m.Width
	m.Detail = strings.Join(strings.Fields(fmt.Sprintf("%s %s for %s, from %.2f s", s.Subject, s.Label, history.Spell(s.Length()), s.From.Seconds())), " ")
	return m
}

func (m mark) labelWidth() int { return letterWidth*len(m.Label) + labelGap }

// flat is for marks that follow each other closely, and do without a label that does not fit.
func flat(name string, marks []mark) lane {
	for i := range marks {
		if marks[i].Beside {
			marks[i].Label = ""
		}
	}
	return lane{name, 1, marks}
}

// stacked puts each mark on the first level where it covers no other, nor another's label.
func stacked(name string, marks []mark) lane {
	slices.SortStableFunc(marks, func(a, b mark) int { return a.Left - b.Left })
	ends := []int{0}
	for i := range marks {
		m := &marks[i]
		if m.Level = slices.IndexFunc(ends, func(end int) bool { return end <= m.Left }); m.Level < 0 {
			m.Level, ends = len(ends), append(ends, 0)
		}
		if ends[m.Level] = m.Left + m.Width; m.Beside {
			ends[m.Level] += m.labelWidth()
		}
	}
	return lane{name, len(ends), marks}
}
