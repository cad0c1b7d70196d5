//go:build system

// Package storage_test runs clusters whose file store is a shared folder or a real S3 server.
package storage_test

import (
	"flag"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/plyard/plyard/chaos/system/rig"
	"github.com/plyard/plyard/rpc/ids"
)

func TestMain(m *testing.M) {
	rig.Must(0, flag.Set("test.parallel", "4")) // These tests mostly wait. The command line, parsed later, wins.
	rig.Main(m)
}

type cluster struct {
	*rig.Cluster
	t *testing.T
}

func write(t *testing.T, name, text string) string {
	path := filepath.Join(t.TempDir(), name)
	rig.OK(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func contains(t *testing.T, text, words string) {
	t.Helper()
	if !strings.Contains(text, words) {
		t.Errorf("%.2000q lacks %q", text, words)
	}
}

// submit starts a job that makes a log and an output of a staged file.
func (c cluster) submit(text string) *rig.Command {
	return c.Plyard("run", "--detach", "--file", write(c.t, "given", text), "--output", "result", "--", "sh", "-c", "echo said $(head -c 20 given); cp given result")
}

// finished waits until a job that was submitted has left all that it will.
func (c cluster) finished(submit *rig.Command) ids.App {
	c.t.Helper()
	id := ids.App(strings.TrimSpace(submit.Succeeds()))
	c.Plyard("app", "wait", string(id)).Succeeds()
	rig.Eventually(c.t, "its containers have ended", func() bool { return rig.Must(c.Admin.App(c.t.Context(), id)).GetLiveContainers() == 0 })
	return id
}

func (c cluster) wantResults(id ids.App, text string) {
	c.t.Helper()
	dir := c.t.TempDir()
	c.Plyard("app", "fetch", string(id), "--output-dir", dir).Succeeds()
	if got := string(rig.Must(os.ReadFile(filepath.Join(dir, "task-0", "result")))); got != text {
		c.t.Errorf("the result has %d bytes, and is not the %d that were staged", len(got), len(text))
	}
	contains(c.t, c.Plyard("logs", string(id)).Succeeds(), "said "+text[:min(len(text), 20)])
}

func (c cluster) wantNoFilesOnReplicas() {
	c.t.Helper()
	if found := rig.Must(filepath.Glob(filepath.Join(c.Dir(), "rm-*", "files", "sha256", "*"))); len(found) > 0 {
		c.t.Errorf("the replicas keep %q", found)
	}
}

func (c cluster) awaitWarning(words string, shown bool) {
	c.t.Helper()
	rig.Eventually(c.t, "the status has changed its word on "+words, func() bool {
		status := c.Plyard("cluster", "status")
		return status.Status() == 0 && strings.Contains(status.Stdout()+status.Stderr(), words) == shown
	})
}

// wantRefusesToRun starts a replica that must stop by itself, with these last words.
func (c cluster) wantRefusesToRun(name, words string) {
	c.t.Helper()
	logged := len(c.Log(name))
	rig.OK(c.t, c.Spawn(name))
	rig.Eventually(c.t, name+" has stopped", func() bool { return !rig.Must(c.Process(name)).Running })
	_, last, _ := strings.Cut(c.Log(name)[logged:], "plyard: ")
	contains(c.t, last, words)
}

// settingsOf returns the flags that stand for a replica's settings file, but for its file store.
func (c cluster) settingsOf(name string) []string {
	for _, r := range rig.Must(c.Admin.Status(c.t.Context())).Replicas {
		for _, member := range r.Report.GetReplicas() {
			if member.GetName() == name {
				host, grpcPort, _ := net.SplitHostPort(member.GetAddress())
				_, raftPort, _ := net.SplitHostPort(member.GetRaftAddress())
				return []string{"--name", name, "--data-dir", c.DataDir(name), "--bind", host, "--grpc-port", grpcPort, "--raft-port", raftPort}
			}
		}
	}
	c.t.Fatalf("no replica knows %s", name)
	return nil
}

type rebirth struct {
	MissingFiles int
	OldFiles     string
}
