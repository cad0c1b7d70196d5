//go:build system

package mapreduce_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/plyard/plyard/chaos/local"
	"github.com/plyard/plyard/chaos/system/rig"
	pb "github.com/plyard/plyard/rpc/plyardv1"
)

// startUneven has a cluster in which only node-1 holds a large master.
func startUneven(t *testing.T, replicaSettings ...string) *rig.Cluster {
	o := rig.With(local.Options{Replicas: 1, Nodes: 2}, "node-2", "memory", "1GiB")
	return start(t, o, replicaSettings...)
}

func outputsOn(c *rig.Cluster, node string) []string {
	return rig.Must(filepath.Glob(filepath.Join(c.DataDir(node), "shuffle", "*", "[^.]*")))
}

func stateOfNode2(t *testing.T, c *rig.Cluster) pb.NodeState {
	return rig.Must(c.Admin.Node(t.Context(), "node-2")).GetState()
}

// placed returns a job whose maps have started on their inputs' nodes, of which the held ones still run.
//
// On a loaded machine gossip may doubt a node for a moment. So until then the scheduler waits for a
// preferred node, which by default it does not, and no map ends, whose container could take another.
func placed(t *testing.T, c *rig.Cluster, holders, held []string, flags ...string) *counting {
	setLocality := func(settings string) {
		d := newDesk(t, c)
		d.write("queues.yaml", "policy: fair\nqueues: {default: {}}\n"+settings)
		d.plyard("queue", "apply", "queues.yaml").Succeeds()
	}
	var maps []string
	for i := range holders {
		maps = append(maps, fmt.Sprint("m", i))
	}
	setLocality("locality: {node-wait: 5m, rack-wait: 5m}")
	j := count(t, c, holders, maps, flags...)
	for _, s := range j.awaitStarts(len(holders)) {
		same(t, "the node of "+s.task, s.node, holders[slices.Index(maps, s.task)])
	}
	setLocality("")
	j.release(slices.DeleteFunc(maps, func(task string) bool { return slices.Contains(held, task) })...)
	return j
}

// leaveOutputs returns a job whose maps m1 and m2 have ended on node-2, which holds no container of
// it any more. Its master and m0 run on node-1.
func leaveOutputs(t *testing.T, c *rig.Cluster) *counting {
	j := placed(t, c, []string{"node-1", "node-2", "node-2"}, []string{"m0"}, "--am-memory=1500MiB")
	j.await("node-2 has two outputs and no container", func() bool {
		return len(outputsOn(c, "node-2")) == 2 && len(rig.Must(c.Admin.ContainersOn(t.Context(), "node-2"))) == 0
	})
	return j
}

func (j *counting) awaitLog(words string) {
	j.Helper()
	j.await("the log says "+words, func() bool { return strings.Contains(j.plyard("logs", j.starts()[0].app).Exits(0).Stderr(), words) })
}

func TestANodeThatIsLostAfterItsMapsCostsJustThose(t *testing.T) {
	c := startUneven(t, "node-timeout", "8s")
	j := leaveOutputs(t, c)
	rig.OK(t, c.PowerOff("node-2"))
	j.release("m0")
	j.succeeds("m1", "m2").counts(t, map[string]int64{"maps.lost": 2, "map.input.lines": 303, "runs.failed": 0})
	says(t, j.Stderr(), "node-2 is gone")
}

func TestMapOutputOutlivesItsNodeManagerAndDamageCostsOneMap(t *testing.T) {
	c := startUneven(t)
	j := leaveOutputs(t, c)
	rig.OK(t, c.Kill("node-2"))
	damaged := rig.Must(os.ReadFile(outputsOn(c, "node-2")[0]))
	loser := "m1"
	if strings.Contains(string(damaged), "word2") {
		loser = "m2"
	}
	rig.OK(t, os.WriteFile(outputsOn(c, "node-2")[0], []byte(strings.Replace(string(damaged), "shared", "sharer", 1)), 0o600))
	j.release("m0")
	j.awaitLog("still trying to fetch")
	c.Revive()
	j.succeeds(loser).counts(t, map[string]int64{"maps.lost": 1})
	rig.Eventually(t, "the outputs are removed", func() bool { return len(outputsOn(c, "node-1"))+len(outputsOn(c, "node-2")) == 0 })
}

func TestADrainWaitsForMapOutput(t *testing.T) {
	c := startUneven(t)
	j := leaveOutputs(t, c)
	drain := c.Plyard("node", "drain", "node-2", "--wait")
	j.await("the drain has begun", func() bool { return stateOfNode2(t, c) != pb.NodeState_NODE_STATE_RUNNING })
	same(t, "the node", stateOfNode2(t, c), pb.NodeState_NODE_STATE_DECOMMISSIONING)
	j.release("m0")
	j.succeeds()
	drain.Succeeds()
	same(t, "the node", stateOfNode2(t, c), pb.NodeState_NODE_STATE_DECOMMISSIONED)
}

func TestADrainGivesUpMapOutputAtItsDeadline(t *testing.T) {
	c := startUneven(t)
	j := leaveOutputs(t, c)
	c.Plyard("node", "drain", "node-2", "--timeout", "1s", "--wait").Succeeds()
	same(t, "the node", stateOfNode2(t, c), pb.NodeState_NODE_STATE_DECOMMISSIONED)
	j.release("m0")
	j.succeeds()
}

func TestMapsRunOnTheNodesThatHoldTheirInput(t *testing.T) {
	c := start(t, local.Options{Replicas: 1, Nodes: 3, Racks: 2})
	holders := []string{"node-3", "node-3", "node-3", "node-3", "node-3", "node-1", "node-2", "node-2"}
	placed(t, c, holders, nil).succeeds().counts(t, map[string]int64{"maps.nodeLocal": 8})

	c.Plyard("node", "drain", "node-3", "--wait").Succeeds()
	c.Plyard("node", "drain", "node-2", "--wait").Succeeds()
	count(t, c, []string{"node-1", "node-2", "node-3", "node-3"}, nil).succeeds().counts(t, map[string]int64{"maps.nodeLocal": 1, "maps.rackLocal": 2, "maps.offRack": 1})
}

func TestACopyOvertakesAStraggler(t *testing.T) {
	d := newDesk(t, start(t, local.Options{Replicas: 1, Nodes: 2}))
	d.shell("mkdir in; for n in 1 2 3; do seq $n >in/$n; done")
	run := d.mapreduce("stream", "--input", "in", "--mapper", `cat; case $mapreduce_task_attempt_id in *_m_000001_0) echo spoilt; sleep 1h; esac`)
	r := rig.JSON[report](run)
	d.leaves(1, "cat out/part-*", "sort in/*")
	r.counts(t, map[string]int64{"runs.failed": 0, "map.input.lines": 6})
	says(t, run.Stderr(), "map 1 ("+d.path("in/2")+") is slow")
}
