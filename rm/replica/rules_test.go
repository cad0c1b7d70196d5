package replica

import (
	"testing"

	"github.com/hashicorp/raft"
	"pgregory.net/rapid"
)

func TestARequestFittedToTheLogLosesOnlyWhatTheSnapshotHolds(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		index := rapid.Uint64Range(0, 20)
		previous, count, first := index.Draw(t, "previous"), index.Draw(t, "count"), 1+index.Draw(t, "compacted")
		req := &raft.AppendEntriesRequest{PrevLogEntry: previous, LeaderCommitIndex: index.Draw(t, "commit")}
		var wanted uint64
		for i := previous + 1; i <= previous+count; i++ {
			req.Entries = append(req.Entries, &raft.Log{Index: i})
			if i >= first {
				wanted++
			}
		}
		fitToLog(req, first)
		switch {
		case uint64(len(req.Entries)) != wanted || wanted > 0 && req.Entries[wanted-1].Index != previous+count:
			t.Fatalf("%d entries are left, want the last %d", len(req.Entries), wanted)
		case previous >= first && req.PrevLogEntry != previous:
			t.Fatal("an entry that the log must hold goes unchecked")
		case previous+count > 0 && req.LeaderCommitIndex > previous+count:
			t.Fatal("it commits entries that the request does not vouch for")
		}
	})
}

func TestABatchIsCappedInBytesButNeverEmptied(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var entries []*raft.Log
		for _, size := range rapid.SliceOfN(rapid.IntRange(0, 150), 1, 20).Draw(t, "sizes") {
			entries = append(entries, &raft.Log{Data: make([]byte, size)})
		}
		kept, total := capBytes(entries, 100), 0
		for _, entry := range kept {
			total += len(entry.Data)
		}
		roomForMore := len(kept) < len(entries) && total+len(entries[len(kept)].Data) <= 100
		if len(kept) == 0 || len(kept) > 1 && total > 100 || roomForMore {
			t.Fatalf("kept %d entries of %d bytes", len(kept), total)
		}
	})
}

func TestOnlyALeaderWithWaitingRequestsAndNoCommitsIsStalled(t *testing.T) {
	for name, test := range map[string]struct {
		look    func(w *stallWatch, tick uint64) bool
		stalled bool
	}{
		"stuck":      {func(w *stallWatch, _ uint64) bool { return w.look(2, 7, true) }, true},
		"idle":       {func(w *stallWatch, _ uint64) bool { return w.look(2, 7, false) }, false},
		"slow":       {func(w *stallWatch, tick uint64) bool { return w.look(2, tick/(stallTicks-1), true) }, false},
		"follower":   {func(w *stallWatch, _ uint64) bool { return w.look(0, 7, true) }, false},
		"re-elected": {func(w *stallWatch, tick uint64) bool { return w.look(1+tick/(stallTicks-1), 7, true) }, false},
	} {
		var watch stallWatch
		stalled := false
		for tick := range uint64(4 * stallTicks) {
			stalled = test.look(&watch, tick) || stalled
		}
		if stalled != test.stalled {
			t.Errorf("%s: stalled is %v", name, stalled)
		}
	}
}

func TestAVoteIsNeverHalfRecorded(t *testing.T) {
	f := folder{dir: t.TempDir()}
	id, err := f.identify()
	must(t, err)
	logs, votes, err := recoverLog(f, id, 0, newDisk(Config{}.withDefaults()))
	must(t, err)
	must(t, votes.SetUint64([]byte(voteTermKey), 4))
	must(t, votes.Set([]byte("LastVoteCand"), []byte("earlier")))
	must(t, votes.SetUint64([]byte(voteTermKey), 5)) // and then a crash
	must(t, logs.db.Close())

	contents, err := readLogFile(f.path(logFile))
	must(t, err)
	if b := contents.ballot; b.VoteTerm != 4 || string(b.VoteFor) != "earlier" {
		t.Fatalf("the vote on disk is for %q in term %d", b.VoteFor, b.VoteTerm)
	}
}
