package fsm

import (
	"fmt"
	"reflect"
	"slices"

	"github.com/plyard/plyard/fsm/statev1"
	"github.com/plyard/plyard/rpc/ids"
	"github.com/plyard/plyard/rpc/limits"
	pb "github.com/plyard/plyard/rpc/plyardv1"
	"github.com/plyard/plyard/rpc/resources"
)

// mostViolations keeps the report on a badly broken state short enough to send and to read.
const mostViolations = 100

// Check returns the invariants that the state breaks, which should be none. Unit tests, drills and
// `cluster check` all judge by it. It takes time in proportion to the state.
func (s *State) Check() []string {
	c := &checker{State: s}
	c.checkDerived()
	for node := range s.Nodes() {
		c.checkNode(node)
	}
	for queue := range s.Queues() {
		c.checkQueue(queue)
	}
	for app := range s.Apps() {
		c.checkApp(app)
	}
	for id, container := range s.live.all() {
		c.require(container.Live() && !s.ended.has(id), "%s has ended, and is among the live containers", id)
		c.checkContainer(container)
	}
	for _, p := range s.ended.all() {
		c.checkContainer(p.unpack())
	}
	for r := range s.Reservations() {
		c.require(s.liveApps.has(r.App) && s.nodes.has(r.Node) && r.ID <= s.lastReservation, "reservation %d outlives %s or %s", r.ID, r.App, r.Node)
	}
	checkOwners(c, "event", s.events)
	checkOwners(c, "checkpoint entry", s.checkpoint)
	checkOwners(c, "history entry", s.history)
	return c.violations
}

type checker struct {
	*State
	violations []string
}

func (c *checker) require(holds bool, format string, args ...any) {
	if !holds && len(c.violations) < mostViolations {
		c.violations = append(c.violations, fmt.Sprintf(format, args...))
	}
}

// checkDerived builds a state from the stored records alone, as a restart would, and compares
// everything derived.
func (c *checker) checkDerived() {
	fresh := New()
	restore := func(record *statev1.Record) {
		err := fresh.restore(record)
		c.require(err == nil, "the state cannot be restored: %v", err)
	}
	for record := range c.records {
		restore(record)
	}
	for _, p := range c.ended.all() {
		restore(p.record())
	}
	same := func(name string, equal bool) { c.require(equal, "the %s do not follow from the records", name) }
	same("node loads", sameRows(c.nodeLoads, fresh.nodeLoads))
	same("queue loads", sameRows(c.queueLoads, fresh.queueLoads))
	same("queues' children", sameRows(c.children, fresh.children))
	same("applications by queue", sameRows(c.queueApps, fresh.queueApps) && sameRows(c.userApps, fresh.userApps))
	same("application loads", sameRows(c.appLoads, fresh.appLoads))
	same("application tallies", sameRows(c.tallies, fresh.tallies))
	same("files", sameRows(c.files, fresh.files) && c.fileBytes == fresh.fileBytes)
	same("files' listings", slices.Equal(slices.Collect(keys(c.listings.all())), slices.Collect(keys(fresh.files.all()))))
	same("staged files", sameRows(c.staged, fresh.staged) && sameRows(c.stagedBytes, fresh.stagedBytes))
	same("live applications", sameRows(c.liveApps, fresh.liveApps))
	same("waiting applications", sameRows(c.waitingApps, fresh.waitingApps))
	same("settled applications", sameRows(c.settledApps, fresh.settledApps) && c.settledBytes == fresh.settledBytes)
	same("submissions' request ids", sameRows(c.submissions, fresh.submissions))
	same("open asks", slices.Equal(slices.Collect(keys(c.openAsks.all())), slices.Collect(keys(fresh.openAsks.all()))))
	for key, ask := range c.openAsks.all() {
		c.require(ask == c.Ask(key.owner, key.item.id), "open ask %q of %s is out of date", key.item.id, key.owner)
	}
	same("containers by node", slices.Equal(slices.Collect(keys(c.liveOnNode.all())), slices.Collect(keys(fresh.liveOnNode.all()))))
	for key, container := range c.liveOnNode.all() {
		c.require(container == c.Container(key.item), "%s is out of date among those of its node", key.item)
	}
	same("shuffles by node", sameRows(c.shuffles, fresh.shuffles))
	same("rooms held for masters", sameRows(c.heldOnNode, fresh.heldOnNode))
	same("ended containers", sameRows(c.ended, fresh.ended) && sameRows(c.endedInApp, fresh.endedInApp))
	same("unstarted grants", sameRows(c.unstarted, fresh.unstarted))
	same("victims of preemption", sameRows(c.warned, fresh.warned))
	same("partitions' loads", sameRows(c.labelLoads, fresh.labelLoads) && sameRows(c.guests, fresh.guests))
	same("wanted labels", sameRows(c.wantedLabels, fresh.wantedLabels))
	same("counts of tags", sameRows(c.tagged, fresh.tagged))
	same("timers", sameRows(c.timers, fresh.timers))
	same("request ids", sameRows(c.requestsByAge, fresh.requestsByAge))
}

