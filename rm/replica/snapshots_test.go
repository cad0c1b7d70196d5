package replica

import (
	"encoding/binary"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"go.etcd.io/bbolt"
)

func TestTheLogIsCompactedByCountAndALaggardGetsTheSnapshot(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 3, brisk, shortLog)
	laggard := c.others(c.leader())[0]
	laggard.crash()
	c.write(40)
	for _, n := range c.others(laggard) {
		eventually(t, "the log is compacted", func() bool { return n.logs.extent().first > 20 })
	}
	laggard.start()
	c.write(1)
	c.agree()
	if laggard.journal.restores.Load() == 0 {
		t.Fatal("it caught up without a snapshot")
	}

	laggard.crash()
	laggard.start()
	eventually(t, "it has caught up", laggard.CaughtUp)
	if got := len(laggard.Members()); got != 3 {
		t.Fatalf("it knows %d members", got)
	}
	c.agree()
}

func TestALongLogIsCompactedInSlicesDownToItsTrail(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 1, calm, func(c *Config) { c.TrailingEntries = 10 })
	n := c.nodes[0]
	c.write(3 * droppedAtOnce)
	must(t, n.Snapshot())
	var lowest uint64
	must(t, n.logs.db.View(func(tx *bbolt.Tx) error {
		key, _ := tx.Bucket(entriesBucket).Cursor().First()
		lowest = binary.BigEndian.Uint64(key)
		return nil
	}))
	if e := n.logs.extent(); e.last-e.first != 9 || lowest != e.first {
		t.Fatalf("the log holds %+v, and its file begins at %d", e, lowest)
	}
	n.stop()
	n.start()
	c.agree()
}

func TestLargeEntriesAreCompactedByBytesAndTheFileShrinks(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 1, brisk, func(c *Config) { c.SnapshotBytes = 1 << 20 })
	n := c.nodes[0]
	c.writePadded(32, 256<<10)
	eventually(t, "the log is compacted", func() bool { e := n.logs.extent(); return e.last-e.first < 8 })
	n.stop()
	n.start()
	c.agree()
	info, err := os.Stat(filepath.Join(n.config.Dir, logFile))
	must(t, err)
	if info.Size() > 4<<20 {
		t.Fatalf("%s has %d bytes after 8 MiB were compacted", logFile, info.Size())
	}
}

// A deposed leader's uncommitted entries may end before the snapshot that overrules them, at it,
// or after it. None may be applied, or kept where it could be handed on.
func TestASnapshotOverrulesADeposedLeadersEntries(t *testing.T) {
	const written = 10 // after the new leader's no-op
	for _, orphans := range []int{written - 5, written + 1, written + 20} {
		t.Run(fmt.Sprint(orphans), func(t *testing.T) {
			t.Parallel()
			c := newCluster(t, 3, calm, func(c *Config) { c.TrailingEntries = 1 })
			old, rest := c.nodes[0], c.nodes[1:]
			c.write(1)
			c.agree()
			old.partition()
			last := old.Status().LastIndex
			for i := range orphans {
				proposeAsync(c.ctx, old, fmt.Sprint("orphan-", i))
			}
			eventually(t, "the orphans are in its log", func() bool { return old.Status().LastIndex == last+uint64(orphans) })
			old.crash()
			rest[0].standForElection(c.ctx, nil)
			c.write(written)
			c.agree()
			for _, n := range rest {
				must(t, n.Snapshot())
			}

			old.heal()
			old.config.TrailingEntries = 1000
			old.start()
			eventually(t, "it has the snapshot", func() bool { return old.journal.restores.Load() > 0 })
			c.write(1)
			if words := c.agree(); !slices.Equal(words, c.acked) {
				t.Fatalf("the replicas hold %v", words)
			}
			if e := old.logs.extent(); e.first <= old.Status().SnapshotIndex {
				t.Fatalf("its log still starts at %d", e.first)
			}
			old.crash()
			old.start()
			c.agree()
		})
	}
}
