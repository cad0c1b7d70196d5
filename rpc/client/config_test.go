package client_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"

	"github.com/plyard/plyard/rpc/auth"
	"github.com/plyard/plyard/rpc/client"
)

var addresses = []string{"127.0.0.1:8032", "[::1]:8032"}

func newConfig() *client.Config {
	authority := must(auth.NewAuthority(time.Now()))
	return client.NewConfig(addresses, must(authority.Issue(auth.Identity{Role: auth.RoleUser, Name: "test"}, time.Now(), time.Hour)))
}

// version1 fills the first format in. Credentials expire, so the fixture holds none.
func version1(config *client.Config) string {
	indent := func(pem string) string { return strings.ReplaceAll(strings.TrimSpace(pem), "\n", "\n    ") }
	return strings.NewReplacer("$CA", indent(config.CA), "$CERT", indent(config.Cert), "$KEY", indent(config.Key)).
		Replace(string(must(os.ReadFile("testdata/client-v1.yaml"))))
}

func TestSaveWritesAPrivateFileThatOpens(t *testing.T) {
	config, path := newConfig(), writeFile(t, "client.yaml", []byte("old"), 0o644)
	check(config.Save(path))
	if mode := must(os.Stat(path)).Mode(); mode != 0o600 {
		t.Errorf("the mode is %s", mode)
	}
	if got := string(must(os.ReadFile(path))); got != version1(config) {
		t.Errorf("saved:\n%s", got)
	}
	check(must(client.Open(path)).Close())
	if printed := fmt.Sprintf("%v %+v", config, *config); strings.Contains(printed, "PRIVATE") {
		t.Errorf("printing shows the key: %s", printed)
	}
}

func TestLoadConfigReadsFilesAsPeopleSaveThem(t *testing.T) {
	clean := version1(newConfig())
	_, pems, _ := strings.Cut(clean, "ca: |")
	for name, text := range map[string]string{
		"clean":           clean,
		"CRLF and BOM":    "\uFEFF" + strings.ReplaceAll(clean, "\n", "\r\n"),
		"UTF-16":          must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)),
		"letter case":     strings.NewReplacer("replicas:", "Replicas :", "ca:", "CA:").Replace(clean),
		"spaces and gaps": strings.ReplaceAll(clean, "\n", "  \n\n"),
		"document marks":  "---\n" + clean + "---\n",
		"on one line":     "replicas: 127.0.0.1:8032, [::1]:8032\nca: |" + pems,
	} {
		config, err := client.LoadConfig(writeFile(t, "client.yaml", []byte(text), 0o600))
		if err != nil || !slices.Equal(config.Replicas, addresses) {
			t.Errorf("%s: got %v, %v", name, config, err)
		}
	}
}

func TestLoadConfigNamesWhatIsWrong(t *testing.T) {
	config := newConfig()
	clean := version1(config)
	config.CA = newConfig().CA
	for want, text := range map[string]string{
		"the file is empty":             "# nothing\n",
		"no client configuration":       "just words",
		`line 1: unknown key "replica"`: "replica: a:1\n" + clean,
		"replicas is given twice":       clean + "REPLICAS: a:1\n",
		"look for a tab":                "```yaml\n" + clean,
		"version must be 1":             strings.Replace(clean, "version: 1", "version: 2", 1),
		"a second YAML document":        clean + "---\n" + clean,
		"no replicas are listed":        "replicas: []\n",
		"must be a list":                "replicas: {a: 1}\n",
		`"rm-1" is not of the form`:     "replicas: [rm-1]\n",
		"key must be PEM text":          "key: [a]\n",
		"the key is damaged":            clean[:len(clean)-60],
		"different clusters":            version1(config),
	} {
		path := writeFile(t, "client.yaml", []byte(text), 0o600)
		if _, err := client.LoadConfig(path); err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), path) {
			t.Errorf("got %v, want the path and %q", err, want)
		}
	}
}

func TestFindConfigPrefersWhatIsMostSpecific(t *testing.T) {
	t.Setenv("HOME", t.TempDir())
	for _, name := range []string{"XDG_CONFIG_HOME", "XDG_STATE_HOME", "PLYARD_CONFIG"} {
		t.Setenv(name, "")
	}
	if _, err := client.FindConfig(""); err == nil || !strings.Contains(err.Error(), "plyard dev up") {
		t.Errorf("with no file, got %v", err)
	}
	want := func(flag, path string) {
		t.Helper()
		check(os.MkdirAll(filepath.Dir(path), 0o700))
		check(os.WriteFile(path, nil, 0o600))
		if got, err := client.FindConfig(flag); got != path {
			t.Errorf("got %q, %v; want %s", got, err, path)
		}
	}
	want("", filepath.Join(must(client.DefaultDevDir()), "client.yaml"))
	want("", filepath.Join(must(os.UserConfigDir()), "plyard", "client.yaml"))

	env, flag := filepath.Join(t.TempDir(), "env.yaml"), filepath.Join(t.TempDir(), "flag.yaml")
	t.Setenv("PLYARD_CONFIG", env)
	if _, err := client.FindConfig(""); err == nil || !strings.Contains(err.Error(), "PLYARD_CONFIG") {
		t.Errorf("with the named file missing, got %v", err)
	}
	want("", env)
	want(flag, flag)
}
