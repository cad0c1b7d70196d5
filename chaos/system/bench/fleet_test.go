//go:build system

package bench_test

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"testing"

	"github.com/plyard/plyard/chaos/system/rig"
)

// simulate runs a benchmark that plays its own nodes and masters, which must leave nothing behind.
func simulate[Report any](t *testing.T, args ...string) (report Report) {
	temp := t.TempDir()
	bench := exec.CommandContext(t.Context(), rig.Binary, slices.Concat([]string{"bench"}, args, []string{"-o", "json"})...)
	bench.Env, bench.Stderr = append(os.Environ(), "TMPDIR="+temp), t.Output()
	out, err := bench.Output()
	rig.OK(t, err)
	rig.OK(t, json.Unmarshal(out, &report))
	if left := rig.Must(os.ReadDir(temp)); len(left) > 0 {
		t.Errorf("the benchmark left %v", left)
	}
	return report
}

func TestScheduleGrantsBothWorkloadsUnderBothPolicies(t *testing.T) {
	report := simulate[struct {
		Results []struct {
			Name, Policy                    string
			Apps, Grants, Trials            int
			MedianPerSecond, WorstPerSecond float64
		}
	}](t, "schedule", "--nodes=7", "--containers=60", "--apps=20", "--trials=2")

	var got []string
	for _, r := range report.Results {
		if got = append(got, fmt.Sprint(r.Name, " ", r.Policy, " ", r.Apps)); r.Grants != 60 || r.Trials != 2 || r.WorstPerSecond <= 0 || r.MedianPerSecond < r.WorstPerSecond {
			t.Errorf("%+v is not the result of two trials of 60 grants", r)
		}
	}
	if want := []string{"large CAPACITY 2", "small CAPACITY 20", "large FAIR 2", "small FAIR 20"}; !slices.Equal(got, want) {
		t.Errorf("got the results %q, want %q", got, want)
	}
}

func TestScaleKeepsEveryNodeAndContainerThroughASnapshotAndAFailover(t *testing.T) {
	report := simulate[struct {
		Nodes, Containers, Apps, LostNodes int
		Replicas                           []struct{ PeakMemoryMib, PeakDiskMib int }
		Results                            []struct {
			Name   string
			Trials int
		}
	}](t, "scale", "--nodes=23", "--containers=415", "--apps=31", "--trials=1", "--hold=100ms", "--snapshot-every=500")

	if report.Nodes != 23 || report.Containers != 415 || report.Apps != 31 || report.LostNodes != 0 {
		t.Errorf("the cluster ended as %+v, want 23 nodes with none lost, 415 containers and 31 applications", report)
	}
	if len(report.Replicas) != 3 || slices.ContainsFunc(report.Replicas, func(r struct{ PeakMemoryMib, PeakDiskMib int }) bool { return r.PeakMemoryMib*r.PeakDiskMib == 0 }) {
		t.Errorf("got the peaks %+v, want those of three replicas", report.Replicas)
	}
	if got, want := fmt.Sprint(report.Results), "[{grantAtTenth 1} {grant 1} {calmCommit 200} {snapshotCommit 1} {leaderKill 1} {nodesBack 1}]"; got != want {
		t.Errorf("got the trials %s, want %s", got, want)
	}
}

func TestChurnEndsEveryContainer(t *testing.T) {
	report := simulate[struct {
		Parts []struct{ Ended, PeakMemoryMib, PeakDiskMib int }
	}](t, "churn", "--nodes=3", "--containers=200", "--per-app=5")

	if len(report.Parts) != 10 {
		t.Errorf("got %d parts, want 10", len(report.Parts))
	}
	for i, part := range report.Parts {
		if part.Ended != 20*(i+1) || part.PeakMemoryMib == 0 || part.PeakDiskMib == 0 {
			t.Errorf("part %d is %+v, want %d containers ended and a replica's peaks", i+1, part, 20*(i+1))
		}
	}
}
