//go:build system

package metrics_test

import (
	"encoding/json"
	"net/http"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/plyard/plyard/chaos/local"
	"github.com/plyard/plyard/chaos/system/rig"
)

func TestTheManualListsExactlyTheMetricsThatDaemonsExport(t *testing.T) {
	t.Parallel()
	need(t, "promtool")
	c := rig.Start(t, local.Options{Nodes: 1})
	c.Plyard("run", "--name", "a-secret-plan", "--", "true").Succeeds()
	var scrapes [2]string
	rig.Eventually(t, "the leader has heard a follower, and the node has measured twice", func() bool {
		_, scrapes[0] = get(route(c, c.Leader(), "/metrics"))
		_, scrapes[1] = get(route(c, "node-1", "/metrics"))
		return strings.Contains(scrapes[0], "plyard_cluster_replica_lag_entries") && strings.Contains(scrapes[1], "plyard_nm_machine_used_cores")
	})

	exported, documented := map[string]string{}, map[string]string{}
	for _, scrape := range scrapes {
		lint := exec.CommandContext(t.Context(), "promtool", "check", "metrics")
		lint.Stdin = strings.NewReader(scrape)
		if out, err := lint.CombinedOutput(); err != nil {
			t.Errorf("promtool: %v\n%s", err, out)
		}
		if unbounded := regexp.MustCompile(`application_\d|container_\d|a-secret-plan`).FindString(scrape); unbounded != "" {
			t.Errorf("a label holds %q", unbounded)
		}
		for _, family := range regexp.MustCompile(`# TYPE (plyard_\w+) (\w+)\n(.*)`).FindAllStringSubmatch(scrape, -1) {
			name, labels := family[1], []string{}
			for _, label := range regexp.MustCompile(`(\w+)="`).FindAllStringSubmatch(family[3], -1) {
				labels = append(labels, label[1])
			}
			if labels = slices.DeleteFunc(labels, func(l string) bool { return l == "le" }); len(labels) > 0 {
				name += "{" + strings.Join(labels, ",") + "}"
			}
			exported[name] = family[2]
		}
	}
	for _, row := range regexp.MustCompile(`(?m)^\| (.plyard_.*?) \| (\w+) \|`).FindAllStringSubmatch(readDoc("metrics.md"), -1) {
		for name := range strings.SplitSeq(row[1], ", ") {
			documented[strings.Trim(name, "`")] = row[2]
		}
	}
	if diff := cmp.Diff(exported, documented); diff != "" {
		t.Errorf("docs/metrics.md (-exported +documented):\n%s", diff)
	}
}

func TestHealthReadinessAndDiscoveryFollowTheCluster(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, local.Options{Nodes: 2})
	answers := func(daemon, path string, status int, says string) {
		t.Helper()
		rig.Eventually(t, daemon+path+" says "+says, func() bool {
			got, body := get(route(c, daemon, path))
			return got == status && strings.Contains(body, says)
		})
	}
	lists := func(daemons ...string) {
		t.Helper()
		rig.Eventually(t, "discovery lists "+strings.Join(daemons, ", "), func() bool {
			var groups []struct{ Targets []string }
			status, body := get(route(c, "rm-1", "/discovery"))
			return status == http.StatusOK && json.Unmarshal([]byte(body), &groups) == nil &&
				slices.EqualFunc(groups, daemons, func(g struct{ Targets []string }, daemon string) bool {
					return "http://"+g.Targets[0] == route(c, daemon, "")
				})
		})
	}
	for _, daemon := range []string{"rm-1", "rm-2", "rm-3", "node-1"} {
		answers(daemon, "/readyz", http.StatusOK, "ok")
		for _, path := range []string{"/", "/debug/pprof/", "/debug/pprof/heap", "/debug/vars"} {
			answers(daemon, path, http.StatusNotFound, "not found")
		}
	}

	rig.OK(t, c.Stop("node-2"))
	lists("rm-1", "rm-2", "rm-3", "node-1", "node-2")
	rig.Eventually(t, "the node is removed", func() bool { return c.Plyard("node", "remove", "node-2").Status() == 0 })
	lists("rm-1", "rm-2", "rm-3", "node-1")

	rig.OK(t, c.Kill("rm-2"))
	rig.OK(t, c.Kill("rm-3"))
	answers("rm-1", "/readyz", http.StatusServiceUnavailable, "no leader")
	answers("node-1", "/readyz", http.StatusServiceUnavailable, "no stream")
	answers("rm-1", "/healthz", http.StatusOK, "ok")
	answers("node-1", "/healthz", http.StatusOK, "ok")
	answers("rm-1", "/metrics", http.StatusOK, "\nplyard_rm_has_leader 0\n")
	lists("rm-1", "rm-2", "rm-3", "node-1")

	c.Revive()
	answers("rm-1", "/readyz", http.StatusOK, "ok")
	answers("node-1", "/readyz", http.StatusOK, "ok")
}
