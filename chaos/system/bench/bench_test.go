//go:build system

// Package bench_test runs the benchmarks once, to see that they work. It judges no figure.
package bench_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"math"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/plyard/plyard/chaos/system/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }

func needPeers(t *testing.T, programs ...string) {
	t.Helper()
	for _, program := range programs {
		if _, err := exec.LookPath(program); err != nil {
			t.Skip(program, "is not installed")
		}
		if program == "srun" && os.Geteuid() != 0 {
			t.Skip("only root can start Slurm")
		}
	}
}

type report struct {
	Timings []struct {
		Name, Baseline                             string
		Trials                                     int
		MedianMs, P90Ms, WorstMs, Ratio, PerSecond float64
	}
	Footprints []struct {
		Name, Baseline               string
		Processes                    int
		ResidentMib, OwnMib, DiskMib float64
	}
	Figures []struct {
		Name  string
		Value float64
	}
	notices string
}

// newTemp returns a folder for a benchmark's TMPDIR.
func newTemp(t *testing.T) string {
	temp := rig.Must(os.MkdirTemp("", "bench")) //nolint:usetesting // Short, since a socket's path begins with it.
	t.Cleanup(func() { os.RemoveAll(temp) })
	return temp
}

func wantNothingLeft(t *testing.T, temp string) {
	t.Helper()
	if left := rig.Must(os.ReadDir(temp)); len(left) > 0 {
		t.Errorf("the benchmark left %v", left)
	}
	for _, path := range rig.Must(filepath.Glob("/proc/[0-9]*/environ")) {
		if env, _ := os.ReadFile(path); bytes.Contains(env, []byte(temp)) {
			t.Errorf("the benchmark left the process of %s", path)
		}
	}
}

// measure runs a benchmark, and checks that it leaves no file and no process.
func measure(t *testing.T, env []string, args ...string) (r report) {
	t.Helper()
	temp := newTemp(t)
	var notices bytes.Buffer
	bench := exec.CommandContext(t.Context(), rig.Binary, slices.Concat([]string{"bench"}, args, []string{"-o", "json"})...)
	bench.Env, bench.Stderr = slices.Concat(os.Environ(), env, []string{"TMPDIR=" + temp}), io.MultiWriter(&notices, t.Output())
	out, err := bench.Output()
	rig.OK(t, err)
	rig.OK(t, json.Unmarshal(out, &r))
	wantNothingLeft(t, temp)
	r.notices = notices.String()
	return r
}

// wantTimings takes each as its name and its number of trials, followed by its peer's name if it has one.
func (r report) wantTimings(t *testing.T, want ...string) {
	t.Helper()
	var got []string
	for _, timing := range r.Timings {
		got = append(got, strings.TrimSpace(fmt.Sprint(timing.Name, " ", timing.Trials, " ", timing.Baseline)))
		if timing.MedianMs == 0 || timing.P90Ms < timing.MedianMs || timing.WorstMs < timing.P90Ms || (timing.Ratio != 0) != (timing.Baseline != "") {
			t.Errorf("%+v is not a summary of trials", timing)
		}
	}
	if !slices.Equal(got, want) {
		t.Errorf("got the timings %q, want %q", got, want)
	}
}

// wantRates checks that each timing has the rate of so many tasks or grants.
func (r report) wantRates(t *testing.T, count float64) {
	t.Helper()
	for _, timing := range r.Timings {
		if got := timing.PerSecond * timing.MedianMs / 1000; math.Round(got) != count {
			t.Errorf("%+v has the rate of %g, want that of %g", timing, got, count)
		}
	}
}

// wantFootprints takes each as its name and its number of processes, followed by its peer's name if it has one.
func (r report) wantFootprints(t *testing.T, withDisk bool, want ...string) {
	t.Helper()
	var got []string
	for _, f := range r.Footprints {
		got = append(got, strings.TrimSpace(fmt.Sprint(f.Name, " ", f.Processes, " ", f.Baseline)))
		if f.OwnMib <= 0 || f.ResidentMib <= 0 || (f.DiskMib > 0) != withDisk {
			t.Errorf("%+v is not what processes take", f)
		}
	}
	if !slices.Equal(got, want) {
		t.Errorf("got the footprints %q, want %q", got, want)
	}
}

func (r report) figure(t *testing.T, name string) float64 {
	t.Helper()
	for _, f := range r.Figures {
		if f.Name == name {
			return f.Value
		}
	}
	t.Fatalf("%s is not among the figures %v", name, r.Figures)
	return 0
}

