//go:build system

// Package yarn_test types Hadoop's commands at a cluster, and has its nodes' providers change and fail.
package yarn_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/plyard/plyard/chaos/system/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }

// A shell runs command lines as an operator types them, with the program in PATH as plyard and as yarn.
type shell struct {
	*rig.Cluster
	t   *testing.T
	dir string
}

func shellOn(t *testing.T, c *rig.Cluster) shell {
	s := shell{c, t, t.TempDir()}
	for _, name := range []string{"plyard", "yarn"} {
		rig.OK(t, os.Symlink(rig.Binary, filepath.Join(s.dir, name)))
	}
	return s
}

func (s shell) in(t *testing.T) shell { return shell{s.For(t), t, s.dir} }

func (s shell) run(line string) *rig.Command {
	return s.Exec(s.dir, "sh", "-c", `PATH="$PWD:$PATH"; unset HADOOP_CONF_DIR YARN_CONF_DIR; `+line)
}

// prints runs a line, which must succeed with each of these in its output. → stands for a tab.
func (s shell) prints(line string, parts ...string) string {
	s.t.Helper()
	out := s.run(line).Succeeds()
	s.holds(line, out, parts)
	return out
}

// fails is prints for a line that must return 1.
func (s shell) fails(line string, parts ...string) {
	s.t.Helper()
	r := s.run(line).Exits(1)
	s.holds(line, r.Stdout()+r.Stderr(), parts)
}

func (s shell) holds(line, out string, parts []string) {
	s.t.Helper()
	for _, part := range parts {
		if !strings.Contains(out, strings.ReplaceAll(part, "→", "\t")) {
			s.t.Errorf("%s printed no %q:\n%s", line, part, out)
		}
	}
}

type node struct {
	Name, Address, Label, LabelProblem, ProviderProblem string
	Attributes                                          map[string]string
}

func (s shell) node(name string) node {
	return rig.JSON[node](s.Plyard("node", "status", name, "-o", "json"))
}

// nodes returns the names that "node list" gives with these flags.
func (s shell) nodes(flags ...string) string {
	var names []string
	for _, n := range rig.JSON[struct{ Nodes []node }](s.Plyard(append([]string{"node", "list", "-o", "json"}, flags...)...)).Nodes {
		names = append(names, n.Name)
	}
	return strings.Join(names, " ")
}

// write replaces a file in one step, so that no node reads half of it.
func write(t *testing.T, path, content string) string {
	t.Helper()
	rig.OK(t, os.WriteFile(path+".next", []byte(content), 0o600))
	rig.OK(t, os.Rename(path+".next", path))
	return path
}

// configuration returns Hadoop's XML for key, value, key, value.
func configuration(pairs ...string) string {
	text := "<configuration>\n"
	for i := 0; i < len(pairs); i += 2 {
		text += "<property><name>" + pairs[i] + "</name><value>" + pairs[i+1] + "</value></property>\n"
	}
	return text + "</configuration>\n"
}

const (
	attributeKeys = "yarn.nodemanager.node-attributes.provider"
	labelKeys     = "yarn.nodemanager.node-labels.provider"
)

func same[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}
