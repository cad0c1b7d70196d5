package scheduler_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/plyard/plyard/fsm"
	"github.com/plyard/plyard/fsm/fsmtest"
	"github.com/plyard/plyard/fsm/statev1"
	"github.com/plyard/plyard/rm/scheduler"
	"github.com/plyard/plyard/rpc/ids"
	pb "github.com/plyard/plyard/rpc/plyardv1"
	"github.com/plyard/plyard/rpc/resources"
)

// gb is a size as Hadoop's cases give it.
func gb(n int64) resources.Resources { return resources.Resources{MemoryMiB: n << 10, VCores: 1} }

func size(memoryMiB, vcores int64) resources.Resources {
	return resources.Resources{MemoryMiB: memoryMiB, VCores: vcores}
}

type option = func(*pb.Queue)

func percent(p float64) *pb.Share {
	return &pb.Share{Others: &pb.Amount{Kind: &pb.Amount_Percent{Percent: p}}}
}

func only(resource string, n int64) *pb.Share {
	return &pb.Share{Resources: map[string]*pb.Amount{resource: {Kind: &pb.Amount_Absolute{Absolute: n}}}}
}

func absoluteGB(n int64) *pb.Share { return only(resources.Memory, n<<10) }

func weighted(w float64) *pb.Share {
	return &pb.Share{Others: &pb.Amount{Kind: &pb.Amount_Weight{Weight: w}}}
}

func guarantee(s *pb.Share) option         { return func(q *pb.Queue) { q.Guarantee = s } }
func capacity(p float64) option            { return guarantee(percent(p)) }
func maximum(s *pb.Share) option           { return func(q *pb.Queue) { q.Maximum = s } }
func factor(f float64) option              { return func(q *pb.Queue) { q.UserLimitFactor = &f } }
func userPercent(p float64) option         { return func(q *pb.Queue) { q.MinUserPercent = p } }
func masterShare(f float64) option         { return func(q *pb.Queue) { q.MasterShare = &f } }
func maxRunning(n uint32) option           { return func(q *pb.Queue) { q.MaxRunningApps = &n } }
func weight(w float64) option              { return func(q *pb.Queue) { q.Weight = w } }
func minimum(r resources.Resources) option { return func(q *pb.Queue) { q.Minimum = r.Proto() } }
func ordering(o pb.Ordering) option        { return func(q *pb.Queue) { q.Ordering = o } }
func noUserLimit(q *pb.Queue)              { q.UserLimitFactor = nil }

func fairShareTimeout(d time.Duration, threshold float64) option {
	return func(q *pb.Queue) { q.FairShareTimeout, q.FairShareThreshold = durationpb.New(d), threshold }
}

// A tree gives the options of each queue, by its path without "root.". Root is "".
type tree map[string][]option

// A dialect is the settings, and the options of every queue, that a kind of file starts from.
type dialect struct {
	*pb.Scheduling
	defaults []option
}

func hadoopCapacity() dialect {
	s := fsm.DefaultScheduling(pb.Policy_POLICY_CAPACITY)
	s.Dialect, s.Calculator, s.MinContainer, s.ContainerStep = pb.Dialect_DIALECT_CAPACITY_XML, pb.Calculator_CALCULATOR_MEMORY, gb(1).Proto(), gb(1).Proto()
	s.MastersPass = true
	return dialect{s, []option{factor(1), masterShare(0.1)}}
}

func hadoopFair() dialect {
	s := fsm.DefaultScheduling(pb.Policy_POLICY_FAIR)
	s.Dialect, s.MinContainer, s.ContainerStep, s.MastersPass = pb.Dialect_DIALECT_FAIR_XML, nil, nil, true
	return dialect{s, []option{ordering(pb.Ordering_ORDERING_FAIR)}}
}

func own(policy pb.Policy) dialect {
	s := fsm.DefaultScheduling(policy)
	s.MinContainer, s.ContainerStep = nil, nil
	return dialect{Scheduling: s}
}

func path(name string) ids.Queue {
	if name == "" {
		return fsm.RootQueue
	}
	return fsm.RootQueue.Child(name)
}

