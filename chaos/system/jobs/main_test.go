//go:build system

// Package jobs_test uses a healthy cluster as its users do, with good input and with bad.
package jobs_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/plyard/plyard/chaos/local"
	"github.com/plyard/plyard/chaos/system/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }

// checkout is the repository's root.
var checkout = rig.Must(filepath.Abs("../../.."))

// small is a cluster for a test to which replication makes no difference.
var small = local.Options{Replicas: 1, Nodes: 1}

// What the tests read of the commands' JSON.
type (
	app struct {
		ID, User, State, FinalStatus, Diagnostics string
		Attempts                                  []struct{ State string }
	}
	container struct {
		ID, Node, State, Task string
		AM                    bool
		Usage                 usage
		Ending                struct{ Cause string }
	}
	node struct {
		Name, Enforcement, FoundLeaderBy string
		Connected                        bool
		LiveContainers                   int
		Allocated                        struct{ MemoryMiB, VCores int }
		Usage, ContainerUsage            usage
	}
	usage struct{ CPUCores, MemoryMiB *float64 }
)

func report[T any](c *rig.Cluster, args ...string) T {
	return rig.JSON[T](c.Plyard(append(args, "-o", "json")...))
}

func allApps(c *rig.Cluster) []app {
	return report[struct{ Apps []app }](c, "app", "list", "--all").Apps
}

// tasksOf returns the containers of an application's tasks, ended ones too, by task.
func tasksOf(c *rig.Cluster, id string) []container {
	all := report[struct{ Containers []container }](c, "container", "list", "--all", "--app", id).Containers
	tasks := slices.DeleteFunc(all, func(c container) bool { return c.AM })
	slices.SortStableFunc(tasks, func(a, b container) int { return strings.Compare(a.Task, b.Task) })
	return tasks
}

// printedID waits for a command that prints only an application's id.
func printedID(r *rig.Command) string { return strings.TrimSuffix(r.Succeeds(), "\n") }

// awaitEmpty waits until the nodes hold nothing: no reservation, no container's folder, no cgroup and no process.
func awaitEmpty(t *testing.T, c *rig.Cluster) {
	t.Helper()
	rig.Eventually(t, "no room is held", func() bool {
		return !slices.ContainsFunc(report[struct{ Nodes []node }](c, "node", "list").Nodes, func(n node) bool {
			return n.LiveContainers+n.Allocated.MemoryMiB+n.Allocated.VCores != 0
		})
	})
	for _, parent := range append(c.Cgroups(), filepath.Join(c.Dir(), "node-*", "containers")) {
		rig.Eventually(t, "no container is left in "+parent, func() bool {
			return len(rig.Must(filepath.Glob(filepath.Join(parent, "container_*")))) == 0
		})
	}
	rig.Eventually(t, "only the daemons run", func() bool { return len(c.Residents()) == len(rig.Must(c.Processes())) })
}

// notices returns a command's standard error, without the line that any stall of the machine can cause.
func notices(r *rig.Command) string {
	return strings.ReplaceAll(r.Stderr(), "plyard: waiting for a leader\n", "")
}

// refused waits for a command that must end with this status, one line that has these words, and no result.
func refused(t *testing.T, r *rig.Command, status int, says ...string) {
	t.Helper()
	message := notices(r.Exits(status, says...))
	if r.Stdout() != "" || strings.Count(message, "\n") != 1 || !strings.HasPrefix(message, "plyard: ") || strings.Contains(message, "rpc error") {
		t.Errorf("want one plain message, got\nstdout: %s\nstderr: %s", r.Stdout(), message)
	}
}

// awaitOutput waits until a command, which must not end before that, has written these words.
func awaitOutput(t *testing.T, r *rig.Command, words string) {
	t.Helper()
	rig.Eventually(t, "the command says "+words, func() bool {
		ended, said := r.Ended(), strings.Contains(r.Stdout()+r.Stderr(), words)
		if ended && !said {
			t.Fatalf("the command ended without saying %q\nstdout: %.2000s\nstderr: %s", words, r.Stdout(), r.Stderr())
		}
		return said
	})
}

func same[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func sortedLines(text string) []string {
	return slices.Sorted(slices.Values(strings.Split(strings.TrimSuffix(text, "\n"), "\n")))
}

func write(t *testing.T, dir, name, content string) (path string) {
	t.Helper()
	path = filepath.Join(dir, name)
	rig.OK(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

func read(path ...string) string { return string(rig.Must(os.ReadFile(filepath.Join(path...)))) }
