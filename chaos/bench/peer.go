package bench

import (
	"bytes"
	"fmt"
	"os"
)

// quotedLogBytes is how much of a peer's log an error has.
const quotedLogBytes = 500

func withLog(err error, path string) error {
	log, _ := os.ReadFile(path) // Without one, the error has to do.
	if len(log) == 0 {
		return err
	}
	return fmt.Errorf("%w; its log ends: %s", err, bytes.TrimSpace(log[max(len(log)-quotedLogBytes, 0):]))
}

// suggestWithout adds the way out to a peer's failure to start, if there is one.
func suggestWithout(flag string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf(`%w; to measure without it, pass --%s ""`, err, flag)
}
