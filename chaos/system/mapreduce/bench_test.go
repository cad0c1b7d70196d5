//go:build system

package mapreduce_test

import (
	"flag"
	"os"
	"os/exec"
	"testing"
	"time"

	"github.com/plyard/plyard/chaos/local"
	"github.com/plyard/plyard/chaos/system/rig"
)

var textMiB = flag.Int("mib", 1024, "the size of BenchmarkWordCount's text")

// BenchmarkWordCount counts a text's words on three replicas and three nodes, in containers of 256 MiB,
// and then with the shell's tools, which must agree. Its growths are from a tenth of the text.
func BenchmarkWordCount(b *testing.B) {
	d := newDesk(b, rig.Start(b, local.Options{}))
	d.writeText("tenth", *textMiB<<20/10)
	d.writeText("whole", *textMiB<<20)
	timed := func(work func()) float64 {
		began := time.Now()
		work()
		return time.Since(began).Seconds()
	}
	// This has no time limit, unlike a test's commands.
	slowly := func(script string) {
		cmd := exec.CommandContext(b.Context(), "bash", "-o", "pipefail", "-c", script)
		cmd.Dir, cmd.Env, cmd.Stderr = d.dir, append(os.Environ(), "LC_ALL=C"), os.Stderr
		rig.OK(b, cmd.Run())
	}
	for b.Loop() {
		var small, large report
		wordCount := func(input string, r *report) float64 {
			rig.OK(b, os.RemoveAll(d.path("out")))
			return timed(func() { *r = rig.JSON[report](d.mapreduce("wordcount", "--input", input, "--memory=256MiB")) })
		}
		tenth, whole := wordCount("tenth", &small), wordCount("whole", &large)
		pipeline := timed(func() { slowly(`tr -s '[:space:]' '\n' <whole | sort --parallel=2 | uniq -c >counted`) })
		d.leaves(1, "cat out/part-*", `awk '{ print $2 "\t" $1 }' counted`)

		b.ReportMetric(0, "ns/op")
		b.ReportMetric(whole, "plyard-s")
		b.ReportMetric(pipeline, "pipeline-s")
		b.ReportMetric(whole/pipeline, "plyard/pipeline")
		b.ReportMetric(whole/tenth, "time-growth")
		b.ReportMetric(large.Consumption.PeakMemoryMib, "peak-MiB")
		b.ReportMetric(large.Consumption.PeakMemoryMib/small.Consumption.PeakMemoryMib, "peak-growth")
		b.Log(large.Counters)
	}
}
