package report

import (
	"regexp"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/plyard/plyard/chaos/check"
	"github.com/plyard/plyard/chaos/history"
	"github.com/plyard/plyard/chaos/witness"
	"github.com/plyard/plyard/rpc/ids"
)

func TestThePageTellsEachOutageKeepsTextAsTextAndLoadsNothing(t *testing.T) {
	const ms, markup = time.Millisecond, `<script>"`
	h := &history.History{
		Began: time.Now(), Length: 20 * time.Second,
		Faults: []history.Fault{
			{Kind: "kill", What: "kill leader (rm-1)", Daemons: []string{"rm-1"}, Began: 1000 * ms, Healed: 2000 * ms, Settled: 2500 * ms},
			{Kind: "kill", What: "kill master", Began: 5000 * ms, Healed: 5000 * ms, Settled: 6500 * ms},
		},
		Outages:  []history.Span{{From: 990 * ms, To: 1061 * ms}},
		Troubles: []history.Span{{Subject: markup, Label: markup}},
	}
	for i, at := range []time.Duration{4700 * ms, 4900 * ms, 6200 * ms} {
		attempt := []ids.Attempt{"appattempt_1_0001_000001", "appattempt_1_0001_000002"}[i/2]
		h.Notes = append(h.Notes, witness.Note{At: h.Began.Add(at), Deed: witness.Ticked, Job: "canary", Attempt: attempt, Count: uint64(i + 1)})
	}
	var page strings.Builder
	r := Report{Title: markup, About: markup, Repeat: markup, History: h, Verdicts: []check.Verdict{{Name: "jobs", Violations: []string{markup}}}}
	if err := r.Write(&page); err != nil {
		t.Fatal(err)
	}
	text := strings.Join(strings.Fields(regexp.MustCompile(`<[^>]*>`).ReplaceAllString(page.String(), " ")), " ")
	for _, want := range []string{"FAILED", "Longest outage 71 ms", "outages 71 ms", "stalls 1.3 s", "kill leader (rm-1) 1.0 s 71 ms none 500 ms", "kill master 0 ms none 1.3 s 1.5 s"} {
		if !strings.Contains(text, want) {
			t.Errorf("the page lacks %q:\n%s", want, text)
		}
	}
	if found := regexp.MustCompile(`<script|src=|href="[^#]|url\(|ZgotmplZ`).FindString(page.String()); found != "" {
		t.Errorf("the page has %q", found)
	}
}

func TestNoMarkCoversAnotherOrItsLabel(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		marks := rapid.SliceOf(rapid.Custom(func(t *rapid.T) mark {
			from := time.Duration(rapid.Int64Range(0, int64(time.Minute)).Draw(t, "from"))
			length := time.Duration(rapid.Int64Range(0, int64(10*time.Second)).Draw(t, "length"))
			return painter{leastPerSecond}.mark(history.Span{From: from, To: from + length}, "outage", history.Spell(length))
		})).Draw(t, "marks")
		l := stacked("lane", marks)
		for i, a := range l.Marks {
			for _, b := range l.Marks[i+1:] {
				if a.Level == b.Level && b.Left < a.Left+max(a.Width, a.labelWidth()) || b.Level >= l.Levels {
					t.Fatalf("%+v covers %+v", b, a)
				}
			}
		}
	})
}
