package fsm_test

import (
	"testing"
	"time"

	pb "github.com/plyard/plyard/rpc/plyardv1"
)

func TestAnApplicationIsChargedForEachSizeThatItsContainersHeld(t *testing.T) {
	c := newCluster(t)
	a := c.running()
	c.do(registerNode("n2", &pb.Resources{MemoryMib: nodeMiB, Vcores: 2}))
	a.commit(asking("work", 2, &pb.Resources{MemoryMib: 96, Vcores: 1}))
	c.do(grant(a.id, "work", "n2", 2))
	master, first, second := a.live()[0], a.live()[1], a.live()[2]
	masterSize := c.Container(master).Size
	peaked := func(bytes int64) *pb.Ending { return &pb.Ending{Cause: pb.Cause_CAUSE_EXITED, PeakMemoryBytes: &bytes} }

	c.start(first)
	c.wait(10 * time.Second)
	c.do(resize(first, mib(300), ""))
	c.do(c.tellOf(first, &pb.ContainerReport{ResizeVersion: 1}))
	c.wait(5 * time.Second)
	c.end(first, peaked(70))
	c.end(second, peaked(20))
	want(t, "a live application has a total", c.AppView(c.App(a.id)).GetConsumption() != nil, false)
	c.do(kill(a.id))
	c.confirm(master, pb.Cause_CAUSE_APPLICATION_ENDED)

	got := c.AppView(c.App(a.id)).GetConsumption()
	want(t, "the memory", got.GetMemoryMibMilliseconds(), 1000*uint64(96*10+300*5+96*15+masterSize.MemoryMiB*15))
	want(t, "the vcores", got.GetVcoreMilliseconds(), 1000*uint64(15+15+masterSize.VCores*15))
	want(t, "the peak", got.GetPeakMemoryBytes(), 70)
}

func TestAPeakThatNoNodeMeasuredIsAbsent(t *testing.T) {
	c := newCluster(t)
	a := c.running()
	c.do(kill(a.id))
	c.confirm(a.live()[0], pb.Cause_CAUSE_APPLICATION_ENDED)
	want(t, "the peak", c.AppView(c.App(a.id)).GetConsumption().PeakMemoryBytes, nil)
}
