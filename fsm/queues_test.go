package fsm_test

import (
	"slices"
	"testing"
	"time"

	"github.com/plyard/plyard/fsm"
	"github.com/plyard/plyard/rpc/ids"
	pb "github.com/plyard/plyard/rpc/plyardv1"
	"github.com/plyard/plyard/rpc/resources"
)

// wantQueues lists the queues below root.
func (c *cluster) wantQueues(paths ...string) {
	c.t.Helper()
	want(c.t, "the queues", collect(c.Queues(), func(q *fsm.Queue) string {
		if q.Draining {
			return string(q.Path) + " drains"
		}
		return string(q.Path)
	})[1:], paths)
}

func (c *cluster) wantCharged(queue ids.Queue, memoryMiB int64) {
	c.t.Helper()
	want(c.t, "the MiB held in "+string(queue), c.QueueLoad(queue).Allocated.MemoryMiB, memoryMiB)
}

func TestAConfigurationInPartsTakesEffectWithTheLast(t *testing.T) {
	c, config := newCluster(t), tree("root.a", "root.b")
	first, second, last := &pb.QueueConfig{Scheduling: config.Scheduling}, &pb.QueueConfig{Queues: config.Queues[:2]}, &pb.QueueConfig{Queues: config.Queues[2:]}
	c.do(stageQueues("dead", 0, first), stageQueues("dead", 1, second))
	c.failOver()
	c.wantQueues("root.default")

	c.do(stageQueues("again", 0, first))
	c.refuses(finishQueues("dead", 2, last), fsm.Conflict, "at the same time")
	c.refuses(stageQueues("dead", 1, second), fsm.Conflict, "at the same time")
	c.refuses(finishQueues("again", 2, last), fsm.Conflict, "at the same time")
	c.do(stageQueues("again", 1, second), finishQueues("again", 2, last))
	c.wantQueues("root.a", "root.b")
}

func TestWhatIsNoTreeIsRefused(t *testing.T) {
	c := newCluster(t)
	c.refuses(setQueues(&pb.QueueConfig{}), fsm.Invalid, "root")
	for _, paths := range [][]string{{"root.a.x"}, {"root.a", "root.a.x"}, {"root.a", "root.a"}, {"other"}, {""}} {
		c.refuses(setQueues(tree(paths...)), fsm.Invalid, "after its parent")
	}
}

func TestARemovedQueueDrains(t *testing.T) {
	c := newCluster(t)
	config := tree("root.dev.", "root.dev.eng", "root.dev.idle")
	config.Queues[2].UserLimitFactor = new(1.0)
	c.do(setQueues(config))
	a := c.running(inQueue("root.dev.eng"))

	c.do(setQueues(tree("root.prod")))
	c.failOver()
	c.wantQueues("root.dev drains", "root.dev.eng drains", "root.prod")
	eng := c.Queue("root.dev.eng").Spec
	want(t, "whether it kept its guarantee, or a limit by it", eng.GetGuarantee() != nil || eng.UserLimitFactor != nil, false)
	want(t, "the configured queues", len(c.QueueConfig().GetQueues()), 2)
	c.refuses(submit("new", inQueue("root.dev.eng")), fsm.Conflict, "drains")
	task := a.runTask("n2")

	c.do(kill(a.id))
	c.confirm(a.master(), pb.Cause_CAUSE_APPLICATION_ENDED)
	c.wantQueues("root.dev drains", "root.dev.eng drains", "root.prod")
	c.confirm(task, pb.Cause_CAUSE_APPLICATION_ENDED)
	c.wantQueues("root.prod")
	want(t, "the queue in the ended application's report", c.AppView(a.record()).GetQueue(), "root.dev.eng")
}

func TestAQueueThatIsPutBackStopsDraining(t *testing.T) {
	c := newCluster(t)
	a := c.running()
	c.do(setQueues(tree("root.prod")), setQueues(tree("root.default")))
	a.succeed()
	c.wantQueues("root.default")
}

func TestAQueueInUseKeepsItsKind(t *testing.T) {
	c := newCluster(t)
	c.do(setQueues(tree("root.a", "root.b.", "root.b.x")))
	a, b := c.running(inQueue("root.a")), c.running(inQueue("root.b.x"))
	c.refuses(setQueues(tree("root.a.", "root.a.x")), fsm.Conflict, "root.a cannot become a parent")
	c.refuses(setQueues(tree("root.b")), fsm.Conflict, "root.b cannot become a leaf")

	c.do(kill(a.id), kill(b.id), setQueues(tree("root.a.", "root.a.x", "root.b")))
	c.wantQueues("root.a", "root.a.x", "root.b")
	c.confirm(a.master(), pb.Cause_CAUSE_APPLICATION_ENDED)
	c.confirm(b.master(), pb.Cause_CAUSE_APPLICATION_ENDED)
	c.wantCharged(fsm.RootQueue, 0)
}

func TestQueuesMadeOnDemandGoWhenTheyHaveBeenIdle(t *testing.T) {
	c := newCluster(t)
	c.do(setQueues(tree("root.users.*")))
	ana, bo := c.running(inQueue("root.users.ana")), c.running(inQueue("root.users.ops.bo"))
	c.refuses(submit("third", inQueue("root.users.cy")), fsm.Exhausted, "max-queues")
	c.refuses(submit("outside", inQueue("root.cy")), fsm.NotFound, "none is made on demand")
	c.refuses(submit("below a leaf", inQueue("root.users.ana.x")), fsm.NotFound, "none is made on demand")
	c.refuses(submit("misnamed", inQueue("root.users.ops.a b")), fsm.Invalid, "not a valid name")
	c.failOver()
	c.wantQueues("root.users", "root.users.ana", "root.users.ops", "root.users.ops.bo")

	ana.succeed()
	bo.succeed()
	c.wait(4 * time.Minute)
	ana = c.running(inQueue("root.users.ana"))
	c.wait(time.Minute)
	c.wantQueues("root.users", "root.users.ana")
	ana.succeed()
	c.wait(5 * time.Minute)
	c.wantQueues("root.users")
}

