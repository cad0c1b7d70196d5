package cli

import (
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/spf13/pflag"

	"github.com/plyard/plyard/nm"
	"github.com/plyard/plyard/rm"
	"github.com/plyard/plyard/rpc/resources"
)

// nodeConfig returns a NodeManager's settings after a file, the environment and flags.
func nodeConfig(t *testing.T, file string, flags ...string) (nm.Config, error) {
	t.Helper()
	config, path := nm.Defaults(), filepath.Join(t.TempDir(), "nm.yaml")
	s := nmSettings(&config)
	if err := os.WriteFile(path, []byte(file), 0o600); err != nil {
		t.Fatal(err)
	}
	if err := s.Parse(flags); err != nil {
		t.Fatal(err)
	}
	err := s.complete(path)
	return config, err
}

func wantNodeConfig(t *testing.T, want nm.Config, file string, flags ...string) {
	t.Helper()
	got, err := nodeConfig(t, file, flags...)
	if diff := cmp.Diff(want, got, cmp.AllowUnexported(resources.Resources{})); err != nil || diff != "" {
		t.Errorf("%q with %q gives %v\n%s", file, flags, err, diff)
	}
}

func TestFlagsVariablesAndAFileSetTheSameThings(t *testing.T) {
	want := nm.Defaults()
	want.DataDir, want.Name, want.Join = "/my data", "010", []string{"a:1", "b:2"}
	want.Capacity = resources.Resources{MemoryMiB: 2048, VCores: 10}.With("gpu", 2).With("fpga", 1)
	want.Devices = map[string][]string{"gpu": {"0", "1"}}
	want.HardCPUCap, want.CacheBytes, want.HealthInterval, want.HealthScripts = true, 0, 90*time.Second, []string{"/a,b", "/c"}

	wantNodeConfig(t, want, "", "--data-dir=/my data", "--name=010", "--join=a:1", "--join=b:2", "--memory=2g", "--vcores=010",
		"--resource=gpu=2,fpga=1", "--hard-cpu-cap", "--cache-size=0", "--health-interval=90s", "--health-script=/a,b", "--health-script=/c")

	const file = "data-dir: /my data\nname: 010\njoin: [a:1, b:2]\nmemory: 2GiB\nvcores: 010\nresource: {gpu: 2, fpga: 1}\n" +
		"hard-cpu-cap: yes\ncache-size: 0\nhealth-interval: 1m30s\nhealth-script:\n  - /a,b\n  - /c\nrack:\n"
	for _, saved := range []string{
		file,
		"\uFEFF" + strings.ReplaceAll(file, "\n", "  \r\n\r\n"),
		"---\n" + file + "---\n",
		strings.NewReplacer("data-dir", "DataDir", "hard-cpu-cap: yes", "HARD_CPU_CAP : True", "[a:1, b:2]", "a:1, b:2,").Replace(file),
	} {
		wantNodeConfig(t, want, saved)
	}

	for name, value := range map[string]string{
		"DATA_DIR": "/my data", "NAME": "010", "JOIN": "a:1, b:2", "MEMORY": "2048", "VCORES": "10\r", "RESOURCE": "gpu=2,fpga=1",
		"HARD_CPU_CAP": "1", "CACHE_SIZE": "0", "HEALTH_INTERVAL": "90s", "HEALTH_SCRIPT": "/a,b\n/c", "RACK": "",
	} {
		t.Setenv("PLYARD_"+name, value)
	}
	wantNodeConfig(t, want, "")
}

func TestAFlagWinsOverAVariableAndThatOverTheFile(t *testing.T) {
	t.Setenv("PLYARD_JOIN", "variable:1")
	t.Setenv("PLYARD_SEEDS", "variable:2")
	want := nm.Defaults()
	want.Join, want.Seeds, want.Rack = []string{"flag:1"}, []string{"variable:2"}, "/file"
	wantNodeConfig(t, want, "join: file:1\nseeds: file:2\nrack: /file\n", "--join=flag:1")
}

