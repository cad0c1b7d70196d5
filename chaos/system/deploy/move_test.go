//go:build system

package deploy_test

import (
	"os"
	"strings"
	"testing"

	"github.com/plyard/plyard/chaos/system/rig"
)

// This follows "After a restore or a recovery" in the manual.
func TestABackupIsRestoredAtANewAddress(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	stopReplica, nodes := s.found(), s.joining("nm")
	stopNode := s.start("nm-1", nodes...)
	app := strings.TrimSpace(s.plyard("run", "--detach", "--", "echo", "before").Succeeds())
	s.plyard("logs", "-f", app).Succeeds()
	s.plyard("snapshot", "save", "backup").Succeeds()

	// The backup knows nothing of these.
	stopLate := s.start("nm-late", nodes...)
	awaitNodes(t, s.plyard, 2)
	stopLate()
	s.plyard("node", "revoke", "nm-late").Succeeds()
	for _, name := range []string{"ana", "bo"} {
		s.plyard("user", "add", name, "--admin", "--out", name+".yaml").Succeeds()
		s.plyard("user", "revoke", name).Succeeds()
	}
	stopReplica()

	s.plyard(append([]string{"snapshot", "restore", "backup", "--credentials", s.path("rm-1", "credentials")}, s.settings("rm-new")...)...).Succeeds()
	s.start("rm-new")
	for _, file := range []string{"admin.yaml", "ana.yaml", "bo.yaml"} {
		text := string(rig.Must(os.ReadFile(s.path(file))))
		rig.OK(t, os.WriteFile(s.path(file), []byte(strings.ReplaceAll(text, s.address("rm-1"), s.address("rm-new"))), 0o600))
	}
	stopNode()
	join := []string{"--join", s.address("rm-new")}
	s.start("nm-1", append(nodes, join...)...) // Its settings still hold the token, which has ended.
	s.plyard("run", "--", "true").Succeeds()
	if log := s.plyard("logs", app).Succeeds(); log != "before\n" {
		t.Errorf("the restored log is %q", log)
	}

	s.plyard("user", "list", "--config", "ana.yaml").Succeeds()
	s.plyard("user", "revoke", "ana").Exits(1, "there is no user")
	s.plyard("user", "revoke", "ana", "--even-if-unknown").Succeeds()
	s.plyard("user", "add", "bo", "--out", "another-bo.yaml").Succeeds()
	for _, file := range []string{"ana.yaml", "bo.yaml"} {
		s.plyard("user", "list", "--config", file).Exits(1, "has been revoked")
	}
	s.plyard("node", "revoke", "nm-late", "--even-if-unknown").Succeeds()
	late := s.try("nm-late", join...)
	rig.Eventually(t, "the revoked node is refused", func() bool { return strings.Contains(late.Stderr(), "has been revoked") })

	token := strings.TrimSpace(s.plyard("cluster", "token", "--role", "rm").Succeeds())
	s.start("rm-2", append(join, "--token", token)...)
	awaitVoters(t, s.plyard, 2)
	s.plyard("cluster", "check").Succeeds()
}
