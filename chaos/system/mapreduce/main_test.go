//go:build system

// Package mapreduce_test runs MapReduce jobs as a user does, takes their masters, leaders and nodes
// away, and compares what they leave with what tr, sort and uniq give.
package mapreduce_test

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/plyard/plyard/chaos/local"
	"github.com/plyard/plyard/chaos/system/rig"
)

func TestMain(m *testing.M) {
	// These tests mostly wait, so more run at once than there are cores.
	_ = flag.Set("test.parallel", "4")
	rig.Main(m)
}

// start runs the test in parallel, on a cluster of its own. The timeouts that a test is not about
// are too long for a loaded machine to trip.
func start(t *testing.T, o local.Options, replicaSettings ...string) *rig.Cluster {
	t.Helper()
	t.Parallel()
	return rig.Start(t, rig.With(o, local.Replicas, slices.Concat([]string{"node-timeout", "5m", "master-timeout", "5m"}, replicaSettings)...))
}

// A desk is a user's folder, in which jobs read "in" and write "out".
type desk struct {
	testing.TB
	cluster *rig.Cluster
	dir     string
}

func newDesk(t testing.TB, c *rig.Cluster) desk { return desk{t, c.For(t), t.TempDir()} }

func (d desk) path(name string) string { return filepath.Join(d.dir, name) }

func (d desk) write(name, content string) {
	rig.OK(d, os.MkdirAll(filepath.Dir(d.path(name)), 0o700))
	rig.OK(d, os.WriteFile(d.path(name), []byte(content), 0o700))
}

func (d desk) plyard(args ...string) *rig.Command { return d.cluster.Exec(d.dir, rig.Binary, args...) }

func (d desk) mapreduce(kind string, flags ...string) *rig.Command {
	return d.plyard(slices.Concat([]string{"mapreduce", kind, "--output", "out", "-o", "json"}, flags)...)
}

func (d desk) shell(script string) string {
	d.Helper()
	return rig.Launch(d, d.dir, []string{"LC_ALL=C"}, "bash", "-o", "pipefail", "-c", script).Succeeds()
}

type report struct {
	ID, Name, Queue, Type string
	Counters              map[string]int64
	Attempts              []struct{ ContainerID, Node string }
	Consumption           struct{ PeakMemoryMib float64 }
}

// countWords ends a pipeline with the lines that word count should give.
const countWords = ` | tr -s '[:space:]' '\n' | sort --parallel=2 | uniq -c | sed -E '/^ *[0-9]+ $/d; s/^ *([0-9]+) (.*)/\2\t\1/' | sort`

// leaves checks that the output is complete and tidy, and that one script prints what another does.
func (d desk) leaves(parts int, got, want string) {
	d.Helper()
	names := "_SUCCESS\n"
	for i := range parts {
		names += fmt.Sprintf("part-%05d\n", i)
	}
	same(d, "the output's files", d.shell("ls -A out"), names)
	d.shell(fmt.Sprintf("(%s) >got && (%s) >want && [ -s want ] && cmp got want", got, want))
}

func (d desk) leavesNothing() {
	d.Helper()
	if _, err := os.Stat(d.path("out")); err == nil {
		d.Errorf("the output is there, with %q", d.shell("find out"))
	}
}

func (r report) counts(t testing.TB, want map[string]int64) {
	t.Helper()
	for name, n := range want {
		if r.Counters[name] != n {
			t.Errorf("the counter %s is %d, not %d: %v", name, r.Counters[name], n, r.Counters)
		}
	}
}

func same[T comparable](t testing.TB, what string, got, want T) {
	if t.Helper(); got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

func says(t testing.TB, text string, words ...string) {
	t.Helper()
	for _, word := range words {
		if !strings.Contains(text, word) {
			t.Errorf("%q is not in:\n%s", word, text)
		}
	}
}
