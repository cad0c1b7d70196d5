package fsm_test

import (
	"fmt"
	"slices"
	"strings"

	"github.com/plyard/plyard/fsm"
	"github.com/plyard/plyard/rpc/ids"
	pb "github.com/plyard/plyard/rpc/plyardv1"
)

// An application plays the part of one application's newest master in a scenario.
type application struct {
	c  *cluster
	id ids.App
}

func (c *cluster) submit(options ...option) application {
	c.t.Helper()
	request := fmt.Sprint("request-", c.Index())
	c.do(submit(request, options...))
	return application{c, c.Submitted(user, ids.Request(request)).ID}
}

// running submits an application and runs its master on n1.
func (c *cluster) running(options ...option) application {
	c.t.Helper()
	a := c.submit(options...)
	a.runMaster("n1")
	return a
}

func (a application) record() *fsm.App      { return a.c.App(a.id) }
func (a application) attempt() ids.Attempt  { return a.record().Attempt().ID }
func (a application) master() ids.Container { return a.record().Attempt().Container }

func (a application) runMaster(node ids.Node) {
	a.c.t.Helper()
	a.c.do(grant(a.id, "", node, 1))
	want(a.c.t, "the master's node", a.record().Attempt().Node, node)
	a.c.start(a.master())
	a.c.do(register(a.attempt()))
}

func (a application) crash() {
	a.c.t.Helper()
	a.c.end(a.master(), exited(1))
}

// next makes a request into the application's next commit.
func (a application) next(request *pb.CommitRequest) *command {
	request.Revision = a.record().Revision + 1
	request.RequestId = fmt.Sprint("commit-", request.Revision)
	return commit(a.attempt(), request)
}

func (a application) commit(request *pb.CommitRequest) {
	a.c.t.Helper()
	a.c.do(a.next(request))
}

func (a application) acknowledge() {
	a.c.t.Helper()
	a.commit(&pb.CommitRequest{Acknowledge: a.record().LastEvent})
}

// grantTask asks for one more task and has it granted.
func (a application) grantTask(node ids.Node) ids.Container {
	a.c.t.Helper()
	count := uint64(1)
	if ask := a.c.Ask(a.id, "work"); ask != nil {
		count += ask.Granted
	}
	a.commit(asking("work", count, mib(taskMiB)))
	a.c.do(grant(a.id, "work", node, 1))
	want(a.c.t, "the tasks granted", a.c.Ask(a.id, "work").Granted, count)
	return slices.MaxFunc(a.live(), ids.Container.Compare)
}

// runTask has a task granted and started, and acknowledges all events.
func (a application) runTask(node ids.Node) ids.Container {
	a.c.t.Helper()
	task := a.grantTask(node)
	a.acknowledge()
	a.c.start(task)
	return task
}

// succeed ends an application that has nothing but its master.
func (a application) succeed() {
	a.c.t.Helper()
	a.c.do(finish(a.attempt(), pb.FinalStatus_FINAL_STATUS_SUCCEEDED))
	a.c.end(a.master(), exited(0))
}

func (a application) live() []ids.Container {
	return collect(a.c.LiveContainers(a.id), func(c *fsm.Container) ids.Container { return c.ID })
}

func (a application) checkpoint() map[string]string {
	entries := map[string]string{}
	for key, value := range a.c.Checkpoint(a.id) {
		entries[key] = string(value)
	}
	return entries
}

// wantState compares with a summary such as "RUNNING, attempt 2 SCHEDULED".
func (a application) wantState(summary string) {
	a.c.t.Helper()
	app := a.record()
	got := fmt.Sprintf("%s, attempt %d %s", app.State, app.Attempt().ID.Number(), app.Attempt().State)
	want(a.c.t, string(a.id), strings.NewReplacer("APPLICATION_STATE_", "", "ATTEMPT_STATE_", "").Replace(got), summary)
}

// wantCounted compares with whether each attempt that has ended counts as a failure.
func (a application) wantCounted(counted ...bool) {
	a.c.t.Helper()
	var got []bool
	for _, attempt := range a.record().Attempts {
		if attempt.State.Ended() {
			got = append(got, attempt.Counted)
		}
	}
	want(a.c.t, "which attempts count", got, counted)
}

type event struct {
	Kind      pb.EventKind
	Container ids.Container
}

func granted(id ids.Container) event  { return event{pb.EventKind_EVENT_KIND_GRANTED, id} }
func ended(id ids.Container) event    { return event{pb.EventKind_EVENT_KIND_ENDED, id} }
func draining(id ids.Container) event { return event{pb.EventKind_EVENT_KIND_DRAINING, id} }
func resized(id ids.Container) event  { return event{pb.EventKind_EVENT_KIND_RESIZED, id} }

func (a application) events() []*pb.Event { return slices.Collect(a.c.Events(a.record(), 0)) }

func (a application) wantEvents(events ...event) {
	a.c.t.Helper()
	got := collect(slices.Values(a.events()), func(e *pb.Event) event { return event{e.GetKind(), ids.Container(e.GetContainer().GetId())} })
	want(a.c.t, "the unacknowledged events", got, events)
}
