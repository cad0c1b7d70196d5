package mapreduce

import (
	"encoding/json"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/plyard/plyard/cmd/internal/apps/mapreduce/wire"
	"github.com/plyard/plyard/rpc/ids"
	"github.com/plyard/plyard/rpc/limits"
	pb "github.com/plyard/plyard/rpc/plyardv1"
)

var mint = flag.Bool("mint", false, "write the checkpoint of the newest format")

// killMaster does so between turns, before a report is committed, or before its answer arrives.
func (w *world) killMaster(dice *rand.Rand) {
	if len(w.containers) > 0 && w.attached && dice.IntN(3) > 0 {
		if w.report(w.containers[dice.IntN(len(w.containers))]); dice.IntN(2) == 0 {
			w.settle()
		}
	}
	w.newMaster()
}

func TestNoDeathOfAMasterRunsATaskAgain(t *testing.T) {
	for seed := range uint64(150) {
		dice := rand.New(rand.NewPCG(seed, 0))
		w := newWorld(t, dice.IntN(12), dice.IntN(4), 1+dice.IntN(2), dice.IntN(3))
		w.until("the job has ended", func() bool {
			if dice.IntN(3) == 0 {
				w.killMaster(dice)
			}
			return w.job.Outcome() != nil
		})
		counters := w.succeeds()
		for task := range int(counters[counterMaps] + counters[counterReducers]) {
			same(t, fmt.Sprintf("with seed %d, the runs of task %d", seed, task), w.began[task], 1)
		}
	}
}

func TestAnyFaultsLeaveEachPartOnce(t *testing.T) {
	for seed := range uint64(150) {
		dice := rand.New(rand.NewPCG(seed, 1))
		w := newWorld(t, 1+dice.IntN(20), dice.IntN(5), 1, dice.IntN(3), dice.IntN(3), dice.IntN(3))
		w.spec.Retries = new(uint32(limits.Retries))
		hung := map[wire.Run]bool{}
		w.behave = func(a *actor) wire.Report {
			switch n := dice.IntN(40); {
			case hung[a.run] || n == 0:
				hung[a.run] = true
				return wire.Report{}
			case n < 4:
				return wire.Report{Result: &wire.Result{Error: "oops"}}
			case n < 20:
				return wire.Report{Pulse: int64(w.now)}
			default:
				return w.fetch(a)
			}
		}
		w.spec.TaskTimeout = durationpb.New(30 * time.Second)
		w.until("the job has ended", func() bool {
			switch n := dice.IntN(60); {
			case w.now > 20*time.Second:
			case n < 5:
				w.killMaster(dice)
			case n < 7:
				w.lose(w.nodes[1+dice.IntN(3)])
			case len(w.containers) == 0:
			case n < 10:
				w.end(w.containers[dice.IntN(len(w.containers))], &pb.Ending{Cause: pb.Cause_CAUSE_PREEMPTED})
			case n < 12:
				w.tell(pb.EventKind_EVENT_KIND_DRAINING, w.containers[dice.IntN(len(w.containers))])
			}
			return w.job.Outcome() != nil
		})
		if w.succeeds(); t.Failed() {
			t.Fatalf("with seed %d:\n%s", seed, &w.log)
		}
	}
}

func TestTheCheckpointHoldsTheMostMapsOnTheMostNodes(t *testing.T) {
	w := newWorld(t, limits.Maps, 2, slices.Repeat([]int{1}, limits.Workers)...)
	for i, node := range w.nodes {
		node.name = fmt.Sprintf("worker-%04d.a-rack.a-region.example.com", i)
	}
	w.until("most maps are done", func() bool { return w.job.tasks.mapsDone > limits.Maps*9/10 })
	w.newMaster()
	counters := w.succeeds()
	same(t, "the runs", counters[counterRuns], limits.Maps+2)
	same(t, "the containers", counters[counterContainers], limits.Workers)
	if t.Logf("the checkpoint had at most %d KiB", w.peak>>10); w.peak > limits.CheckpointBytes*3/4 {
		t.Errorf("that leaves too little room for retries and long names")
	}
}

func TestAForgottenJobLeavesNothingInItsApplication(t *testing.T) {
	w := newWorld(t, 300, 2, 3, 3)
	w.succeeds()
	w.core.Wake(w.job.Forget)
	w.settle()
	same(t, "keys, asks and containers", []int{len(w.checkpoint), len(w.asks), len(w.containers)}, []int{0, 0, 0})
}

