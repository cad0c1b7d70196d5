//go:build system

// Package metrics_test watches clusters as an operator does: with a real Prometheus, the files in
// docs/deploy, and the manual.
package metrics_test

import (
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/plyard/plyard/chaos/system/rig"
)

var docs = rig.Must(filepath.Abs("../../../docs"))

func TestMain(m *testing.M) { rig.Main(m) }

func readDoc(path string) string { return string(rig.Must(os.ReadFile(filepath.Join(docs, path)))) }

func need(t *testing.T, program string) {
	t.Helper()
	if _, err := exec.LookPath(program); err != nil {
		t.Skipf("%s is not installed", program)
	}
}

// route returns the URL of a path on a daemon's metrics port.
func route(c *rig.Cluster, daemon, path string) string {
	return strings.TrimSuffix(rig.Must(c.Process(daemon)).MetricsURL, "/metrics") + path
}

// get returns the status 0 if nobody answers.
func get(url string) (status int, body string) {
	reply, err := http.Get(url)
	if err != nil {
		return 0, err.Error()
	}
	defer reply.Body.Close()
	return reply.StatusCode, string(rig.Must(io.ReadAll(reply.Body)))
}
