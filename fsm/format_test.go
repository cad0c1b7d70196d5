package fsm_test

import (
	"bytes"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"google.golang.org/protobuf/encoding/protodelim"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/plyard/plyard/fsm"
	"github.com/plyard/plyard/fsm/statev1"
)

var mint = flag.Bool("mint", false, "write the fixture of the newest cluster version, which must not be released yet")

// The fixture is a log of length-prefixed commands, all of term 1 and numbered from 1, a snapshot
// from along the way, and the hash at the log's end. The log has every operation of version 1, and
// the snapshot every kind of record. If this test fails, replicas of two releases would disagree:
// the change needs a new cluster version, and a fixture of its own beside this one.
func TestVersion1IsReadAndAppliedAsItWas(t *testing.T) {
	if *mint {
		mintFixture(t, filepath.Join("testdata", fmt.Sprint("v", fsm.Version)))
	}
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

// mintFixture writes down the first random history that has every operation and kind of record.
func mintFixture(t *testing.T, dir string) {
	for seed := uint64(0); ; seed++ {
		f, log, applied := newFuzzer(t, seed), &bytes.Buffer{}, map[protoreflect.Name]bool{}
		f.trusting = true
		var stored []byte
		whole := func() bool { return stored != nil && len(applied) == choices(&command{}).Fields().Len() }
		for n := 0; n < 600 || n < 3000 && !whole(); n++ {
			if cmd := f.next(); f.apply(cmd) == nil {
				applied[chosen(cmd)] = true
			}
			f.log = f.log[:f.Index()] // An entry that is too new takes no index.
			if stored == nil && n%4 == 0 && hasEveryKindOfRecord(t, snapshot(t, f.State)) {
				stored = snapshot(t, f.State)
			}
		}
		if !whole() {
			continue
		}
		for _, cmd := range f.log {
			_, err := protodelim.MarshalOptions{MarshalOptions: proto.MarshalOptions{Deterministic: true}}.MarshalTo(log, cmd)
			must(t, err)
		}
		must(t, os.MkdirAll(dir, 0o755))
		for name, data := range map[string][]byte{"log": log.Bytes(), "snapshot": stored, "hash": []byte(hash(t, f.State) + "\n")} {
			must(t, os.WriteFile(filepath.Join(dir, name), data, 0o644))
		}
		return
	}
}

func hasEveryKindOfRecord(t *testing.T, stored []byte) bool {
	kinds := map[protoreflect.Name]bool{}
	for _, record := range split[statev1.Record](t, stored) {
		kinds[chosen(record)] = true
	}
	return len(kinds) == choices(&statev1.Record{}).Fields().Len()
}

func choices(m proto.Message) protoreflect.OneofDescriptor {
	return m.ProtoReflect().Descriptor().Oneofs().Get(0)
}

func chosen(m proto.Message) protoreflect.Name { return m.ProtoReflect().WhichOneof(choices(m)).Name() }
