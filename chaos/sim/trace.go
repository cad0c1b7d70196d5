package sim

import (
	"regexp"
	"slices"
	"strings"

	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/proto"

	"github.com/plyard/plyard/fsm/statev1"
	pb "github.com/plyard/plyard/rpc/plyardv1"
)

var (
	longID = regexp.MustCompile(`(application|appattempt|container)(_\d+){2,4}`)
	spaces = regexp.MustCompile(`\s+`)
)

// shorten spells ids as app7, am7.2 (its second attempt) and c7.2.15 (its fifteenth container).
func shorten(line string) string {
	return longID.ReplaceAllStringFunc(line, func(id string) string {
		fields := strings.Split(id, "_")
		for i := range fields {
			fields[i] = strings.TrimLeft(fields[i], "0")
		}
		return shortKinds[fields[0]] + strings.Join(fields[2:], ".")
	})
}

var shortKinds = map[string]string{"application": "app", "appattempt": "am", "container": "c"}

// spell replaces the arguments of a note with what a reader needs of them.
func spell(args []any) []any {
	spelt := slices.Clone(args)
	for i, arg := range args {
		switch arg := arg.(type) {
		case nil:
			spelt[i] = "ok"
		case error:
			spelt[i] = status.Convert(arg).Message()
		case proto.Message:
			spelt[i] = compact(arg)
		}
	}
	return spelt
}

// compact prints a message on one line. The library varies its spacing from build to build.
func compact(m proto.Message) string {
	m = proto.Clone(m)
	switch m := m.(type) {
	case *statev1.Command:
		m.Version, m.Term, m.At, m.Caller = 0, 0, nil, ""
		if commit := m.GetCommitMaster().GetRequest(); commit != nil {
			commit.Put = nil
		}
	case *pb.ConnectResponse:
		m.Leadership = nil
		for _, grant := range m.GetGrants() {
			grant.Index, grant.User, grant.Resources = 0, "", nil
		}
	}
	return spaces.ReplaceAllString(prototext.MarshalOptions{}.Format(m), " ")
}
