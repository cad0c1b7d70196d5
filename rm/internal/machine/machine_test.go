package machine_test

import (
	"bytes"
	"context"
	"errors"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/plyard/plyard/fsm"
	"github.com/plyard/plyard/fsm/fsmtest"
	"github.com/plyard/plyard/fsm/statev1"
	"github.com/plyard/plyard/rm/internal/machine"
	"github.com/plyard/plyard/rm/replica"
	pb "github.com/plyard/plyard/rpc/plyardv1"
)

// A follower is a machine that is fed the log of a leader.
type follower struct {
	*machine.Machine
	t      *testing.T
	leader *fsmtest.Cluster
	halts  []error
}

func newFollower(t *testing.T) (*follower, *fsmtest.Cluster) {
	f := &follower{t: t, leader: fsmtest.New(t)}
	f.Machine = machine.New(func(err error) { f.halts = append(f.halts, err) })
	f.leader.AddNode("n1", fsmtest.MiB(10))
	f.leader.AddNode("n2", fsmtest.MiB(10))
	f.catchUp()
	return f, f.leader
}

func (f *follower) encode(cmd *statev1.Command) []byte {
	data, err := proto.Marshal(cmd)
	f.must(err)
	return data
}

// catchUp applies what it lacks of the log, and then any further entries, as one batch.
func (f *follower) catchUp(further ...[]byte) []error {
	var batch []replica.Entry
	add := func(data []byte) {
		batch = append(batch, replica.Entry{Index: f.State().Index() + uint64(len(batch)) + 1, Term: 1, Data: data})
	}
	for _, cmd := range f.leader.Log[f.State().Index():] {
		add(f.encode(cmd))
	}
	for _, data := range further {
		add(data)
	}
	return f.Apply(batch)
}

func (f *follower) leadersSnapshot() *bytes.Buffer {
	var b bytes.Buffer
	f.must(f.leader.WriteSnapshot(&b))
	return &b
}

func (f *follower) wantLeadersState(state *fsm.State) {
	f.t.Helper()
	got, err := state.Hash()
	want, otherErr := f.leader.Hash()
	if f.must(errors.Join(err, otherErr)); got != want {
		f.t.Fatalf("the state at index %d is not the leader's at %d", state.Index(), f.leader.Index())
	}
}

func (f *follower) must(err error) {
	f.t.Helper()
	if err != nil {
		f.t.Fatal(err)
	}
}

func audit() *statev1.Command {
	return &statev1.Command{Version: 1, Term: 1, Operation: &statev1.Command_Audit{Audit: &statev1.Audit{}}}
}

func TestEachEntryHasItsOwnResultAndOlderStatesStayAsTheyWere(t *testing.T) {
	f, leader := newFollower(t)
	before, stale := f.State(), audit()
	stale.Term = 2
	app := leader.Submit(&pb.Submission{})
	results := f.catchUp(f.encode(stale), nil)

	if refusal, ok := errors.AsType[*fsm.Refusal](results[1]); results[0] != nil || !ok || refusal.Kind != fsm.Stale || results[2] != nil {
		t.Errorf("got %v, want only the second refused", results)
	}
	if f.State().App(app) == nil || f.State().Index() != before.Index()+3 || before.App(app) != nil || len(f.halts) > 0 {
		t.Errorf("the index went from %d to %d, with the halts %v", before.Index(), f.State().Index(), f.halts)
	}
}

func TestEntryThatCannotBeAppliedHaltsTheMachineJustBeforeIt(t *testing.T) {
	newer := audit()
	newer.Version = fsm.Version + 1
	f, _ := newFollower(t)
	for words, entry := range map[string][]byte{"upgrade it": f.encode(newer), "cannot be read": {0xff}} {
		f, leader := newFollower(t)
		watch := f.WatchApp(leader.Submit(&pb.Submission{}))
		results := f.catchUp(entry, f.encode(audit()))
		if results[0] != nil || results[1] == nil || results[2] == nil || len(f.halts) != 1 || !strings.Contains(f.halts[0].Error(), words) {
			t.Fatalf("got %v and the halts %v, want one halt that says %q", results, f.halts, words)
		}
		// Whoever is told that an entry took effect goes on to read its effect.
		f.wantLeadersState(f.State())
		if !woke(watch) {
			t.Error("the entry before the halt woke nobody")
		}

		if f.catchUp(f.encode(audit()))[0] == nil || f.Snapshot()(io.Discard) == nil || f.Restore(f.leadersSnapshot()) == nil {
			t.Error("a halted machine applied an entry, or wrote or read a snapshot")
		}
		f.wantLeadersState(f.State())
	}
}

func TestSnapshotHoldsTheStateAtItsCaptureAndARestoredMachineGoesOn(t *testing.T) {
	f, leader := newFollower(t)
	write, index := f.Snapshot(), f.State().Index()
	leader.Run(&pb.Submission{}, "n1")
	f.catchUp()

	var stored bytes.Buffer
	f.must(write(&stored))
	if f.Restore(bytes.NewReader(stored.Bytes()[:stored.Len()-1])) == nil {
		t.Fatal("a snapshot that is cut short was restored")
	}
	f.wantLeadersState(f.State())

	f.must(f.Restore(&stored))
	if f.State().Index() != index {
		t.Fatalf("restored index %d, want %d", f.State().Index(), index)
	}
	f.catchUp()
	f.wantLeadersState(f.State())
}

func TestLatestAuditsAreKeptAsTheyWereWithinTheirBatch(t *testing.T) {
	f, leader := newFollower(t)
	if f.LastAudit() != nil {
		t.Error("there is an audit before the first")
	}
	var indexes []uint64
	for range 9 {
		leader.Do(audit())
		indexes = append(indexes, leader.Index())
	}
	f.catchUp(nil)
	f.wantLeadersState(f.LastAudit())
	if kept := slices.DeleteFunc(slices.Clone(indexes), func(i uint64) bool { return f.Audited(i) == nil }); !slices.Equal(kept, indexes[1:]) {
		t.Errorf("the audits kept are %v, want %v", kept, indexes[1:])
	}
}

func TestAwaitEndsWithItsIndexOrItsContext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f, leader := newFollower(t)
		leader.Do(audit())
		ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
		defer cancel()
		if _, err := f.Await(ctx, leader.Index()); !errors.Is(err, context.DeadlineExceeded) {
			t.Fatalf("got %v, want the context's error", err)
		}

		time.AfterFunc(time.Hour, func() { f.catchUp() })
		state, err := f.Await(t.Context(), leader.Index())
		f.must(err)
		f.wantLeadersState(state)
	})
}

func TestClockGoesOnFromItsLastReading(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f, leader := newFollower(t)
		time.Sleep(time.Minute)
		leader.Wait(time.Hour)
		f.catchUp()
		time.Sleep(time.Second)
		f.catchUp(nil)
		time.Sleep(time.Second)
		if got, want := f.Clock(), time.Hour+2*time.Second; got != want {
			t.Errorf("the clock is %s, want %s", got, want)
		}
	})
}
