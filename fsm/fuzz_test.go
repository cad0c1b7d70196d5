package fsm_test

import (
	"bytes"
	"crypto/sha256"
	"slices"
	"testing"
	"time"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	"github.com/plyard/plyard/fsm"
	"github.com/plyard/plyard/fsm/statev1"
	"github.com/plyard/plyard/rpc/ids"
)

// history returns a cluster after some commands of a random history, so that the fuzzer's own bytes
// meet applications, asks and containers.
func history(t tester, seed, length uint8) fuzzer {
	f := newFuzzer(t, uint64(seed))
	f.inBulk(func() {
		for range length {
			_ = f.apply(f.next()) // Refusals are part of a history.
		}
	})
	return f
}

// Any two entries at all are held to the rules of cluster.apply.
func FuzzCommands(f *testing.F) {
	for seed := range uint8(60) {
		length := 20 + 3*seed
		h := history(f, seed, length)
		f.Add(seed, length, marshal(f, h.next()), marshal(f, h.next()))
	}
	f.Fuzz(func(t *testing.T, seed, length uint8, first, second []byte) {
		entries := []*command{{}, {}}
		if proto.Unmarshal(first, entries[0]) != nil || proto.Unmarshal(second, entries[1]) != nil {
			return // A replica halts before such an entry reaches the state.
		}
		h := history(t, seed, length)
		for _, cmd := range entries {
			_ = h.apply(cmd) // Either answer is right.
			h.viewEverything()
		}
	})
}

// A snapshot is refused, or else is a state that can be checked and written again. One that passes
// its check can also be shown, and begin a new cluster as a restore from a backup does.
func FuzzSnapshot(f *testing.F) {
	unsealed := func(stored []byte) []byte { return stored[:len(stored)-len(trailer(f, nil))] }
	for _, stored := range readFixture(f, "v1/snapshot-*") {
		f.Add(unsealed(stored))
	}
	for seed := range uint8(10) {
		f.Add(unsealed(snapshot(f, history(f, seed, 10*seed).State)))
	}
	f.Fuzz(func(t *testing.T, body []byte) {
		// With the right hash behind them, the fuzzer's records count as written that way.
		state, err := fsm.ReadSnapshot(bytes.NewReader(slices.Concat(body, trailer(t, body))))
		if err != nil {
			return
		}
		if len(state.Check()) > 0 {
			return
		}
		want(t, "the hash after writing and reading it", hash(t, restore(t, snapshot(t, state))), hash(t, state))
		c := &cluster{State: state, t: t}
		c.viewEverything()
		c.BeginAnew(fsm.Rebirth{At: time.Unix(1_800_000_000, 0), How: "restored", Has: func(ids.Digest) bool { return false }})
		c.viewEverything()
	})
}

func trailer(t tester, body []byte) []byte {
	sum := sha256.Sum256(body)
	return protowire.AppendBytes(nil, marshal(t, &statev1.Record{Record: &statev1.Record_Trailer{Trailer: &statev1.Trailer{Sha256: sum[:]}}}))
}
