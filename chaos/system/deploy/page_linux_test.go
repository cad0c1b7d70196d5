//go:build system

package deploy_test

import (
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/plyard/plyard/chaos/system/rig"
)

var pageBlock = regexp.MustCompile("(?s)```sh\n# On ([^\n]+)\n(.*?)```")

func TestTheDeploymentPageMakesAClusterThatSurvivesTwoReplicas(t *testing.T) {
	t.Parallel()
	hosts := newHosts(t, ipv4, "rm-1", "rm-2", "rm-3", "rm-4", "rm-5", "node-1", "node-2", "node-3")
	var last string
	for _, block := range pageBlock.FindAllStringSubmatch(string(rig.Must(os.ReadFile(filepath.Join(deployDocs, "README.md")))), -1) {
		prefix := strings.NewReplacer("every host", "", "every replica", "rm-", "every node", "node-").Replace(block[1])
		if strings.Contains(block[2], "cluster status") { // A person is slower than the daemons are.
			awaitVoters(t, hosts["rm-1"].plyard, 5)
			awaitNodes(t, hosts["rm-1"].plyard, 3)
		}
		for _, name := range slices.Sorted(maps.Keys(hosts)) {
			if strings.HasPrefix(name, prefix) {
				last = hosts[name].sh(block[2]).Succeeds()
			}
		}
	}
	if !strings.HasSuffix(last, "nobody\nnobody\nnobody\n") {
		t.Fatalf("the page's last commands printed:\n%s", last)
	}

	rig.Eventually(t, "a node knows every other daemon's own gossip address", func() bool {
		return strings.Count(hosts["node-1"].sh(`grep -o '10.73.0.[0-9]:73[12]2' /var/lib/plyard-nm/peers.json | sort -u`).Succeeds(), "\n") >= len(hosts)-1
	})

	admin := hosts["rm-1"].plyard
	leader := awaitVoters(t, admin, 5).Leader
	second := map[bool]string{true: "rm-4", false: "rm-5"}[leader == "rm-5"]
	hosts[leader].kill()
	hosts[second].kill()
	admin("run", "-n", "3", "--", "true").Succeeds()

	// One comes back at another address, under the same name.
	move(hosts, second, ipv4+"99")
	hosts[second].sh("systemctl enable --now plyard-rm").Succeeds()
	awaitVoters(t, admin, 4)
	admin("cluster", "check").Succeeds()
}

func TestAClusterRunsOnIPv6AloneAndANodeMayMove(t *testing.T) {
	t.Parallel()
	hosts := newHosts(t, ipv6, "rm-1", "rm-2", "rm-3", "node-1")
	admin := hosts["rm-1"].plyard
	settings := map[string]string{
		"rm-1": "bind: '::'\nadvertise: fd73::1", "rm-2": "bind: '[fd73::2]'",
		"rm-3": "", "node-1": "", // These go by their names.
	}
	for _, name := range []string{"rm-1", "rm-2", "rm-3", "node-1"} {
		h, role := hosts[name], map[bool]string{true: "nm", false: "rm"}[name == "node-1"]
		h.sh(`install plyard /usr/local/bin/; cp *.service /etc/systemd/system/; useradd --system plyard; mkdir -p /etc/plyard .config/plyard
			printf 'data-dir: /var/lib/plyard-%s\njoin: ["[fd73::1]:7310"]\n%s' $2 "$1" >/etc/plyard/$2.yaml`, settings[name], role).Succeeds()
		if name == "rm-1" {
			admin("cluster", "init", "--config=/etc/plyard/rm.yaml", "--out=.config/plyard/client.yaml").Succeeds()
		} else {
			h.sh(`printf PLYARD_TOKEN=%s "$2" >/etc/plyard/$1.token`, role, admin("cluster", "token", "--role", role).Succeeds()).Succeeds()
		}
		h.sh("systemctl enable --now plyard-" + role).Succeeds()
	}
	leader := awaitVoters(t, admin, 3).Leader
	admin("run", "--file", "plyard-rm.service", "--", "test", "-s", "plyard-rm.service").Succeeds()

	hosts[leader].kill()
	move(hosts, "node-1", ipv6+"99")
	hosts["node-1"].sh("systemctl enable --now plyard-nm").Succeeds()
	if said := admin("run", "--", "echo", "moved").Succeeds(); said != "moved\n" {
		t.Errorf("the task printed %q", said)
	}
}

func TestSystemdAcceptsTheUnits(t *testing.T) {
	t.Parallel()
	h := newHosts(t, ipv4, "rm-1")["rm-1"]
	if said := h.sh(`install plyard /usr/local/bin/; systemd-analyze verify ./plyard-*.service 2>&1`).Succeeds(); strings.Contains(said, "plyard") {
		t.Errorf("systemd says:\n%s", said)
	}
}