func TestAFaultInTheSettingsIsNamedWithItsLine(t *testing.T) {
	for file, want := range map[string]string{
		"rack: /a\nmemroy: 1g":        `line 2: unknown setting "memroy"`,
		"data-dir: /a\ndata_dir: /b":  "line 2: data-dir is already set on line 1",
		"memory: lots":                `line 1: memory: "lots" is not a size`,
		"grpc-port: 70000":            "from 1 to 65535",
		"vcores: [1, 2]":              "expected a single value",
		"advertise: host:7320":        "with no port",
		"bind: '[::1]:7320'":          "with no port",
		"join: ::1:7310":              "[IPV6]:PORT",
		"join: [[::1]:7310]":          "quotes",
		"join: [::1]:7310":            "quotes",
		"join: host":                  "HOST:PORT",
		"join: [[a:1]]":               "expected a single value",
		"join: &self [*self]":         "expected a single value",
		"resource: {gpu: }":           "such as gpu=2",
		"hard-cpu-cap: maybe":         "true or false",
		"health-timeout: 30":          "such as 90s",
		"rack: !a b":                  "for a tag",
		"```yaml\nrack: /a\n```":      "fence",
		"data-dir=/a":                 `line 1: expected lines of the form "setting: value"`,
		"rack: /a\n---\nvcores: 1":    "line 2: a second YAML document",
		"rack: /a\n\tvcores: 1":       "line 2",
		strings.Repeat("#", 16<<20+1): "past the limit",
	} {
		if _, err := nodeConfig(t, file); err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), "nm.yaml: ") {
			t.Errorf("%.40q gives %v, want %q", file, err, want)
		}
	}
}

func TestOnlyAMisspeltVariableIsRefused(t *testing.T) {
	for name, want := range map[string]string{
		"PLYARD_MEMROY": "did you mean PLYARD_MEMORY?", "PLYARD_DATADIR": "did you mean PLYARD_DATA_DIR?",
		"plyard_token": "did you mean PLYARD_TOKEN?", "PLYARD_VCORE": "did you mean PLYARD_VCORES?",
		"PLYARD_PORT": "unknown", "PLYARD_RM_SERVICE_HOST": "unknown", "PLYARD_": "unknown",
		"PLYARD_MEMORY": "known", "PLYARD_RAFT_PORT": "known", "PLYARD_CONFIG": "known", "PLYARD_NODE": "known", "PLYARD_TASK_TOKEN": "known",
	} {
		t.Run(name, func(t *testing.T) {
			t.Setenv(name, "secret")
			unknown, err := nmSettings(new(nm.Config)).checkVariables()
			got := map[bool]string{true: "unknown", false: "known"}[slices.Contains(unknown, name)]
			if err != nil {
				got = strings.TrimPrefix(err.Error(), "unknown variable "+name+": ")
			}
			if got != want {
				t.Errorf("got %q, want %q", got, want)
			}
		})
	}
}

func TestEveryFieldOfADaemonsConfigHasASetting(t *testing.T) {
	var replica rm.Config
	var node nm.Config
	samples := map[string]string{"bool": "true", "DURATION": "1s", "HOST:PORT": "a:1", "NAME=N": "gpu=1"}
	for _, s := range []settings{rmSettings(&replica), nmSettings(&node)} {
		s.VisitAll(func(f *pflag.Flag) {
			sample, special := samples[f.Value.Type()]
			if !special {
				sample = "1"
			}
			if err := f.Value.Set(sample); err != nil {
				t.Errorf("--%s: %v", f.Name, err)
			}
		})
	}
	for _, config := range []reflect.Value{reflect.ValueOf(replica), reflect.ValueOf(node)} {
		for field, value := range config.Fields() {
			if value.IsZero() && !slices.Contains([]string{"Version", "Logger", "Executable", "WallClock", "Journal"}, field.Name) {
				t.Errorf("nothing sets %s.%s", config.Type(), field.Name)
			}
		}
	}
}

func TestTheManualsSettingsAreValid(t *testing.T) {
	page, err := os.ReadFile("../../../docs/configuration.md")
	if err != nil {
		t.Fatal(err)
	}
	_, example, _ := strings.Cut(string(page), "```yaml\n")
	example, _, _ = strings.Cut(example, "```")
	if config, err := nodeConfig(t, example); err != nil || len(config.Join) != 3 {
		t.Errorf("got %+v, %v", config, err)
	}
}

func TestTheManualAndTheImageNameTheDaemonsPorts(t *testing.T) {
	page, pageErr := os.ReadFile("../../../docs/configuration.md")
	image, imageErr := os.ReadFile("../../../Dockerfile")
	if pageErr != nil || imageErr != nil {
		t.Fatal(pageErr, imageErr)
	}
	rows := map[string]string{}
	for _, s := range []settings{rmSettings(new(rm.Defaults())), nmSettings(new(nm.Defaults()))} {
		s.VisitAll(func(f *pflag.Flag) {
			if f.Value.Type() == "PORT" {
				rows[f.Name] += " " + f.DefValue + " |"
				if f.DefValue != "0" && !strings.Contains(string(image), " "+f.DefValue) {
					t.Errorf("the Dockerfile does not expose port %s", f.DefValue)
				}
			}
		})
	}
	for name, ports := range rows {
		if row := fmt.Sprintf("| `%s` |%s", name, ports); !strings.Contains(string(page), row) {
			t.Errorf("docs/configuration.md lacks the row %s", row)
		}
	}
}
