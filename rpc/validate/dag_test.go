package validate_test

import (
	"strings"
	"testing"

	pb "github.com/plyard/plyard/rpc/plyardv1"
	"github.com/plyard/plyard/rpc/validate"
)

func TestAHandoverStaysInItsOwnPlace(t *testing.T) {
	const id = "container_1_0001_01_000002"
	check := func(handovers ...*pb.Handover) error {
		return validate.Command(&pb.Command{Argv: []string{"true"}, Files: []string{"lib/x"}, Handovers: handovers}, []*pb.File{{Name: "lib/x"}})
	}
	to := func(folder, within string) *pb.Handover {
		return &pb.Handover{ContainerId: id, Folder: folder, Within: within}
	}
	if err := check(to("a", ""), to("a", "parts"), to("ab/0", ""), to("ab/1", ""), to("lib/xy", "")); err != nil {
		t.Error(err)
	}
	for want, cases := range map[string][][]*pb.Handover{
		"a plain path":   {{to("", "")}, {to("..", "")}, {to("/etc", "")}, {to("a/../..", "")}, {{ContainerId: "x", Folder: "a"}}},
		"the same place": {{to("lib", "")}, {to("lib/x/y", "")}, {to("a", ""), to("a/link", "")}, {to("a/b", ""), to("a", "")}},
		"at the top":     {{to("a", "..")}, {to("a", "link/etc")}},
	} {
		for _, handovers := range cases {
			if err := check(handovers...); err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("%v: got %v, want %q", handovers, err, want)
			}
		}
	}
}
