//go:build system

package jobs_test

import (
	"context"
	"errors"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/plyard/plyard/chaos/local"
	"github.com/plyard/plyard/chaos/system/rig"
	"github.com/plyard/plyard/rpc/client"
)

// storedFiles returns what the replicas' file stores hold, unfinished uploads included.
func storedFiles(c *rig.Cluster) []string {
	return rig.Must(filepath.Glob(filepath.Join(c.Dir(), "rm-*", "files", "*", "*")))
}

func TestBadInputGetsOneMessageAndLeavesNothing(t *testing.T) {
	t.Parallel()
	c, dir := rig.Start(t, local.Options{}), t.TempDir()
	c.Exec(dir, "sh", "-ec", `
		echo text >text
		mkdir folder links
		(cd folder && tar -cPf ../up.tar ../text)
		tar -cPf absolute.tar "$PWD/text"
		ln -s "$PWD/folder" links/link
		tar -cf through.tar -C links link
		tar -rf through.tar --transform 's,^,link/,' text
		truncate -s 21G huge
		tar -cSf bomb.tar huge
		seq 100000 >long
		tar -czf - long | head -c 10000 >cut.tar.gz
		echo 'shel: {command: [true]}' >typo.yaml`).Succeeds()
	const noApp, noContainer = "application_1700000000_0009", "container_1700000000_0009_01_000002"
	big := strings.Repeat("x", 100_000)

	for _, bad := range []struct {
		line   string
		status int
		says   string
	}{
		{"run", 2, "no command to run"},
		{"run --frobnicate -- true", 2, "unknown flag"},
		{"frobnicate", 2, "unknown command"},
		{"run --file absent -- true", 1, "absent: no such file"},
		{"run --file text --archive absent.zip -- true", 1, "absent.zip: no such file"},
		{"run --file folder -- true", 1, "it is a folder"},
		{"run --file text#../text -- true", 2, "inside the working folder"},
		{"run --output ../* -- true", 2, "could escape"},
		{"run --output x --output-dir text -- true", 1, "not a folder"},
		{"submit absent.yaml", 1, "absent.yaml: no such file"},
		{"submit typo.yaml", 1, `"shel"`},
		{"app list --config absent.yaml", 1, "absent.yaml"},

		{"run --queue absent -- true", 1, `no queue "absent"`},
		{"app status 9", 2, "not an application id"},
		{"app status " + noApp, 1, "no application " + noApp},
		{"app wait " + noApp, 1, "no application " + noApp},
		{"app kill " + noApp, 1, "no application " + noApp},
		{"app explain " + noApp, 1, "no application " + noApp},
		{"app events " + noApp, 1, "no application " + noApp},
		{"app fetch " + noApp, 1, "no application " + noApp},
		{"container list --app " + noApp, 1, "no application " + noApp},
		{"logs -f " + noApp, 1, "no application " + noApp},
		{"logs " + noContainer, 1, "no container " + noContainer},
		{"container signal " + noContainer + " TERM", 1, "no container " + noContainer},
		{"container signal " + noContainer + " LOUD", 2, "not a signal"},
		{"node status absent", 1, `no node "absent"`},

		{"run -n -1 -- true", 2, "1 or more"},
		{"run --memory -1g -- true", 2, "positive amount"},
		{"run --vcores -1 -- true", 2, "1 or more"},
		{"run --resource gpu=-1 -- true", 2, "gpu"},
		{"run --retries -1 -- true", 2, "0 or more"},
		{"run --timeout -1s -- true", 2, "positive duration"},
		{"run -n 100001 -- true", 2, "past the limit on the tasks"},
		{"run --memory 99999999999g -- true", 2, "past the limit"},
		{"run -- echo " + big + " " + big + " " + big, 2, "past the limit on the bytes of a submission"},
		{"run --file huge -- true", 1, "past the limit on the bytes of a staged file"},

		{"run --archive text -- true", 1, "not a zip, jar, tar or tar.gz"},
		{"run --archive cut.tar.gz -- true", 1, "bad archive"},
		{"run --archive up.tar -- true", 1, "could escape"},
		{"run --archive absolute.tar -- true", 1, "absolute"},
		{"run --archive through.tar -- true", 1, "symbolic link"},
		{"run --archive bomb.tar -- true", 1, "limit"},
	} {
		t.Run(bad.line[:min(len(bad.line), 60)], func(t *testing.T) {
			refused(t, c.For(t).Exec(dir, rig.Binary, strings.Fields(bad.line)...), bad.status, bad.says)
		})
	}
	same(t, "the applications", allApps(c), []app{})
	same(t, "the stored files", storedFiles(c), nil)
	same(t, "the folder behind the link", tree(t, filepath.Join(dir, "folder")), map[string]string{})
	awaitEmpty(t, c)
}

