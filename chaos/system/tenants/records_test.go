//go:build system

package tenants_test

import (
	"os"
	"strings"
	"testing"
	"time"

	"github.com/plyard/plyard/chaos/system/rig"
)

type app struct {
	Name                   string
	LiveContainers         int
	SubmitTime, FinishTime time.Time
	Consumption            *struct{ MemoryMiBSeconds, VCoreSeconds, PeakMemoryMiB float64 }
}

// settled waits until an application and all its containers have ended.
func settled(t *testing.T, c *rig.Cluster, id string) (report app) {
	t.Helper()
	rig.Eventually(t, id+" has ended", func() bool {
		report = rig.JSON[app](c.Plyard("app", "status", id, "-o", "json"))
		return !report.FinishTime.IsZero() && report.LiveContainers == 0
	})
	return report
}

func (u tenant) detach(args ...string) (id string) {
	return strings.TrimSpace(u.plyard(append([]string{"run", "--detach"}, args...)...).Succeeds())
}

func TestAnEndedApplicationKeepsWhatItTook(t *testing.T) {
	t.Parallel()
	if os.Geteuid() != 0 {
		t.Skip("needs root, for cgroups to measure the peak")
	}
	c := rig.Start(t, small)
	id := newTenant(t, c, "analyst").detach("--memory", "1g", "--vcores", "2", "--", "sh", "-c", "dd if=/dev/zero of=/dev/null bs=200M count=1; sleep 1")
	took := *settled(t, c, id).Consumption
	// The task has 512 MiB for each vcore, and its master has only memory.
	if took.VCoreSeconds < 1 || took.MemoryMiBSeconds <= 512*took.VCoreSeconds || took.PeakMemoryMiB < 200 || took.PeakMemoryMiB > 1024 {
		t.Errorf("it took %+v", took)
	}

	rig.OK(t, c.Kill("rm-1"))
	c.Revive()
	same(t, "the figures after a restart", *settled(t, c, id).Consumption, took)
	if text := c.Plyard("app", "status", id).Succeeds(); !strings.Contains(text, "vcore-seconds") || !strings.Contains(text, "Peak memory") {
		t.Errorf("the status lacks the figures:\n%s", text)
	}
}

func TestTheListIsFilteredByUserQueueStateAndTime(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, small)
	analyst, intern := newTenant(t, c, "analyst"), newTenant(t, c, "intern")
	settled(t, c, analyst.detach("--name", "early", "--", "true"))
	between := time.Now().Format(time.RFC3339Nano)
	killed := intern.detach("--name", "killed", "--", "sleep", "600")
	intern.plyard("app", "kill", killed).Succeeds()
	analyst.detach("--name", "live", "--", "sleep", "600")

	for flags, want := range map[string]string{
		"":                                  "live",
		"--user intern":                     "",
		"--user analyst --all":              "early live",
		"--queue default --all":             "early killed live",
		"--state killed,FINISHED":           "early killed",
		"--state accepted --state running":  "live",
		"--since " + between:                "killed live",
		"--until " + between:                "early",
		"--user analyst --since " + between: "live",
	} {
		var names []string
		for _, a := range rig.JSON[struct{ Apps []app }](intern.plyard(strings.Fields("app list -o json " + flags)...)).Apps {
			names = append(names, a.Name)
		}
		same(t, "app list "+flags, strings.Join(names, " "), want)
	}
	intern.plyard("app", "list", "--queue", "nightly").Exits(1, `there is no queue "nightly"`)
	intern.plyard("app", "list", "--state", "done").Exits(2, "FINISHED")
	intern.plyard("app", "list", "--since", "1h", "--until", "2h").Exits(1, "swap them")
}
