// Package report draws a drill as one HTML page that needs nothing else. It is not API.
package report

import (
	_ "embed"
	"html/template"
	"io"
	"time"

	"github.com/plyard/plyard/chaos/check"
	"github.com/plyard/plyard/chaos/history"
)

// A Report is a drill that was judged.
type Report struct {
	Title string
	// About says what was drilled, and Repeat is the command that does it again, if one does.
	About, Repeat string
	History       *history.History
	Verdicts      []check.Verdict
}

//go:embed report.html
var source string

// Write writes the page.
func (r Report) Write(w io.Writer) error {
	page, err := template.New("report").Funcs(template.FuncMap{"spell": history.Spell}).Parse(source)
	if err != nil {
		return err
	}
	h := r.History
	_, stalls := h.Masters()
	v := view{
		Report: r, Passed: check.Passed(r.Verdicts), Timeline: drawTimeline(h),
		LongestOutage: history.Longest(h.Outages), LongestStall: history.Longest(stalls),
	}
	for _, outage := range h.Outages {
		v.TotalOutage += outage.Length()
	}
	longest := max(v.LongestOutage, v.LongestStall, time.Millisecond)
	measure := func(d time.Duration) meter { return meter{d, int(100 * d / longest)} }
	for _, f := range h.Faults {
		v.Faults = append(v.Faults, faultRow{f, f.Healed - f.Began, f.Settled - f.Healed, measure(f.Cost(h.Outages)), measure(f.Cost(stalls))})
	}
	return page.Execute(w, v)
}

type view struct {
	Report
	Passed                                   bool
	LongestOutage, TotalOutage, LongestStall time.Duration
	Timeline                                 timeline
	Faults                                   []faultRow
}

type faultRow struct {
	history.Fault
	Lasted, Settling time.Duration
	Outage, Stall    meter
}

// A meter is a time, with its share of the longest on the page.
type meter struct {
	Length  time.Duration
	Percent int
}
