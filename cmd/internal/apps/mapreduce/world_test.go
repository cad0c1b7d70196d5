package mapreduce

import (
	"cmp"
	"context"
	"fmt"
	"log"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/plyard/plyard/cmd/internal/apps/mapreduce/wire"
	"github.com/plyard/plyard/rpc/am"
	"github.com/plyard/plyard/rpc/ids"
	"github.com/plyard/plyard/rpc/limits"
	pb "github.com/plyard/plyard/rpc/plyardv1"
)

// A world plays the cluster and the workers to a job's masters, on a clock of its own. Its files are real.
type world struct {
	testing.TB
	spec *pb.MapReduceJob
	log  strings.Builder
	now  time.Duration

	nodes      []*machine
	checkpoint map[string][]byte
	size, peak int // of the checkpoint
	asks       map[string]*pb.Ask
	containers []*actor
	released   []string
	granted    uint64
	events     uint64
	revision   uint64

	attempt  uint64
	app      *am.App
	core     *am.Core
	job      *Job
	attached bool
	timers   []am.Timer // with their times in Delay

	began map[int]int // runs, by task
	// behave says how a run stands, and is asked each time that its worker reports.
	behave func(*actor) wire.Report
}

type machine struct {
	name, rack string
	room       int
	lost       bool
}

