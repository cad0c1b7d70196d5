package top

import (
	"cmp"
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/plyard/plyard/cmd/internal/cli/render"
	"github.com/plyard/plyard/cmd/internal/overview"
	"github.com/plyard/plyard/cmd/internal/wording"
)

const (
	// wide is the width from which there is room for every column.
	wide = 110
	// mostEvents is how many events are shown if there is room.
	mostEvents = 6
)

// A Line is escaped, and fits the width that it was drawn for.
type Line struct {
	Text string
	// Tone is empty for ordinary text.
	Tone    overview.Tone
	Heading bool
}

// Draw lays a snapshot out in so many columns and rows. What matters least goes first when they are few.
func Draw(s *overview.Snapshot, width, height int) []Line {
	verdict := s.Verdict()
	lines := append([]Line{{Text: render.Escape(verdict.Text), Tone: verdict.Tone, Heading: true}}, summary(s)...)
	if s.Err == nil {
		lines = append(append(lines, Line{}), gauges(s, width)...)
		// Each table takes a gap and a heading.
		forEvents := min(len(s.Events), mostEvents, height-len(lines)-4-min(len(s.Apps.GetApplications()), 8))
		var last []Line
		if forEvents > 0 {
			last = events(s, forEvents)
		}
		lines = append(append(lines, apps(s, width, height-len(lines)-len(last)-2)...), last...)
	}
	lines = lines[:min(len(lines), height)]
	for i := range lines {
		lines[i].Text = render.Clip(lines[i].Text, width)
	}
	return lines
}

func linesOf(page *render.Page) (lines []Line) {
	var text strings.Builder
	_, _ = page.WriteTo(&text) // A Builder takes everything.
	for line := range strings.Lines(text.String()) {
		lines = append(lines, Line{Text: strings.TrimSuffix(line, "\n")})
	}
	return lines
}

func table(page *render.Page) []Line {
	lines := append([]Line{{}}, linesOf(page)...)
	lines[1].Heading = true
	return lines
}

func summary(s *overview.Snapshot) []Line {
	var page render.Page
	var roles []string
	var problems []Line
	for _, r := range s.Cluster.Replicas {
		name := cmp.Or(string(r.Name), r.Address)
		roles = append(roles, name+" "+overview.Role(r).Text)
		if r.Err != nil {
			problems = append(problems, Line{Text: render.Escape(name + ": " + r.Err.Error()), Tone: overview.Bad})
		}
		for _, warning := range r.Report.GetWarnings() {
			problems = append(problems, Line{Text: render.Escape(name + ": " + warning), Tone: overview.Warn})
		}
	}
	page.Field("Replicas", strings.Join(roles, ", "))
	if s.Err == nil {
		page.Field("Nodes", tally(s.NodeCounts()))
		page.Field("Applications", tally(s.AppCounts()))
		page.Field("Containers", fmt.Sprintf("%d live, %d waited for", s.Use.GetNow().GetLiveContainers(), s.Use.GetPendingContainers()))
	} else if s.Cluster.HasQuorum {
		problems = append(problems, Line{Text: render.Escape(s.Err.Error()), Tone: overview.Bad})
	}
	return append(linesOf(&page), problems...)
}

func tally(counts []overview.Count) string {
	var parts []string
	for _, c := range counts {
		parts = append(parts, fmt.Sprint(c.N, " ", wording.Name(c.State)))
	}
	return cmp.Or(strings.Join(parts, ", "), "none")
}

func gauges(s *overview.Snapshot, width int) []Line {
	const figuresWidth, shortestTrend, longestTrend = 52, 10, 60
	var page render.Page
	trend := min(width-figuresWidth, longestTrend)
	for i, g := range s.Gauges() {
		heading := []string{"RESOURCE", "CAPACITY", "GRANTED", "USED", "DEMAND"}
		row := []string{g.Resource, overview.Amount(g.Resource, g.Capacity), overview.Amount(g.Resource, g.Granted), g.UsedText(), overview.Amount(g.Resource, g.Pending)}
		if trend >= shortestTrend {
			heading, row = append(heading, fmt.Sprintf("GRANTED, LAST %.0f MIN", g.Window.Minutes())), append(row, sparkline(g, trend))
		}
		if i == 0 {
			page.Row(heading...)
		}
		page.Row(row...)
	}
	return table(&page)[1:]
}

func sparkline(g overview.Gauge, width int) string {
	levels := []rune("_▁▂▃▄▅▆▇█")
	var line []rune
	for _, r := range g.Columns(width) {
		if r == nil {
			line = append(line, '·')
		} else {
			line = append(line, levels[int(math.Ceil(8*float64(r.Granted)/r.Top()))])
		}
	}
	return string(line)
}

func apps(s *overview.Snapshot, width, rows int) []Line {
	list := s.Apps.GetApplications()
	if len(list) == 0 {
		return []Line{{}, {Text: "No application is running or waiting.", Tone: overview.Quiet}}
	}
	if s.Apps.GetMatches() > uint64(max(min(rows, len(list)), 0)) {
		list = list[:max(min(rows-1, len(list)), 1)]
	}
	var page render.Page
	row := func(id, user, queue, state, progress, containers, memory, elapsed, name string) {
		if width < wide {
			page.Row(id, user, state, progress, elapsed, name)
		} else {
			page.Row(id, user, queue, state, progress, containers, memory, elapsed, name)
		}
	}
	row("ID", "USER", "QUEUE", "STATE", "DONE", "CONTAINERS", "MEMORY", "ELAPSED", "NAME")
	for _, a := range list {
		containers := fmt.Sprint(a.GetLiveContainers())
		if a.GetPendingContainers() > 0 {
			containers += fmt.Sprint(" +", a.GetPendingContainers())
		}
		// One long name must not push every other row's columns out of sight.
		row(a.GetId(), render.Clip(a.GetUser(), 16), render.Clip(a.GetQueue(), 28), wording.Name(a.Standing()), wording.Percent(a.Progress), containers,
			overview.Amount("memory", a.GetAllocated().GetMemoryMib()), wording.Span(wording.TimeOf(a.GetSubmitTime()), time.Time{}), a.GetName())
	}
	lines := table(&page)
	if more := s.Apps.GetMatches() - uint64(len(list)); more > 0 {
		lines = append(lines, Line{Text: fmt.Sprintf("and %d more", more), Tone: overview.Quiet})
	}
	return lines
}

func events(s *overview.Snapshot, rows int) []Line {
	var page render.Page
	page.Row("TIME", "EVENT", "MESSAGE")
	for _, e := range s.Events[:rows] {
		page.Row(wording.Clock(wording.TimeOf(e.GetTime())), e.GetKind(), e.GetMessage())
	}
	return table(&page)
}
