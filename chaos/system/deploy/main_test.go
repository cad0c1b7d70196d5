//go:build system

// Package deploy_test forms clusters as an operator does, with init and join tokens, and lives with them.
package deploy_test

import (
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/plyard/plyard/chaos/system/rig"
	"github.com/plyard/plyard/nm"
)

func TestMain(m *testing.M) { rig.Main(m) }

// A site runs daemons by hand, each on the default ports of a loopback address of its own.
type site struct {
	t      *testing.T
	dir    string
	subnet string
	hosts  map[string]string
	runs   []*exec.Cmd
}

func newSite(t *testing.T) *site {
	s := &site{t: t, dir: t.TempDir(), subnet: fmt.Sprintf("127.%d.%d.", 1+rand.N(250), rand.N(250)), hosts: map[string]string{}}
	t.Cleanup(func() {
		for _, run := range s.runs {
			_ = run.Process.Kill() // It may have ended.
			_ = run.Wait()
		}
		for name := range s.hosts {
			if log, err := os.ReadFile(s.path(name + ".log")); err == nil && t.Failed() {
				t.Logf("the log of %s:\n%s", name, log)
			}
			if _, err := os.Stat(s.path(name, "node.json")); err == nil {
				rig.OK(t, nm.Purge(s.path(name)))
			}
		}
	})
	return s
}

func (s *site) path(names ...string) string { return filepath.Join(s.dir, filepath.Join(names...)) }

func (s *site) host(name string) string {
	if s.hosts[name] == "" {
		s.hosts[name] = fmt.Sprint(s.subnet, len(s.hosts)+1)
	}
	return s.hosts[name]
}

func (s *site) address(name string) string { return s.host(name) + ":7310" }

// settings are those of a daemon whose name begins with its command, such as "nm-1". Later ones win.
func (s *site) settings(name string, more ...string) []string {
	settings := []string{"--name", name, "--data-dir", s.path(name), "--bind", s.host(name)}
	if strings.HasPrefix(name, "nm") {
		settings = append(settings, "--run-as", fmt.Sprint(os.Geteuid()), "--allow-no-cgroups", "--memory", "8g", "--vcores", "8")
	}
	return append(settings, more...)
}

func (s *site) start(name string, more ...string) (stop func()) {
	log := rig.Must(os.OpenFile(s.path(name+".log"), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600))
	defer log.Close()
	run := exec.Command(rig.Binary, append([]string{name[:2]}, s.settings(name, more...)...)...)
	run.Stderr = log
	rig.OK(s.t, run.Start())
	s.runs = append(s.runs, run)
	return func() {
		rig.OK(s.t, run.Process.Signal(syscall.SIGTERM))
		rig.OK(s.t, run.Wait())
	}
}

// found makes a cluster of the one replica rm-1.
func (s *site) found(more ...string) (stop func()) {
	s.plyard(append([]string{"cluster", "init", "--out", "admin.yaml"}, s.settings("rm-1", more...)...)...).Succeeds()
	return s.start("rm-1", more...)
}

// joining returns the settings with which daemons of a role join through rm-1.
func (s *site) joining(role string, more ...string) []string {
	token := strings.TrimSpace(s.plyard(append([]string{"cluster", "token", "--role", role}, more...)...).Succeeds())
	return []string{"--join", s.address("rm-1"), "--token", token}
}

func (s *site) plyard(args ...string) *rig.Command {
	s.t.Helper()
	return rig.Launch(s.t, s.dir, []string{"PLYARD_CONFIG=admin.yaml", "XDG_CACHE_HOME=" + s.path("cache")}, rig.Binary, args...)
}

// try runs a daemon that is expected to refuse to start.
func (s *site) try(name string, more ...string) *rig.Command {
	s.t.Helper()
	return s.plyard(append([]string{name[:2]}, s.settings(name, more...)...)...)
}

type clusterStatus struct {
	Leader           string
	FailureTolerance int
	Replicas         []struct {
		Name           string
		Healthy, Voter bool
	}
}

// awaitVoters waits until that many replicas are healthy and vote.
func awaitVoters(t *testing.T, plyard func(...string) *rig.Command, want int) (status clusterStatus) {
	t.Helper()
	rig.Eventually(t, fmt.Sprintf("%d replicas vote", want), func() bool {
		asked := plyard("cluster", "status", "-o", "json")
		if asked.Status() != 0 {
			return false
		}
		voters := 0
		status = rig.JSON[clusterStatus](asked)
		for _, r := range status.Replicas {
			if r.Healthy && r.Voter {
				voters++
			}
		}
		return voters == want
	})
	return status
}

func awaitNodes(t *testing.T, plyard func(...string) *rig.Command, want int) {
	t.Helper()
	rig.Eventually(t, fmt.Sprintf("%d nodes are connected", want), func() bool {
		return strings.Count(plyard("node", "list", "-o", "json").Succeeds(), `"connected": true`) == want
	})
}
