package plyardv1_test

import (
	"slices"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	pb "github.com/plyard/plyard/rpc/plyardv1"
)

func TestOnlyTheThreeFinalStatesHaveEnded(t *testing.T) {
	final := func(name string) bool {
		return slices.Contains([]string{"FINISHED", "FAILED", "KILLED"}, name[strings.LastIndex(name, "_")+1:])
	}
	for number, name := range pb.ApplicationState_name {
		if pb.ApplicationState(number).Ended() != final(name) {
			t.Errorf("whether %s has ended: want %t", name, final(name))
		}
	}
	for number, name := range pb.AttemptState_name {
		if pb.AttemptState(number).Ended() != final(name) {
			t.Errorf("whether %s has ended: want %t", name, final(name))
		}
	}
}

func TestEachCauseHasItsBlameAndItsWords(t *testing.T) {
	for number := range pb.Cause_name {
		cause := pb.Cause(number)
		if want := cause >= pb.Cause_CAUSE_EXPIRED && cause != pb.Cause_CAUSE_OUT_OF_DISK; cause.PlatformFault() != want {
			t.Errorf("whether %s is the platform's fault: want %t", cause, want)
		}
		ending := &pb.Ending{Cause: cause, ExitCode: proto.Int32(0)}
		if want := cause == pb.Cause_CAUSE_EXITED; ending.Succeeded() != want || (ending.ShellStatus() == 0) != want {
			t.Errorf("whether %s with status 0 is a success: want %t", cause, want)
		}
		if number != 0 && strings.Contains(ending.Describe(), "with cause") {
			t.Errorf("%s has no words of its own", cause)
		}
	}
}

func TestEndingAsAShellAndAPersonAreToldIt(t *testing.T) {
	const exited = pb.Cause_CAUSE_EXITED
	for _, test := range []struct {
		ending *pb.Ending
		status int32
		words  string
	}{
		{&pb.Ending{Cause: exited, ExitCode: proto.Int32(0)}, 0, "exited with status 0"},
		{&pb.Ending{Cause: exited, ExitCode: proto.Int32(3)}, 3, "exited with status 3"},
		{&pb.Ending{Cause: exited, Signal: 15}, 143, "was killed by signal 15"},
		{&pb.Ending{Cause: exited}, 1, "exited with an unknown status"},
		{&pb.Ending{Cause: pb.Cause_CAUSE_OUT_OF_MEMORY, Signal: 9, Message: "its limit is 1GiB"}, 137, "ran out of memory: its limit is 1GiB"},
		{&pb.Ending{Cause: 99}, 1, "ended with cause 99"},
		{nil, 1, "ended with cause UNSPECIFIED"},
	} {
		if status, words := test.ending.ShellStatus(), test.ending.Describe(); status != test.status || words != test.words {
			t.Errorf("%v: got %d and %q, want %d and %q", test.ending, status, words, test.status, test.words)
		}
	}
}

func TestAnEnumsValueIsNamedWithoutItsType(t *testing.T) {
	for value, want := range map[protoreflect.Enum]string{
		pb.Cause_CAUSE_NODE_LOST: "NODE_LOST", pb.FinalStatus_FINAL_STATUS_UNSPECIFIED: "UNSPECIFIED", pb.NodeState(99): "99",
	} {
		if got := pb.EnumName(value); got != want {
			t.Errorf("%v is named %q, not %q", value, got, want)
		}
	}
}
