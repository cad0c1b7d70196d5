package cli

import (
	"fmt"
	"math"
	"strconv"
	"time"

	"github.com/plyard/plyard/chaos/bench"
	"github.com/plyard/plyard/cmd/internal/cli/render"
)

type benchView struct {
	Timings    []timingView    `json:"timings"`
	Footprints []footprintView `json:"footprints"`
	Figures    []figureView    `json:"figures"`
}

type timingView struct {
	Name     string  `json:"name"`
	Trials   int     `json:"trials"`
	MedianMs float64 `json:"medianMs"`
	P90Ms    float64 `json:"p90Ms"`
	WorstMs  float64 `json:"worstMs"`
	// PerSecond is the rate of the median trial.
	PerSecond float64 `json:"perSecond,omitempty"`
	comparisonView

	what string
}

type footprintView struct {
	Name        string  `json:"name"`
	Processes   int     `json:"processes"`
	ResidentMiB float64 `json:"residentMib"`
	OwnMiB      float64 `json:"ownMib,omitempty"`
	DiskMiB     float64 `json:"diskMib,omitempty"`
	comparisonView

	what string
}

// A comparisonView gives a median time, or resident memory, as a share of that of the result which it names.
type comparisonView struct {
	Baseline string  `json:"baseline,omitempty"`
	Ratio    float64 `json:"ratio,omitempty"`
}

type figureView struct {
	Name  string  `json:"name"`
	Value float64 `json:"value"`

	what string
}

func viewBench(r *bench.Report) benchView {
	return benchView{
		Timings: viewsOf(r.Timings, viewTiming), Footprints: viewsOf(r.Footprints, viewFootprint),
		Figures: viewsOf(r.Figures, func(f bench.Figure) figureView { return figureView{f.Name, f.Value, f.What} }),
	}
}

func viewTiming(t *bench.Timing) timingView {
	median := t.Sample.Median()
	view := timingView{
		Name: t.Name, what: t.What, Trials: len(t.Sample),
		MedianMs: milliseconds(median), P90Ms: milliseconds(t.Sample.Percentile(90)), WorstMs: milliseconds(t.Sample.Worst()),
	}
	if t.Count > 0 {
		view.PerSecond = float64(t.Count) / median.Seconds()
	}
	if t.Beside != nil {
		view.comparisonView = comparisonView{t.Beside.Name, float64(median) / float64(t.Beside.Sample.Median())}
	}
	return view
}

func milliseconds(d time.Duration) float64 { return float64(d.Microseconds()) / 1000 }

func viewFootprint(f *bench.Footprint) footprintView {
	mib := func(bytes uint64) float64 { return float64(bytes) / (1 << 20) }
	view := footprintView{Name: f.Name, what: f.What, Processes: f.Processes, ResidentMiB: mib(f.ResidentBytes), OwnMiB: mib(f.OwnBytes), DiskMiB: mib(f.DiskBytes)}
	if f.Beside != nil {
		view.comparisonView = comparisonView{f.Beside.Name, float64(f.ResidentBytes) / float64(f.Beside.ResidentBytes)}
	}
	return view
}

func (v benchView) text(page *render.Page) {
	tables := 0
	table := func(rows int, heads ...string) {
		if rows == 0 {
			return
		}
		if tables++; tables > 1 {
			page.Line("")
		}
		page.Row(heads...)
	}
	table(len(v.Timings), "NAME", "WHAT", "TRIALS", "MEDIAN", "90%", "WORST", "RATE", "RATIO")
	for _, t := range v.Timings {
		page.Row(t.Name, t.what, strconv.Itoa(t.Trials), measured("%.1f ms", t.MedianMs), measured("%.1f ms", t.P90Ms), measured("%.1f ms", t.WorstMs),
			measured("%.0f/s", t.PerSecond), t.spelt())
	}
	table(len(v.Footprints), "NAME", "WHAT", "LARGEST OF", "RESIDENT", "OWN", "DISK", "RATIO")
	for _, f := range v.Footprints {
		page.Row(f.Name, f.what, strconv.Itoa(f.Processes), measured("%.1f MiB", f.ResidentMiB), measured("%.1f MiB", f.OwnMiB), measured("%.1f MiB", f.DiskMiB), f.spelt())
	}
	table(len(v.Figures), "NAME", "WHAT", "VALUE")
	for _, f := range v.Figures {
		page.Row(f.Name, f.what, strconv.FormatFloat(math.Round(f.Value*100)/100, 'f', -1, 64))
	}
}

// measured formats a number, of which 0 means that it was not taken.
func measured(format string, n float64) string {
	if n == 0 {
		return ""
	}
	return fmt.Sprintf(format, n)
}

func (c comparisonView) spelt() string {
	if c.Baseline == "" {
		return ""
	}
	return fmt.Sprintf("%.2f of %s", c.Ratio, c.Baseline)
}
