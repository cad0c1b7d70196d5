//go:build system

package crashes_test

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/plyard/plyard/chaos/local"
	"github.com/plyard/plyard/chaos/system/rig"
	"github.com/plyard/plyard/rpc/ids"
)

// counter prints 1, 2, 3… to both of its logs until a file appears, and leaves the last number in that file.
const counter = `i=0; until [ -e "$0" ]; do i=$((i+1)); echo $i; echo $i >&2; sleep 0.01; done; echo $i >"$0"`

func TestLogsAndWaitsCarryOnThroughEveryKindOfFailover(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, local.Options{Nodes: 1})
	stop := filepath.Join(t.TempDir(), "stop")
	run := c.Plyard("run", "--", "sh", "-c", counter, stop)
	rig.Eventually(t, "the task prints", func() bool { return run.Stdout() != "" })
	app := rig.Must(c.Admin.Apps(t.Context(), false))[0].GetId()
	follow, wait := c.Plyard("logs", "-f", app), c.Plyard("app", "wait", app)
	flows := func(when string) {
		t.Helper()
		for _, reader := range []*rig.Command{run, follow} {
			seen := len(reader.Stdout())
			rig.Eventually(t, "lines arrive "+when, func() bool { return reader.Ended() || len(reader.Stdout()) > seen+30 })
		}
		if run.Ended() || follow.Ended() || wait.Ended() {
			t.Fatalf("a command has given up %s:\nrun: %s\nlogs: %s\nwait: %s", when, notices(run), notices(follow), notices(wait))
		}
	}
	flows("at first")

	rig.OK(t, c.Kill(c.Leader()))
	flows("after a crash")
	c.Revive()

	frozen := c.Leader()
	rig.OK(t, c.Signal(frozen, syscall.SIGSTOP))
	flows("while the leader is frozen")
	rig.OK(t, c.Signal(frozen, syscall.SIGCONT))
	c.Revive()

	rig.OK(t, c.Stop(c.Leader()))
	flows("after a stop")
	c.Revive()

	leadWith(t, c, c.Followers()[0])
	flows("after a transfer")

	rig.OK(t, c.Kill("node-1"))
	c.Revive()
	flows("after the node's restart")

	each(t, daemons(c, "rm"), c.Kill)
	rig.Eventually(t, "the user is told of the outage", func() bool { return strings.Contains(wait.Stderr(), "waiting for a leader") })
	c.Revive()
	flows("after an outage")

	// The task ends with the leader, so that the last lines may come from the node or from the store.
	rig.OK(t, c.Kill(c.Leader()))
	rig.OK(t, os.WriteFile(stop, nil, 0o600))
	wait.Succeeds()
	var want strings.Builder
	for i := range rig.Must(strconv.Atoi(strings.TrimSpace(contentOf(stop)))) {
		fmt.Fprintln(&want, i+1)
	}
	for name, reader := range map[string]*rig.Command{"run": run, "logs -f": follow, "a later logs": c.Plyard("logs", app)} {
		if stdout, stderr := reader.Succeeds(), notice.ReplaceAllString(reader.Stderr(), ""); stdout != want.String() || stderr != want.String() {
			t.Errorf("%s did not print each line up to %s once:\nstdout: %q\nstderr: %q", name, contentOf(stop), stdout, stderr)
		}
	}
	wantAttempts(t, c, ids.App(app), 1)
	c.Revive()
}

var notice = regexp.MustCompile(`(?m)^plyard: .*\n`)

func notices(r *rig.Command) []string { return notice.FindAllString(r.Stderr(), -1) }
