package fsm_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/plyard/plyard/fsm"
	"github.com/plyard/plyard/fsm/statev1"
	"github.com/plyard/plyard/rpc/ids"
	"github.com/plyard/plyard/rpc/limits"
	pb "github.com/plyard/plyard/rpc/plyardv1"
)

// busy returns an application in its second attempt, with a task, an ask, an event and a checkpoint.
func busy(t *testing.T) (a application, task ids.Container) {
	c := newCluster(t)
	c.do(lease(user, digest(1), 10, time.Hour))
	a = c.running(withFile(digest(1), 10))
	a.crash()
	a.runMaster("n1")
	task = a.grantTask("n2")
	a.commit(&pb.CommitRequest{Put: map[string][]byte{"k": {1}}, Asks: asking("more", 1, mib(1)).GetAsks()})
	return a, task
}

func wantViolation(t *testing.T, s *fsm.State, words string) {
	t.Helper()
	if violations := strings.Join(s.Check(), "\n"); !strings.Contains(violations, words) {
		t.Errorf("got the violations %q, want one that says %q", violations, words)
	}
}

// These write to records in place, as a bug might, so that the totals and indexes miss the change.
func TestCheckFindsWhatNoLongerFollowsFromTheRecords(t *testing.T) {
	for words, corrupt := range map[string]func(*fsm.App, *fsm.Container, *fsm.Ask){
		"node loads":               func(_ *fsm.App, c *fsm.Container, _ *fsm.Ask) { c.Size.VCores++ },
		"application loads":        func(_ *fsm.App, c *fsm.Container, _ *fsm.Ask) { c.Master = true },
		"is charged":               func(_ *fsm.App, c *fsm.Container, _ *fsm.Ask) { fsm.SetResize(c, fsm.Resize{To: c.Size.Times(2)}) },
		"containers by node":       func(_ *fsm.App, c *fsm.Container, _ *fsm.Ask) { c.Node = "n3" },
		"among the live":           func(_ *fsm.App, c *fsm.Container, _ *fsm.Ask) { c.Ending = exited(0) },
		"unstarted grants":         func(_ *fsm.App, c *fsm.Container, _ *fsm.Ask) { c.Started = c.Granted },
		"cannot be restored":       func(_ *fsm.App, c *fsm.Container, _ *fsm.Ask) { c.ID = "container_1_0001_01_000001" },
		"application tallies":      func(_ *fsm.App, _ *fsm.Container, a *fsm.Ask) { a.Spec.Count++ },
		"open asks":                func(_ *fsm.App, _ *fsm.Container, a *fsm.Ask) { a.Spec.Priority++ },
		"queue loads":              func(a *fsm.App, _ *fsm.Container, _ *fsm.Ask) { fsm.SetQueue(a, "root.other") },
		"the files":                func(a *fsm.App, _ *fsm.Container, _ *fsm.Ask) { a.Submission.Files = nil },
		"waiting applications":     func(a *fsm.App, _ *fsm.Container, _ *fsm.Ask) { fsm.SetPriority(a, 1) },
		"live applications":        func(a *fsm.App, _ *fsm.Container, _ *fsm.Ask) { a.State = pb.ApplicationState_APPLICATION_STATE_KILLED },
		"submissions' request ids": func(a *fsm.App, _ *fsm.Container, _ *fsm.Ask) { a.User = "another" },
		"rooms held":               func(a *fsm.App, _ *fsm.Container, _ *fsm.Ask) { a.HeldNode = "n3" },
		"timers":                   func(a *fsm.App, _ *fsm.Container, _ *fsm.Ask) { a.BackoffUntil = time.Second },
	} {
		a, task := busy(t)
		corrupt(a.record(), a.c.Container(task), a.c.Ask(a.id, "more"))
		wantViolation(t, a.c.State, words)
	}
}

// These are restored from a snapshot with a good hash, so only the records themselves are wrong.
func TestCheckFindsRecordsThatContradictEachOther(t *testing.T) {
	a, task := busy(t)
	whole := snapshot(t, a.c.State)
	type parts struct {
		header *statev1.Header
		node   *statev1.Node
		app    *statev1.App
		task   *statev1.Container
		event  *statev1.Event
		entry  *statev1.CheckpointEntry
	}
	for words, corrupt := range map[string]func(parts){
		"n2 is overcommitted":              func(p parts) { p.task.Resources = mib(nodeMiB + 1) },
		"n2 is lost and still holds":       func(p parts) { p.node.Lost = true },
		"is on n4, which does not exist":   func(p parts) { p.task.Node = "n4" },
		"belongs to no live attempt":       func(p parts) { p.task.Master = true },
		"_0001 has an id that will be":     func(p parts) { p.header.LastApp = 0 },
		"_000003 has an id that will be":   func(p parts) { p.app.LastContainer = 2 },
		"and its newest attempt is":        func(p parts) { p.app.Attempts[1].State = pb.AttemptState_ATTEMPT_STATE_FAILED },
		"has a successor and is":           func(p parts) { p.app.Attempts[0].State = pb.AttemptState_ATTEMPT_STATE_RUNNING },
		"has ended and keeps asks":         func(p parts) { p.app.State = pb.ApplicationState_APPLICATION_STATE_KILLED },
		"root.other, which does not exist": func(p parts) { p.app.Queue = "root.other" },
		"and no attempt waits":             func(p parts) { p.app.HeldNode = "n3" },
		"holds room on n4":                 func(p parts) { p.app.HeldNode = "n4" },
		"without a live container":         func(p parts) { p.app.Attempts[1].Container = p.app.Attempts[0].Container },
		"lacks its events from 2 to 2":     func(p parts) { p.app.LastEvent++ },
		"has event 2 where 1 should be":    func(p parts) { p.event.Sequence++ },
		"names nothing, which is gone":     func(p parts) { p.event.Container = "nothing" },
		"outlives its application":         func(p parts) { p.entry.App = "application_1_0001" },
		"is past a limit":                  func(p parts) { p.entry.Value = make([]byte, limits.CheckpointBytes) },
	} {
		content := split[statev1.Record](t, whole)
		find := func(is func(*statev1.Record) bool) *statev1.Record { return content[slices.IndexFunc(content, is)] }
		corrupt(parts{
			content[0].GetHeader(),
			find(func(r *statev1.Record) bool { return r.GetNode().GetInfo().GetName() == "n2" }).GetNode(),
			find(func(r *statev1.Record) bool { return r.GetApp() != nil }).GetApp(),
			find(func(r *statev1.Record) bool { return r.GetContainer().GetId() == string(task) }).GetContainer(),
			find(func(r *statev1.Record) bool { return r.GetEvent() != nil }).GetEvent(),
			find(func(r *statev1.Record) bool { return r.GetCheckpointEntry() != nil }).GetCheckpointEntry(),
		})
		wantViolation(t, restore(t, seal(t, content[:len(content)-1])), words)
	}
}
