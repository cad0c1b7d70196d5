//go:build system

package manual_test

import (
	"net"
	"os"
	"path/filepath"
	"testing"

	"github.com/plyard/plyard/chaos/local"
	"github.com/plyard/plyard/chaos/system/rig"
)

const nobody = "65534"

// A reader is an ordinary user, with a new home that holds an unpacked release.
type reader struct {
	home, folder string
}

func newReader(t *testing.T, archive string) *reader {
	// The parent of a test's own temporary folders is closed to other users.
	home := rig.Must(os.MkdirTemp("", "reader-")) //nolint:usetesting // See above.
	r := &reader{home: home, folder: filepath.Join(home, "release")}
	t.Cleanup(func() {
		if cluster, err := r.cluster(); err == nil {
			r.types(t, "plyard dev down --purge").Succeeds()
			for pid, line := range cluster.Residents() {
				t.Errorf("process %d outlives the cluster: %s", pid, line)
			}
		}
		rig.OK(t, os.RemoveAll(home))
	})
	rig.OK(t, os.Mkdir(r.folder, 0o755))
	rig.Launch(t, r.folder, nil, "tar", "--strip-components=1", "-xzf", archive).Succeeds()
	rig.OK(t, os.Symlink("plyard", filepath.Join(r.folder, "yarn")))
	if os.Geteuid() == 0 {
		rig.Launch(t, home, nil, "chown", "-R", nobody+":"+nobody, home).Succeeds()
	}
	return r
}

// types starts a shell that ends at the first command that fails, and echoes each.
func (r *reader) types(t *testing.T, script string) *rig.Command {
	shell := []string{"env", "-i", "HOME=" + r.home, "PATH=" + r.folder + ":/usr/bin:/bin", "bash", "-eux", "-c", script}
	if os.Geteuid() == 0 {
		shell = append([]string{"setpriv", "--reuid=" + nobody, "--regid=" + nobody, "--clear-groups"}, shell...)
	}
	return rig.Launch(t, r.folder, nil, shell[0], shell[1:]...)
}

func (r *reader) cluster() (*local.Cluster, error) {
	return local.Open(filepath.Join(r.home, ".local", "state", "plyard", "dev"))
}

// claimPorts keeps the clusters of other tests off the ports of a process that a page kills, as package local would.
func (r *reader) claimPorts(t *testing.T) {
	for _, p := range rig.Must(rig.Must(r.cluster()).Processes()) {
		_, port, _ := net.SplitHostPort(p.GRPCAddress)
		if claim, err := net.ListenPacket("udp", "127.0.0.1:"+port); err == nil {
			t.Cleanup(func() { claim.Close() })
		}
	}
}