func (c *cluster) configure(d dialect, t tree) *cluster {
	c.T.Helper()
	options, isParent, paths := map[ids.Queue][]option{}, map[ids.Queue]bool{}, []ids.Queue{fsm.RootQueue}
	for name := range t {
		options[path(name)] = t[name]
		for p := range path(name).Lineage() {
			paths, isParent[p.Parent()] = append(paths, p), true
		}
	}
	slices.Sort(paths)
	config := &pb.QueueConfig{Scheduling: d.Scheduling}
	for _, p := range slices.Compact(paths) {
		spec := fsm.DefaultSpec(d.GetPolicy(), p, isParent[p])
		for _, set := range slices.Concat(d.defaults, options[p]) {
			set(spec)
		}
		config.Queues = append(config.Queues, spec)
	}
	c.SetQueues(config)
	return c
}

// nodesOf returns a cluster of equal nodes.
func nodesOf(t fsmtest.T, count int, each resources.Resources) *cluster {
	c := newCluster(t)
	for i := range count {
		c.AddNode(ids.Node(fmt.Sprint("n", i+1)), each)
	}
	return c
}

func gbNodes(t fsmtest.T, count int, eachGB int64) *cluster {
	return nodesOf(t, count, size(eachGB<<10, eachGB))
}

// demand runs an application whose master takes no room.
func (c *cluster) demand(queue string, user ids.User, each resources.Resources, count uint64) ids.App {
	app := c.SubmitAs(user, &pb.Submission{Queue: string(path(queue)), Master: &pb.Submission_Unmanaged{Unmanaged: &pb.UnmanagedMaster{}}})
	c.Register(app)
	c.Commit(app, &pb.Ask{Id: "work", Resources: each.Proto(), Count: count})
	return app
}

// holding runs an application that holds some containers, whatever the limits, and asks for more.
func (c *cluster) holding(queue string, user ids.User, each resources.Resources, held, more uint64) ids.App {
	app := c.demand(queue, user, each, held+more)
	for n := range c.Clone().Nodes() {
		c.Grant(slices.Repeat([]*statev1.Placement{{App: string(app), Ask: "work", Node: string(n.Name)}}, int(held-c.Ask(app, "work").Granted))...)
	}
	return app
}

func (c *cluster) master(queue string, user ids.User, of resources.Resources) ids.App {
	return c.SubmitAs(user, &pb.Submission{Queue: string(path(queue)), MasterResources: of.Proto()})
}

func (c *cluster) settle() {
	c.T.Helper()
	for len(c.schedule()) > 0 {
		continue
	}
}

// grantOne makes a pass that may place one container.
func (c *cluster) grantOne() {
	defer func(limit int) { c.limit = limit }(c.limit)
	c.limit = 1
	c.schedule()
}

// turnOver ends every task that runs now, one at a time, with a pass after each.
func (c *cluster) turnOver() {
	state := c.Clone()
	for app := range state.LiveApps() {
		for task := range state.LiveContainers(app.ID) {
			c.Exit(task.ID, 0)
			c.settle()
		}
	}
}

// wantHeld compares how many containers applications hold.
func (c *cluster) wantHeld(apps []ids.App, counts ...int64) {
	c.T.Helper()
	var got []int64
	for _, app := range apps {
		got = append(got, c.AppLoad(app).Containers)
	}
	if !slices.Equal(got, counts) {
		c.T.Fatalf("the applications hold %v containers, want %v", got, counts)
	}
}

func wantMiB(t *testing.T, c *cluster, part func(scheduler.Share) resources.Resources, want map[string]int64) {
	t.Helper()
	shares, got := scheduler.Shares(c.State), map[string]int64{}
	for name := range want {
		got[name] = part(shares[path(name)]).MemoryMiB
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Fatalf("the shares in MiB (-want +got):\n%s", diff)
	}
}

func guaranteed(s scheduler.Share) resources.Resources { return s.Guarantee }
func ceiling(s scheduler.Share) resources.Resources    { return s.Maximum }
func fairShare(s scheduler.Share) resources.Resources  { return s.FairShare }
