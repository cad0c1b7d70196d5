package reconcile

import (
	"errors"
	"fmt"
	"reflect"
	"strings"
	"testing"

	"github.com/plyard/plyard/rpc/ids"
	pb "github.com/plyard/plyard/rpc/plyardv1"
)

var (
	app     = ids.NewApp(7, 1)
	id      = app.Attempt(1).Container(2)
	master  = Caller{Epoch: 7, Attempt: app.Attempt(1)}
	command = &pb.Command{Argv: []string{"true"}}
	errDisk = errors.New("no space left on device")
)

func grantOf(id ids.Container, index uint64) *pb.Grant {
	return &pb.Grant{ContainerId: string(id), Index: index, AttemptId: string(app.Attempt(1)), Resources: &pb.Resources{MemoryMib: 64}}
}

func exitWith(code int32) *pb.Ending {
	return &pb.Ending{Cause: pb.Cause_CAUSE_EXITED, ExitCode: &code}
}
func killedBy(signal int32) *pb.Ending {
	return &pb.Ending{Cause: pb.Cause_CAUSE_EXITED, Signal: signal}
}

// A scene is a node with one container, whose saves succeed at once unless a test says otherwise.
type scene struct {
	*Node
	t       *testing.T
	grant   *pb.Grant
	saved   *Record
	saveErr error
	last    Action
}

func newScene(t *testing.T) *scene {
	return &scene{Node: New(ids.Leadership{}), t: t, grant: grantOf(id, 10)}
}

func message(epoch, term, index uint64, grants ...*pb.Grant) *pb.ConnectResponse {
	return &pb.ConnectResponse{Leadership: &pb.Leadership{Epoch: epoch, Term: term}, Index: index, Whole: true, Grants: grants}
}

// list has the leader send the grant, after a change if one is given.
func (s *scene) list(changes ...func(*pb.Grant)) {
	s.grant = cloneGrant(s.grant)
	for _, change := range changes {
		change(s.grant)
	}
	s.Hear(message(7, 2, 20, s.grant))
}

func stopFor(cause pb.Cause) func(*pb.Grant) { return func(g *pb.Grant) { g.StopCause = cause } }

// expect checks the actions and reports that follow, in a short notation.
func (s *scene) expect(want string) {
	s.t.Helper()
	var got []string
	for actions := s.Actions(); len(actions) > 0; actions = s.Actions() {
		for _, action := range actions {
			got, s.last = append(got, reflect.TypeOf(action).Name()), action
			if save, ok := action.(Save); ok {
				if s.saveErr == nil {
					s.saved = &save.Record
				}
				s.Saved(id, s.saveErr)
			}
		}
	}
	for _, r := range s.Reports(10) {
		switch {
		case r.GetEnding().GetNeverRan():
			got = append(got, fmt.Sprintf("[never ran, %s]", r.GetEnding().Describe()))
		case r.GetEnding() != nil:
			got = append(got, fmt.Sprintf("[%s]", r.GetEnding().Describe()))
		case r.GetResizeVersion() > 0:
			got = append(got, fmt.Sprintf("[size %d%s]", r.GetResizeVersion(), r.GetResizeError()))
		default:
			got = append(got, "[started]")
		}
	}
	if text := strings.Join(got, " "); text != want {
		s.t.Fatalf("got  %s\nwant %s", text, want)
	}
}

func (s *scene) start(want error) {
	s.t.Helper()
	if err := s.Start(master, id, command); !errors.Is(err, want) {
		s.t.Fatalf("the start gave %v, want %v", err, want)
	}
}

func (s *scene) accept() {
	s.t.Helper()
	s.list()
	s.start(nil)
	s.expect("Save Prepare")
}

func (s *scene) run() {
	s.t.Helper()
	s.accept()
	s.Prepared(id, nil)
	s.expect("Launch")
	s.Started(id)
	s.expect("[started]")
	s.list(func(g *pb.Grant) { g.Started = true })
}

func (s *scene) end(exit *pb.Ending, want string) {
	s.t.Helper()
	s.Exited(id, exit)
	s.Actions()
	s.Stored(id, Kept{})
	s.expect(want)
}

func (s *scene) restart(found Found) {
	found.Record = s.saved
	s.Node = New(s.Leadership())
	s.Restore(id, found)
	s.Connected()
}
