//go:build system

package jobs_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/plyard/plyard/chaos/local"
	"github.com/plyard/plyard/chaos/system/rig"
)

// An account runs the plyard command with a home of its own, which holds its development cluster.
type account struct {
	t      *testing.T
	home   string
	prefix []string
}

func newAccount(t *testing.T, uid int, prefix ...string) account {
	a := account{t: t, home: rig.Must(os.MkdirTemp("", "plyard-home-"))} //nolint:usetesting // t.TempDir is closed to other users.
	binary := filepath.Join(a.home, "plyard")
	a.prefix = slices.Concat(prefix, []string{binary})
	t.Cleanup(func() {
		a.plyard("dev", "down", "--purge").Status()
		rig.OK(t, os.RemoveAll(a.home))
	})
	rig.OK(t, os.Link(rig.Binary, binary))
	rig.OK(t, os.Chown(a.home, uid, -1))
	return a
}

func (a account) plyard(args ...string) *rig.Command {
	env := []string{"HOME=" + a.home, "XDG_STATE_HOME=", "XDG_CONFIG_HOME=", "PLYARD_CONFIG="}
	return rig.Launch(a.t, a.home, env, a.prefix[0], slices.Concat(a.prefix[1:], args)...)
}

// cluster is only for looking at the account's processes and cgroups.
func (a account) cluster() *rig.Cluster {
	return &rig.Cluster{Cluster: rig.Must(local.Open(filepath.Join(a.home, ".local", "state", "plyard", "dev")))}
}

func TestDevDownLeavesNoProcessAndNoCgroup(t *testing.T) {
	t.Parallel()
	rig.NeedRoot(t, "for cgroups")
	root := newAccount(t, 0)
	same(t, "the warnings", root.plyard("dev", "up").Exits(0).Stderr(), "")
	run := root.plyard("run", "--", "sh", "-c", daemonise)
	daemonRuns := awaitDaemon(t, run)
	root.plyard("cluster", "check").Succeeds()
	c := root.cluster()
	cgroups := c.Cgroups()
	if len(cgroups) == 0 || len(c.Residents()) < 10 {
		t.Fatalf("the cluster has the cgroups %v and the processes %v", cgroups, c.Residents())
	}

	root.plyard("dev", "down").Succeeds()
	same(t, "the processes", c.Residents(), map[int]string{})
	for _, folder := range cgroups {
		if _, err := os.Stat(folder); err == nil {
			t.Errorf("cgroup %s is left", folder)
		}
	}
	rig.Eventually(t, "the task's daemon is gone", func() bool { return !daemonRuns() })

	// The job was accepted, so it runs again when the cluster is back.
	root.plyard("dev", "up").Succeeds()
	awaitOutput(t, run, "task 0 runs again")
	root.plyard("cluster", "check").Succeeds()
	root.plyard("dev", "down", "--purge").Succeeds()
	same(t, "the processes", c.Residents(), map[int]string{})
	if _, err := os.Stat(c.Dir()); err == nil {
		t.Errorf("%s is left", c.Dir())
	}
}

func TestWithoutCgroupsDevUpWarnsOnceAndAProductionNodeRefuses(t *testing.T) {
	t.Parallel()
	rig.NeedRoot(t, "to become a user who has no cgroup")
	user := newAccount(t, 65534, "setpriv", "--reuid=65534", "--regid=65534", "--clear-groups")
	warning := user.plyard("dev", "up").Exits(0, "warning", "limits are not enforced").Stderr()
	same(t, "the number of warnings", strings.Count(warning, "\n"), 1)
	same(t, "the enforcement", rig.JSON[node](user.plyard("node", "status", "node-1", "-o", "json")).Enforcement, "none")
	run := user.plyard("run", "-n", "3", "--", "id", "-u")
	same(t, "the tasks' users", run.Succeeds(), "65534\n65534\n65534\n")
	same(t, "the notices", notices(run), "")
	daemonRuns := awaitDaemon(t, user.plyard("run", "--", "sh", "-c", daemonise))
	user.plyard("cluster", "check").Succeeds()

	c := user.cluster()
	production := slices.DeleteFunc(daemonLine(c, "node-1"), func(arg string) bool { return strings.HasPrefix(arg, "--allow-no-cgroups") })
	user.plyard("dev", "down").Succeeds()
	same(t, "the processes", c.Residents(), map[int]string{})
	rig.Eventually(t, "the task's daemon is gone", func() bool { return !daemonRuns() })
	refused(t, user.plyard(production...), 1, "cgroups cannot be used", "--allow-no-cgroups")
}