// An actor is a container, and the worker in it once that has started.
type actor struct {
	*pb.Container
	on      *machine
	started bool
	run     wire.Run
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func succeed(*actor) wire.Report {
	return wire.Report{Result: &wire.Result{Counters: map[string]int64{"test/tasks": 1}}}
}

// newWorld has a file of one byte for each map. Its nodes are n0, n1, …, two to a rack.
func newWorld(t testing.TB, maps, reducers int, rooms ...int) *world {
	dir := t.TempDir()
	w := &world{TB: t, checkpoint: map[string][]byte{}, asks: map[string]*pb.Ask{}, began: map[int]int{}, behave: succeed}
	w.spec = &pb.MapReduceJob{
		Program: &pb.MapReduceJob_Streaming{Streaming: &pb.Streaming{Mapper: "cat"}}, Reducers: new(uint32(reducers)),
		Inputs: []*pb.MapReduceInput{{Path: filepath.Join(dir, "in")}}, Output: filepath.Join(dir, "out"), SplitBytes: 1,
	}
	w.check(os.WriteFile(filepath.Join(dir, "in"), make([]byte, maps), 0o600))
	for i, room := range rooms {
		w.nodes = append(w.nodes, &machine{name: fmt.Sprint("n", i), rack: fmt.Sprint("/r", i/2), room: room})
	}
	return w
}

func (w *world) check(err error) {
	if w.Helper(); err != nil {
		w.Fatal(err)
	}
}

func (w *world) Node(_ context.Context, name ids.Node) (*pb.Node, error) {
	i := slices.IndexFunc(w.nodes, func(m *machine) bool { return m.name == string(name) })
	if i < 0 {
		return nil, status.Error(codes.NotFound, "no such node")
	}
	node := &pb.Node{Info: &pb.NodeInfo{Address: string(name) + ":1", Rack: w.nodes[i].rack}, State: pb.NodeState_NODE_STATE_RUNNING}
	if w.nodes[i].lost {
		node.State = pb.NodeState_NODE_STATE_LOST
	}
	return node, nil
}

// newMaster drops whatever the last one had not committed.
func (w *world) newMaster() {
	w.attempt++
	w.timers, w.attached = nil, false
	registered := &pb.RegisterResponse{
		Registration: &pb.Registration{AttemptId: string(ids.NewApp(1, 1).Attempt(w.attempt)), Revision: w.revision, Acknowledged: w.events},
		Checkpoint:   w.checkpoint, Asks: slices.Collect(maps.Values(w.asks)),
	}
	for _, a := range w.containers {
		registered.Containers = append(registered.Containers, a.Container)
	}
	w.core = must(am.NewCore(func(app *am.App) (_ am.Handler, err error) {
		w.app = app
		w.job, err = open(app, Step{Prefix: "step/", Job: w.spec, Log: log.New(&w.log, "", 0), Changed: func() {}}, "secret", outside{
			do: func(work func(context.Context, nodeFinder) func()) {
				app.After(time.Millisecond, func() { work(w.Context(), w)() })
			},
			attach: func(*Job) { w.attached = true }, detach: func() { w.attached = false },
		})
		return w.job, err
	}, registered, fmt.Sprint(w.attempt)))
	w.settle()
}

func (w *world) find(id string) *actor {
	i, found := slices.BinarySearchFunc(w.containers, id, func(a *actor, id string) int { return ids.Container(a.GetId()).Compare(ids.Container(id)) })
	if !found {
		return nil
	}
	return w.containers[i]
}

// settle carries out all that the master has decided.
func (w *world) settle() {
	for more := true; more; {
		d := w.core.Decide()
		if w.check(d.Err); d.Finish != nil {
			w.Fatal(d.Finish)
		}
		for _, timer := range d.Timers {
			w.timers = append(w.timers, am.Timer{Delay: w.now + timer.Delay, Wake: timer.Wake})
		}
		for _, start := range d.Starts {
			w.find(start.Request.GetContainerId()).started = true
			w.core.Started(start, nil)
		}
		if more = d.Commit != nil || len(d.Starts) > 0; d.Commit != nil {
			w.commit(d.Commit)
			w.core.Committed(nil)
		}
	}
}

func (w *world) commit(c *pb.CommitRequest) {
	w.revision++
	for _, key := range slices.AppendSeq(c.GetDelete(), maps.Keys(c.GetPut())) {
		if old, ok := w.checkpoint[key]; ok {
			w.size -= len(key) + len(old)
			delete(w.checkpoint, key)
		}
	}
	for key, value := range c.GetPut() {
		w.checkpoint[key], w.size = value, w.size+len(key)+len(value)
	}
	w.peak = max(w.peak, w.size)
	w.check(limits.Check("the bytes of a checkpoint", w.size, limits.CheckpointBytes))
	for _, id := range c.GetWithdraw() {
		delete(w.asks, id)
	}
	for _, ask := range c.GetAsks() {
		ask = proto.CloneOf(ask)
		ask.Granted, w.asks[ask.GetId()] = w.asks[ask.GetId()].GetGranted(), ask
	}
	for id, task := range c.GetAssign() {
		w.find(id).Task = task
	}
	for _, id := range c.GetRelease() {
		w.find(id).StopCause, w.released = pb.Cause_CAUSE_RELEASED, append(w.released, id)
	}
}

func (w *world) tell(kind pb.EventKind, a *actor) {
	w.events++
	w.core.Events([]*pb.Event{{Sequence: w.events, Kind: kind, Container: a.Container}})
	w.settle()
}

func (w *world) end(a *actor, ending *pb.Ending) {
	w.containers = slices.DeleteFunc(w.containers, func(other *actor) bool { return other == a })
	a.on.room++
	a.Ending, a.State = ending, pb.ContainerState_CONTAINER_STATE_COMPLETED
	w.tell(pb.EventKind_EVENT_KIND_ENDED, a)
}

func (w *world) lose(m *machine) {
	m.lost = true
	for _, a := range slices.Clone(w.containers) {
		if a.on == m {
			w.end(a, &pb.Ending{Cause: pb.Cause_CAUSE_NODE_LOST})
		}
	}
}

// schedule grants on the preferred node if that has room, and else on the emptiest.
func (w *world) schedule() {
	for _, id := range slices.Sorted(maps.Keys(w.asks)) {
		for w.asks[id].GetGranted() < w.asks[id].GetCount() {
			var best *machine
			for _, m := range w.nodes {
				prefers := func(m *machine) bool { return slices.Contains(w.asks[id].GetPreferredNodes(), m.name) }
				if m.room > 0 && !m.lost && !slices.Contains(w.asks[id].GetAvoidNodes(), m.name) && (best == nil || prefers(m) || m.room > best.room && !prefers(best)) {
					best = m
				}
			}
			if best == nil {
				break
			}
			best.room, w.granted = best.room-1, w.granted+1
			w.asks[id].Granted++
			a := &actor{on: best, Container: &pb.Container{
				Id: string(ids.NewApp(1, 1).Attempt(w.attempt).Container(w.granted)), Node: best.name, NodeAddress: best.name + ":1",
				AskId: id, State: pb.ContainerState_CONTAINER_STATE_ALLOCATED,
			}}
			w.containers = append(w.containers, a)
			w.tell(pb.EventKind_EVENT_KIND_GRANTED, a)
		}
	}
}

// report has the master take a worker's report in a turn, which is not committed yet.
func (w *world) report(a *actor) (order wire.Order) {
	var report wire.Report
	if a.run != (wire.Run{}) {
		report = w.behave(a)
	}
	report.Worker, report.Run = ids.Container(a.GetId()), a.run
	if report.Result != nil && report.Result.Error == "" && w.job.tasks.writesPart(a.run.Task) {
		w.check(os.WriteFile(w.job.setup.Draft(a.run), fmt.Append(nil, a.run), 0o600))
	}
	w.core.Wake(func() { order = w.job.sync(report) })
	return order
}

func (w *world) call(a *actor) {
	if !w.attached || !a.started || a.GetEnding() != nil {
		return
	}
	order := w.report(a)
	w.settle()
	if order.Discard {
		_ = os.Remove(w.job.setup.Draft(a.run))
	}
	if order.Run != a.run && order.Run != (wire.Run{}) {
		w.began[order.Run.Task]++
	}
	a.run = order.Run
}

// fetch is a reducer that needs all maps' outputs at once, and cannot reach lost nodes.
func (w *world) fetch(a *actor) wire.Report {
	if a.run.Task < w.job.state.Maps {
		return succeed(a)
	}
	query, missing := wire.Query{Unreachable: map[ids.Node]time.Duration{}}, w.job.state.Maps
	for task := range missing {
		query.Maps = append(query.Maps, task)
	}
	var sources wire.Sources
	w.core.Wake(func() { sources = w.job.sources(query) })
	for _, source := range sources.Nodes {
		if node := must(w.Node(w.Context(), source.Node)); node.GetState() == pb.NodeState_NODE_STATE_LOST {
			query.Unreachable[source.Node] = time.Second
		} else {
			missing -= len(source.Outputs)
		}
	}
	if missing == 0 {
		return succeed(a)
	}
	w.core.Wake(func() { w.job.sources(query) })
	return wire.Report{Stalled: true, Pulse: int64(w.now)}
}

// step lets a quarter of a second pass, in which everyone acts once.
func (w *world) step() {
	if w.core == nil {
		w.newMaster()
	}
	w.now += 250 * time.Millisecond
	timers := w.timers
	w.timers = nil
	for _, timer := range timers {
		if timer.Delay > w.now {
			w.timers = append(w.timers, timer)
		} else {
			w.core.Wake(timer.Wake)
			w.settle()
		}
	}
	for len(w.released) > 0 {
		a := w.find(w.released[0])
		if w.released = w.released[1:]; a != nil {
			w.end(a, &pb.Ending{Cause: pb.Cause_CAUSE_RELEASED})
		}
	}
	w.schedule()
	for _, a := range slices.Clone(w.containers) {
		w.call(a)
	}
}

func (w *world) until(what string, holds func() bool) {
	w.Helper()
	for w.step(); !holds(); w.step() {
		if w.now > time.Hour {
			w.Fatalf("it never came about that %s\n%s", what, &w.log)
		}
	}
}

func (w *world) outcome() *pb.FinishRequest {
	w.Helper()
	w.until("the job has ended", func() bool { return w.job.Outcome() != nil })
	return w.job.Outcome()
}

// succeeds checks that the output is each part's winner and _SUCCESS, and that each task counts once.
func (w *world) succeeds() (counters map[string]int64) {
	w.Helper()
	outcome := w.outcome()
	if outcome.GetFinalStatus() != pb.FinalStatus_FINAL_STATUS_SUCCEEDED {
		w.Fatalf("%s\n%s", outcome.GetDiagnostics(), &w.log)
	}
	counters = outcome.GetCounters()
	want, got := map[string]string{Success: ""}, map[string]string{}
	for _, run := range w.job.tasks.parts() {
		want[wire.Setup{Maps: w.job.state.Maps}.Part(run.Task)] = fmt.Sprint(run)
	}
	for _, entry := range must(os.ReadDir(w.spec.GetOutput())) {
		data, _ := os.ReadFile(filepath.Join(w.spec.GetOutput(), entry.Name()))
		got[entry.Name()] = string(data)
	}
	same(w, "the output", got, want)
	same(w, "the parts", int64(len(got)-1), cmp.Or(counters[counterReducers], counters[counterMaps]))
	same(w, "the tasks' own counter", counters["test/tasks"], counters[counterMaps]+counters[counterReducers])
	return counters
}

func same[T any](t testing.TB, what string, got, want T) {
	if t.Helper(); fmt.Sprint(got) != fmt.Sprint(want) {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}