func TestFailoverTimesEveryFaultBesideEtcd(t *testing.T) {
	t.Parallel()
	needPeers(t, "etcd")
	measure(t, nil, "failover", "--trials=1").wantTimings(t,
		"leaderKill 1 etcdLeaderKill", "leaderKillRun 1 etcdLeaderKill",
		"leaderFreeze 1 etcdLeaderFreeze", "leaderFreezeRun 1 etcdLeaderFreeze",
		"leaderCut 1 etcdLeaderFreeze", "leaderCutRun 1 etcdLeaderFreeze",
		"masterKill 1 calmRun", "calmRun 1", "etcdLeaderKill 1", "etcdLeaderFreeze 1")
}

func TestLatencyTimesARunBesideSlurm(t *testing.T) {
	t.Parallel()
	needPeers(t, "srun")
	measure(t, nil, "latency", "--trials=1").wantTimings(t, "run 1 srun", "srun 1")
}

func TestWithoutItsPeerABenchmarkMeasuresOursAndSaysSo(t *testing.T) {
	t.Parallel()
	path := t.TempDir()
	rig.OK(t, os.Symlink(rig.Must(exec.LookPath("true")), filepath.Join(path, "true")))
	r := measure(t, []string{"PATH=" + path}, "latency", "--trials=1")
	if !strings.Contains(r.notices, "srun is not installed") {
		t.Errorf("it said only %q", r.notices)
	}
	r.wantTimings(t, "run 1")
}

func TestLaunchGivesARateBesideSlurm(t *testing.T) {
	t.Parallel()
	needPeers(t, "srun")
	r := measure(t, nil, "launch", "--trials=2", "--tasks=4")
	r.wantTimings(t, "launch 2 slurmArray", "slurmArray 2")
	r.wantRates(t, 4)
}

func TestMemoryWeighsEveryProcess(t *testing.T) {
	t.Parallel()
	needPeers(t, "etcd", "srun")
	measure(t, nil, "memory", "--idle=1ms").wantFootprints(t, false, "replica 3 etcd", "node 3 slurmd", "shim 2", "spare 6", "etcd 3", "slurmctld 1", "slurmd 1")
}

// It is not parallel, since it takes the whole machine.
func TestStressRunsAJobUnderLoad(t *testing.T) {
	r := measure(t, nil, "stress", "--duration=1ms")
	r.wantTimings(t, "run 1")
	if r.figure(t, "spinners") == 0 || r.figure(t, "writtenMib") == 0 || r.figure(t, "falselyLostNodes") != 0 || r.figure(t, "falseElections") < 0 {
		t.Errorf("%+v are not the figures of one job under load", r.Figures)
	}
}

func TestScheduleGrantsBothWorkloadsUnderBothPolicies(t *testing.T) {
	t.Parallel()
	r := measure(t, nil, "schedule", "--nodes=7", "--containers=60", "--apps=20", "--trials=1")
	r.wantTimings(t, "largeCapacity 1", "smallCapacity 1", "largeFair 1", "smallFair 1")
	r.wantRates(t, 60)
}

func TestScaleKeepsEveryNodeAndContainerThroughASnapshotAndAFailover(t *testing.T) {
	t.Parallel()
	needPeers(t, "etcd")
	r := measure(t, nil, "scale", "--nodes=23", "--own-connections=9", "--containers=415", "--apps=31", "--trials=1", "--idle=100ms", "--snapshot-every=500")
	calm := fmt.Sprint("calmCommit ", max(r.Timings[3].Trials, 1)) // as many as there was time for
	r.wantTimings(t, "etcdLeaderKill 1", "burstAtTenth 1", "burst 1 burstAtTenth", calm, "snapshotCommit 1", "leaderKill 1 etcdLeaderKill", "nodesBack 1")
	r.wantFootprints(t, true, "replicaPeak 3", "follower 2")
	for name, want := range map[string]float64{"nodes": 23, "containers": 415, "apps": 31, "falselyLostNodes": 0} {
		if got := r.figure(t, name); got != want {
			t.Errorf("the cluster ended with %g %s, want %g", got, name, want)
		}
	}
}

func TestChurnEndsEveryContainer(t *testing.T) {
	t.Parallel()
	r := measure(t, nil, "churn", "--nodes=3", "--containers=200", "--per-app=5")
	r.wantTimings(t, "part 10")
	r.wantRates(t, 20)
	var parts []string
	for i := range 10 {
		parts = append(parts, fmt.Sprintf("part%d 3", i+1))
	}
	r.wantFootprints(t, true, parts...)
	if r.figure(t, "containers") != 200 || r.figure(t, "memoryGrowth") <= 0 || r.figure(t, "diskGrowth") <= 0 {
		t.Errorf("%+v are not the figures of 200 containers", r.Figures)
	}
}
