//go:build system

package queues_test

import (
	"strings"
	"sync"
	"testing"

	"github.com/plyard/plyard/chaos/system/rig"
	"github.com/plyard/plyard/rpc/ids"
)

func TestAdmissionHoldsThroughAFailover(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, oneNode)
	c.Plyard("queue", "apply", write(t, "queues.yaml", `
submit: nobody
max-priority: 10
queues:
  dev:
    submit: {groups: [dev]}
    administer: {users: [lead]}
    queues:
      small: {max-apps: 1, max-container: {memory: 256MiB}}
      brief: {max-lifetime: 2s}
      closed: {state: stopped}
  prod: {}
`)).Succeeds()
	ana, bo, lead := addUser(t, c, "ana", "--groups", "dev"), addUser(t, c, "bo", "--groups", "dev"), addUser(t, c, "lead")
	first := []string{"--queue", "small", "--priority", "99", "--memory", "100", "--request-id", "first"}
	id := ana.submit(first...)
	failOver(t, c)

	same(t, "a repeat into a queue that it has filled", ana.submit(first...), id)
	same(t, "the capped priority", status(c, id).Priority, 10)
	rig.Eventually(t, "the queue holds a master and a task that is rounded up", func() bool { return queues(c)["root.dev"].Used.MemoryMib == 128+112 })
	ana.run().Exits(1, "name a queue")
	ana.run("--queue", "prod").Exits(1, "may not submit to queue root.prod")
	ana.run("--queue", "closed").Exits(1, "is stopped")
	bo.run("--queue", "small").Exits(1, "may have 1 applications", "max-apps")
	ana("app", "wait", ana.submit("--queue", "brief")).Exits(1, "time limit of 2s")

	var task string
	rig.Eventually(t, "the task runs", func() bool {
		for _, container := range rig.JSON[struct{ Containers []map[string]any }](ana("container", "list", "--app", id, "-o", "json")).Containers {
			if container["am"] == false && container["state"] == "RUNNING" {
				task = container["id"].(string)
			}
		}
		return task != ""
	})
	ana("container", "resize", task, "--memory", "512").Exits(1, "larger than queue root.dev.small allows")
	bo("app", "kill", id).Exits(1, "belongs to ana")
	lead("logs", task).Exits(1, "belongs to ana")
	lead("app", "kill", id).Succeeds()
	bo.run("--queue", "small", "--memory", "257").Exits(1, "which is 256MiB")
	bo.submit("--queue", "small")
}

func TestPrimaryGroupPlacesAUserByTheFirstOfTheirGroups(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, oneNode)
	c.Plyard("queue", "apply", write(t, "fair-scheduler.xml",
		`<allocations><queuePlacementPolicy><rule name="specified" create="false"/><rule name="primaryGroup"/></queuePlacementPolicy></allocations>`)).Succeeds()
	ana, bo := addUser(t, c, "ana", "--groups", "research,gpu"), addUser(t, c, "bo", "--groups", "gpu,research")
	id := ana.submit()
	ana("user", "renew").Succeeds()
	failOver(t, c)

	for _, row := range [][2]string{{id, "root.research"}, {ana.submit(), "root.research"}, {bo.submit(), "root.gpu"}, {bo.submit("--queue", "default"), "root.gpu"}} {
		same(t, "the queue of "+row[0], status(c, row[0]).Queue, row[1])
	}
	same(t, "whether the queue was made on demand", queues(c)["root.research"].OnDemand, true)
	rig.Eventually(t, "the first job runs", func() bool { return status(c, id).State == "RUNNING" })
}

func TestAMovedJobRunsOnAndGrowsInItsNewQueue(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, oneNode)
	c.Plyard("queue", "apply", write(t, "queues.yaml", "{max-priority: 5, queues: {small: {maximum: {memory: 1GiB}}, large: }}")).Succeeds()
	job := c.Job(3, "--queue", "small", "--memory", "512")
	id := string(job.ID())
	same(t, "what the small queue holds", queues(c)["root.small"].Used.MemoryMib, 128+512)

	addUser(t, c, "ana")("app", "move", id, "large").Exits(1, "only its owner")
	c.Plyard("app", "move", id, "huge").Exits(1, "the queues are root.large, root.small")
	c.Plyard("app", "move", id).Exits(2, "the queue is missing")
	reached := c.Arm("rm.move.committed")
	same(t, "the answer", c.Plyard("app", "move", id, "large").Succeeds(), id+" is in queue root.large, with the priority 0\n")
	same(t, "whether the leader died", reached(), true)
	job.AwaitStarts(3)
	now := queues(c)
	same(t, "what the queues hold", []int64{now["root.small"].Used.MemoryMib, now["root.large"].Used.MemoryMib}, []int64{0, 128 + 3*512})
	c.Revive()

	c.Plyard("app", "priority", id, "9").Exits(0, "highest priority is 5")
	failOver(t, c)
	same(t, "the application", status(c, id), application{Queue: "root.large", State: "RUNNING", Priority: 5})
	same(t, "the moves in its story", strings.Count(c.Plyard("app", "events", id).Succeeds(), "MOVED"), 1)
	job.SucceedsOnce()
	c.Plyard("app", "priority", id, "--priority", "-1").Exits(1, "has ended")
}

func TestMovesAtTheSameMomentDoNotPassALimitTogether(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, oneNode)
	c.Plyard("queue", "apply", write(t, "queues.yaml", "queues: {default: , single: {max-running-apps: 1}}")).Succeeds()
	var running []ids.App
	for range 4 {
		running = append(running, c.Job(1).ID())
	}
	var moves sync.WaitGroup
	for _, id := range running {
		moves.Go(func() { _, _ = c.Admin.Move(t.Context(), id, "single") }) // All but one are refused.
	}
	moves.Wait()
	same(t, "what the queue holds", queues(c)["root.single"].Used.MemoryMib, 128+512)
}
