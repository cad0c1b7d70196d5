package cli

import (
	"encoding/json"
	"reflect"
	"strings"
	"testing"

	pb "github.com/plyard/plyard/rpc/plyardv1"
)

// hasFields reports whether the JSON value got has all that want has.
func hasFields(got, want any) bool {
	switch want := want.(type) {
	case map[string]any:
		got, ok := got.(map[string]any)
		for key, value := range want {
			ok = ok && hasFields(got[key], value)
		}
		return ok
	case []any:
		got, ok := got.([]any)
		ok = ok && len(got) == len(want)
		for i, value := range want {
			ok = ok && hasFields(got[i], value)
		}
		return ok
	default:
		return reflect.DeepEqual(got, want)
	}
}

func TestJSONHasTheFieldsThatScriptsRelyOn(t *testing.T) {
	logs := map[pb.LogStream]string{pb.LogStream_LOG_STREAM_STDOUT: "a task's line is no part of the result\n"}
	l := (&scriptedLeader{app: endedApp(pb.FinalStatus_FINAL_STATUS_SUCCEEDED, 0, ""), logs: logs}).start(t)
	const app = `{"id": "` + scriptedApp + `", "user": "test", "queue": "root.default", "state": "FINISHED",
		"finalStatus": "SUCCEEDED", "diagnostics": "", "attempts": []}`
	for line, fields := range map[string]string{
		"run -o json -- x":                            app,
		"run -o json --detach -- x":                   `{"id": "` + scriptedApp + `"}`,
		"app status -o json " + scriptedApp:           app,
		"app wait -o json " + scriptedApp:             app,
		"app list -o json --all":                      `{"apps": [` + app + `]}`,
		"container list -o json --app " + scriptedApp: `{"containers": [{"id": "` + scriptedContainer + `", "node": "node-1", "state": "RUNNING", "am": false, "memoryMib": 512}]}`,
		"node list -o json":                           `{"nodes": [{"name": "node-1", "state": "RUNNING", "rack": "/a", "label": "", "attributes": {}}]}`,
		"cluster status -o json":                      `{"leader": "rm-1", "term": 2, "failureTolerance": 0, "replicas": [{"name": "rm-1", "healthy": true, "appliedIndex": 9}]}`,
	} {
		var got, want any
		if err := json.Unmarshal([]byte(fields), &want); err != nil {
			t.Fatal(err)
		}
		seen := converse(t, l.config, strings.Fields(line)...)
		if err := json.Unmarshal([]byte(seen.Stdout), &got); err != nil || seen.Status != 0 || !hasFields(got, want) {
			t.Errorf("%s: got %+v, want one object with %s", line, seen, fields)
		}
	}
}

func TestWaitFailsUnlessTheApplicationSucceeded(t *testing.T) {
	l := (&scriptedLeader{app: endedApp(pb.FinalStatus_FINAL_STATUS_FAILED, 7, "bad input")}).start(t)
	converse(t, l.config, "app", "wait", scriptedApp).want(t, exchange{statusFailed, scriptedApp + " FAILED\n", "plyard: " + scriptedApp + " failed: bad input\n"})
}

func TestAUsersTextCannotSteerTheTerminal(t *testing.T) {
	app := endedApp(pb.FinalStatus_FINAL_STATUS_FAILED, 1, "\x1b[2Jcleared")
	app.Name = "two\nlines\x1b[31m"
	l := (&scriptedLeader{app: app}).start(t)
	for _, line := range []string{"app list", "app status " + scriptedApp, "app wait " + scriptedApp} {
		got := converse(t, l.config, strings.Fields(line)...)
		if all := got.Stdout + got.Stderr; !strings.Contains(all, `\x1b`) || strings.Contains(all, "\x1b") || strings.Contains(all, "two\n") {
			t.Errorf("%s: got %+v", line, got)
		}
	}
}

func TestClusterStatusWithoutAQuorumStillTellsOfEachReplica(t *testing.T) {
	l := new(scriptedLeader).start(t)
	l.server.Stop()
	got := converse(t, l.config, "cluster", "status")
	if got.Status != statusFailed || !strings.Contains(got.Stdout, l.address) || !strings.Contains(got.Stderr, "no replica answers") {
		t.Errorf("got %+v", got)
	}
}
