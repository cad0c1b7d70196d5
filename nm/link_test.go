package nm

import (
	"bytes"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/plyard/plyard/gossip"
	"github.com/plyard/plyard/rpc/auth"
	"github.com/plyard/plyard/rpc/ids"
	pb "github.com/plyard/plyard/rpc/plyardv1"
)

func TestResultsWaitForTheNextLeader(t *testing.T) {
	n := newNode(t).up()
	id := n.run(n.script("await end; echo held; note done"))
	n.crash()
	n.order("end")
	n.awaitNote("done")
	n.elect(2)
	expectText(t, n.stored(n.ended(id, "exited with status 0").GetResults().GetStdout()), "held")
}

func TestADownloadResumesUnderTheNextLeader(t *testing.T) {
	n := newNode(t).up()
	n.with(func() { n.stallDownloads = true })
	command := n.script("wc -c < f")
	command.Files = []string{"f"}
	id := n.run(command, n.stage(&pb.File{Name: "f"}, bytes.Repeat([]byte("0123456789"), 200_000)))
	eventually(t, "some of the file has come", func() bool {
		return slices.ContainsFunc(must(filepath.Glob(filepath.Join(n.config.DataDir, "cache", "v1", "tmp", "*"))), func(path string) bool {
			info, err := os.Stat(path)
			return err == nil && info.Size() > 100_000
		})
	})
	n.crash()
	n.with(func() { n.stallDownloads = false })
	n.elect(2)
	expectText(t, n.stored(n.ended(id, "exited with status 0").GetResults().GetStdout()), "2000000")
	n.with(func() {
		if n.downloads[len(n.downloads)-1] == 0 {
			t.Errorf("the downloads began at %v", n.downloads)
		}
	})
}

func TestOnlyACurrentLeaderWritesAContainerOff(t *testing.T) {
	n := newNode(t)
	n.elect(5)
	id := n.up().run(n.script("trap 'note warned' TERM; note ready; await never"))
	n.awaitNote("ready")
	n.stop()
	n.with(func() { delete(n.grants, id) })

	n.elect(4)
	n.up()
	eventually(t, "the node refuses the old leader", func() bool { return strings.Contains(n.log.String(), "older than a leader") })
	if n.notes("warned") > 0 {
		t.Fatal("an old leader was obeyed")
	}

	n.elect(6)
	n.heartbeat("a stray", func(h *pb.NodeHeartbeat) bool { return h.GetStrays() == 1 })
	n.heartbeat("no stray", func(h *pb.NodeHeartbeat) bool { return h.GetStrays() == 0 })
	n.awaitClean()
}

func TestASilentStreamIsReplaced(t *testing.T) {
	n := newNode(t)
	n.with(func() { n.silent = true })
	n.up().heartbeat("anything", func(*pb.NodeHeartbeat) bool { return true })
}

func TestAFasterPaceIsKeptAtOnce(t *testing.T) {
	n := newNode(t)
	n.pace = durationpb.New(time.Hour)
	n.up()
	n.until("it keeps the slow pace", func() bool { return len(n.heartbeats) > 1 })
	n.with(func() { n.pace = durationpb.New(pb.UsualPace) })
	n.grant(func(*pb.Grant) {})
	streams := 0
	n.until("it keeps the fast one", func() bool { streams = len(n.hellos); return len(n.heartbeats) > 4 })
	if streams != 1 {
		t.Errorf("that took %d streams", streams)
	}
}

func TestARefusalIsLoggedOnceAndOutlasted(t *testing.T) {
	n := newNode(t)
	n.with(func() { n.refuseNode = status.Error(codes.FailedPrecondition, "the name is in use") })
	n.up().until("the node has tried again", func() bool { return len(n.hellos) > 2 })
	n.with(func() { n.refuseNode = nil })
	n.ended(n.run(n.script("")), "exited with status 0")
	if count := strings.Count(n.log.String(), "the name is in use"); count != 1 {
		t.Errorf("it is logged %d times", count)
	}
}

func TestASearchThatFindsNoLeaderIsLoggedWithTheAddresses(t *testing.T) {
	n := newNode(t)
	n.config.Join = []string{freeAddress()}
	n.begin()
	eventually(t, "the node warns", func() bool {
		return strings.Contains(n.log.String(), "found no leader in time ("+n.config.Join[0])
	})
}

func TestGossipAloneLeadsToEachLeader(t *testing.T) {
	n := newNode(t)
	fellow := must(gossip.Start(gossip.Config{
		Name: "node-2", Role: auth.RoleNM, Bind: "127.0.0.1:0", Key: n.issue(auth.RoleNM, "node-2").GossipKey(), Logger: slog.New(slog.DiscardHandler),
	}))
	defer fellow.Close()
	n.config.Join, n.config.Seeds = nil, []string{fellow.Address()}
	n.begin()
	for term := range uint64(2) {
		n.crash()
		n.with(func() { n.address, n.hellos = freeAddress(), nil })
		n.elect(term + 1)
		fellow.Announce(gossip.Hint{Leadership: ids.Leadership{Epoch: epoch, Term: term + 1}, Address: n.address})
		n.ended(n.run(n.script("")), "exited with status 0")
		n.with(func() { expectText(t, n.hellos[0].GetFoundLeaderBy(), "gossip") })
	}

	// With no address in its settings and no gossip, it has only what it remembers.
	n.stop()
	check(t, fellow.Close())
	n.config.Seeds = nil
	n.up()
}

func TestATermThatCannotBeSavedIsObeyedAndSavedLater(t *testing.T) {
	n := newNode(t).up()
	id := n.run(n.script("note ready; await end"))
	n.awaitNote("ready")
	fence := filepath.Join(n.config.DataDir, "leader")
	check(t, os.Remove(fence))
	check(t, os.Mkdir(fence, 0o700)) // No link can be renamed over a folder.
	n.crash()
	n.order("end")
	n.elect(3)
	n.ended(id, "exited with status 0")

	n.elect(3)
	n.until("a hello names the unsaved term", func() bool { return n.hellos[len(n.hellos)-1].GetLeadership().GetTerm() == 3 })
	check(t, os.Remove(fence))
	eventually(t, "the term is saved", func() bool {
		saved, _ := os.Readlink(fence)
		return strings.HasSuffix(saved, "term=3")
	})
	if count := strings.Count(n.log.String(), "cannot save the leader's term"); count != 1 {
		t.Errorf("it is logged %d times", count)
	}
}
