//go:build system

package faults_test

import (
	"cmp"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/plyard/plyard/chaos/local"
	"github.com/plyard/plyard/chaos/system/rig"
)

var damages = map[string]func(t *testing.T, path string){"torn": tear, "corrupt": flipBits}

func tear(t *testing.T, path string) {
	rig.OK(t, os.Truncate(path, rig.Must(os.Stat(path)).Size()/3))
}

// flipBits changes a bit in each 64 bytes past the first few, as much of a database's file is unused.
func flipBits(t *testing.T, path string) {
	content := rig.Must(os.ReadFile(path))
	for i := min(len(content)/2, 100); i < len(content); i += 64 {
		content[i] ^= 1
	}
	rig.OK(t, os.Chmod(path, 0o600))
	rig.OK(t, os.WriteFile(path, content, 0o600))
}

// refusesToStart kills a daemon and damages one of its files. It returns the daemon's last words,
// which must name the file.
func (c cluster) refusesToStart(name, path string, spoil func(*testing.T, string)) string {
	c.t.Helper()
	rig.OK(c.t, c.Kill(name))
	spoil(c.t, path)
	refusal := c.Plyard("dev", "start", name, "--dir", c.Dir()).Exits(1).Stderr()
	says(c.t, refusal, path)
	return refusal
}

func TestAReplicaNamesItsDamagedFileAndTheWayOut(t *testing.T) {
	c := start(t, local.Options{Nodes: 2}, compacting...)
	job := c.jobOn("node-2", 1)
	for file, damage := range map[string][]string{"snapshot": {"torn", "corrupt"}, "raft.db": {"torn", "corrupt"}, "id": {"torn"}} {
		for _, how := range damage {
			t.Run(how+" "+file, func(t *testing.T) {
				c := c.in(t)
				name := c.Followers()[0]
				c.compact(name)
				refusal := c.refusesToStart(name, filepath.Join(c.DataDir(name), "raft", file), damages[how])

				advice := regexp.MustCompile(`move the \w* ?folder (\S+) away`).FindStringSubmatch(refusal)
				if advice == nil {
					t.Fatal("there is no way out")
				}
				rig.OK(t, os.Rename(advice[1], filepath.Join(t.TempDir(), "damaged")))
				c.Plyard("dev", "start", name, "--dir", c.Dir()).Succeeds()
				c.Check()
			})
		}
	}
	job.SucceedsOnce()
}

func TestANodeNamesItsDamagedFileAndTheWayOut(t *testing.T) {
	c := start(t, local.Options{Replicas: 1, Nodes: 2})
	bystander := c.jobOn("node-2", 1)

	for _, file := range []string{"leader", "peers.json", "runner/cgroups.json", "state/ID.json", "runner/containers/ID/claim.json", "runner/containers/ID/task.json"} {
		t.Run(file, func(t *testing.T) {
			c := c.in(t)
			c.takesWork("node-2")
			job := c.jobOn("node-2", 1)
			task := job.Starts()[0]
			path := filepath.Join(c.DataDir("node-2"), strings.Replace(file, "ID", string(task.Container), 1))
			rig.Eventually(t, "the node has written "+file, func() bool {
				_, err := os.Lstat(path)
				return err == nil
			})
			refusal := c.refusesToStart("node-2", path, func(t *testing.T, path string) {
				rig.OK(t, os.Remove(path)) // Some are links.
				rig.OK(t, os.WriteFile(path, []byte(`{"format":`), 0o600))
			})
			if !alive(task.PID) {
				t.Fatal("the refusal has killed a task")
			}

			advice := regexp.MustCompile(`delete (?:it|the file|the folder (\S+))`).FindStringSubmatch(refusal)
			if advice == nil {
				t.Fatal("there is no way out")
			}
			rig.OK(t, os.RemoveAll(cmp.Or(advice[1], path)))
			c.Plyard("dev", "start", "node-2", "--dir", c.Dir()).Succeeds()
			if !strings.Contains(refusal, "give up that one container") {
				job.SucceedsOnce()
				return
			}
			awaitDeath(t, "the task that was given up", task.PID)
			job.AwaitStarts(2)
			job.ReleaseAll()
			job.Succeeds()
			says(t, job.Stderr(), "runs again")
		})
	}
	bystander.SucceedsOnce()
}

func TestANodeWhoseIdentityIsDamagedJoinsAnew(t *testing.T) {
	c := start(t, local.Options{Replicas: 1, Nodes: 2})
	job, path := c.jobOn("node-2", 1), filepath.Join(c.DataDir("node-2"), "node.json")
	says(t, c.refusesToStart("node-2", path, tear), "plyard node remove", "delete the file")

	c.Plyard("node", "remove", "node-2").Succeeds()
	rig.OK(t, os.Remove(path))
	c.Plyard("dev", "start", "node-2", "--dir", c.Dir()).Succeeds()
	awaitDeath(t, "the stale task", job.Starts()[0].PID)
	c.takesWork("node-2")
	job.ReleaseAll()
	job.Succeeds()
}
