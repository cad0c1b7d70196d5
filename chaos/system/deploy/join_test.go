//go:build system

package deploy_test

import (
	"crypto/tls"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/plyard/plyard/chaos/local"
	"github.com/plyard/plyard/chaos/system/rig"
	"github.com/plyard/plyard/rpc/auth"
)

func TestABadJoinIsRefusedAndTheClusterIsUnharmed(t *testing.T) {
	t.Parallel()
	s, other := newSite(t), newSite(t)
	s.found()
	other.found()
	nodes, brief := s.joining("nm"), s.joining("nm", "--ttl", "1ms")
	join, token := nodes[:2:2], nodes[3]
	s.start("nm-1", nodes...)
	awaitNodes(t, s.plyard, 1)
	flipped := token[:len(token)-9] + map[bool]string{true: "B", false: "A"}[token[len(token)-9] == 'A'] + token[len(token)-8:]

	for words, settings := range map[string][]string{
		"there are no credentials":      join,
		"needs --join":                  {"--token", token},
		"not of the form":               append(join, "--token", token[:len(token)-5]),
		"mistyped":                      append(join, "--token", flipped),
		"the join token expired":        brief,
		"is for role rm":                s.joining("rm"),
		"another cluster":               append(join, "--token", other.joining("nm")[3]),
		"has a node named nm-1":         append(slices.Clone(nodes), "--name", "nm-1"),
		"of rm rm-1, not of nm nm-2":    {"--data-dir", s.path("rm-1")},
		"of another cluster than the j": append(other.joining("nm"), "--name", "nm-1", "--data-dir", s.path("nm-1")),
	} {
		if said := s.try("nm-2", settings...).Exits(1, words).Stderr(); strings.Contains(said, token[len(token)-40:len(token)-10]) {
			t.Errorf("the refusal quotes the token: %s", said)
		}
	}
	// A variable that is empty in a script shifts the words after it.
	for _, slip := range [][]string{{"--join", "--token=" + token}, {"--grpc-port", "--token=" + token}, {"--token" + token}} {
		if said := s.try("nm-2", slip...).Exits(2, "<join token>").Stderr(); strings.Contains(said, token[len(token)-40:]) {
			t.Errorf("the refusal quotes the token: %s", said)
		}
	}
	s.try("rm-2", append(s.joining("rm"), "--name", "rm-1")...).Exits(1, "has a replica named rm-1")
	for name, words := range map[string]string{"rm-1": "in use by another process", "nm-1": "data folder already"} {
		s.plyard(append([]string{"cluster", "init", "--out", "second.yaml"}, s.settings("rm-1", "--data-dir", s.path(name))...)...).Exits(1, words)
	}
	s.plyard("cluster", "remove-replica", "rm-1").Exits(1, "only voter")

	// As a mail client would leave it.
	s.start("nm-2", append(join, "--token", "\ufeff "+token[:70]+"\r\n"+token[70:]+"\r\n")...)
	awaitNodes(t, s.plyard, 2)
	s.plyard("run", "-n", "2", "--", "true").Succeeds()
	s.plyard("cluster", "check").Succeeds()
	rig.OK(t, filepath.WalkDir(s.dir, func(path string, entry fs.DirEntry, err error) error {
		if text, _ := os.ReadFile(path); err == nil && len(text) > 0 && len(text) < 1<<20 {
			if strings.Contains(string(text), token) {
				t.Errorf("%s holds the token", path)
			}
			if info, err := entry.Info(); err == nil && strings.Contains(string(text), "KEY") && info.Mode()&0o077 != 0 {
				t.Errorf("%s holds a key and has the mode %s", path, info.Mode())
			}
		}
		return nil
	}))
}

func TestAFailedInitLeavesNothing(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.found()
	awaitVoters(t, s.plyard, 1)
	s.plyard(append([]string{"cluster", "init", "--out", "second.yaml"}, s.settings("rm-2", "--bind", s.host("rm-1"))...)...).Exits(1, "cannot serve gRPC")
	if left := rig.Must(filepath.Glob(s.path("rm-2", "*"))); len(left)+len(rig.Must(filepath.Glob(s.path("second.yaml")))) > 0 {
		t.Errorf("it left second.yaml or %q", left)
	}
}