func TestACommandThatCannotStartSaysWhyOnce(t *testing.T) {
	t.Parallel()
	c, dir := rig.Start(t, local.Options{}), t.TempDir()
	write(t, dir, "plain", "#!/bin/sh\n")
	rig.OK(t, os.Chmod(write(t, dir, "crlf", "#!/bin/sh\r\n"), 0o700))
	for range 5 { // The node's report of the start races with that of its failure.
		refused(t, c.Plyard("run", "--", "absent"), 127, `"absent": command not found`)
	}
	refused(t, c.Exec(dir, rig.Binary, "run", "--file", "plain", "--", "./plain"), 126, "chmod +x")
	refused(t, c.Exec(dir, rig.Binary, "run", "--file", "crlf", "--", "./crlf"), 126, "CRLF")
	for _, app := range allApps(c) {
		same(t, "the logs", c.Plyard("logs", app.ID).Succeeds(), "")
	}
	awaitEmpty(t, c)
}

func TestAnUploadThatIsCutOffLeavesNoBytesAndNoReservation(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.With(local.Options{Nodes: 1}, local.Replicas, "file-quota", "12MiB"))
	path := write(t, t.TempDir(), "data", strings.Repeat("x", 8<<20))
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	cut := sync.OnceFunc(func() {
		rig.Eventually(t, "the leader is receiving", func() bool { return len(storedFiles(c)) > 0 })
		cancel()
	})
	_, err := c.Admin.Stage(ctx, client.LocalFile{Path: path}, func(sent, total int64) {
		if sent >= total/2 {
			cut()
		}
	})
	if !errors.Is(err, context.Canceled) {
		t.Fatalf("the upload ended with %v", err)
	}
	rig.Eventually(t, "the half is deleted", func() bool { return len(storedFiles(c)) == 0 })

	// The quota has room for this only if the first upload holds none, and then for no other.
	same(t, "the size", c.Plyard("run", "--file", path, "--", "wc", "-c", "data").Succeeds(), "8388608 data\n")
	refused(t, c.Plyard("run", "--file", write(t, t.TempDir(), "more", strings.Repeat("y", 8<<20)), "--", "true"), 1, "quota of 12MiB")
}

func TestCtrlCDuringAnUploadSubmitsNothing(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, small)
	rig.OK(t, c.Stop("rm-1"))
	run := c.Plyard("run", "--file", write(t, t.TempDir(), "data", "text"), "--", "true")
	awaitOutput(t, run, "waiting for a leader")
	run.Signal(syscall.SIGINT)
	run.Exits(130, "nothing was submitted")
	c.Revive()
	same(t, "the applications", allApps(c), []app{})
}

// daemonLine returns a command line for a daemon, with the folder and the ports that it has in its cluster.
func daemonLine(c *rig.Cluster, name string) []string {
	line := c.Residents()[rig.Must(c.Process(name)).PID]
	return append(strings.Fields(line)[1:], "--log-level=error")
}

func TestASecondDaemonOnAFolderIsRefusedAndHarmsNothing(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, small)
	job := c.Job(2)
	job.AwaitStarts(2)
	for _, name := range []string{"rm-1", "node-1"} {
		refused(t, c.Plyard(daemonLine(c, name)...), 1, c.DataDir(name), "in use by another process")
	}
	job.SucceedsOnce()
	awaitEmpty(t, c)
}

func TestAPortInUseIsNamedAndLeavesNothingRunning(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, small)
	rig.OK(t, c.Down(false))
	for _, p := range rig.Must(c.Processes()) {
		for _, address := range []string{p.GRPCAddress, p.GossipAddress, strings.Split(p.MetricsURL, "/")[2]} {
			stranger := rig.Must(net.Listen("tcp", address))
			refused(t, c.Plyard("dev", "up", "--dir", c.Dir()), 1, p.Name, address, "in use")
			rig.OK(t, stranger.Close())
			same(t, "the processes", c.Residents(), map[int]string{})
			same(t, "the cgroups", c.Cgroups(), nil)
		}
	}
	c.Plyard("dev", "up", "--dir", c.Dir()).Succeeds()
}
