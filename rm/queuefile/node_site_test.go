package queuefile_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/plyard/plyard/rm/queuefile"
	pb "github.com/plyard/plyard/rpc/plyardv1"
)

// siteOf has one property to a line, from line 2. A key that begins with a dot is a NodeManager's.
func siteOf(pairs ...string) queuefile.File {
	text := "<configuration>\n"
	for _, pair := range pairs {
		name, value, _ := strings.Cut(pair, "=")
		if strings.HasPrefix(name, ".") {
			name = "yarn.nodemanager" + name
		}
		text += "<property><name>" + name + "</name><value>" + value + "</value></property>\n"
	}
	return queuefile.File{Name: "site.xml", Data: []byte(text + "</configuration>")}
}

var fullSite = siteOf(
	".resource.memory-mb= 4096 ", ".resource.cpu-vcores=-1", ".resource-type.seats=2k", ".resource-plugins.gpu.allowed-gpu-devices=0:0,3:4",
	".node-attributes.provider=Script", ".node-attributes.provider.script.path=${bin}/attrs", ".node-attributes.provider.script.opts=a,b c",
	".node-attributes.provider.fetch-interval-ms=-1", "bin=/opt",
	".node-labels.provider=org.apache.hadoop.yarn.server.nodemanager.nodelabels.ConfigurationNodeLabelsProvider",
	".node-labels.provider.configured-node-partition=gpu", "yarn.resourcemanager.hostname=rm",
)

func TestANodesKeysBecomeItsFlags(t *testing.T) {
	result, err := queuefile.ParseNode(fullSite)
	if err != nil || result.Warnings != nil {
		t.Fatal(err, result.Warnings)
	}
	var got []string
	for _, s := range result.Node {
		got = append(got, s.Flag+"="+s.Value)
	}
	want := []string{
		"memory=4096", "resource=seats=2000", "resource=gpu=0,3,",
		"attribute-script=/opt/attrs", "attribute-script-args=a,b c", "attribute-interval=once", "attribute-timeout=20m0s", "label=gpu",
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestNoKeyOfANodeIsPassedOverInSilence(t *testing.T) {
	for pair, says := range map[string]string{
		".node-attributes.provider=com.example.Mine":             "site.xml:2: yarn.nodemanager.node-attributes.provider: \"com.example.Mine\" is neither config nor script",
		".node-labels.provider=script":                           "node-labels.provider.script.path is not set",
		".resource.memory-mb=lots":                               `"lots" is not an amount of memory`,
		".node-attributes.provider.configured-node-attributes=x": "is not acted on: yarn.nodemanager.node-attributes.provider is not set",
		".node-attributes.provder=config":                        "did you mean yarn.nodemanager.node-attributes.provider?",
		".node-labels.resync-interval-ms=5":                      "a change is sent at once",
		".resource-plugins.gpu.allowed-gpu-devices=auto":         "GPUs are not detected",
		".local-dirs=/x":                                         "are not acted on: local-dirs",
	} {
		result, err := queuefile.ParseNode(siteOf(pair))
		said := strings.Join(result.Warnings, "\n")
		if err != nil {
			said = err.Error()
		}
		if !strings.Contains(said, says) || len(result.Node) > 0 {
			t.Errorf("%s gave %v and %q", pair, result.Node, said)
		}
	}
}

func TestKeysOfStoresAndHandlersAreAcceptedWithANote(t *testing.T) {
	for _, key := range []string{
		"yarn.node-attribute.fs-store.root-dir", "yarn.node-attirbute.fs-store.impl.class", "yarn.node-labels.fs-store.root-dir",
		"yarn.resourcemanager.placement-constraints.handler",
	} {
		result, err := queuefile.Parse(nil, new(siteOf(key+"=x")))
		if err != nil || len(result.Warnings) != 1 || !strings.Contains(result.Warnings[0], `site.xml:2: "`+key+`" is not needed`) {
			t.Errorf("%s gave %v, %v", key, result.Warnings, err)
		}
	}
}

func TestAFolderIsReadAsItsYarnSiteSays(t *testing.T) {
	dir := t.TempDir()
	put := func(name string, data []byte) {
		if err := os.WriteFile(filepath.Join(dir, name), data, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	reads := func(policy pb.Policy, leaf string) {
		t.Helper()
		result, err := queuefile.ReadFolder(dir)
		if err != nil || result.Config.GetScheduling().GetPolicy() != policy || result.Leaves()[0] != leaf || strings.Contains(strings.Join(result.Warnings, ""), "allocation.file") {
			t.Errorf("got %v, %v", result, err)
		}
	}
	if _, err := queuefile.ReadFolder(dir); err == nil {
		t.Error("an empty folder would replace the queues")
	}
	put("capacity-scheduler.xml", siteOf("yarn.scheduler.capacity.root.queues=a", "yarn.scheduler.capacity.root.a.capacity=100").Data)
	put("pools.xml", []byte(`<allocations><queue name="b"/></allocations>`))
	reads(pb.Policy_POLICY_CAPACITY, "root.a")
	put("yarn-site.xml", siteOf("yarn.resourcemanager.scheduler.class=FairScheduler", "yarn.scheduler.fair.allocation.file=pools.xml").Data)
	reads(pb.Policy_POLICY_FAIR, "root.b")
}

func FuzzNodeSite(f *testing.F) {
	f.Add(fullSite.Data)
	f.Fuzz(func(t *testing.T, data []byte) {
		result, err := queuefile.ParseNode(queuefile.File{Name: "site.xml", Data: data})
		if err != nil && (!strings.HasPrefix(err.Error(), "site.xml") || result.Node != nil) {
			t.Errorf("got %v, with an error that must name the file: %v", result.Node, err)
		}
	})
}
