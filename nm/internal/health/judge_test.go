package health

import (
	"math"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"pgregory.net/rapid"
)

func TestDiskVerdicts(t *testing.T) {
	free := func(mib uint64) diskSample { return diskSample{freeBytes: mib << 20, usedFraction: 0.95} }
	used := func(fraction float64) diskSample { return diskSample{freeBytes: 1 << 40, usedFraction: fraction} }
	fails := func(err error) diskSample { return diskSample{err: err} }
	fine, eio := free(6000), fails(syscall.EIO)

	for name, c := range map[string]struct {
		config  Config
		samples []diskSample
		want    string
	}{
		"laptop at 95%":         {Config{}, []diskSample{fine}, "healthy"},
		"around the minimum":    {Config{}, []diskSample{free(1024), free(1023), free(1100), free(1280), free(1100)}, "healthy full full healthy healthy"},
		"no minimum":            {Config{MinFreeBytes: -1}, []diskSample{free(0)}, "healthy"},
		"around the fraction":   {Config{MaxUsedFraction: 0.9}, []diskSample{used(0.9), used(0.91), used(0.89), used(0.87)}, "healthy full full healthy"},
		"no room is not broken": {Config{}, []diskSample{fails(syscall.ENOSPC), fails(syscall.EDQUOT), fails(syscall.ENOSPC), fine}, "full full full healthy"},
		"hiccups":               {Config{}, []diskSample{fine, eio, eio, fine, eio}, "healthy healthy healthy healthy healthy"},
		"failure and repair":    {Config{}, []diskSample{fine, eio, eio, fails(syscall.EROFS), fine}, "healthy healthy healthy unhealthy healthy"},
		"broken from the start": {Config{}, []diskSample{eio}, "unhealthy"},
		"out of descriptors":    {Config{}, []diskSample{fails(syscall.EMFILE)}, "healthy"},
	} {
		c.config.Dir = "data"
		config, verdict := get(c.config.complete()), unproven
		var states []string
		for _, sample := range c.samples {
			verdict = verdict.next(config, sample)
			r := verdict.report
			states = append(states, r.State.String())
			if r.DiskFailed != (r.State == Unhealthy) || (r.Reason == "") != (r.State == Healthy) {
				t.Errorf("%s: the report %+v contradicts itself", name, r)
			}
		}
		if got := strings.Join(states, " "); got != c.want {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}

func TestErrorLinesAreFoundHoweverOutputIsSplit(t *testing.T) {
	cases := []struct{ output, want string }{
		{"", ""},
		{"no ERROR here\nerrors: 0\nerror_count=0\n", ""},
		{"ok\nERROR one\nERROR two\n", "ERROR one"},
		{"checking\rERROR redrawn\r", "ERROR redrawn"},
		{"\x1b[1;31mERROR\x1b[0m in red\n", "ERROR in red"},
		{"ERRORS found", "ERRORS found"},
		{"\ufeff \tError: no GPU\r\n", "Error: no GPU"},
		{"ok\r\n\r\nerror\r\n", "error"},
		{"ERROR \x1b[2J\xff", "ERROR  [2J\ufffd"},
		{strings.Repeat("x", 2000) + "\n" + strings.Repeat(" ", 2000) + "ERROR late", "ERROR late"},
		{"ERROR" + strings.Repeat("!", 2000), "ERROR" + strings.Repeat("!", maxLineBytes-5)},
	}
	rapid.Check(t, func(rt *rapid.T) {
		size := rapid.IntRange(1, 5000).Draw(rt, "bytes per write")
		for _, c := range cases {
			var f errorFinder
			for piece := range slices.Chunk([]byte(c.output), size) {
				get(f.Write(piece))
			}
			if got := f.finish(); got != c.want {
				rt.Errorf("%.40q: got %q, want %q", c.output, got, c.want)
			}
		}
	})
}

func TestWorstReportWinsAndEveryReasonIsKept(t *testing.T) {
	got := combine([]Report{{State: Full, Reason: "a"}, {State: Unhealthy, Reason: "b"}, {}})
	if want := (Report{State: Unhealthy, Reason: "a; b"}); got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestSenselessConfigsAreRefused(t *testing.T) {
	for _, config := range []Config{
		{},
		{Dir: "data", MaxUsedFraction: 90},
		{Dir: "data", MaxUsedFraction: math.NaN()},
		{Dir: "data", DiskInterval: -time.Second},
		{Dir: "data", Scripts: []Script{{}}},
	} {
		if _, err := New(config, nil); err == nil {
			t.Errorf("%+v is accepted", config)
		}
	}
}
