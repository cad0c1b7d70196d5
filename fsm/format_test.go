package fsm_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/plyard/plyard/fsm"
	"github.com/plyard/plyard/fsm/statev1"
)

// The fixture is a log of length-prefixed commands, all of term 1 and numbered from 1, a snapshot
// from along the way, and the hash at the log's end. The log has every operation of version 1, and
// the snapshot every kind of record. If this test fails, replicas of two releases would disagree:
// the change needs a new cluster version, and a fixture of its own beside this one.
func TestVersion1IsReadAndAppliedAsItWas(t *testing.T) {
	read := func(name string) []byte {
		data, err := os.ReadFile(filepath.Join("testdata", "v1", name))
		must(t, err)
		return data
	}
	log, stored := split[statev1.Command](t, read("log")), read("snapshot")
	replayed, restored := fsm.New(), restore(t, stored)
	snapshotIndex := restored.Index()
	for i, cmd := range log {
		index := uint64(i + 1)
		_ = replayed.Apply(index, 1, cmd) // Refusals are part of the history.
		switch {
		case index == snapshotIndex:
			want(t, "the snapshot", snapshot(t, replayed), stored)
		case index > snapshotIndex:
			_ = restored.Apply(index, 1, cmd)
		}
	}
	for _, state := range []*fsm.State{replayed, restored} {
		want(t, "the hash", hash(t, state), strings.TrimSpace(string(read("hash"))))
		want(t, "the violations", state.Check(), nil)
	}
}
