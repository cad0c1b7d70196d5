package cli

import (
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/plyard/plyard/nm"
	"github.com/plyard/plyard/rm/queuefile"
)

func TestYarnSiteGivesOnlyWhatIsSetNowhereElse(t *testing.T) {
	site, text := filepath.Join(t.TempDir(), "yarn-site.xml"), "<configuration>"
	for key, value := range map[string]string{
		"resource.memory-mb": "1024", "resource.cpu-vcores": "2", "resource-type.seats": "3", "resource-type.fpga": "4",
		"node-labels.provider": "script", "node-labels.provider.script.path": "/from/site", "node-labels.provider.script.opts": "a, b c",
	} {
		text += "<property><name>yarn.nodemanager." + key + "</name><value>" + value + "</value></property>"
	}
	if err := os.WriteFile(site, []byte(text+"</configuration>"), 0o600); err != nil {
		t.Fatal(err)
	}
	config := nm.Defaults()
	s := nmSettings(&config)
	for _, err := range []error{
		s.Parse([]string{"--vcores", "8"}), s.readYAML([]byte("label-script: /from/yaml\nyarn-site: " + site)), s.readYarnSite(slog.New(slog.DiscardHandler)),
	} {
		if err != nil {
			t.Fatal(err)
		}
	}
	size, script := config.Capacity, config.LabelScript
	if size.MemoryMiB != 1024 || size.VCores != 8 || size.Named("seats") != 3 || size.Named("fpga") != 4 ||
		script.Path != "/from/yaml" || strings.Join(script.Args, "|") != "a|b c" || script.Interval != 10*time.Minute {
		t.Errorf("got %v and %+v", size, script)
	}
}

func TestADevelopmentClusterRefusesSettingsThatWouldStopANode(t *testing.T) {
	err := addSiteSettings(map[string]string{}, []queuefile.NodeSetting{{Flag: "attributes", Value: "jdk,INT,8", From: "site.xml:3"}})
	if err == nil || !strings.Contains(err.Error(), `site.xml:3: "jdk,INT,8" has the type`) {
		t.Errorf("got %v", err)
	}
	for setting, says := range map[string]string{"label=gpu": "as in node-1:label=gpu", "node-1:lable=gpu": "is no flag", "node-1:label=a b": "cannot name a label"} {
		if got := converse(t, "", "dev", "up", "--dir", t.TempDir(), "--set", setting); got.Status != statusUsage || !strings.Contains(got.Stderr, says) {
			t.Errorf("%s gave %+v", setting, got)
		}
	}
}
