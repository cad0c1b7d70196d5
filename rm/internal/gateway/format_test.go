package gateway

import (
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"maps"
	"os"
	"slices"
	"testing"

	"google.golang.org/protobuf/reflect/protoreflect"

	hd "github.com/plyard/plyard/nm/hadoop/hadoopv1"
	pb "github.com/plyard/plyard/rpc/plyardv1"
)

var mint = flag.Bool("mint", false, "write the checkpoint of the newest format")

// In the fixture call 7 has blacklisted a host and a rack while n2 was draining.
func TestADialogueOfFormat1IsRead(t *testing.T) {
	const fixture = "testdata/checkpoint-1.json"
	if *mint {
		s := newScene(t)
		s.Drain("n2")
		s.deliver(7, &hd.AllocateRequest{Blacklist: &hd.Blacklist{Add: []string{"h1", "/r2"}}})
		text, err := json.MarshalIndent(maps.Collect(s.Checkpoint(s.app)), "", "  ")
		want(t, "minting", errors.Join(err, os.WriteFile(fixture, text, 0o600)), nil)
	}
	s := newScene(t)
	stored := &pb.CommitRequest{RequestId: "fixture", Revision: s.App(s.app).Revision + 1}
	text, err := os.ReadFile(fixture)
	want(t, "reading", errors.Join(err, json.Unmarshal(text, &stored.Put)), nil)
	s.commit(stored)

	d, set := readDialogue(s.State, s.Attempt(s.app).ID), 0
	want(t, "the dialogue", fmt.Sprintf("%d %s %d %s %s", d.GetAttempt(), d.GetClientId(), d.GetCallId(), d.GetBlacklist(), d.GetTroubled()), "1 jvm 7 [/r2 h1] [n2]")
	d.ProtoReflect().Range(func(protoreflect.FieldDescriptor, protoreflect.Value) bool { set++; return true })
	want(t, "how many of its fields the fixture has", set, d.ProtoReflect().Descriptor().Fields().Len())
	s.deliver(8, &hd.AllocateRequest{Asks: wants(1, 1)})
	want(t, "the nodes to avoid", slices.Collect(s.Asks(s.app))[0].Spec.GetAvoidNodes(), []string{"n1", "n2"})
}

func TestAnAsksLabelOfFormat1IsRead(t *testing.T) {
	want(t, "its origin", parseOrigin("attempt=2,priority=5,request=9"), origin{2, 5, 9})
}
