package nm

import (
	"errors"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc/codes"

	"github.com/plyard/plyard/rpc/ids"
	pb "github.com/plyard/plyard/rpc/plyardv1"
)

func stopFor(cause pb.Cause) func(*pb.Grant) { return func(g *pb.Grant) { g.StopCause = cause } }

func (n *node) release(id ids.Container) error {
	_, err := n.master().StopContainer(n.context(), &pb.StopContainerRequest{ContainerId: string(id)})
	return err
}

func TestAStopWarnsAndThenKills(t *testing.T) {
	n := newNode(t).up()
	id := n.run(n.script("trap 'note warned' TERM; note ready; await never"))
	n.awaitNote("ready")
	n.change(id, stopFor(pb.Cause_CAUSE_NODE_DRAINED))
	if ending := n.ended(id, "was stopped as its node was drained").GetEnding(); ending.GetSignal() != 9 || n.notes("warned") != 1 {
		t.Errorf("the ending is %v, after %d warnings", ending, n.notes("warned"))
	}
}

func TestOnlyTheLiveAttemptStopsAndSignals(t *testing.T) {
	n := newNode(t).up()
	id := n.run(n.script("await never"))
	n.with(func() { n.live = app.Attempt(2) }) // The node has not been told.
	expectCode(t, n.release(id), codes.Aborted)
	_, err := n.master().DeliverSignal(n.context(), &pb.DeliverSignalRequest{ContainerId: string(id), Signal: "KILL"})
	expectCode(t, err, codes.Aborted)

	n.with(func() { n.live = app.Attempt(1) })
	check(t, n.release(id))
	n.ended(id, "was released by its master")
	n.awaitClean()
	check(t, n.release(id))
}

func TestAStopCancelsADownload(t *testing.T) {
	n := newNode(t).up()
	n.with(func() { n.stallDownloads = true })
	id := n.run(&pb.Command{Argv: []string{"true"}, Files: []string{"f"}}, n.stage(&pb.File{Name: "f"}, []byte("content")))
	n.until("the download begins", func() bool { return len(n.downloads) > 0 })
	check(t, n.release(id))
	if ending := n.ended(id, "was released").GetEnding(); !ending.GetNeverRan() {
		t.Errorf("the ending is %v", ending)
	}
	n.awaitClean()
}

func TestAFinishedMasterMayExitByItself(t *testing.T) {
	n := newNode(t).up()
	id := n.grant(func(g *pb.Grant) { g.Master = &pb.Grant_Command{Command: n.script("await end")} })
	n.report(id, "starts", (*pb.ContainerReport).GetStarted)
	n.change(id, stopFor(pb.Cause_CAUSE_MASTER_FINISHED))
	n.ended(n.run(n.script("")), "exited") // By now the node has heard of the stop.
	n.order("end")
	n.ended(id, "exited with status 0")
}

func TestASignalArrivesOnce(t *testing.T) {
	n := newNode(t).up()
	signal := func(id ids.Container, request, name string) error {
		_, err := n.asLeader().DeliverSignal(n.context(), &pb.DeliverSignalRequest{RequestId: request, ContainerId: string(id), Signal: name})
		return err
	}
	id := n.run(n.script("trap 'note got' USR1; trap 'exit 4' USR2; note ready; await never"))
	n.awaitNote("ready")
	check(t, signal(id, "a", "usr1"))
	n.awaitNote("got")
	check(t, signal(id, "a", "usr1"))
	check(t, signal(id, "b", "SIGUSR2"))
	n.ended(id, "exited with status 4")
	if got := n.notes("got"); got != 1 {
		t.Errorf("it arrived %d times", got)
	}
	n.awaitClean()
	check(t, signal(id, "b", "SIGUSR2"))
	expectCode(t, signal(id, "c", "KILL"), codes.FailedPrecondition)
	expectCode(t, signal(n.grant(), "d", "KILL"), codes.FailedPrecondition)
	expectCode(t, signal(id, "e", "LOUD"), codes.InvalidArgument)

	starting := n.run(n.script("await never"))
	check(t, signal(starting, "f", "KILL"))
	n.ended(starting, "was killed by signal 9")
}

func TestTheMemoryLimitFollowsResizes(t *testing.T) {
	n := newNode(t).up()
	n.needCgroups()
	id := n.run(n.script(`x=$(head -c 8000000 /dev/zero | tr '\0' x); note ready; await grow; while :; do x=$x$x; done`))
	resize := func(version uint64, mib int64) string {
		n.change(id, func(g *pb.Grant) { g.ResizeVersion, g.Resources = version, &pb.Resources{MemoryMib: mib} })
		return n.report(id, "is resized", func(r *pb.ContainerReport) bool { return r.GetResizeVersion() == version }).GetResizeError()
	}
	n.awaitNote("ready")
	if up, down := resize(1, 96), resize(2, 2); up != "" || !strings.Contains(down, "more memory is in use") {
		t.Errorf("the resizes gave %q and %q", up, down)
	}
	n.stop()
	n.up()
	n.order("grow")
	n.ended(id, "ran out of memory: its limit is 96MiB")
}

