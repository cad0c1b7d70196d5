package records_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/plyard/plyard/cmd/internal/apps/mapreduce/records"
)

func ok(t *testing.T, err error) {
	if t.Helper(); err != nil {
		t.Fatal(err)
	}
}

func config(t *testing.T, memoryBytes int) records.Config {
	return records.Config{Dir: t.TempDir(), MemoryBytes: memoryBytes, Spilled: func(int) error { return nil }}
}

func ship(t *testing.T, to *records.Inbox, run records.Stream, failure error) error {
	var shipped bytes.Buffer
	ok(t, records.Ship(&shipped, run))
	return to.Receive(func(open func(int64) (io.Writer, error)) error {
		w, err := open(int64(shipped.Len()))
		ok(t, err)
		_, err = shipped.WriteTo(w)
		return errors.Join(err, failure)
	})
}

func drawKey(dice *rand.Rand) string {
	if dice.IntN(300) == 0 {
		return strings.Repeat("\xff", dice.IntN(200_000))
	}
	key := []byte("same head"[:9*dice.IntN(2)])
	for range dice.IntN(4) {
		key = append(key, "\x00\nab\xff"[dice.IntN(5)])
	}
	return string(key)
}

func TestEveryRecordArrivesOnceAndInOrderInAnyMemory(t *testing.T) {
	for seed := range uint64(60) {
		dice := rand.New(rand.NewPCG(seed, 0))
		c, partitions := config(t, 1<<(10+dice.IntN(12))), 1+dice.IntN(3)
		if seed%2 == 1 {
			c.Fold = func(total, value []byte) []byte { return append(total, value...) }
		}
		var inboxes []*records.Inbox
		var want []map[string]int // the values' bytes, by key
		for range partitions {
			inboxes, want = append(inboxes, records.NewInbox(c)), append(want, map[string]int{})
		}
		for range dice.IntN(6) {
			sorter := records.NewSorter(c, partitions)
			for range dice.IntN(1000) {
				partition, key, value := dice.IntN(partitions), drawKey(dice), make([]byte, dice.IntN(200))
				want[partition][key] += len(value)
				ok(t, sorter.Add(partition, []byte(key), value))
			}
			ok(t, sorter.Finish())
			for i, inbox := range inboxes {
				if ship(t, inbox, sorter.Partition(i), io.ErrClosedPipe) == nil {
					t.Fatal("a fetch that failed is taken")
				}
				ok(t, ship(t, inbox, sorter.Partition(i), nil))
			}
		}
		for i, inbox := range inboxes {
			var keys []string
			got := map[string]int{}
			ok(t, inbox.Merge(func(key, value []byte) error {
				keys, got[string(key)] = append(keys, string(key)), got[string(key)]+len(value)
				return nil
			}))
			if !slices.IsSorted(keys) || fmt.Sprint(got) != fmt.Sprint(want[i]) || c.Fold != nil && len(keys) != len(got) {
				t.Fatalf("with seed %d, partition %d has %d records of %d keys, and should have %d keys", seed, i, len(keys), len(got), len(want[i]))
			}
		}
	}
}

func TestAMergeOfLongRecordsHoldsFewAtOnce(t *testing.T) {
	const memory, runs = 4 << 20, 40
	inbox, key := records.NewInbox(config(t, memory)), make([]byte, 1<<20)
	for range runs {
		ok(t, ship(t, inbox, func(emit records.Emit) error { return emit(key, nil) }, nil))
	}
	heap := func() int {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int(stats.HeapAlloc)
	}
	before, merged := heap(), 0
	ok(t, inbox.Merge(func([]byte, []byte) error {
		if merged++; merged == 1 && heap()-before > memory {
			t.Errorf("it holds %d MiB", (heap()-before)>>20)
		}
		return nil
	}))
	if merged != runs {
		t.Errorf("it gave %d records", merged)
	}
}

func TestADiskThatFailsNeverGivesAShortResult(t *testing.T) {
	full := config(t, 1<<10)
	full.Spilled = func(int) error { return io.ErrShortWrite }
	fill := func(sorter *records.Sorter) (err error) {
		for i := 0; i < 20 && err == nil; i++ {
			err = sorter.Add(0, []byte("key"), nil)
		}
		return errors.Join(err, sorter.Finish())
	}
	if err := fill(records.NewSorter(full, 1)); !errors.Is(err, io.ErrShortWrite) {
		t.Errorf("with a full disk: %v", err)
	}

	c := config(t, 1<<10)
	sorter := records.NewSorter(c, 1)
	ok(t, fill(sorter))
	spills, _ := filepath.Glob(filepath.Join(c.Dir, "*"))
	ok(t, os.Truncate(spills[0], 5)) // It is where the first record ends.
	if sorter.Partition(0)(func(_, _ []byte) error { return nil }) == nil {
		t.Error("a spill that has lost its end is read")
	}
}
