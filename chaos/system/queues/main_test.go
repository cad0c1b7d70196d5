//go:build system

// Package queues_test changes the queues of a running cluster and submits to them, while its
// leaders die.
package queues_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/plyard/plyard/chaos/system/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }

func write(t *testing.T, name, content string) (path string) {
	t.Helper()
	path = filepath.Join(t.TempDir(), name)
	rig.OK(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

func same[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

// failOver kills the leader, and brings it back once another has taken over.
func failOver(t *testing.T, c *rig.Cluster) {
	t.Helper()
	old := c.Leader()
	rig.OK(t, c.Kill(old))
	rig.Eventually(t, "another replica leads", func() bool { return c.Leader() != old })
	c.Revive()
}

type queue struct {
	Path, State string
	OnDemand    bool
	Used        struct{ MemoryMib int64 }
}

func queues(c *rig.Cluster) map[string]queue {
	byPath := map[string]queue{}
	for _, q := range rig.JSON[struct{ Queues []queue }](c.Plyard("queue", "list", "-o", "json")).Queues {
		byPath[q.Path] = q
	}
	return byPath
}

type application struct {
	Queue, State, Diagnostics string
	Priority                  int
}

func status(c *rig.Cluster, id string) application {
	return rig.JSON[application](c.Plyard("app", "status", id, "-o", "json"))
}

// A user runs the plyard command with a configuration of their own.
type user func(args ...string) *rig.Command

func addUser(t *testing.T, c *rig.Cluster, name string, flags ...string) user {
	config := filepath.Join(t.TempDir(), "client.yaml")
	c.Plyard(append([]string{"user", "add", name, "--out", config}, flags...)...).Succeeds()
	return func(args ...string) *rig.Command { return c.Plyard(append([]string{"--config", config}, args...)...) }
}

// run submits a job that runs until it is killed.
func (u user) run(flags ...string) *rig.Command {
	return u(append(append([]string{"run", "--detach", "--memory", "64"}, flags...), "--", "sleep", "infinity")...)
}

func (u user) submit(flags ...string) (id string) {
	return strings.TrimSpace(u.run(flags...).Succeeds())
}
