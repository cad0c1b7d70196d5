package fsm_test

import (
	"bytes"
	"flag"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/encoding/protodelim"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/plyard/plyard/fsm"
	"github.com/plyard/plyard/fsm/statev1"
	"github.com/plyard/plyard/rpc/ids"
	pb "github.com/plyard/plyard/rpc/plyardv1"
)

var mint = flag.Bool("mint", false, "write the fixture of the newest cluster version, which must not be released yet")

// The fixture is a log of length-prefixed commands, all of term 1 and numbered from 1, snapshots
// from along the way, and the hash at the log's end. If this test fails, replicas of two releases
// would disagree: the change needs a new cluster version, and a fixture of its own beside this one.
func TestVersion1IsReadAndAppliedAsItWas(t *testing.T) {
	if *mint {
		mintFixture(t, filepath.Join("testdata", fmt.Sprint("v", fsm.Version)))
	}
	states, stored := []*fsm.State{fsm.New()}, map[uint64][]byte{}
	for _, data := range readFixture(t, "v1/snapshot-*") {
		stored[restore(t, data).Index()] = data
	}
	for i, cmd := range split[statev1.Command](t, readFixture(t, "v1/log")[0]) {
		index := uint64(i + 1)
		for _, state := range states {
			_ = state.Apply(index, 1, cmd) // Refusals are part of the history.
		}
		if data := stored[index]; data != nil {
			want(t, fmt.Sprint("the snapshot at ", index), snapshot(t, states[0]), data)
			states = append(states, restore(t, data))
		}
	}
	for _, state := range states {
		want(t, "the hash", hash(t, state), strings.TrimSpace(string(readFixture(t, "v1/hash")[0])))
		want(t, "the violations", state.Check(), nil)
	}
}

func TestTheFixturesHaveEveryFieldAndKindOfEvent(t *testing.T) {
	lacking := everyField()
	for _, log := range readFixture(t, "v*/log") {
		for _, cmd := range split[statev1.Command](t, log) {
			lacking.strike(cmd.ProtoReflect())
		}
	}
	for _, stored := range readFixture(t, "v*/snapshot-*") {
		lacking.strikeSnapshot(t, stored)
	}
	want(t, "what no fixture has (raise fsm.Version if it is released, then -mint)", slices.Sorted(maps.Keys(lacking)), nil)
}

func readFixture(t tester, pattern string) (files [][]byte) {
	paths, err := filepath.Glob(filepath.Join("testdata", pattern))
	must(t, err)
	want(t, "whether testdata has "+pattern, len(paths) > 0, true)
	for _, path := range paths {
		data, err := os.ReadFile(path)
		must(t, err)
		files = append(files, data)
	}
	return files
}

// mintFixture writes down the first random history whose accepted commands and snapshots lack nothing.
func mintFixture(t *testing.T, dir string) {
	for seed := range uint64(100) {
		f, lacking, unsaved := newFuzzer(t, seed), everyField(), everyField()
		snapshots := [][]byte{f.rareEvents()}
		lacking.strikeSnapshot(t, snapshots[0])
		f.trusting = true
		for n := 0; n < 1000 || n < 3000 && len(lacking) > 0; n++ {
			if cmd := f.towards(lacking); f.apply(cmd) == nil {
				lacking.strike(cmd.ProtoReflect())
				unsaved.strike(cmd.ProtoReflect())
			}
			f.log = f.log[:f.Index()] // An entry that is too new takes no index.
			if n%10 > 0 {
				continue
			}
			if stored := snapshot(t, f.State); lacking.strikeSnapshot(t, stored) {
				snapshots = append(snapshots, stored)
			}
		}
		if len(lacking) > 0 {
			t.Logf("seed %d lacks %s", seed, slices.Sorted(maps.Keys(lacking)))
			continue
		}
		var log bytes.Buffer
		for _, cmd := range f.log {
			_, err := protodelim.MarshalOptions{MarshalOptions: proto.MarshalOptions{Deterministic: true}}.MarshalTo(&log, cmd)
			must(t, err)
		}
		files := map[string][]byte{"log": log.Bytes(), "hash": []byte(hash(t, f.State) + "\n")}
		for _, stored := range slices.Backward(snapshots) { // Later ones make most of the earlier ones needless.
			if unsaved.strikeSnapshot(t, stored) {
				files[fmt.Sprint("snapshot-", restore(t, stored).Index())] = stored
			}
		}
		must(t, os.RemoveAll(dir))
		must(t, os.MkdirAll(dir, 0o755))
		for name, data := range files {
			must(t, os.WriteFile(filepath.Join(dir, name), data, 0o644))
		}
		return
	}
	t.Fatal("no history has everything: teach the fuzzer what they lack")
}

