package fsm_test

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	"github.com/plyard/plyard/fsm"
	"github.com/plyard/plyard/fsm/statev1"
)

func TestSnapshotCutShortAnywhereIsRefused(t *testing.T) {
	whole := smallSnapshot(t)
	for n := range whole {
		wantUnreadable(t, whole[:n], "cut short")
	}
}

func TestSnapshotWithAnyByteDamagedIsRefused(t *testing.T) {
	whole := smallSnapshot(t)
	for i := range whole {
		for _, bits := range []byte{0x01, 0x80} {
			damaged := slices.Clone(whole)
			damaged[i] ^= bits
			wantUnreadable(t, damaged, "snapshot")
		}
	}
}

func TestSnapshotWithBytesAfterItsEndIsRefused(t *testing.T) {
	wantUnreadable(t, append(smallSnapshot(t), 0), "more bytes follow")
}

func TestSnapshotThatThisCodeCannotHoldWholeIsRefused(t *testing.T) {
	header := func(format, version uint32) *statev1.Record {
		return &statev1.Record{Record: &statev1.Record_Header{Header: &statev1.Header{Format: format, Version: version}}}
	}
	for words, content := range map[string][]*statev1.Record{
		"format 2":           {header(2, 1)},
		"upgrade it":         {header(1, fsm.Version+1)},
		"does not know":      {header(1, 1), {}},
		"one header":         {header(1, 1), header(1, 1)},
		"at its start":       {{Record: &statev1.Record_Queue{}}},
		"has no attempt":     {header(1, 1), {Record: &statev1.Record_App{}}},
		"has no application": {header(1, 1), {Record: &statev1.Record_Container{}}},
	} {
		wantUnreadable(t, seal(t, content), words)
	}
}

func TestSnapshotPassesOnTheDisksErrors(t *testing.T) {
	whole, broken := smallSnapshot(t), errors.New("the disk failed")
	for _, n := range []int{0, len(whole) / 2, len(whole)} {
		if _, err := fsm.ReadSnapshot(io.MultiReader(bytes.NewReader(whole[:n]), iotest.ErrReader(broken))); !errors.Is(err, broken) {
			t.Errorf("reading after %d bytes: got %v, want %v", n, err, broken)
		}
	}
	r, w := io.Pipe()
	r.CloseWithError(broken)
	if err := restore(t, whole).WriteSnapshot(w); !errors.Is(err, broken) {
		t.Errorf("writing: got %v, want %v", err, broken)
	}
}

func TestStateBeforeTheFirstEntryHasASnapshot(t *testing.T) {
	want(t, "the hash", hash(t, restore(t, snapshot(t, fsm.New()))), hash(t, fsm.New()))
}

func smallSnapshot(t *testing.T) []byte {
	c := newCluster(t)
	c.running().grantTask("n2")
	return snapshot(t, c.State)
}

// seal makes a snapshot of any records.
func seal(t tester, content []*statev1.Record) (stored []byte) {
	for _, record := range content {
		stored = protowire.AppendBytes(stored, marshal(t, record))
	}
	sum := sha256.Sum256(stored)
	return protowire.AppendBytes(stored, marshal(t, &statev1.Record{Record: &statev1.Record_Trailer{Trailer: &statev1.Trailer{Sha256: sum[:]}}}))
}

// split reads a sequence of length-prefixed messages.
func split[M any, P interface {
	*M
	proto.Message
}](t tester, stored []byte) (messages []P) {
	t.Helper()
	for len(stored) > 0 {
		data, n := protowire.ConsumeBytes(stored)
		must(t, protowire.ParseError(n))
		messages, stored = append(messages, new(M)), stored[n:]
		must(t, proto.Unmarshal(data, messages[len(messages)-1]))
	}
	return messages
}

func wantUnreadable(t *testing.T, stored []byte, words string) {
	t.Helper()
	if s, err := fsm.ReadSnapshot(bytes.NewReader(stored)); s != nil || err == nil || !strings.Contains(err.Error(), words) {
		t.Fatalf("reading %d bytes: got error %v, want no state and an error that says %q", len(stored), err, words)
	}
}

func snapshot(t tester, s *fsm.State) []byte {
	t.Helper()
	var b bytes.Buffer
	must(t, s.WriteSnapshot(&b))
	return b.Bytes()
}

func restore(t tester, stored []byte) *fsm.State {
	t.Helper()
	s, err := fsm.ReadSnapshot(bytes.NewReader(stored))
	must(t, err)
	return s
}

// records returns a snapshot without its header and trailer, which move with every entry.
func records(stored []byte) []byte {
	const trailerBytes = 5 + sha256.Size
	_, headerBytes := protowire.ConsumeBytes(stored)
	return stored[headerBytes : len(stored)-trailerBytes]
}

func hash(t tester, s *fsm.State) string {
	t.Helper()
	sum, err := s.Hash()
	must(t, err)
	return sum
}

func marshal(t tester, m proto.Message) []byte {
	t.Helper()
	data, err := proto.MarshalOptions{Deterministic: true}.Marshal(m)
	must(t, err)
	return data
}

// throughTheLog returns a command as a follower gets it.
func throughTheLog(t tester, cmd *command) *command {
	t.Helper()
	if cmd == nil {
		return nil
	}
	read := &command{}
	must(t, proto.Unmarshal(marshal(t, cmd), read))
	return read
}

func must(t tester, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%v", err)
	}
}
