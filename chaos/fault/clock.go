package fault

import (
	"context"
	"os"
	"path/filepath"
	"time"

	"github.com/google/renameio/v2"
)

// ClockFlag is the hidden flag of "plyard rm" that names the file of a [Clock]. A machine has one wall
// clock, which is not a drill's to set.
const ClockFlag = "drill-clock"

// Clock returns a wall clock that is off by the duration in a file, while there is such a file.
func Clock(path string) func() time.Time {
	return func() time.Time {
		text, _ := os.ReadFile(path)
		offset, _ := time.ParseDuration(string(text)) // It is zero without the file.
		return time.Now().Add(offset)
	}
}

func clockFile(dir, replica string) string { return filepath.Join(dir, replica+".clock") }

func clockJump(_ context.Context, s *Stage, hit strike) (heal, error) {
	set := func(offset time.Duration) error {
		return s.each(hit.daemons, func(name string) error {
			return renameio.WriteFile(clockFile(s.cluster.Dir(), name), []byte(offset.String()), 0o600)
		})
	}
	return func(context.Context) error { return set(0) }, set(hit.By)
}
