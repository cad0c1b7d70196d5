package steps

import (
	"strings"
	"testing"

	"github.com/plyard/plyard/fsm"
	pb "github.com/plyard/plyard/rpc/plyardv1"
)

func TestOnlyNewTraitsCostAnEntryAndBadOnesKeepTheGood(t *testing.T) {
	jdk := func(version string) *pb.Traits { return &pb.Traits{Attributes: map[string]string{"jdk": version}} }
	known := &fsm.Node{Reported: jdk("8")}
	if news(known, jdk("8")) != nil || news(known, nil) != nil || news(nil, &pb.Traits{}) != nil {
		t.Error("nothing has changed, and there is news")
	}
	if news(known, jdk("17")).GetAttributes()["jdk"] != "17" || news(known, &pb.Traits{}) == nil {
		t.Error("a change is not news")
	}
	known.Reported = news(known, jdk("one seven"))
	if known.Reported.GetAttributes()["jdk"] != "8" || !strings.Contains(known.Reported.GetProblem(), `"one seven"`) || news(known, jdk("one seven")) != nil {
		t.Errorf("bad traits left {%v}", known.Reported)
	}
}
