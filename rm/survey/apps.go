package survey

import (
	"strings"

	"github.com/plyard/plyard/fsm"
	"github.com/plyard/plyard/rpc/ids"
	pb "github.com/plyard/plyard/rpc/plyardv1"
	"github.com/plyard/plyard/rpc/resources"
)

type apps struct {
	list[ids.App, app]
	mark    fsm.Mark
	pending demand
}

type app struct {
	user    ids.User
	queue   ids.Queue
	pending demand
}

type demand struct {
	containers int64
	size       resources.Resources
}

func (d *demand) add(containers int64, size resources.Resources) {
	d.containers, d.size = d.containers+containers, d.size.Add(size)
}

// Apps searches the applications, newest first.
func (s *Survey) Apps(state *fsm.State, r *pb.SearchApplicationsRequest) Page[ids.App] {
	q := query[app]{text: r.GetText(), wanted: anyOf(r.GetStandings()), skip: r.GetSkip(), limit: r.GetLimit(), backwards: true}
	if user, queue := ids.User(r.GetUser()), ids.Queue(r.GetQueue()); user != "" || queue != "" {
		q.passes = func(a *app) bool { return (user == "" || a.user == user) && (queue == "" || a.queue.Within(queue)) }
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.apps.follow(state)
	return s.apps.search(q)
}

func (a *apps) follow(state *fsm.State) {
	touched, known := state.ChangedSince(a.mark)
	if !known {
		*a, touched.Apps = apps{}, idsOf(state.Apps(), func(record *fsm.App) ids.App { return record.ID })
	}
	a.mark = state.Mark()
	a.update(touched.Apps, ids.App.Compare, func(r *row[ids.App, app]) { a.read(state, r) })
}

func (a *apps) read(state *fsm.State, r *row[ids.App, app]) {
	if old := r.detail; old != nil {
		a.pending = demand{a.pending.containers - old.pending.containers, a.pending.size.Sub(old.pending.size)}
	}
	record := state.App(r.id)
	if record == nil {
		r.class = 0
		return
	}
	view := state.AppView(record)
	r.class, r.detail = int32(view.Standing()), &app{user: record.User, queue: record.Queue()}
	r.setText(view.GetId(), view.GetName(), view.GetUser(), view.GetQueue(), view.GetType(), strings.Join(view.GetTags(), " "))
	if record.NeedsMaster() {
		r.detail.pending.add(1, record.MasterSize())
	}
	for ask := range state.OpenAsks(r.id) {
		r.detail.pending.add(int64(ask.Pending()), ask.Size.Times(int64(ask.Pending())))
	}
	a.pending.add(r.detail.pending.containers, r.detail.pending.size)
}