func TestAReducerGivesWayToTheMapsThatItLost(t *testing.T) {
	w := newWorld(t, 6, 4, 2, 2)
	w.behave = func(a *actor) wire.Report {
		if a.run.Task < 6 {
			return succeed(a)
		}
		if !w.job.reducersMayStart() && w.job.counters[counterLost] == 0 {
			t.Errorf("reducer %v runs before the maps are done", a.run)
		}
		return wire.Report{}
	}
	w.until("reducers hold all the room", func() bool { return len(w.began) == 10 })
	lost := w.job.tasks.keepers[w.job.tasks.byName["n1"]].outputs
	w.lose(w.nodes[1])
	w.behave = w.fetch
	counters := w.succeeds()
	same(t, "the lost maps", counters[counterLost], int64(lost))
	same(t, "the failed runs", counters[counterFailed], 0)
	if lost == 0 || !strings.Contains(w.log.String(), "gives its container to the maps") {
		t.Error(&w.log)
	}
}

// holdInputs gives each list of nodes an input of three maps.
func (w *world) holdInputs(holders ...[]string) {
	path := w.spec.Inputs[0].GetPath()
	w.check(os.WriteFile(path, []byte("abc"), 0o600))
	w.spec.Inputs = nil
	for _, nodes := range holders {
		w.spec.Inputs = append(w.spec.Inputs, &pb.MapReduceInput{Path: path, Nodes: nodes})
	}
}

func TestMapsRunWhereTheirInputIsOrAsNearAsThereIsRoom(t *testing.T) {
	for name, c := range map[string]struct {
		rooms   []int
		holders [][]string
		want    []int64
	}{
		"with room":              {[]int{3, 3, 6, 9}, [][]string{{"n0"}, {"n1"}, {"n2"}, {"n2"}}, []int64{12, 0, 0}},
		"with a choice of nodes": {[]int{3, 3, 0, 9}, [][]string{{"gone", "n0", "n1"}, {"n0", "n1"}}, []int64{6, 0, 0}},
		"on a full node's rack":  {[]int{0, 1}, [][]string{{"n0"}}, []int64{0, 3, 0}},
		"on a full rack":         {[]int{0, 0, 1}, [][]string{{"n0"}, {"n2"}}, []int64{3, 0, 3}},
		"on an unknown node":     {[]int{1}, [][]string{{"gone"}}, []int64{0, 0, 3}},
	} {
		w := newWorld(t, 0, 1, c.rooms...)
		w.holdInputs(c.holders...)
		counters := w.succeeds()
		same(t, name, []int64{counters[counterNodeLocal], counters[counterRackLocal], counters[counterOffRack]}, c.want)
	}
}

func TestAStragglersCopyWinsAndTheStragglerCannotSpoilThat(t *testing.T) {
	w := newWorld(t, 4, 0, 2, 2)
	var slow *actor
	w.behave = func(a *actor) wire.Report {
		if a.run == (wire.Run{Task: 1, Number: 1}) {
			slow = a
			return wire.Report{Pulse: int64(w.now)}
		}
		if a.run.Task == 1 && (a.on == slow.on || w.now < leastStraggle) {
			t.Errorf("the copy runs on %s after %s", a.GetNode(), w.now)
		}
		return succeed(a)
	}
	w.until("the copy has won", func() bool { return w.job.tasks.mapsDone == 4 })
	w.behave = succeed
	w.call(slow)
	same(t, "the copies", w.succeeds()[counterCopies], 1)
	same(t, "the part", string(must(os.ReadFile(filepath.Join(w.spec.GetOutput(), "part-00001")))), "{1 2}")
}

func TestATaskThatKeepsFailingFailsTheJobWithItsStory(t *testing.T) {
	for story, behave := range map[string]func(*world, *actor) wire.Report{
		"failed: oops": func(*world, *actor) wire.Report { return wire.Report{Result: &wire.Result{Error: "oops"}} },
		"failed: it has read, written and reported nothing for 10m0s; stuck": func(*world, *actor) wire.Report { return wire.Report{Pulse: 1, Said: "; stuck"} },
		"failed: its container exited with status 2": func(w *world, a *actor) wire.Report {
			w.end(a, &pb.Ending{Cause: pb.Cause_CAUSE_EXITED, ExitCode: new(int32(2))})
			return succeed(a) // It comes too late.
		},
	} {
		w := newWorld(t, 3, 1, 2)
		w.spec.NoSpeculation, w.behave = true, func(a *actor) wire.Report {
			if a.run.Task == 1 {
				return behave(w, a)
			}
			return succeed(a)
		}
		w.until("it has failed twice", func() bool { return w.job.counters[counterFailed] == 2 })
		w.newMaster()
		same(t, "the story", w.outcome().GetDiagnostics(), fmt.Sprintf("map 1 (%s, bytes 1 to 2) on n0 %s", w.spec.Inputs[0].GetPath(), story))
		same(t, "its runs", w.began[1], 4)
		if _, err := os.Stat(w.spec.GetOutput()); err == nil {
			t.Error("the output stays")
		}
	}
}

