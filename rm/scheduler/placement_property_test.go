package scheduler_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/plyard/plyard/fsm"
	"github.com/plyard/plyard/rm/scheduler"
	"github.com/plyard/plyard/rpc/ids"
	pb "github.com/plyard/plyard/rpc/plyardv1"
)

var labels = []*pb.NodeLabel{nil, nil, nil, {Name: "gpu"}, {Name: "ssd", Shared: true}}

// The audit reads each constraint from its text, and counts containers one by one. By that, no placement
// breaks a constraint, a label's bounds or a gang, and none that could be made is left out.
func TestPlacementsAgreeWithANaiveReadingOfTheirRules(t *testing.T) {
	forEachWorkload(t, func(w *workload) {
		for i := range 2 + w.random.IntN(5) {
			w.AddNode(ids.Node(fmt.Sprint(pick(w, "a", "b"), i)), size(6+w.random.Int64N(14), 8))
		}
		w.Partition(labels[3])
		w.Partition(labels[4])
		for range 12 {
			w.changeTraits()
		}
		w.configure(w.drawDialect(), w.withLabelShares(w.drawTree(w.random.IntN(2) == 0)))
		for range 40 {
			apps := slices.Collect(w.LiveApps())
			switch n := w.random.IntN(40); {
			case n == 0:
				w.failOver()
			case n < 4:
				w.changeTraits()
			case n < 6 && len(apps) > 0:
				w.Move(pick(w, apps...).ID, path(pick(w, leaves...)))
			case n < 10:
				w.fail()
			case n < 26:
				w.submitChoosy()
			}
			w.leadUnderAudit()
			w.Wait(pick(w, time.Second, time.Second, time.Second, 20*time.Second))
			w.getOn(8)
		}
	})
}

func (w *workload) changeTraits() {
	switch node, n := pick(w, slices.Collect(w.Nodes())...).Name, w.random.IntN(3); {
	case n == 0 || w.Node(node).Lost:
		w.Attribute(node, pick(w, "jdk", "os"), pick(w, "8", "17"))
	case n == 1:
		w.Say(node, &pb.Traits{Attributes: map[string]string{pick(w, "jdk", "os"): pick(w, "8", "17", "21")}})
	default:
		w.Partition(pick(w, labels...), node)
	}
}

func (w *workload) withLabelShares(t tree) tree {
	for _, name := range slices.Concat([]string{"a", "b"}, leaves) {
		shares := map[string]*pb.LabelShare{pick(w, "gpu", "ssd"): {
			Guarantee: pick(w, nil, percent(50), weighted(2)), Maximum: pick(w, nil, nil, percent(60)), MasterShare: pick(w, nil, new(0.3)),
		}}
		t[name] = append(t[name], func(q *pb.Queue) { q.LabelShares = shares })
	}
	return t
}

func (w *workload) submitChoosy() {
	s := w.shellJob(w.size(2), w.size(pick[int64](w, 2, 4, 8)), w.random.Int32N(2))
	if s == nil {
		return
	}
	s.Queue, s.Tags = string(path(pick(w, leaves...))), pick(w, nil, []string{"Team"})
	s.NodeLabel, s.MasterNodeLabel = new(pick(w, labels...).GetName()), pick(w, nil, new(""))
	s.MasterConstraint = pick(w, "", "", "", "jdk!=8", "jdk=17,21")
	job := s.GetShell()
	job.Tasks, job.Gang, job.PreferredNodes = 1+w.random.Uint32N(10), w.random.IntN(4) == 0, pick(w, nil, nil, []string{"n0"})
	group := func(tag string) string {
		return strings.TrimSuffix(fmt.Sprintf("%s(%d),%s", tag, job.GetTasks(), pick(w, "", w.expression(2))), ",")
	}
	if job.Placement = pick(w, "", w.expression(2), group("zk"), group("web")); !job.GetGang() && w.random.IntN(3) == 0 {
		job.Placement = group("zk") + ":" + group("web")
	}
	w.SubmitAs(pick[ids.User](w, "u", "v"), s)
}

func (w *workload) expression(depth int) string {
	namespace := pick(w, "", "", "self/", "not-self/", "all/", "app-tag/team/", "app-id/"+string(ids.NewApp(w.Epoch(), 1+w.random.Uint64N(3)))+"/")
	where := pick(w, "NODE,", "node,", "RACK,") + namespace + pick(w, "zk", "web", "zk,web")
	switch n := w.random.IntN(8); {
	case n < 2 && depth > 0:
		return pick(w, "AND(", "or(") + w.expression(depth-1) + ":" + w.expression(depth-1) + ")"
	case n < 5:
		return pick(w, "", "", "rm.yarn.io/", "nm.yarn.io/") + pick(w, "jdk", "os") + pick(w, "=", "!=", "!=") + pick(w, "8", "17", "17,21")
	default:
		return pick(w, "IN,"+where, "notin,"+where, "NOTIN,"+where, fmt.Sprintf("CARDINALITY,%s,%d,2", where, w.random.IntN(2)))
	}
}

// Each gang needs nearly all that the nodes have, so masters and small jobs are in its way.
func TestGangsFinishThoughSmallJobsNeverStopComing(t *testing.T) {
	forEachWorkload(t, func(w *workload) {
		d := own(pick(w, pb.Policy_POLICY_CAPACITY, pb.Policy_POLICY_FAIR, pb.Policy_POLICY_FIFO))
		w.configure(d, tree{"default": {capacity(50)}, "gangs": {capacity(50)}})
		w.limit = 100 // A leader passes until it has nothing to grant, and a step has one pass.
		keepBusy := func() {
			if w.QueueApps(fsm.DefaultQueue) < 8 {
				w.submit(w.size(1), w.size(2), 0)
			}
		}
		for range 15 {
			keepBusy()
			w.step()
		}
		var gangs []ids.App
		for range 2 {
			master, task := w.size(2), w.size(4)
			s := w.shellJob(master, task, 0)
			if s == nil {
				continue
			}
			job := s.GetShell()
			for job.Tasks = 1; scheduler.CheckGang(w.State, "", master, task, int64(job.GetTasks())+1) == nil; {
				job.Tasks++
			}
			s.Queue, job.Gang = string(path(pick(w, "default", "gangs"))), true
			gangs = append(gangs, w.Submit(s))
		}
		w.runUntil(func() bool {
			keepBusy()
			return !slices.ContainsFunc(gangs, func(id ids.App) bool { return !w.App(id).State.Ended() })
		})
	})
}
