//go:build system

package metrics_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/plyard/plyard/chaos/system/rig"
)

// A prometheus is a real server with the shipped configuration, but for its addresses and its pace.
type prometheus struct {
	t   *testing.T
	api string
}

func startPrometheus(t *testing.T, c *rig.Cluster) prometheus {
	t.Helper()
	config := regexp.MustCompile(`interval: \d+s`).ReplaceAllString(readDoc("deploy/prometheus.yml"), "interval: 1s")
	config = regexp.MustCompile(`http://[^"]+`).ReplaceAllStringFunc(config, func(shipped string) string {
		address := rig.Must(url.Parse(shipped))
		return route(c, address.Hostname(), address.Path)
	})
	dir := t.TempDir()
	rig.OK(t, os.WriteFile(filepath.Join(dir, "prometheus.yml"), []byte(config), 0o600))
	rig.OK(t, os.WriteFile(filepath.Join(dir, "alerts.yml"), []byte(readDoc("deploy/alerts.yml")), 0o600))

	server := rig.Launch(t, dir, nil, "prometheus", "--config.file=prometheus.yml", "--storage.tsdb.path=data", "--web.listen-address=127.0.0.1:0")
	var address []string
	rig.Eventually(t, "Prometheus is ready", func() bool {
		if server.Ended() {
			t.Fatalf("Prometheus has ended:\n%s", server.Stderr())
		}
		address = regexp.MustCompile(`"Listening on".* address=(\S+)\s`).FindStringSubmatch(server.Stderr())
		return address != nil && strings.Contains(server.Stderr(), "Server is ready")
	})
	return prometheus{t, "http://" + address[1] + "/api/v1/"}
}

func (p prometheus) call(path string, data any) {
	p.t.Helper()
	status, body := get(p.api + path)
	if status != http.StatusOK {
		p.t.Fatalf("%s: %d %s", path, status, body)
	}
	rig.OK(p.t, json.Unmarshal([]byte(body), &struct{ Data any }{data}))
}

// query returns the values of an expression now.
func (p prometheus) query(expression string) (values []string) {
	p.t.Helper()
	var data struct{ Result []struct{ Value [2]any } }
	p.call("query?query="+url.QueryEscape(expression), &data)
	for _, series := range data.Result {
		values = append(values, fmt.Sprint(series.Value[1]))
	}
	return values
}

// await waits until an expression's values are as wanted, and logs each that it sees on the way.
func (p prometheus) await(expression string, wanted func([]string) bool) {
	p.t.Helper()
	var seen []string
	rig.Eventually(p.t, expression+" is as wanted", func() bool {
		values := p.query(expression)
		if !wanted(values) && !slices.Equal(values, seen) {
			p.t.Logf("%s is %v so far", expression, values)
		}
		seen = values
		return wanted(values)
	})
}

// sees waits until each expression has exactly one value, the one given.
func (p prometheus) sees(want map[string]int) {
	p.t.Helper()
	for expression, value := range want {
		p.await(expression, func(values []string) bool { return slices.Equal(values, []string{fmt.Sprint(value)}) })
	}
}

func (p prometheus) hasData(expression string) {
	p.t.Helper()
	p.await(expression, func(values []string) bool { return len(values) > 0 && !slices.Contains(values, "NaN") })
}
