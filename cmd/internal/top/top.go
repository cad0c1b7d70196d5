// Package top shows a cluster's overview in a terminal. It is not API.
package top

import (
	"context"
	"errors"
	"strings"
	"time"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/x/ansi"

	"github.com/plyard/plyard/cmd/internal/cli/render"
	"github.com/plyard/plyard/cmd/internal/overview"
	"github.com/plyard/plyard/rpc/limits"
)

const (
	// overdue is how late a snapshot may be before the last one is shown as old.
	overdue = 2500 * time.Millisecond
	// framesPerSecond is enough for a resize to look prompt.
	framesPerSecond = 20
)

// Take returns a snapshot with enough to fill so many rows.
func Take(ctx context.Context, source *overview.Source, rows int) (*overview.Snapshot, error) {
	return source.Take(ctx, uint32(min(max(rows, 1), limits.PageRows)), mostEvents)
}

// Run shows a new snapshot at each interval on the process's terminal, until the user leaves.
func Run(ctx context.Context, source *overview.Source, interval time.Duration) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	s := screen{interval: interval, waiting: true, take: func(rows int) tea.Msg {
		snapshot, err := Take(ctx, source, rows)
		if err != nil {
			return tea.Quit()
		}
		return taken{snapshot, time.Now()}
	}}
	if _, err := tea.NewProgram(s, tea.WithContext(ctx), tea.WithFPS(framesPerSecond)).Run(); !errors.Is(err, tea.ErrInterrupted) {
		return err
	}
	return nil
}

// What happens to a screen, beside keys and resizes.
type (
	due   struct{}
	late  struct{ round int }
	taken struct {
		*overview.Snapshot
		at time.Time
	}
)

// A screen has at most one snapshot under way.
type screen struct {
	take     func(rows int) tea.Msg
	interval time.Duration

	width, height int
	latest        taken
	round         int  // how many snapshots have come
	waiting       bool // what is shown may no longer be true
}

func after(d time.Duration, message tea.Msg) tea.Cmd {
	return tea.Tick(d, func(time.Time) tea.Msg { return message })
}

func (s screen) Init() tea.Cmd { return nil }

func (s screen) Update(message tea.Msg) (tea.Model, tea.Cmd) {
	switch m := message.(type) {
	case tea.KeyPressMsg:
		switch m.String() {
		case "q", "esc", "ctrl+c", "ctrl+d":
			return s, tea.Quit
		case "ctrl+z":
			return s, tea.Suspend
		}
	case tea.WindowSizeMsg:
		first := s.height == 0 // Only now is it known how many rows to ask for.
		if s.width, s.height = max(m.Width, 1), max(m.Height, 1); first {
			return s.Update(due{})
		}
	case due:
		rows := s.height
		return s, tea.Batch(func() tea.Msg { return s.take(rows) }, after(overdue, late{s.round}))
	case late:
		// An outage has no figures that could grow old.
		s.waiting = s.waiting || m.round == s.round && s.latest.Err == nil
	case taken:
		s.latest, s.round, s.waiting = m, s.round+1, false
		return s, after(s.interval, due{})
	}
	return s, nil
}

func (s screen) View() tea.View {
	lines, corner := []Line{{}}, "q quits"
	if s.latest.Snapshot != nil {
		lines, corner = Draw(s.latest.Snapshot, s.width, s.height), s.latest.at.Format(time.TimeOnly)+"  "+corner
	}
	if s.waiting {
		for i := range lines {
			lines[i].Tone = overview.Quiet
		}
		lines[0] = Line{Text: render.Clip("Waiting for the cluster", s.width), Tone: overview.Warn, Heading: true}
	}
	styled := make([]string, len(lines))
	for i, line := range lines {
		styled[i] = line.styled()
	}
	if gap := s.width - ansi.StringWidth(lines[0].Text) - len(corner); gap > 0 {
		styled[0] += strings.Repeat(" ", gap) + Line{Text: corner, Tone: overview.Quiet}.styled()
	}
	return tea.View{Content: strings.Join(styled, "\n"), AltScreen: true}
}

// styled may use any colour: what the terminal or NO_COLOR rules out is taken out on the way.
func (l Line) styled() string {
	var style ansi.Style
	if l.Heading {
		style = style.Bold()
	}
	switch l.Tone {
	case overview.Good:
		style = style.ForegroundColor(ansi.Green)
	case overview.Warn:
		style = style.ForegroundColor(ansi.Yellow)
	case overview.Bad:
		style = style.ForegroundColor(ansi.Red)
	case overview.Quiet:
		style = style.Faint()
	default:
	}
	return style.Styled(l.Text)
}
