//go:build system

package yarn_test

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/plyard/plyard/chaos/local"
	"github.com/plyard/plyard/chaos/system/rig"
)

var small = local.Options{Replicas: 1, Nodes: 1}

// scriptKeys has a provider run a file of the test's with sh, five times a second.
func scriptKeys(keys, script string) []string {
	return []string{keys, "script", keys + ".script.path", "/bin/sh", keys + ".script.opts", script, keys + ".fetch-interval-ms", "200"}
}

func (s shell) restart(name string, settings map[string]string) {
	s.t.Helper()
	rig.OK(s.t, s.Kill(name))
	rig.OK(s.t, s.Configure(name, local.Extra{Settings: settings}))
	s.Revive()
}

// awaitProblem waits until "node status" shows it, or none if it is empty, and returns the node.
func (s shell) awaitProblem(problem string) (n node) {
	s.t.Helper()
	rig.Eventually(s.t, "the provider's problem is "+problem, func() bool {
		n = s.node("node-1")
		return strings.Contains(n.ProviderProblem, problem) && (problem != "" || n.ProviderProblem == "")
	})
	return n
}

func TestANodeKeepsItsLastGoodAttributes(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	script := write(t, filepath.Join(dir, "provider.sh"), `printf ' NODE_ATTRIBUTE: jdk , STRING , 8 \r\nNODE_ATTRIBUTE:me,STRING,%s\r\n' "$PLYARD_NODE"`)
	site := write(t, filepath.Join(dir, "yarn-site.xml"), configuration(scriptKeys(attributeKeys, script)...))
	s := shellOn(t, rig.Start(t, rig.With(small, "node-1", "yarn-site", site, "builtin-attributes", "false", "hadoop-port", "", "attributes", "ssd=true")))
	good := map[string]string{"nm.yarn.io/jdk": "8", "nm.yarn.io/me": "node-1", "nm.yarn.io/ssd": "true"}
	rig.Eventually(t, "the script has answered", func() bool { return len(s.node("node-1").Attributes) == len(good) })

	for problem, text := range map[string]string{
		`has the type "INT"`:     "echo NODE_ATTRIBUTE:new,STRING,1; echo NODE_ATTRIBUTE:jdk,INT,11",
		"exit status 3":          "echo NODE_ATTRIBUTE:jdk,STRING,11; exit 3",
		"printed past the limit": "yes NODE_ATTRIBUTE:jdk,STRING,11",
	} {
		write(t, script, text)
		same(t, "the attributes while the script "+text, s.awaitProblem(problem).Attributes, good)
	}
	write(t, script, "exit 4")
	s.awaitProblem("exit status 4")
	rig.OK(t, s.Stop("node-1"))
	write(t, script, "echo NODE_ATTRIBUTE:jdk,STRING,11; sleep 5")
	s.restart("node-1", map[string]string{"attribute-timeout": "100ms", "attributes": "ssd,true"})
	same(t, "the attributes after a restart", s.awaitProblem("after its timeout of 100ms").Attributes, good)
	s.prints("plyard node status node-1", "Provider problem:", `"ssd,true" must have three fields`, "the attribute script /bin/sh: it was killed")

	write(t, script, "echo NODE_ATTRIBUTE:jdk,STRING,11")
	s.restart("node-1", map[string]string{"attribute-timeout": "", "attributes": ""})
	rig.Eventually(t, "only the new answer is left", func() bool { return s.node("node-1").Attributes["nm.yarn.io/jdk"] == "11" })
	same(t, "the attributes", s.awaitProblem("").Attributes, map[string]string{"nm.yarn.io/jdk": "11"})

	rig.OK(t, s.Wipe("node-1"))
	rig.OK(t, s.Configure("node-1", local.Extra{Settings: map[string]string{"attributes": "ssd,true"}}))
	if err := s.Start(t.Context(), "node-1"); err == nil || !strings.Contains(err.Error(), "must have three fields") {
		t.Errorf("a new node with wrong settings: %v", err)
	}
}

func TestTheExampleProviderWorks(t *testing.T) {
	t.Parallel()
	program := filepath.Join(t.TempDir(), "versions")
	rig.OK(t, rig.Build(program, "github.com/plyard/plyard/docs/examples/provider"))
	s := shellOn(t, rig.Start(t, rig.With(small, "node-1", "attribute-script", program, "attribute-script-args", "bash,no-such-language")))
	version := strings.TrimSpace(s.prints(`bash -c 'echo ${BASH_VERSINFO[0]}.${BASH_VERSINFO[1]}'`))
	rig.Eventually(t, "the node has its bash's version", func() bool { return s.nodes("--where", "bash="+version) == "node-1" })
	s.awaitProblem("")
}

func TestDevUpGivesItsNodesAYarnSite(t *testing.T) {
	t.Parallel()
	s := shellOn(t, rig.Start(t, local.Options{Replicas: 1, Nodes: 2}))
	write(t, filepath.Join(s.dir, "site.xml"), configuration(
		attributeKeys, "config", attributeKeys+".configured-node-attributes", "jdk8,STRING,true", "yarn.nodemanager.resource.memory-mb", "2048",
		"yarn.nodemanager.resource-type.seats", "2", "yarn.nodemanager.resource-type.fpga", "1", "yarn.node-attribute.fs-store.root-dir", "/x"))
	rig.OK(t, s.Stop("node-1"))
	rig.OK(t, s.Stop("node-2"))
	up := s.run("plyard dev up --yarn-site site.xml --set node-2:attributes=jdk8=false --dir "+s.Dir()).Exits(0, "is not needed")
	same(t, "keys that are called ignored", strings.Count(up.Stderr(), "not acted on"), 0)
	same(t, "the nodes with jdk8", s.nodes("--where", "jdk8=true"), "node-1")
	s.prints("yarn node -list -showDetails", "<memory:2048, vCores:8, fpga: 1, seats: 2>")
}
