//go:build system

package tenants_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/plyard/plyard/chaos/local"
	"github.com/plyard/plyard/chaos/system/rig"
)

// The two people share their primary group, as on many machines.
const (
	passwd = `root:x:0:0::/:/bin/sh
toor:x:0:0::/:/bin/sh
backup:x:34:34::/:/bin/sh
nobody:x:65534:65534::/:/bin/sh
analyst:x:61001:61000::/:/bin/sh
intern:x:61002:61000::/:/bin/sh
`
	group = "people:x:61000:\nresearch:x:61500:analyst\n"
)

// hold names a task, and keeps it running until it gets SIGUSR1.
const hold = `trap 'stop=1' USR1; echo $$ $PLYARD_CONTAINER_ID $PWD; until [ "$stop" ]; do sleep 0.05; done`

// underSubmitters starts a cluster whose node runs tasks as their submitters. Only that node sees
// the accounts above, through a mount namespace of its own. It also returns the node's /etc/passwd.
func underSubmitters(t *testing.T) (c *rig.Cluster, accounts string) {
	if os.Geteuid() != 0 {
		t.Skip("needs root, to use other accounts")
	}
	dir := t.TempDir()
	accounts = write(t, dir, "passwd", passwd, 0o644)
	inside := fmt.Sprintf(`mount --bind %q /etc/passwd && mount --bind %q /etc/group && exec "$@"`, accounts, write(t, dir, "group", group, 0o644))
	launcher := write(t, dir, "plyard", fmt.Sprintf("#!/bin/sh\nexec unshare --mount --propagation private sh -c '%s' sh %q \"$@\"\n", inside, rig.Binary), 0o700)

	c = rig.Start(t, small)
	for _, above := range []string{c.Dir(), filepath.Dir(c.Dir()), filepath.Dir(dir)} {
		rig.OK(t, os.Chmod(above, 0o711))
	}
	rig.OK(t, c.SetBinary(launcher))
	rig.OK(t, c.Configure(local.Nodes, local.Extra{Settings: map[string]string{"run-as": "", "run-as-submitter": "true"}}))
	restartNode(t, c)
	return c, accounts
}

func restartNode(t *testing.T, c *rig.Cluster) {
	rig.OK(t, c.Kill("node-1"))
	rig.OK(t, c.Start(t.Context(), "node-1"))
}

func TestATaskRunsAsItsSubmitterAndCannotReachAnothersOrTheNodesKeys(t *testing.T) {
	t.Parallel()
	c, _ := underSubmitters(t)
	analyst, intern := newTenant(t, c, "analyst"), newTenant(t, c, "intern")
	write(t, analyst.dir, "data", "private\n", 0o600)
	c.Exec(analyst.dir, "tar", "cf", "lib.tar", "data").Succeeds()

	job := analyst.plyard("run", "--file", "data", "--archive", "lib.tar#lib", "--output", "result", "--output-dir", "out", "--",
		"sh", "-c", `cp data "$TMPDIR"; `+hold+`; { echo $USER $(id -u) $(id -G); cat data lib/data; } >result`)
	said := awaitLine(t, job)
	pid, container, work := said[0], said[1], said[2]

	tries := []string{
		"cat " + filepath.Join(c.DataDir("node-1"), "credentials", "key.pem"),
		"ls " + filepath.Join(c.DataDir("node-1"), "state"),
		"ls " + filepath.Join(c.DataDir("node-1"), "cache", "v1", "files"),
		"cat " + filepath.Join(work, "data"),
		"cat " + rig.Must(filepath.EvalSymlinks(filepath.Join(work, "lib", "data"))),
		"cat " + filepath.Join(work, "..", "tmp", "data"),
		"cat " + filepath.Join(work, "..", "stdout"),
		"touch " + filepath.Join(work, "planted"),
		"cat /proc/" + pid + "/environ",
		"kill -USR1 " + pid,
	}
	each := []string{"run", "--env", "LC_ALL=C", "--", "sh", "-c", `for try; do $try 2>&1 | tr -d '\n'; echo; done`, "sh"}
	answers := strings.Split(intern.plyard(append(each, tries...)...).Succeeds(), "\n")
	for i, try := range tries {
		if !strings.Contains(answers[i], "Permission denied") && !strings.Contains(answers[i], "not permitted") {
			t.Errorf("another user's %q gives %q", try, answers[i])
		}
	}

	restartNode(t, c)
	analyst.plyard("container", "signal", container, "USR1").Succeeds()
	same(t, "the starts that the user saw", strings.Count(job.Succeeds(), "\n"), 1)
	same(t, "the adopted task's result", read(analyst.dir, "out", "task-0", "result"), "analyst 61001 61000 61500\nprivate\nprivate\n")
}

func TestASubmitterWithoutAnOrdinaryAccountIsToldSo(t *testing.T) {
	t.Parallel()
	c, accounts := underSubmitters(t)
	for name, why := range map[string]string{
		"visitor": "node-1 has no account named visitor",
		"61001":   "node-1 has no account named 61001",
		"toor":    "toor has root's user id",
		"backup":  "backup is a system account (user id 34; --min-uid is 1000)",
		"nobody":  "nobody is a system account",
	} {
		newTenant(t, c, name).plyard("run", "--max-attempts", "1", "--", "true").Exits(1, why)
	}

	rig.OK(t, os.WriteFile(accounts, []byte(passwd+"visitor:x:61003:61000::/:/bin/sh\n"), 0o644))
	same(t, "the new account", newTenant(t, c, "visitor").plyard("run", "--", "id", "-u").Succeeds(), "61003\n")
}

func TestOutputsHoldNothingThatTheTaskCouldNotRead(t *testing.T) {
	t.Parallel()
	c, _ := underSubmitters(t)
	intern, keys := newTenant(t, c, "intern"), filepath.Join(c.DataDir("node-1"), "credentials")

	intern.plyard("run", "--output", "key", "--output", "keys/*", "--output-dir", "out", "--",
		"sh", "-c", `ln -s "$0/key.pem" key; ln -s "$0" keys`, keys).Succeeds()
	fetched := rig.Must(os.ReadDir(filepath.Join(intern.dir, "out", "task-0")))
	if len(fetched) != 1 || fetched[0].Type() != os.ModeSymlink {
		t.Errorf("the outputs are %v, want only a link", fetched)
	}

	// Without fs.protected_hardlinks, a task can make such a link itself.
	job := intern.plyard("run", "--output", "linked", "--output-dir", "more", "--", "sh", "-c", hold)
	said := awaitLine(t, job)
	rig.OK(t, os.Link(write(t, t.TempDir(), "private", "root's own", 0o600), filepath.Join(said[2], "linked")))
	intern.plyard("container", "signal", said[1], "USR1").Succeeds()
	job.Exits(1, "linked", "belongs to another account")
}
