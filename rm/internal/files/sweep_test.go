package files

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/plyard/plyard/fsm/fsmtest"
	"github.com/plyard/plyard/fsm/statev1"
	"github.com/plyard/plyard/rm/blobs"
	"github.com/plyard/plyard/rpc/ids"
	"github.com/plyard/plyard/rpc/storage"
)

func TestALeaderThatSweepsLateSparesTheSameBytesStoredAgain(t *testing.T) {
	for _, lists := range []bool{true, false} {
		c := fsmtest.New(t)
		s := &shared{Store: &Store{Config: Config{Shared: blobs.NewShared(storage.New(storage.Config{}), t.TempDir(), "cluster")}}}
		store := func(n int, lease time.Duration) string {
			digest := ids.Digest(fmt.Sprintf("%064x", n))
			c.Do(&statev1.Command{Caller: "ana", Operation: &statev1.Command_LeaseFile{
				LeaseFile: &statev1.LeaseFile{Digest: string(digest), SizeBytes: 1, Duration: durationpb.New(lease)},
			}})
			name := blobs.Name{Epoch: c.Epoch(), Digest: digest, Since: c.FileSince(digest)}
			if err := s.Shared.Put(t.Context(), name, strings.NewReader("x")); err != nil {
				t.Fatal(err)
			}
			return s.Shared.Path(name)
		}
		lapsed, leased := store(1, time.Minute), store(2, time.Hour)
		earlier := c.Clone()
		c.Wait(2 * time.Minute)
		c.Do(&statev1.Command{Operation: &statev1.Command_Tick{Tick: &statev1.Tick{}}})
		frozen := c.Clone()
		again := store(1, time.Minute)

		stale, fresh := filepath.Join(filepath.Dir(again), ".stale"), filepath.Join(filepath.Dir(again), ".fresh")
		_, _, _ = os.WriteFile(stale, nil, 0o600), os.WriteFile(fresh, nil, 0o600), os.Chtimes(stale, time.Time{}, time.Unix(1, 0))
		if lists {
			earlier = nil
		}
		if err := s.sweep(t.Context(), earlier, frozen); err != nil {
			t.Fatal(err)
		}
		for path, want := range map[string]bool{lapsed: false, leased: true, again: true, fresh: true, stale: !lists} {
			if _, err := os.Stat(path); (err == nil) != want {
				t.Errorf("with a listing %v, %s: %v", lists, path, err)
			}
		}
	}
}
