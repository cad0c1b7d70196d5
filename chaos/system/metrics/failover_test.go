//go:build system

package metrics_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/plyard/plyard/chaos/local"
	"github.com/plyard/plyard/chaos/system/rig"
)

const mib = 1 << 20

// total is all that a counter has counted on any replica, a dead one too. Unlike increase, it does not extrapolate.
func total(counter string) string { return "sum(max_over_time(" + counter + "[1h]))" }

func TestPrometheusSeesOneLeaderAndRightTotalsThroughAFailover(t *testing.T) {
	t.Parallel()
	need(t, "prometheus")
	// An election that load brought about could leave an entry uncounted. A kill is noticed without the timeout.
	c := rig.Start(t, rig.With(local.Options{Nodes: 2}, local.Replicas, "election-timeout", "2s"))
	p := startPrometheus(t, c)
	p.sees(map[string]int{`sum(up{role="rm"})`: 3, `sum(up{role="nm"})`: 2, `sum(plyard_ready)`: 5})

	job := c.Job(3, "--memory", "96MiB", "--am-memory", "208MiB")
	job.AwaitStarts(3)
	steady := map[string]int{
		`sum(plyard_rm_is_leader)`:                   1,
		`sum(plyard_cluster_nodes{state="running"})`: 2,
		`sum(plyard_queue_apps)`:                     1,
		`sum(plyard_queue_allocated_containers)`:     4,
		`sum(plyard_queue_pending_containers)`:       0,
		`sum(plyard_queue_allocated_memory_bytes)`:   496 * mib,
		`sum(plyard_nm_allocated_memory_bytes)`:      496 * mib,
		`sum(plyard_nm_containers{state="running"})`: 4,

		`sum(plyard_nm_capacity_memory_bytes) - sum(plyard_cluster_available_memory_bytes)`: 496 * mib,

		total(`plyard_queue_apps_submitted_total`):       1,
		total(`plyard_queue_containers_granted_total`):   4,
		total(`plyard_cluster_start_wait_seconds_count`): 4,
	}
	p.sees(steady)

	old := c.Leader()
	rig.OK(t, c.Kill(old))
	p.sees(map[string]int{fmt.Sprintf(`up{instance=%q}`, old): 0})
	maps.Copy(steady, map[string]int{
		fmt.Sprintf(`plyard_rm_is_leader{instance=%q}`, c.Leader()):                     1,
		fmt.Sprintf(`count(ALERTS{alertname="PlyardReplicaDown",instance=%q})`, old):    1,
		fmt.Sprintf(`plyard_cluster_replica_silence_seconds{replica=%q} > bool 1`, old): 1,
		`sum(plyard_rm_failover_duration_seconds_count) > bool 0`:                       1,
		`count(ALERTS{alertname="PlyardQuorumAtRisk"})`:                                 1,
	})
	p.sees(steady)

	c.Plyard("container", "signal", job.Master().GetContainerId(), "KILL").Succeeds()
	p.sees(map[string]int{total(`plyard_cluster_master_restarts_total{cause="exited"}`): 1})
	job.SucceedsOnce()
	c.Plyard("run", "--", "true").Succeeds()
	p.sees(map[string]int{`sum(plyard_queue_allocated_containers)`: 0})

	// The replica that comes back replays the log, and must count none of it.
	c.Revive()
	p.sees(map[string]int{`sum(plyard_ready)`: 5})
	p.sees(map[string]int{
		`sum(plyard_rm_is_leader)`:                1,
		`sum(plyard_queue_apps)`:                  0,
		`max(plyard_cluster_replica_lag_entries)`: 0,

		`absent(ALERTS{alertname=~"Plyard(NoLeader|ReplicaDown|QuorumAtRisk)"})`: 1,

		total(`plyard_queue_apps_submitted_total`):               2,
		total(`plyard_queue_apps_ended_total{state="finished"}`): 2,
		total(`plyard_queue_containers_granted_total`):           7,
		total(`plyard_queue_containers_released_total`):          7,
		total(`plyard_cluster_grant_wait_seconds_count`):         7,
	})

	everyPanelHasData(p)
	everyRuleRunsOnSeriesThatExist(p)
}

func everyPanelHasData(p prometheus) {
	var dashboard struct {
		Panels []struct {
			Type, Title string
			Targets     []struct{ Expr string }
		}
	}
	rig.OK(p.t, json.Unmarshal([]byte(readDoc("deploy/dashboard.json")), &dashboard))
	if len(dashboard.Panels) == 0 {
		p.t.Error("the dashboard has no panels")
	}
	variables := strings.NewReplacer("$job", "plyard", "$__rate_interval", "5m")
	for _, panel := range dashboard.Panels {
		if panel.Type != "row" && len(panel.Targets) == 0 {
			p.t.Errorf("the panel %q has no query", panel.Title)
		}
		for _, target := range panel.Targets {
			p.hasData(variables.Replace(target.Expr))
		}
	}
}

// An alert on a misspelt series passes its unit test and never fires.
func everyRuleRunsOnSeriesThatExist(p prometheus) {
	var data struct {
		Groups []struct {
			Rules []struct {
				Name, Query, Health, LastError string
				Annotations                    struct{ Runbook string }
			}
		}
	}
	p.call("rules", &data)
	for _, group := range data.Groups {
		for _, rule := range group.Rules {
			if rule.Health != "ok" {
				p.t.Errorf("%s is %s: %s", rule.Name, rule.Health, rule.LastError)
			}
			if rule.Annotations.Runbook == "" || !strings.Contains(readDoc("deploy/alerts_test.yml"), `alertname="`+rule.Name+`"`) {
				p.t.Errorf("%s lacks a runbook or a unit test", rule.Name)
			}
			for _, selector := range regexp.MustCompile(`\b(plyard_\w+|up\b)(\{.*?\})?`).FindAllString(rule.Query, -1) {
				p.hasData(selector)
			}
		}
	}
}

func TestTheShippedConfigurationAndAlertsPassPromtool(t *testing.T) {
	t.Parallel()
	need(t, "promtool")
	dir := filepath.Join(docs, "deploy")
	rig.Launch(t, dir, nil, "promtool", "check", "config", "prometheus.yml").Succeeds()
	rig.Launch(t, dir, nil, "promtool", "test", "rules", "alerts_test.yml").Succeeds()
}