// rareEvents begins a history with what chance seldom brings about, and returns a snapshot from the middle of that.
func (c *cluster) rareEvents() []byte {
	a, starved := c.running(), c.starved()
	victim, resized := a.grantTask("n2"), a.grantTask("n3")
	c.start(victim)
	c.start(resized)
	c.do(resize(resized, mib(2*taskMiB), ""))
	c.do(c.tellOf(resized, &pb.ContainerReport{Started: true, ResizeVersion: c.Container(resized).Resize().Version}))
	a.commit(&pb.CommitRequest{
		Asks:   []*pb.Ask{{Id: "maps", Count: 1, Resources: &pb.Resources{MemoryMib: taskMiB, Vcores: 1}, Tags: []string{"zk"}, Shuffle: true}},
		Assign: map[string]string{string(victim): "task"},
	})
	c.do(registerNode("n3", &pb.Resources{MemoryMib: nodeMiB, Vcores: 4}), grant(a.id, "maps", "n3", 1))
	c.wait(time.Second)
	c.end(slices.MaxFunc(a.live(), ids.Container.Compare), exited(0))
	c.do(reserve(starved.id, "work", "n2", victim), drain("n3", time.Hour))
	stored := snapshot(c.t, c.State)
	c.wait(grace)
	c.confirm(victim, pb.Cause_CAUSE_PREEMPTED)
	c.do(undrain("n3"))
	return stored
}

// towards returns the next command, preferring one that the state accepts and that has something
// lacking. It keeps the applications few, so that each gets far.
func (f fuzzer) towards(lacking checklist) *command {
	if live := slices.Collect(f.LiveApps()); len(live) > 4 {
		return f.stamp(kill(pick(f, live[2:]...).ID))
	}
	for range 40 {
		filled, rest := f.filled(f.stamp(f.command())), maps.Clone(lacking)
		if rest.strike(filled.ProtoReflect()); len(rest) < len(lacking) && f.Clone().Apply(f.Index()+1, f.term, filled) == nil {
			return filled
		}
	}
	return f.next()
}

// A checklist holds the names of fields and of enums' values.
type checklist map[protoreflect.FullName]bool

func everyField() checklist {
	all := checklist{}
	all.add((&command{}).ProtoReflect().Descriptor())
	all.add((&statev1.Record{}).ProtoReflect().Descriptor())
	for kinds, i := pb.EventKind(0).Descriptor().Values(), 1; i < kinds.Len(); i++ {
		all[kinds.Get(i).FullName()] = true
	}
	delete(all, "plyard.state.v1.Header.generation_floor") // No command sets it, only a restore from a backup.
	return all
}

func (c checklist) add(m protoreflect.MessageDescriptor) {
	for i := range m.Fields().Len() {
		field := m.Fields().Get(i)
		if c[field.FullName()] {
			return
		}
		if c[field.FullName()] = true; field.IsMap() {
			field = field.MapValue()
		}
		if field.Message() != nil {
			c.add(field.Message())
		}
	}
}

// strike takes out what a message has, at any depth.
func (c checklist) strike(m protoreflect.Message) {
	m.Range(func(field protoreflect.FieldDescriptor, value protoreflect.Value) bool {
		delete(c, field.FullName())
		item := func(_ protoreflect.MapKey, value protoreflect.Value) bool {
			switch v := value.Interface().(type) {
			case protoreflect.Message:
				c.strike(v)
			case protoreflect.EnumNumber:
				if field.Enum() != nil && field.Enum().Values().ByNumber(v) != nil {
					delete(c, field.Enum().Values().ByNumber(v).FullName())
				}
			}
			return true
		}
		switch {
		case field.IsMap():
			value.Map().Range(item)
		case field.IsList():
			for i := range value.List().Len() {
				item(protoreflect.MapKey{}, value.List().Get(i))
			}
		default:
			item(protoreflect.MapKey{}, value)
		}
		return true
	})
}

// strikeSnapshot reports whether it took anything out.
func (c checklist) strikeSnapshot(t tester, stored []byte) bool {
	before := len(c)
	for _, record := range split[statev1.Record](t, stored) {
		c.strike(record.ProtoReflect())
	}
	return len(c) < before
}
