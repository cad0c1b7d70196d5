//go:build system

// Package tenants_test shares one cluster among several users, and checks what keeps them apart:
// accounts, quotas and the record of what each has used.
package tenants_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/plyard/plyard/chaos/local"
	"github.com/plyard/plyard/chaos/system/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }

var small = local.Options{Replicas: 1, Nodes: 1}

// A tenant is an ordinary user, with a folder to work in.
type tenant struct {
	cluster     *rig.Cluster
	dir, config string
}

func newTenant(t *testing.T, c *rig.Cluster, name string) tenant {
	u := tenant{c.For(t), t.TempDir(), filepath.Join(t.TempDir(), "client.yaml")}
	rig.OK(t, c.WriteUserConfig(u.config, name))
	return u
}

func (u tenant) plyard(args ...string) *rig.Command {
	return u.cluster.Exec(u.dir, rig.Binary, append([]string{"--config", u.config}, args...)...)
}

// awaitLine waits until a command, which must not end before that, has printed a line, and returns its words.
func awaitLine(t *testing.T, r *rig.Command) []string {
	t.Helper()
	rig.Eventually(t, "the command prints a line", func() bool {
		ended, said := r.Ended(), strings.Contains(r.Stdout(), "\n")
		if ended && !said {
			t.Fatalf("the command ended and printed nothing\nstderr: %s", r.Stderr())
		}
		return said
	})
	line, _, _ := strings.Cut(r.Stdout(), "\n")
	return strings.Fields(line)
}

func same[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func write(t *testing.T, dir, name, content string, mode os.FileMode) (path string) {
	t.Helper()
	path = filepath.Join(dir, name)
	rig.OK(t, os.WriteFile(path, []byte(content), mode))
	return path
}

func read(path ...string) string { return string(rig.Must(os.ReadFile(filepath.Join(path...)))) }