func TestQueuesMadeOnDemandFollowTheirTemplate(t *testing.T) {
	c := newCluster(t)
	c.do(setQueues(tree("root.users.*")))
	c.running(inQueue("root.users.ana"))

	config := tree("root.users.*")
	config.Queues[1].OnDemand.Leaf.Weight = 3
	c.do(setQueues(config))
	want(t, "the weight", c.Queue("root.users.ana").Spec.GetWeight(), 3)
	c.do(setQueues(tree("root.users.")))
	c.wantQueues("root.users", "root.users.ana drains")
}

func TestALeafAdmitsOnlyWhatItMay(t *testing.T) {
	c := newCluster(t)
	config := tree("root.default", "root.stopped.*")
	config.Queues[2].Stopped = true
	c.do(setQueues(config))
	c.refuses(submit("a", inQueue("root")), fsm.Invalid, "holds other queues")
	c.refuses(submit("b", inQueue("root.stopped.x")), fsm.Conflict, "root.stopped is stopped")

	limited := func(who fsm.Caller, request string) *command {
		cmd := submit(request)
		cmd.GetSubmit().Admission.MaxApps, cmd.GetSubmit().Admission.MaxUserApps = new(uint32(2)), new(uint32(1))
		return from(who, request, cmd)
	}
	c.do(limited("ana", "1"), limited("ana", "1"))
	c.refuses(limited("ana", "2"), fsm.Exhausted, "ana has 1")
	c.do(limited("bo", "1"))
	c.refuses(limited("cy", "1"), fsm.Exhausted, "may have 2 applications")
	c.do(kill(c.Submitted("ana", "1").ID), limited("cy", "1"))
}

func TestAMoveTakesEverythingAlong(t *testing.T) {
	c := newCluster(t)
	c.do(setQueues(tree("root.dev.", "root.dev.eng", "root.prod")))
	a := c.running(inQueue("root.dev.eng"), timeLimit(time.Hour))
	a.runTask("n2")
	a.commit(asking("more", 3, mib(taskMiB)))
	c.wantCharged("root.dev", masterMiB+taskMiB)

	c.do(setQueues(tree("root.prod")), move(a.id, "root.prod"))
	c.wantQueues("root.prod")
	c.wantCharged("root.prod", masterMiB+taskMiB)
	want(t, "who waits in prod", slices.Collect(c.WaitingApps("root.prod"))[0].ID, a.id)
	c.ignores(move(a.id, "root.prod"))
	c.ignores(from(user, "request-5", submit("", inQueue("root.dev.eng"), timeLimit(time.Hour))))

	c.wait(time.Hour)
	c.refuses(move(a.id, "root.prod"), fsm.Conflict, "has ended")
}

func TestANewPriorityReordersTheQueue(t *testing.T) {
	c := newCluster(t)
	first, second := c.submit(), c.submit()
	c.do(setPriority(second.id, 1))
	want(t, "the order", collect(c.WaitingApps(fsm.DefaultQueue), func(a *fsm.App) ids.App { return a.ID }), []ids.App{second.id, first.id})
}

func TestRequestsAreRounded(t *testing.T) {
	size := func(memoryMiB, vcores int64) resources.Resources {
		return resources.Resources{MemoryMiB: memoryMiB, VCores: vcores}
	}
	for _, row := range []struct {
		calculator    pb.Calculator
		step, largest int64
		asked, given  resources.Resources
	}{
		{pb.Calculator_CALCULATOR_MEMORY, 1024, 8192, size(0, 0), size(1024, 1)},
		{pb.Calculator_CALCULATOR_MEMORY, 1024, 8192, size(1034, 3), size(2048, 1)},
		{pb.Calculator_CALCULATOR_MEMORY, 1024, 8192, size(2048, 1), size(2048, 1)},
		{pb.Calculator_CALCULATOR_MEMORY, 1024, 8192, size(8182, 1), size(8192, 1)},
		{pb.Calculator_CALCULATOR_MEMORY, 1024, 8182, size(8092, 1), size(8182, 1)},
		{pb.Calculator_CALCULATOR_DOMINANT, 1024, 8192, size(1536, 0), size(2048, 1)},
		{pb.Calculator_CALCULATOR_DOMINANT, 512, 8192, size(1100, 2), size(1536, 2)},
		{pb.Calculator_CALCULATOR_DOMINANT, 1024, 1 << 20, size(9300, 1), size(10_000, 1)}, // No node has 10GiB.
	} {
		c, config := newCluster(t), tree("root.default")
		config.Scheduling.Calculator = row.calculator
		config.Scheduling.MinContainer, config.Scheduling.ContainerStep = size(1024, 1).Proto(), size(row.step, 1).Proto()
		config.Queues[1].MaxContainer = map[string]int64{resources.Memory: row.largest}
		c.do(setQueues(config), registerNode("n1", size(10_000, 8).Proto()))
		a := c.running(masterSize(row.asked.Proto()))
		a.commit(asking("work", 1, row.asked.Proto()))
		want(t, "the master's size", a.record().MasterSize(), row.given)

		c.do(setQueues(tree("root.default")))
		a.commit(asking("work", 2, row.asked.Proto()))
		want(t, "the size of an ask from before the settings changed", c.Ask(a.id, "work").Size, row.given)
	}
}