func TestUseAndHealthAreReported(t *testing.T) {
	n := newNode(t)
	script := filepath.Join(n.shared, "check")
	check(t, os.WriteFile(script, []byte("#!/bin/sh\n[ -e \"$0.fails\" ] && echo ERROR: no fan\n"), 0o755))
	n.config.HealthScripts, n.config.HealthInterval = []string{script}, 50*time.Millisecond
	id := n.up().run(n.script("await never"))
	n.heartbeat("use", func(h *pb.NodeHeartbeat) bool {
		use := h.ContainerUsages()[string(id)]
		return use.GetCpuCores() > 0 && use.GetMemoryBytes() > 0 && use.NetworkSendBytesPerSecond == nil && h.GetUsage().GetMemoryBytes() > 0
	})
	n.order("check.fails")
	n.heartbeat("the script's complaint", func(h *pb.NodeHeartbeat) bool {
		return h.GetHealth().GetState() == pb.HealthState_HEALTH_STATE_FAILED && strings.Contains(h.GetHealth().GetReport(), "no fan")
	})

	reply, err := http.Get("http://" + hostPort(n.config.Bind, n.config.MetricsPort) + "/metrics")
	check(t, err)
	defer reply.Body.Close()
	expectText(t, string(must(io.ReadAll(reply.Body))), `plyard_nm_containers{state="running"} 1`, "plyard_nm_connected 1", "plyard_nm_healthy 0")
}

func TestAFullStoreCostsLogsButNotOutputs(t *testing.T) {
	n := newNode(t)
	n.config.LogPatience = 0
	n.up()
	n.with(func() { n.storeFull = true })
	expectText(t, n.ended(n.run(n.script("echo lost")), "exited with status 0").GetResults().GetProblem(), "stdout", "the quota is used up")

	command := n.script("echo $PLYARD_CONTAINER_ID > result")
	command.Outputs = []string{"result"}
	drained := n.run(command)
	n.until("the outputs are offered again", func() bool { return n.refusals > 2 })
	n.change(drained, stopFor(pb.Cause_CAUSE_NODE_DRAINED))
	n.ended(drained, "was stopped as its node was drained")

	n.with(func() { n.refusals = 0 })
	kept := n.run(command)
	n.until("the outputs are offered again", func() bool { return n.refusals > 1 })
	n.with(func() { n.storeFull = false })
	expectText(t, n.stored(n.ended(kept, "exited with status 0").GetResults().GetOutputs()), string(kept))
}

func TestOutputsPastTheLimitUndoASuccess(t *testing.T) {
	n := newNode(t).up()
	command := n.script("dd if=/dev/null of=sparse bs=1024 seek=11000000 2>/dev/null")
	command.Outputs = []string{"sparse"}
	n.ended(n.run(command), "left outputs that cannot be kept")
}

func TestOnlyTheTailOfALongLogIsKept(t *testing.T) {
	n := newNode(t)
	n.config.LogBytes = 1 << 20
	n.up()
	for range 2 { // The second upload is answered before its bytes are sent.
		log := n.ended(n.run(n.script("head -c 3000000 /dev/zero; echo end")), "exited with status 0").GetResults().GetStdout()
		if text := n.stored(log); len(text) != 1<<20 || !strings.HasSuffix(text, "end\n") || log.GetSkippedBytes() != 3000004-1<<20 {
			t.Errorf("%d bytes are stored as %v", len(text), log)
		}
	}
}

func TestALogIsFollowedFromBeforeItsStartToItsEnd(t *testing.T) {
	n := newNode(t).up()
	n.with(func() { n.keepEnded = true })
	id := n.grant()
	tail := func(offset int64, follow bool) pb.ContainerService_TailLogClient {
		cursor := &pb.LogCursor{ContainerId: string(id), Stream: pb.LogStream_LOG_STREAM_STDOUT, Offset: offset, Follow: follow}
		return must(n.asLeader().TailLog(n.context(), &pb.TailLogRequest{Cursor: cursor}))
	}
	expect := func(stream pb.ContainerService_TailLogClient, texts ...string) {
		t.Helper()
		for _, want := range texts {
			part, err := stream.Recv()
			if got := string(part.GetChunk().GetData()); got != want || errors.Is(err, io.EOF) != (want == "") {
				t.Fatalf("read %q and %v, want %q", got, err, want)
			}
		}
	}
	follower := tail(0, true)
	expect(tail(0, false), "")
	check(t, n.start(id, n.script("printf one; await more; printf two")))
	expect(follower, "one")
	expect(tail(0, false), "one", "")
	n.order("more")
	expect(follower, "two", "")
	expect(tail(2, true), "etwo", "")

	n.with(func() { delete(n.grants, id) })
	n.awaitClean()
	_, err := tail(0, true).Recv()
	expectCode(t, err, codes.NotFound)
}
