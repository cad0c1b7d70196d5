//go:build system

package crashes_test

import (
	"fmt"
	"io"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/plyard/plyard/chaos/local"
	"github.com/plyard/plyard/chaos/system/rig"
	pb "github.com/plyard/plyard/rpc/plyardv1"
)

func TestALeaderAskedToStopHandsOverFirst(t *testing.T) {
	t.Parallel()
	// A handover may take a few election timeouts, and must not fail for the machine's load.
	c := rig.Start(t, rig.With(local.Options{}, local.Replicas, "election-timeout", "2s"))
	job := c.Job(4, wholeNode)
	job.AwaitStarts(3)
	stop := func(replica, says string) {
		t.Helper()
		before := len(c.Log(replica))
		rig.OK(t, c.Stop(replica))
		if log := c.Log(replica)[before:]; !strings.Contains(log, says) {
			t.Fatalf("%s does not say %q:\n%s", replica, says, log)
		}
	}
	for range 3 {
		term := rig.Must(c.Admin.Status(t.Context())).Term
		stop(c.Leader(), "handed over before stopping")
		c.Revive()
		if now := rig.Must(c.Admin.Status(t.Context())).Term; now != term+1 {
			t.Errorf("one handover took the cluster from term %d to %d", term, now)
		}
	}
	// With nobody to hand over to, it stops all the same.
	last := c.Leader()
	each(t, c.Followers(), c.Kill)
	rig.OK(t, c.Stop(last))
	c.Revive()
	job.SucceedsOnce()
	wantAttempts(t, c, job.ID(), 1)
}

func metric(t *testing.T, c *rig.Cluster, daemon, name string) int {
	t.Helper()
	reply, err := http.Get(rig.Must(c.Process(daemon)).MetricsURL)
	rig.OK(t, err)
	defer reply.Body.Close()
	_, rest, _ := strings.Cut(string(rig.Must(io.ReadAll(reply.Body))), "\n"+name+" ")
	value, _, _ := strings.Cut(rest, "\n")
	return rig.Must(strconv.Atoi(value))
}

// transferred waits for a transfer of leadership. One may fail only because its heir was slow or lost the election.
func transferred(t *testing.T, transfer *rig.Command) bool {
	t.Helper()
	if transfer.Status() != 0 && !strings.Contains(transfer.Stderr(), "try again") {
		transfer.Exits(1, "hand over")
	}
	return transfer.Status() == 0
}

// leadWith insists, because the machine's load may foil or undo a transfer.
func leadWith(t *testing.T, c *rig.Cluster, replica string) {
	t.Helper()
	rig.Eventually(t, replica+" leads", func() bool {
		return transferred(t, c.Plyard("cluster", "transfer-leader", replica)) && c.Leader() == replica
	})
}

func TestEachTermStartsAfreshAndLeavesNothingRunning(t *testing.T) {
	t.Parallel()
	const rounds = 10
	c := rig.Start(t, local.Options{})
	job := c.Job(4, wholeNode)
	job.AwaitStarts(3)
	round := func() {
		for _, replica := range []string{"rm-1", "rm-2"} {
			leadWith(t, c, replica)
			c.Revive() // Every node has its stream to this leader when it steps down.
		}
	}
	round()
	before := metric(t, c, "rm-1", "go_goroutines")
	for range rounds {
		round()
	}
	// One goroutine left by each term would be too many.
	rig.Eventually(t, fmt.Sprintf("rm-1 is back near its %d goroutines", before), func() bool { return metric(t, c, "rm-1", "go_goroutines") < before+rounds })
	for _, replica := range daemons(c, "rm") {
		for i, change := range regexp.MustCompile(`this replica (leads|no longer leads)`).FindAllStringSubmatch(c.Log(replica), -1) {
			if (change[1] == "leads") != (i%2 == 0) {
				t.Fatalf("%s began a term before it had ended the last", replica)
			}
		}
	}

	// What a replica heard from a node in one term counts for nothing in its next.
	rig.OK(t, c.Kill("node-3"))
	leadWith(t, c, "rm-1")
	if node := rig.Must(c.Admin.Node(t.Context(), "node-3")); node.GetConnected() || node.GetUsage() != nil {
		t.Errorf("a dead node is shown as %v", node)
	}
	c.Revive()
	job.SucceedsOnce()
	wantAttempts(t, c, job.ID(), 1)
	awaitIdle(t, c)
}

func TestStepDownsThatOverlapAllEnd(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, local.Options{})
	job := c.Job(4, wholeNode)
	job.AwaitStarts(3)
	for range 3 {
		var transfers []*rig.Command
		for _, heir := range slices.Concat(c.Followers(), []string{"", ""}) {
			transfers = append(transfers, c.Plyard(strings.Fields("cluster transfer-leader "+heir)...))
		}
		rig.Eventually(t, "a transfer has ended", func() bool { return slices.ContainsFunc(transfers, (*rig.Command).Ended) })
		rig.OK(t, c.Stop(c.Leader()))
		for _, transfer := range transfers {
			transferred(t, transfer)
		}
		c.Revive()
	}
	job.SucceedsOnce()
	wantAttempts(t, c, job.ID(), 1)
}

func TestAMasterCarriesOnAtOnceAfterEveryReplicaRestarts(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, patient(local.Options{}))
	app := submitPuppet(t, c)
	master := actAs(t, c, app.Attempt(1))
	rig.Must(master.register())
	rig.Must(master.Commit(t.Context(), askFor(1, 1)))
	first := master.awaitGrants(1)[0]

	// One node stays away, so a leader that waited for the nodes' reports would grant nothing.
	absent := slices.DeleteFunc(daemons(c, "node"), func(name string) bool { return name == master.env[pb.EnvNode] })[0]
	each(t, append(daemons(c, "rm"), absent), c.Kill)
	each(t, daemons(c, "rm"), c.Spawn)

	// Its first calls, with its old token and without registering, are the first that the new leader answers.
	rig.Must(master.Heartbeat(t.Context(), &pb.HeartbeatRequest{}))
	rig.Must(master.Commit(t.Context(), askFor(2, 2)))
	master.awaitGrants(2)
	again := rig.Must(master.register())
	if held := again.GetContainers(); again.GetRegistration().GetAttemptId() != string(app.Attempt(1)) || len(held) != 2 || held[0].GetId() != first.GetId() {
		t.Errorf("registering again gives %v", again)
	}
	c.Revive()
	master.succeed()
	wantAttempts(t, c, app, 1)
	awaitIdle(t, c)
}
