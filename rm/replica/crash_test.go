//go:build crashpoints

package replica

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/plyard/plyard/chaos/crashpoint"
)

// doomedDir tells a copy of the test binary to live out a replica's life in that folder.
const doomedDir = "PLYARD_TEST_DOOMED_DIR"

func TestADeathAtAnyStepLosesNothing(t *testing.T) {
	if dir := os.Getenv(doomedDir); dir != "" {
		passEveryPoint(t, dir)
		return
	}
	test := t.Name()
	for _, point := range []string{
		"rm.folder.prepared", "rm.folder.named", "rm.log.copied", "rm.log.shortened",
		"rm.snapshot.written", "rm.snapshot.published", "rm.snapshot.restored",
	} {
		t.Run(point, func(t *testing.T) {
			t.Parallel()
			dir, armed := t.TempDir(), t.TempDir()
			must(t, os.WriteFile(filepath.Join(armed, point), nil, 0o600))
			cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+test+"$")
			cmd.Env = append(os.Environ(), doomedDir+"="+dir, crashpoint.DirVariable+"="+armed, "TMPDIR="+t.TempDir())
			output, err := cmd.Output()
			wantError(t, err, nil, "signal: killed")

			c := newCluster(t, 0, calm)
			c.acked = regexp.MustCompile(`word-\d+`).FindAllString(string(output), -1)
			c.startAlone(dir)
			c.write(1)
			c.agree()
		})
	}
}

func passEveryPoint(t *testing.T, dir string) {
	c := newCluster(t, 0, calm, func(c *Config) { c.TrailingEntries = 2 })
	n := c.startAlone(dir)
	for _, entries := range []int{droppedAtOnce + 10, 10} { // The first compaction takes two slices.
		c.write(entries)
		fmt.Println(c.acked)
		must(t, n.Snapshot())
	}
	n.stop()
	n.start()
}

func (c *cluster) startAlone(dir string) *node {
	n := c.newNode()
	if n.config.Dir = dir; !HasState(dir) {
		must(c.t, Bootstrap(dir, n.config.Advertise))
	}
	n.start()
	return n
}
