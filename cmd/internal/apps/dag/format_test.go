package dag

import (
	"encoding/json"
	"errors"
	"flag"
	"io"
	"log"
	"os"
	"slices"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/plyard/plyard/rpc/am"
	"github.com/plyard/plyard/rpc/ids"
	pb "github.com/plyard/plyard/rpc/plyardv1"
)

var mint = flag.Bool("mint", false, "write the checkpoint of the newest format")

// In the fixture a step has succeeded, with outputs from one of its two tasks, one has failed, one
// is skipped, one runs and one waits.
func TestACheckpointOfFormat1IsRead(t *testing.T) {
	const fixture = "testdata/checkpoint-1.json"
	digest, good := strings.Repeat("ab", 32), shellStep("good", "true")
	good.GetShell().Tasks = 2
	c := newCluster(t, &pb.DagJob{Steps: []*pb.DagStep{
		good, shellStep("bad", "false"), shellStep("skipped", "true", "bad"), shellStep("runs", "true", "good"), shellStep("waits", "true", "good", "runs"),
	}})
	c.settle()
	c.containers[1].Results = &pb.Results{Outputs: &pb.StoredFile{Digest: digest}}
	for _, r := range c.running() {
		c.exit(r)
	}
	c.settle()
	if *mint {
		text, err := json.MarshalIndent(c.checkpoint, "", "  ")
		if err := errors.Join(err, os.WriteFile(fixture, text, 0o600)); err != nil {
			t.Fatal(err)
		}
	}
	clear(c.checkpoint)
	text, err := os.ReadFile(fixture)
	if err := errors.Join(err, json.Unmarshal(text, &c.checkpoint)); err != nil {
		t.Fatal(err)
	}

	m, err := reopen(c)
	if err != nil {
		t.Fatal(err)
	}
	want := []source{
		{&pb.Handover{ContainerId: c.containers[1].GetId(), Folder: "good/0"}, ids.Digest(digest)},
		{&pb.Handover{ContainerId: c.containers[2].GetId(), Folder: "good/1"}, ""},
	}
	if got := m.sourcesOf(m.byName["good"]); !slices.EqualFunc(got, want, func(a, b source) bool { return a.digest == b.digest && proto.Equal(a.Handover, b.Handover) }) {
		t.Errorf("good hands on %v, want %v", got, want)
	}
	c.replaceMaster()
	c.runToEnd()
	if got := c.outcome.GetDiagnostics(); got != "step bad failed: task bad.0 on node exited with status 3; skipped: skipped" || len(c.containers) != 5 {
		t.Errorf("after %d containers: %s", len(c.containers), got)
	}
}

func TestALaterFormatIsRefused(t *testing.T) {
	c := newCluster(t, &pb.DagJob{Steps: []*pb.DagStep{shellStep("only", "true")}})
	c.checkpoint[formatKey] = []byte("2")
	if _, err := reopen(c); err == nil || !strings.Contains(err.Error(), "has format 2") {
		t.Errorf("got %v", err)
	}
}

// reopen returns a master that has read the checkpoint, and whose decisions go nowhere.
func reopen(c *cluster) (m *master, err error) {
	_, err = am.NewCore(func(app *am.App) (_ am.Handler, err error) {
		m, err = begin(app, nil, log.New(io.Discard, "", 0))
		return m, err
	}, proto.CloneOf(&pb.RegisterResponse{Registration: &pb.Registration{AttemptId: string(c.attempt), Submission: c.submission}, Checkpoint: c.checkpoint}), "nonce")
	return m, err
}