func TestEveryReplicaIsReplacedUnderARunningJob(t *testing.T) {
	s := newSite(t) // Its daemons outlive the cluster's last check.
	t.Setenv("XDG_CACHE_HOME", s.path("cache"))
	// What a replica takes for trouble grows with this timeout, and a busy machine is none.
	c := rig.Start(t, rig.With(local.Options{Nodes: 2}, local.Replicas, "election-timeout", "1s"))
	input := s.path("input")
	rig.OK(t, os.WriteFile(input, []byte("staged before"), 0o600))
	early := strings.TrimSpace(c.Plyard("run", "--detach", "--", "echo", "logged before").Succeeds())
	c.Plyard("app", "wait", early).Succeeds()
	// The last task starts, and first needs the file, when none of the first replicas is left.
	job := c.Job(3, "--vcores", "8", "--file", input)
	job.AwaitStarts(2)

	for _, old := range []string{"rm-1", "rm-2", "rm-3"} {
		token := strings.TrimSpace(c.Plyard("cluster", "token", "--role", "rm").Succeeds())
		join := []string{"--join", rig.Must(c.Process(old)).GRPCAddress, "--token", token}
		s.start(old+"-new", append(join, "--election-timeout=1s")...)
		awaitVoters(t, c.Plyard, 4)
		c.Plyard("cluster", "remove-replica", old).Succeeds()
		awaitVoters(t, c.Plyard, 3)
		rig.Eventually(t, old+" stops by itself", func() bool { return !rig.Must(c.Process(old)).Running })
		if log := c.Log(old); !strings.Contains(log, "plyard: replica "+old+" has been removed from the cluster") {
			t.Errorf("%s does not say why it stopped:\n%s", old, log)
		}
		s.try(old+"-late", "--join", s.address(old+"-new"), "--token", token).Exits(1, "the join token ended")
		job.Master()
	}
	if attempts := job.App().GetAttempts(); len(attempts) != 1 {
		t.Errorf("the replacement has cost an attempt: %v", attempts)
	}
	job.SucceedsOnce()
	if log := c.Plyard("logs", early).Succeeds(); log != "logged before\n" {
		t.Errorf("the old client file read the log %q", log)
	}
	for _, path := range slices.Concat(rig.Must(filepath.Glob(s.path("*.log"))), rig.Must(filepath.Glob(c.LogPath("*")))) {
		for line := range strings.Lines(string(rig.Must(os.ReadFile(path)))) {
			if strings.Contains(line, "level=WARN") || strings.Contains(line, "level=ERROR") {
				t.Errorf("all was well, but %s has: %s", filepath.Base(path), line)
			}
		}
	}
}

func TestARemovalThatWouldLoseTheQuorumIsRefused(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, local.Options{Nodes: 1})
	followers := c.Followers()
	rig.OK(t, c.Kill(followers[0]))
	c.Plyard("cluster", "remove-replica", followers[1]).Exits(1, "quorum is lost", followers[0])
	c.Plyard("cluster", "remove-replica", "rm-9").Exits(1, "no replica")
	c.Plyard("cluster", "remove-replica", followers[0]).Succeeds()

	newSite(t).try(followers[0], "--data-dir", c.DataDir(followers[0]), "--join", rig.Must(c.Process(followers[1])).GRPCAddress).
		Exits(3, "has been removed from the cluster", "delete "+c.DataDir(followers[0]))
	if status := awaitVoters(t, c.Plyard, 2); len(status.Replicas) != 2 {
		t.Errorf("the replicas are %v", status.Replicas)
	}
	for _, r := range rig.Must(c.Admin.Status(t.Context())).Replicas[0].Report.GetReplicas() {
		for name, welcome := range map[string]bool{followers[0]: false, followers[1]: true} {
			conn := rig.Must(tls.Dial("tcp", r.GetRaftAddress(), rig.Must(auth.Load(filepath.Join(c.DataDir(name), "credentials"))).RaftTLS()))
			if _, err := conn.Read(make([]byte, 1)); (err == nil) != welcome {
				t.Errorf("the Raft port of %s greets %s with the error %v", r.GetName(), name, err)
			}
			conn.Close()
		}
	}
}
