package sim

import (
	"cmp"
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"strings"
	"testing"
)

var seeds = flag.Uint64("seeds", 150, "how many seeds to simulate")

func TestMain(m *testing.M) {
	debug.SetGCPercent(GCPercent)
	m.Run()
}

func TestNoSeedBreaksAnInvariant(t *testing.T) {
	passed, tally, violation := Sweep(t.Context(), 1, *seeds, 1, Options{}, func(uint64) {})
	if violation != nil {
		t.Fatalf("%v\n%s", violation, strings.Join(LastSteps(violation.Seed, Options{}, 60), "\n"))
	}
	if passed != *seeds {
		t.Errorf("%d of %d seeds ran", passed, *seeds)
	}
	if tally.Preemptions == 0 {
		t.Error("no container was ever preempted")
	}
	for _, f := range faults {
		if tally.Faults[f.name] == 0 {
			t.Errorf("the fault %s never took effect", f.name)
		}
	}
}

// In this seed a node is looking for the leader while an earlier one stays frozen.
func TestAFrozenReplicaKeepsNoNodeFromTheLeader(t *testing.T) {
	if _, violation := Run(9671, Options{}); violation != nil {
		t.Error(violation)
	}
}

func TestTheSmallestAndLargestClustersSettle(t *testing.T) {
	for _, options := range []Options{{Replicas: 3, Nodes: 1}, {Replicas: 5, Nodes: MostNodes}} {
		if _, _, violation := Sweep(t.Context(), 1, 5, 1, options, func(uint64) {}); violation != nil {
			t.Errorf("with %d nodes: %v", options.Nodes, violation)
		}
	}
}

// traces returns the traces of some seeds. Each ends with the count of steps and the state's hash.
func traces() string {
	var all strings.Builder
	for seed := range uint64(12) {
		_, _ = Run(seed, Options{Trace: func(line string) { all.WriteString(line + "\n") }}) // A violation is traced too.
	}
	return all.String()
}

// Each process orders its maps and hashes its keys in a way of its own, so one of the runs is in another.
func TestASeedReplaysExactly(t *testing.T) {
	const fileVariable = "PLYARD_TEST_TRACE_FILE"
	if file := os.Getenv(fileVariable); file != "" {
		if err := os.WriteFile(file, []byte(traces()), 0o600); err != nil {
			t.Fatal(err)
		}
		return
	}
	file := filepath.Join(t.TempDir(), "trace")
	child := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
	child.Env = append(os.Environ(), fileVariable+"="+file)
	output, err := child.CombinedOutput()
	elsewhere, readErr := os.ReadFile(file)
	if err := cmp.Or(err, readErr); err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
	first := strings.Split(traces(), "\n")
	if len(first) < 1000 {
		t.Fatalf("the traces have only %d lines", len(first))
	}
	for where, trace := range map[string]string{"this process": traces(), "another process": string(elsewhere)} {
		again := strings.Split(trace, "\n")
		for i := range first {
			if i >= len(again) || again[i] != first[i] {
				t.Fatalf("a second run in %s differs at line %d:\n%s\n%s", where, i+1, first[i], again[min(i, len(again)-1)])
			}
		}
	}
}

func TestTracingChangesNothing(t *testing.T) {
	for seed := range uint64(5) {
		quiet, _ := Run(seed, Options{})
		traced, _ := Run(seed, Options{Trace: func(string) {}})
		if quiet.Steps != traced.Steps || quiet.Simulated != traced.Simulated {
			t.Errorf("seed %d does %+v, and with a trace %+v", seed, quiet, traced)
		}
	}
}

func TestASeedWithoutFaultsDoesNotPass(t *testing.T) {
	w := newWorld(1, Options{})
	w.faultsLeft = 0
	if w.run(); w.violation == nil || w.violation.Check != "effort" {
		t.Errorf("got %v, want a violation of the check on effort", w.violation)
	}
}

func TestASeedWithoutWorkDoesNotPass(t *testing.T) {
	w := newWorld(1, Options{})
	w.tally.Faults["leader-kill"] = 1
	if w.observeSettling(); w.violation == nil || w.violation.Message != "no task succeeded" {
		t.Errorf("got %v, want a violation of the check on effort", w.violation)
	}
}

func BenchmarkThreeNodesUnderLoad(b *testing.B) {
	var total Tally
	for seed := uint64(1); b.Loop(); seed++ {
		tally, violation := Run(seed, Options{Replicas: 3, Nodes: 3})
		if violation != nil {
			b.Fatal(violation)
		}
		total.Add(tally)
	}
	b.ReportMetric(total.Simulated.Seconds()/b.Elapsed().Seconds(), "cluster-s/s")
}
