//go:build system

// Package bench_test runs the benchmarks once, to see that they work. It judges no figure.
package bench_test

import (
	"encoding/json"
	"os"
	"os/exec"
	"slices"
	"testing"

	"github.com/plyard/plyard/chaos/system/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }

func TestFailoverTimesEveryFaultBesideEtcdAndLeavesNothing(t *testing.T) {
	if _, err := exec.LookPath("etcd"); err != nil {
		t.Skip("etcd is not installed")
	}
	temp := t.TempDir()
	bench := exec.CommandContext(t.Context(), rig.Binary, "bench", "failover", "--trials", "2", "-o", "json")
	bench.Env, bench.Stderr = append(os.Environ(), "TMPDIR="+temp), t.Output()
	out, err := bench.Output()
	rig.OK(t, err)

	var report struct {
		Results []struct {
			Name                         string
			Trials                       int
			MedianMs, WorstMs, PeerRatio float64
		}
	}
	rig.OK(t, json.Unmarshal(out, &report))
	var names []string
	for _, r := range report.Results {
		if names = append(names, r.Name); r.Trials != 2 || r.MedianMs <= 0 || r.WorstMs < r.MedianMs || r.PeerRatio <= 0 {
			t.Errorf("%+v is not the result of two trials", r)
		}
	}
	if want := []string{"leaderKill", "leaderFreeze", "masterKill", "etcdLeaderKill"}; !slices.Equal(names, want) {
		t.Errorf("got the results %q, want %q", names, want)
	}
	if left := rig.Must(os.ReadDir(temp)); len(left) > 0 {
		t.Errorf("the benchmark left %v", left)
	}
}
