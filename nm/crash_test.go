//go:build crashpoints

package nm

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"

	"github.com/plyard/plyard/chaos/crashpoint"
	"github.com/plyard/plyard/rpc/ids"
	pb "github.com/plyard/plyard/rpc/plyardv1"
)

// upUntil runs the node as a process that dies at a crash point, and then as one that stays.
func (n *node) upUntil(point string) (crashed func() bool) {
	armed := n.t.TempDir()
	check(n.t, os.WriteFile(filepath.Join(armed, point), nil, 0o600))
	config := n.config
	config.Logger = nil
	var life sync.WaitGroup
	life.Go(func() {
		for range 2 {
			cmd := exec.CommandContext(n.t.Context(), must(os.Executable()), "nm", string(must(json.Marshal(config))))
			cmd.Env, cmd.Stderr = append(os.Environ(), crashpoint.DirVariable+"="+armed), &n.log
			_ = cmd.Run() // Only a kill ends it.
		}
	})
	n.stop = life.Wait
	return func() bool { return len(must(os.ReadDir(armed))) == 0 }
}

func (n *node) insist(id ids.Container, command *pb.Command) {
	eventually(n.t, "the start is accepted or over", func() (over bool) {
		n.with(func() { over = n.grants[id] == nil })
		return over || n.start(id, command) == nil
	})
}

func TestADeathAtAnyStepDoublesAndLosesNothing(t *testing.T) {
	for _, point := range []string{
		"nm.connect.fenced", "nm.record.decided", "nm.record.saved", "nm.start.answering", "nm.start.accepted",
		"nm.start.downloading", "nm.cache.downloaded", "nm.cache.unpacked", "nm.cache.stored",
		"nm.start.placed", "nm.start.localised", "nm.start.prepared", "nm.start.launched", "nm.start.running",
		"nm.finish.recorded", "nm.finish.ended", "nm.finish.uploading", "nm.finish.stored", "nm.finish.reported",
		"nm.remove.gone", "nm.remove.forgotten", "nm.remove.renamed", "nm.remove.unclaimed",
	} {
		t.Run(point, func(t *testing.T) {
			n := newNode(t)
			crashed := n.upUntil(point)
			command := n.script("note start; cat f d/g | tee result; exit 7")
			command.Files, command.Outputs = []string{"f", "d"}, []string{"result"}
			id := n.grant(n.stage(&pb.File{Name: "f"}, []byte("con")), n.stage(&pb.File{Name: "d", Archive: true}, tarOf("g", "tent")))
			n.insist(id, command)

			results := n.ended(id, "exited with status 7").GetResults()
			expectText(t, n.stored(results.GetStdout()), "content")
			expectText(t, n.stored(results.GetOutputs()), "content")
			eventually(t, "the point is reached", crashed)
			n.awaitClean()
			if starts := n.notes("start"); starts != 1 {
				t.Errorf("it started %d times", starts)
			}
		})
	}
}

func TestADeathKeepsAResizeAndTheCauseOfAStop(t *testing.T) {
	for _, point := range []string{"nm.resize.applied", "nm.stop.intended", "nm.stop.signalled"} {
		t.Run(point, func(t *testing.T) {
			n := newNode(t)
			crashed := n.upUntil(point)
			id := n.grant()
			n.insist(id, n.script("note start; await never"))
			n.awaitNote("start")
			n.change(id, func(g *pb.Grant) { g.ResizeVersion, g.Resources = 1, &pb.Resources{MemoryMib: 512} })
			if r := n.report(id, "is resized", func(r *pb.ContainerReport) bool { return r.GetResizeVersion() == 1 }); r.GetResizeError() != "" {
				t.Errorf("the report is %v", r)
			}
			n.change(id, stopFor(pb.Cause_CAUSE_NODE_DRAINED))
			n.ended(id, "was stopped as its node was drained")
			eventually(t, "the point is reached", crashed)
			n.awaitClean()
		})
	}
}