func sameRows[K, V any](a, b table[K, V]) bool {
	return reflect.DeepEqual(slices.Collect(keys(a.all())), slices.Collect(keys(b.all()))) &&
		reflect.DeepEqual(slices.Collect(values(a.all())), slices.Collect(values(b.all())))
}

func checkOwners[B, V any](c *checker, what string, t table[pair[ids.App, B], V]) {
	for key := range t.all() {
		c.require(c.App(key.owner) != nil, "%s %v outlives its application %s", what, key.item, key.owner)
	}
}

func (c *checker) checkNode(n *Node) {
	load := c.NodeLoad(n.Name)
	c.require(c.Counted(load.Allocated).FitsIn(n.ceiling), "node %s is overcommitted: it has %s and is granted %s", n.Name, n.ceiling, load.Allocated)
	c.require(n.Label == c.labelOf(n), "node %s has the label %q, and should have %q", n.Name, n.Label, c.labelOf(n))
	c.require(!n.Lost || !c.nodeLoads.has(n.Name), "node %s is lost and still holds %s", n.Name, load.Allocated)
}

func (c *checker) checkQueue(q *Queue) {
	parent := c.Queue(q.Path.Parent())
	c.require(q.Path == RootQueue || parent != nil && !parent.Leaf(), "queue %s has no parent", q.Path)
	c.require(parent == nil || parent.Configured() || !q.Configured(), "queue %s is configured, and its parent is not", q.Path)
	c.require(parent == nil || !parent.Draining || q.Draining, "queue %s takes work below a parent that drains", q.Path)
	c.require(q.Configured() || !c.vacant(q.Path) || q.expires != 0, "queue %s is empty, is not configured, and will never go", q.Path)
}

func (c *checker) checkApp(a *App) {
	newest, total := a.Attempt(), c.tallies.get(a.ID)
	c.require(a.ID.Compare(ids.NewApp(c.epoch, c.lastApp)) <= 0, "%s has an id that will be minted again", a.ID)
	c.require(a.State.Ended() == newest.State.Ended(), "%s is %s, and its newest attempt is %s", a.ID, a.State, newest.State)
	for i, older := range a.Attempts[:len(a.Attempts)-1] {
		c.require(older.State.Ended() && older.ID.Number() < a.Attempts[i+1].ID.Number(), "%s has a successor and is %s", older.ID, older.State)
	}
	if a.State.Ended() {
		c.require(total.asks == 0 && total.checkpointBytes == 0 && a.Acknowledged == a.LastEvent, "%s has ended and keeps asks, events or a checkpoint", a.ID)
	} else {
		c.require(c.queues.has(a.queue) && c.Queue(a.queue).Leaf(), "%s is in queue %s, which does not exist or is no leaf", a.ID, a.queue)
	}
	waiting := newest.State == pb.AttemptState_ATTEMPT_STATE_SCHEDULED
	c.require(waiting || a.HeldNode == "" && a.BackoffUntil == 0, "%s holds room or backs off, and no attempt waits", a.ID)
	c.require(a.HeldNode == "" || c.nodes.has(a.HeldNode), "%s holds room on %s, which does not exist", a.ID, a.HeldNode)
	if !waiting && !newest.State.Ended() && a.Submission.GetUnmanaged() == nil {
		c.require(newest.Container.App() == a.ID && c.live.has(newest.Container), "%s is %s without a live container", newest.ID, newest.State)
	}
	c.require(total.checkpointBytes <= limits.CheckpointBytes && total.asks <= limits.Asks && len(a.Attempts) <= limits.KeptAttempts,
		"%s is past a limit on its checkpoint, asks or attempts", a.ID)

	next := a.Acknowledged + 1
	for sequence, e := range under(c.events, a.ID) {
		c.require(sequence == next, "%s has event %d where %d should be", a.ID, sequence, next)
		c.require(c.live.has(e.container) || c.ended.has(e.container), "event %d of %s names %s, which is gone", sequence, a.ID, e.container)
		next++
	}
	c.require(next == a.LastEvent+1, "%s lacks its events from %d to %d", a.ID, next, a.LastEvent)

	var held resources.Resources
	for container := range c.LiveContainers(a.ID) {
		held = held.Add(container.Holds())
	}
	c.require(held.Equal(c.AppLoad(a.ID).Allocated), "%s is charged %s, and its containers hold %s", a.ID, c.AppLoad(a.ID).Allocated, held)
}

func (c *checker) checkContainer(container *Container) {
	app := c.App(container.App)
	if app == nil {
		return // checkDerived has said so.
	}
	c.require(container.ID.Number() <= app.lastContainer, "%s has an id that will be minted again", container.ID)
	if !container.Live() {
		return
	}
	c.require(c.nodes.has(container.Node), "%s is on %s, which does not exist", container.ID, container.Node)
	// Among other things this says that at most one master runs on with the cluster's consent.
	wanted := app.Owns(container) || !app.State.Ended() && app.Attempt().Container == container.ID
	stopping := container.Stop != pb.Cause_CAUSE_UNSPECIFIED && container.Stop != pb.Cause_CAUSE_EXPIRED
	c.require(wanted || stopping, "%s belongs to no live attempt and has not been asked to stop", container.ID)
}
