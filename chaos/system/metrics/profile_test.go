//go:build system

package metrics_test

import (
	"bytes"
	"compress/gzip"
	"io"
	"os"
	"path/filepath"
	"testing"

	"github.com/plyard/plyard/chaos/local"
	"github.com/plyard/plyard/chaos/system/rig"
)

func TestOnlyAnAdminProfilesADaemon(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, local.Options{Nodes: 1})
	file, user := filepath.Join(t.TempDir(), "profile"), filepath.Join(t.TempDir(), "user.yaml")
	profile := func(args ...string) *rig.Command {
		return c.Plyard(append([]string{"cluster", "profile", file}, args...)...)
	}
	holds := func(text string) {
		t.Helper()
		packed := bytes.NewReader(rig.Must(os.ReadFile(file)))
		if !bytes.Contains(rig.Must(io.ReadAll(rig.Must(gzip.NewReader(packed)))), []byte(text)) {
			t.Errorf("the profile does not mention %s", text)
		}
	}

	profile("--duration", "100ms").Succeeds()
	holds("nanoseconds")
	profile("--kind", "goroutine", "--replica", c.Followers()[0]).Succeeds()
	holds("hashicorp/raft")
	profile("--kind", "heap", "--node", "node-1").Succeeds()
	holds("inuse_space")

	rig.OK(t, c.WriteUserConfig(user, "tester"))
	profile("--config", user).Exits(1, "admin")
	profile("--config", user, "--node", "node-1").Exits(1, "admin")
	profile("--kind", "disk").Exits(2, "cpu, heap")
	profile("--duration", "1h").Exits(1, "5m0s")
	profile("--replica", "rm-9").Exits(1, "no replica")
	profile("--node", "node-9").Exits(1, "no node")
	rig.OK(t, c.Kill("node-1"))
	profile("--node", "node-1").Exits(1, "cannot profile node-1")
	holds("inuse_space")
}
