//go:build system

package deploy_test

import (
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/plyard/plyard/chaos/system/rig"
)

const deployDocs = "../../../docs/deploy"

// The hosts have no systemd and no ssh. These stand in for the two commands as the page uses them:
// one runs a unit's command line with its token, account and state folder, the other copies a file.
const (
	systemctl = `#!/bin/sh -e
unit=/etc/systemd/system/$3.service
field() { sed -n "s/^$1=-\?//p" "$unit"; }
[ ! -e "/etc/$3.pid" ] || exit 0
set -a; [ ! -e "$(field EnvironmentFile)" ] || . "$(field EnvironmentFile)"
user=$(field User); user=${user:-root}
if [ -n "$(field StateDirectory)" ]; then
	mkdir -p "/var/lib/$(field StateDirectory)"; chown -R "$user" "/var/lib/$(field StateDirectory)"
fi
setpriv --reuid "$user" --regid "$(id -g "$user")" --clear-groups $(field ExecStart) >>/etc/daemon.log 2>&1 </dev/null &
echo $! >"/etc/$3.pid"
`
	scp = `#!/bin/sh -e
cp -p "$2" "$HOSTS/${3%%.*}${3#*:}"
`
)

// A host has a network, a host name, and an /etc, /var/lib and /usr/local/bin of its own.
type host struct {
	t      *testing.T
	root   string
	keeper int // a process in its namespaces
}

func namespaces(t *testing.T) int {
	keeper := exec.Command("sleep", "3600")
	keeper.SysProcAttr = &syscall.SysProcAttr{Unshareflags: syscall.CLONE_NEWNET | syscall.CLONE_NEWNS | syscall.CLONE_NEWUTS}
	rig.OK(t, keeper.Start())
	t.Cleanup(func() {
		rig.OK(t, keeper.Process.Kill())
		_ = keeper.Wait() // It was killed.
	})
	return keeper.Process.Pid
}

func (h host) sh(script string, args ...string) *rig.Command {
	h.t.Helper()
	env := []string{"HOME=" + h.root, "XDG_CONFIG_HOME=", "XDG_CACHE_HOME=", "PLYARD_CONFIG=", "HOSTS=" + filepath.Dir(h.root), "PATH=/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"}
	enter := []string{"--target", strconv.Itoa(h.keeper), "--net", "--mount", "--uts", "sh", "-ec", "cd ~\n" + script, "sh"}
	return rig.Launch(h.t, "", env, "nsenter", append(enter, args...)...)
}

func (h host) plyard(args ...string) *rig.Command { return h.sh(`plyard "$@"`, args...) }

// kill ends the host's daemon, if it runs.
func (h host) kill() {
	for _, file := range rig.Must(filepath.Glob(filepath.Join(h.root, "etc", "*.pid"))) {
		pid := rig.Must(strconv.Atoi(strings.TrimSpace(string(rig.Must(os.ReadFile(file))))))
		_ = syscall.Kill(pid, syscall.SIGKILL) // It may have failed by itself.
		rig.OK(h.t, os.Remove(file))
		rig.Eventually(h.t, "the daemon has let go of its files", func() bool {
			open, _ := os.ReadDir(fmt.Sprintf("/proc/%d/fd", pid))
			return len(open) == 0
		})
	}
}

var cgroupTree = regexp.MustCompile(`plyard-node-\d+-[0-9a-f]+`)

func (h host) cleanUp() {
	h.kill()
	if log, err := os.ReadFile(filepath.Join(h.root, "etc", "daemon.log")); err == nil && h.t.Failed() {
		h.t.Logf("the log of %s:\n%s", filepath.Base(h.root), log)
	}
	record, _ := os.ReadFile(filepath.Join(h.root, "var/lib/plyard-nm/runner/cgroups.json")) // Only a node has one.
	tree := cgroupTree.Find(record)
	if tree == nil {
		return
	}
	var made []string
	_ = filepath.WalkDir("/sys/fs/cgroup", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && strings.Contains(path, string(tree)) {
			made = append(made, path)
		}
		return nil
	})
	for _, path := range slices.Backward(made) {
		rig.Eventually(h.t, path+" is removed", func() bool { return os.IsNotExist(syscall.Rmdir(path)) })
	}
}

// The networks that hosts can be on. A host's number follows.
const ipv4, ipv6 = "10.73.0.", "fd73::"

// setAddress gives the host one address and no other, for use at once.
func (h host) setAddress(address string) {
	suffix := map[bool]string{true: "/64 nodad", false: "/24"}[strings.Contains(address, ":")]
	h.sh("ip address flush dev eth0 scope global; ip address add dev eth0 " + address + suffix).Succeeds()
}

// move kills the daemon of a host, and has its name stand for another address.
func move(hosts map[string]host, name, address string) {
	hosts[name].kill()
	for _, h := range hosts {
		h.sh(`sed -i "/^127/!s/.* $1.example.com/$2 $1.example.com/" /etc/hosts`, name, address).Succeeds()
	}
	hosts[name].setAddress(address)
}

// newHosts joins hosts by a bridge, and gives each what the page starts from.
func newHosts(t *testing.T, network string, names ...string) map[string]host {
	if os.Geteuid() != 0 {
		t.Skip("only root can make hosts")
	}
	dir, hosts, table := t.TempDir(), map[string]host{}, "127.0.0.1 localhost\n"
	for i, name := range names {
		table += fmt.Sprintf("%s%d %s.example.com\n", network, i+1, name)
	}
	bridge := host{t, dir, namespaces(t)}
	bridge.sh("ip link add site type bridge; ip link set site up").Succeeds()
	for i, name := range names {
		h := host{t, filepath.Join(dir, name), namespaces(t)}
		debian := fmt.Sprintf("127.0.1.1 %s.example.com\n", name) // Its installer writes this line.
		for path, text := range map[string]string{
			"etc/hosts": debian + table, "etc/passwd": "root:x:0:0::/:/bin/sh\nnobody:x:65534:65534::/:/bin/false\n", "etc/group": "root:x:0:\nnogroup:x:65534:\n",
			"etc/systemd/system/.keep": "", "var/lib/.keep": "", "usr/local/bin/systemctl": systemctl, "usr/local/bin/scp": scp,
		} {
			rig.OK(t, os.MkdirAll(filepath.Dir(filepath.Join(h.root, path)), 0o755))
			rig.OK(t, os.WriteFile(filepath.Join(h.root, path), []byte(text), 0o755))
		}
		bridge.sh(`ip link add "$1" type veth peer name eth0 netns "$2"; ip link set "$1" master site up`, name, strconv.Itoa(h.keeper)).Succeeds()
		h.sh(`ip link set lo up; ip link set eth0 up; echo "$1.example.com" >/proc/sys/kernel/hostname
			ln -s "$2" plyard; cp "$3"/*.service .
			for folder in etc var/lib usr/local/bin; do mount --bind $folder /$folder; done`,
			name, rig.Binary, rig.Must(filepath.Abs(deployDocs))).Succeeds()
		h.setAddress(fmt.Sprint(network, i+1))
		t.Cleanup(h.cleanUp)
		hosts[name] = h
	}
	return hosts
}
