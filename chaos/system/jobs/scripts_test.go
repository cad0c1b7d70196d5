//go:build system

package jobs_test

import (
	"fmt"
	"io"
	"net/http"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/plyard/plyard/chaos/local"
	"github.com/plyard/plyard/chaos/system/rig"
)

// field returns a JSON value at a path such as "apps.id", through the first element of each list.
// Unlike decoding into a struct, it minds letter case.
func field(value any, path string) any {
	for key := range strings.SplitSeq(path, ".") {
		if list, ok := value.([]any); ok && len(list) > 0 {
			value = list[0]
		}
		object, _ := value.(map[string]any)
		value = object[key]
	}
	return value
}

func TestTheJSONThatScriptsRelyOn(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, local.Options{})
	job := c.Job(1, "--config", configOf(t, c, "analyst"))
	id, master, first := string(job.ID()), job.Master(), rig.Must(c.Process("rm-1"))
	type fields map[string]any
	const someNumber = -1.0
	want := func(line string, want fields) {
		t.Helper()
		object := report[any](c, strings.Fields(line)...)
		for path, value := range want {
			got := field(object, path)
			if n, ok := got.(float64); !ok || n <= 0 || value != someNumber {
				same(t, line+": "+path, got, value)
			}
		}
	}
	want("dev status --dir "+c.Dir(), fields{
		"processes.name": "rm-1", "processes.role": "rm", "processes.pid": float64(first.PID), "processes.running": true,
		"processes.grpcAddress": first.GRPCAddress, "processes.metricsUrl": first.MetricsURL,
	})
	want("app status "+id, fields{
		"id": id, "user": "analyst", "queue": "root.default", "state": "RUNNING", "finalStatus": "UNDEFINED", "diagnostics": "", "attempts.id": master.GetId(),
	})
	want("app list", fields{"apps.id": id, "apps.state": "RUNNING", "apps.attempts.state": "RUNNING"})
	rig.Eventually(t, "the master's start is reported", func() bool {
		return field(report[any](c, "container", "list", "--app", id), "containers.state") == "RUNNING"
	})
	want("container list --app "+id, fields{
		"containers.id": master.GetContainerId(), "containers.node": master.GetNode(), "containers.am": true, "containers.memoryMib": 128.0,
	})
	want("node list", fields{"nodes.name": "node-1", "nodes.state": "RUNNING", "nodes.rack": "/rack-1", "nodes.label": ""})
	attributes, _ := field(report[any](c, "node", "list"), "nodes.attributes").(map[string]any)
	same(t, "node list: nodes.attributes", attributes["nm.yarn.io/os"], any(runtime.GOOS))
	want("cluster status", fields{"term": someNumber, "replicas.name": "rm-1"})
	rig.Eventually(t, "the status is that of a whole cluster", func() bool {
		status := report[any](c, "cluster", "status")
		index, _ := field(status, "replicas.appliedIndex").(float64)
		return field(status, "leader") == c.Leader() && field(status, "failureTolerance") == 1.0 && field(status, "replicas.healthy") == true && index > 0
	})
	want("cluster check", fields{"passed": true})

	job.SucceedsOnce()
	awaitEmpty(t, c)
	want("app wait "+id, fields{"state": "FINISHED", "finalStatus": "SUCCEEDED"})
	want("app list", fields{"apps": []any{}})
	want("app list --all", fields{"apps.id": id})
	want("container list --app "+id, fields{"containers": []any{}})
	want("container list --all --app "+id, fields{"containers.state": "COMPLETED"})
	run := rig.JSON[any](c.Plyard("run", "-o", "json", "--", "echo", "not JSON"))
	same(t, "run: finalStatus", field(run, "finalStatus"), "SUCCEEDED")
}

func TestClusterStatusWithoutAQuorumStillPrintsAndReturnsOne(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, local.Options{Nodes: 1})
	for _, name := range c.Followers() {
		rig.OK(t, c.Kill(name))
	}
	status := c.Plyard("cluster", "status").Exits(1, "quorum").Stdout()
	for _, name := range []string{"rm-1", "rm-2", "rm-3"} {
		if !strings.Contains(status, "\n"+name+" ") {
			t.Errorf("%s is missing from\n%s", name, status)
		}
	}
	c.Revive()
}

func TestOnlyTheLeaderExportsThatItLeads(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, local.Options{Nodes: 1})
	exports := func(name string, value int) bool {
		reply, err := http.Get(rig.Must(c.Process(name)).MetricsURL)
		rig.OK(t, err)
		defer reply.Body.Close()
		return strings.Contains(string(rig.Must(io.ReadAll(reply.Body))), fmt.Sprintf("\nplyard_rm_is_leader %d\n", value))
	}
	for range 2 {
		rig.Eventually(t, "the leader exports 1 and the others 0", func() bool {
			return exports(c.Leader(), 1) && !slices.ContainsFunc(c.Followers(), func(name string) bool { return !exports(name, 0) })
		})
		c.Plyard("cluster", "transfer-leader").Succeeds()
	}
}
