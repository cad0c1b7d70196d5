//go:build system

package faults_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/shirou/gopsutil/v4/process"

	"github.com/plyard/plyard/chaos/system/rig"
	"github.com/plyard/plyard/rpc/ids"
)

// An app is what "plyard app status" prints.
type app struct {
	State, FinalStatus, Diagnostics  string
	SubmitTime, FinishTime, Deadline time.Time
	LiveContainers                   int
	Attempts                         []struct {
		State, Node, Diagnostics string
		StartTime, FinishTime    time.Time
		Counted                  bool
	}
}

func (c cluster) app(id ids.App) app {
	c.t.Helper()
	return rig.JSON[app](c.Plyard("app", "status", string(id), "-o", "json"))
}

// tells runs a command, which must succeed and print these words in this order.
func (c cluster) tells(command string, words ...string) {
	c.t.Helper()
	says(c.t, c.Plyard(strings.Fields(command)...).Succeeds(), words...)
}

// statusComesToTell is tells for "plyard cluster status", which any election changes for a moment.
func (c cluster) statusComesToTell(words ...string) {
	c.t.Helper()
	rig.Eventually(c.t, fmt.Sprintf("the cluster's status says %q", words), func() bool {
		status := c.Plyard("cluster", "status")
		return status.Status() == 0 && missing(status.Stdout(), words) == ""
	})
}

// says requires words of a text, in order. The widths of columns do not count.
func says(t *testing.T, text string, words ...string) {
	if t.Helper(); missing(text, words) != "" {
		t.Fatalf("%q is missing, or out of order, in:\n%s", missing(text, words), text)
	}
}

func missing(text string, words []string) string {
	rest := strings.Join(strings.Fields(text), " ")
	for _, word := range words {
		var found bool
		if _, rest, found = strings.Cut(rest, word); !found {
			return word
		}
	}
	return ""
}

// status is empty for a process that is gone.
func status(pid int) string {
	states, _ := (&process.Process{Pid: int32(pid)}).Status()
	return strings.Join(states, "")
}

func alive(pid int) bool { return status(pid) != "" && status(pid) != process.Zombie }

func awaitDeath(t *testing.T, what string, pid int) {
	t.Helper()
	rig.Eventually(t, what+" is dead", func() bool { return !alive(pid) })
}
