package nm

import (
	"bytes"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestATopologyScriptNamesTheRackOrElseTheSettingStands(t *testing.T) {
	for body, want := range map[string]string{
		`printf '\357\273\277 /rack-of-%s \r\n\n' "$1"`: "/rack-of-worker-7",
		"echo /a; exit 1": "exit status 1",
		"echo /a /b":      "one word",
		"true":            "one word",
		"exec yes /a":     "broken pipe",
	} {
		var log bytes.Buffer
		c := Config{Advertise: "worker-7", Rack: "/given", TopologyScript: filepath.Join(t.TempDir(), "topology"), Logger: slog.New(slog.NewTextHandler(&log, nil))}
		if err := os.WriteFile(c.TopologyScript, []byte("#!/bin/sh\n"+body+"\n"), 0o700); err != nil {
			t.Fatal(err)
		}
		if c.findRack(t.Context()); c.Rack != want && (c.Rack != "/given" || !strings.Contains(log.String(), want)) {
			t.Errorf("%s gave the rack %q and the log %q, want %q", body, c.Rack, &log, want)
		}
	}
}

func TestATopologyScriptWithWindowsLineEndsIsToldSo(t *testing.T) {
	path := filepath.Join(t.TempDir(), "topology")
	if err := os.WriteFile(path, []byte("#!/bin/sh\r\necho /a\r\n"), 0o700); err != nil {
		t.Fatal(err)
	}
	if _, err := askRack(t.Context(), path, "worker-7"); err == nil || !strings.Contains(err.Error(), "CRLF") {
		t.Errorf("got %v", err)
	}
}