func TestANodeThatFailsEveryTaskCostsEachOneRetry(t *testing.T) {
	w := newWorld(t, 8, 2, 1, 8)
	w.spec.Retries, w.behave = new(uint32(1)), func(a *actor) wire.Report {
		if a.on == w.nodes[1] {
			return wire.Report{Result: &wire.Result{Error: "no space left on device"}}
		}
		return succeed(a)
	}
	w.succeeds()
}

func TestContainersThatNeverGetToWorkFailTheJob(t *testing.T) {
	w := newWorld(t, 3, 1, 3)
	w.until("the job has ended", func() bool {
		w.attached = false
		for _, a := range slices.Clone(w.containers) {
			w.end(a, &pb.Ending{Cause: pb.Cause_CAUSE_EXITED, ExitCode: new(int32(1))})
		}
		return w.job.Outcome() != nil
	})
	if why := w.job.Outcome().GetDiagnostics(); !strings.Contains(why, "exited with status 1 before it had a task") {
		t.Error(why)
	}
}

func TestAnOutputThatIsTakenIsLeftAlone(t *testing.T) {
	for _, taken := range []phase{checking, planning} {
		w := newWorld(t, 1, 1, 1)
		w.until("the job has got so far", func() bool { return w.job.state.Phase == planning })
		if taken == checking {
			w = newWorld(t, 1, 1, 1)
		}
		rival := filepath.Join(w.spec.GetOutput(), temporary, "another job")
		w.check(os.MkdirAll(rival, 0o700))
		if why := w.outcome().GetDiagnostics(); !strings.HasPrefix(why, "the output "+w.spec.GetOutput()) || w.granted > 0 {
			t.Errorf("it had %d containers, and says: %s", w.granted, why)
		}
		same(t, "what is left", must(filepath.Glob(filepath.Join(w.spec.GetOutput(), "*", "*"))), []string{rival})
	}
}

func TestASuccessorKeepsToThePlanThoughTheInputHasGrown(t *testing.T) {
	w := newWorld(t, 5, 1, 1)
	w.until("a map is done", func() bool { return w.job.tasks.mapsDone > 0 })
	w.check(os.WriteFile(w.spec.Inputs[0].GetPath(), make([]byte, 9), 0o600))
	w.newMaster()
	same(t, "the maps", w.succeeds()[counterMaps], 5)
}

// resume goes on under a master that has a fixture for its checkpoint.
func (w *world) resume(fixture string) {
	if *mint {
		w.check(os.WriteFile(fixture, must(json.MarshalIndent(w.checkpoint, "", "  ")), 0o600))
	}
	clear(w.checkpoint)
	w.check(json.Unmarshal(must(os.ReadFile(fixture)), &w.checkpoint))
	w.newMaster()
}

func TestACheckpointOfFormat1IsRead(t *testing.T) {
	w := newWorld(t, 3, 2, 1)
	w.until("two maps are done", func() bool { return w.job.tasks.mapsDone == 2 })
	w.resume("testdata/checkpoint-1.json")
	won := mark{runs: 1, winner: 1, keeper: 1, counted: true}
	same(t, "the marks", w.job.tasks.marks, []mark{won, won, {runs: 1}, {}, {}})
	same(t, "the nodes", w.job.tasks.byName, map[ids.Node]int{"n0": 1})
	same(t, "the run", w.job.runs[2][0].Run, wire.Run{Task: 2, Number: 1})
	same(t, "the phase and a counter", []int{int(w.job.state.Phase), int(w.job.counters["test/tasks"])}, []int{int(running), 2})
}

func TestWorkersOnTheirWayOutInFormat1AreRead(t *testing.T) {
	w := newWorld(t, 3, 0, 3)
	w.behave = func(*actor) wire.Report { return wire.Report{} }
	w.until("three maps run", func() bool { return len(w.job.runs) == 3 })
	want := map[uint64]duty{1: {Run: wire.Run{Task: 1, Number: 1}, Leaving: true}, 2: {Run: wire.Run{Task: 2, Number: 1}, Retiring: true}, 3: {Dismissed: true}}
	for number, duty := range want {
		w.checkpoint[fmt.Sprint("step/worker/", number)] = must(json.Marshal(duty))
	}
	w.resume("testdata/checkpoint-1-leaving.json")
	got := map[uint64]duty{}
	for id, worker := range w.job.workers {
		got[id.Number()] = worker.duty
	}
	same(t, "the duties", got, want)
}

func TestAFailureInFormat1IsRead(t *testing.T) {
	w := newWorld(t, 1, 1, 1)
	w.behave = func(*actor) wire.Report { return wire.Report{Result: &wire.Result{Error: "no"}} }
	w.until("the job is failing", func() bool { return w.job.state.Phase == failing })
	w.job.state.Failure = "map 0 failed: no" // Its own names a temporary folder.
	w.checkpoint["step/state"] = must(json.Marshal(w.job.state))
	w.resume("testdata/checkpoint-1-failing.json")
	same(t, "the failure", w.outcome().GetDiagnostics(), "map 0 failed: no")
}
