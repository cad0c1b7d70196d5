//go:build system

package hadoop_test

import (
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/plyard/plyard/chaos/local"
	"github.com/plyard/plyard/chaos/system/rig"
	"github.com/plyard/plyard/nm/hadoop"
)

func TestRESTRoutesAnswerThoseWithATokenAsYARNsDo(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, local.Options{Replicas: 1, Nodes: 1})
	job := c.Job(1, "--name", "<nightly>", "--memory", "1g")
	app, node := string(job.ID()), rig.Must(c.Admin.Node(t.Context(), "node-1")).GetInfo().GetHadoopAddress()
	admin := c.Exec("", "sh", "-c", `export TMPDIR="$1"; eval "$("$0" hadoop env)"; printf %s "$PLYARD_HADOOP_TOKEN"`, rig.Binary, t.TempDir()).Succeeds()
	issued := tokenOf(t, c, "bo", 0)
	bo := hadoop.Bearer(issued.GetIdentifier(), issued.GetPassword())

	ask := func(token, line string, status int, says ...string) {
		t.Helper()
		words := append(strings.Fields(line), "")
		request := rig.Must(http.NewRequest(words[0], "http://"+issued.GetReplicas()[0].GetHadoopRestAddress()+"/ws/v1/cluster"+words[1], strings.NewReader(words[2])))
		if token == bo {
			request.SetBasicAuth("anyone", token)
		} else if token != "" {
			request.Header.Set("Authorization", "Bearer "+token)
		}
		reply, err := http.DefaultClient.Do(request)
		rig.OK(t, err)
		defer reply.Body.Close()
		body := string(rig.Must(io.ReadAll(reply.Body)))
		if reply.StatusCode != status {
			t.Errorf("%s got %s: %s", line, reply.Status, body)
		}
		wantIn(t, body, says...)
	}
	ask(bo, "GET /info", 200, `"haState":"ACTIVE"`)
	ask(bo, "GET /metrics", 200, `"appsRunning":1`, `"allocatedMB":1152`, `"availableMB":7040`, `"totalMB":8192`, `"containersAllocated":2`, `"activeNodes":1`)
	ask(bo, "GET /apps?states=running,accepted&queue=default&applicationTypes=SHELL", 200, `{"apps":{"app":[{`, app, `"finalStatus":"UNDEFINED"`)
	ask(bo, "GET /apps/?user=bo", 200, `{"apps":null}`)
	ask(bo, "GET /apps/"+app, 200, `"runningContainers":2`, `"state":"RUNNING"`)
	ask(bo, "GET /apps/"+app+"/appattempts", 200, `"nodeId":"`+node)
	ask(bo, "GET /nodes?states=LOST", 200, `{"nodes":null}`)
	ask(bo, "GET /nodes/"+node, 200, `"usedMemoryMB":1152`)
	ask(bo, "GET /scheduler", 200, `"type":"capacityScheduler"`, `"queuePath":"root.default"`, `"absoluteUsedCapacity":14.0625`)

	ask("", "GET /apps?user.name=root", 401, "plyard hadoop env")
	ask("x"+admin, "GET /info", 401, "not issued")
	ask(bo, "GET /apps?limit=many", 400, "limit")
	ask(bo, "GET /apps?states=ASLEEP", 400, "ASLEEP")
	ask(bo, "GET /apps/"+app+"9", 404, "RemoteException")
	ask(admin, "POST /apps", 404, "not supported")
	ask(admin, "PUT /apps/"+app+`/state {"state":"FINISHED"}`, 400, "KILLED")
	ask(bo, "PUT /apps/"+app+`/state {"state":"KILLED"}`, 403, "AccessControlException")
	ask(admin, "PUT /apps/"+app+`/state {"state":"KILLED"}`, 200, `{"state":"KILLED"}`)
	ask(bo, "GET /apps?finalStatus=KILLED&limit=1", 200, app)

	fair := filepath.Join(t.TempDir(), "fair-scheduler.xml")
	rig.OK(t, os.WriteFile(fair, []byte(`<allocations><queue name="batch"/></allocations>`), 0o600))
	c.Plyard("queue", "apply", fair).Succeeds()
	ask(bo, "GET /scheduler", 200, `"type":"fairScheduler"`, `"queueName":"root.batch"`, `"clusterResources":{"memory":8192,"vCores":8}`)
	c.Plyard("user", "revoke", "bo").Succeeds()
	ask(bo, "GET /info", 401, "revoked")
}
