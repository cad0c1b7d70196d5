package cli

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/plyard/plyard/chaos/check"
	"github.com/plyard/plyard/chaos/drill"
	"github.com/plyard/plyard/chaos/history"
	"github.com/plyard/plyard/cmd/internal/cli/render"
)

func newChaosListCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "list [DRILL]",
		Short: "List the built-in drills, or print one as a file to start from",
		Example: `  plyard chaos list
  plyard chaos list partition > my-drill.yaml`,
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	out := addFormatFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		list := drillsView{whole: len(args) > 0}
		for _, d := range drill.BuiltIn() {
			if !list.whole || strings.EqualFold(args[0], d.Name) {
				list.Drills = append(list.Drills, drillEntry{d.Name, d.About, d.WorksLive(), drill.Source(d.Name)})
			}
		}
		if list.Drills == nil {
			return usage(fmt.Errorf("there is no built-in drill %.80q", args[0]))
		}
		return out.print(cmd, list)
	}
	return cmd
}

type drillsView struct {
	Drills []drillEntry `json:"drills"`
	whole  bool
}

type drillEntry struct {
	Name  string `json:"name"`
	About string `json:"about"`
	Live  bool   `json:"live"`
	File  string `json:"file"`
}

func (v drillsView) text(page *render.Page) {
	if v.whole {
		for line := range strings.Lines(v.Drills[0].File) {
			page.Line(strings.TrimSuffix(line, "\n"))
		}
		return
	}
	page.Row("DRILL", "LIVE", "WHAT IT DOES")
	for _, d := range v.Drills {
		page.Row(d.Name, map[bool]string{true: "yes"}[d.Live], d.About)
	}
}

type drillView struct {
	Drill  string `json:"drill,omitempty"`
	Seed   uint64 `json:"seed"`
	Passed bool   `json:"passed"`

	Faults          int     `json:"faults"`
	Operations      int     `json:"operations"`
	Jobs            int     `json:"jobs"`
	LongestOutageMs float64 `json:"longestOutageMs"`

	Checks   []check.Verdict `json:"checks"`
	Injected []faultView     `json:"injected"`
	Skipped  []history.Skip  `json:"skipped"`

	Report string `json:"report"`
	// Kept is the folder with the logs and history of a drill that failed.
	Kept   string `json:"kept,omitempty"`
	Repeat string `json:"repeat,omitempty"`

	outage string
}

type faultView struct {
	Kind     string  `json:"kind"`
	What     string  `json:"what"`
	AtMs     float64 `json:"atMs"`
	OutageMs float64 `json:"outageMs"`
	StallMs  float64 `json:"stallMs"`
}

func viewDrill(o drill.Options, result *drill.Result, report, repeat string) drillView {
	h := result.History
	_, stalls := h.Masters()
	v := drillView{
		Seed: o.Seed, Passed: result.Passed, Checks: result.Verdicts, Report: report, Repeat: repeat,
		Faults: len(h.Struck()), Operations: h.Answered(), Jobs: len(h.Accepted()), LongestOutageMs: milliseconds(history.Longest(h.Outages)),
		Injected: []faultView{}, Skipped: append([]history.Skip{}, h.Skipped...), outage: "no outage",
	}
	if len(h.Outages) > 0 {
		v.outage = fmt.Sprintf("%s, the longest of %s", check.Count(len(h.Outages), "outage"), history.Spell(history.Longest(h.Outages)))
	}
	for _, f := range h.Struck() {
		v.Injected = append(v.Injected, faultView{f.Kind, f.What, milliseconds(f.Began), milliseconds(f.Cost(h.Outages)), milliseconds(f.Cost(stalls))})
	}
	if o.Drill != nil {
		v.Drill = o.Drill.Name
	}
	if !v.Passed {
		v.Kept = o.Dir
	}
	return v
}

func (v drillView) text(page *render.Page) {
	page.Row("CHECKER", "VERDICT", "JUDGED FROM")
	for _, verdict := range v.Checks {
		page.Row(verdict.Name, map[bool]string{true: "holds", false: "VIOLATED"}[verdict.Passed], verdict.Evidence)
	}
	page.Line("")
	for _, verdict := range v.Checks {
		for _, violation := range verdict.Violations {
			page.Line(verdict.Name + ": " + violation)
		}
	}
	var reasons []string
	skipped := map[string][]string{}
	for _, skip := range v.Skipped {
		if skipped[skip.Reason] = append(skipped[skip.Reason], skip.Fault); len(skipped[skip.Reason]) == 1 {
			reasons = append(reasons, skip.Reason)
		}
	}
	for _, reason := range reasons {
		page.Line(fmt.Sprintf("Skipped, as %s: %s", reason, strings.Join(skipped[reason], ", ")))
	}
	page.Field(map[bool]string{true: "Passed", false: "FAILED"}[v.Passed],
		fmt.Sprintf("%s, %s, %s; %s", check.Count(v.Faults, "fault"), check.Count(v.Jobs, "job"), check.Count(v.Operations, "operation"), v.outage))
	page.Field("Report", v.Report)
	if !v.Passed {
		page.Field("Logs and history", v.Kept)
		page.Field("To repeat it", v.Repeat)
	}
}
