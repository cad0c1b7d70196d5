package yarn

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/plyard/plyard/nm/hadoop"
	hd "github.com/plyard/plyard/nm/hadoop/hadoopv1"
	pb "github.com/plyard/plyard/rpc/plyardv1"
)

func queueCommand() command {
	return command{
		names: []string{"queue"}, summary: "List and report queues", native: "plyard queue list",
		options: []option{
			{name: "status", arity: one, value: "QUEUE", help: "report a queue", run: (*call).reportQueue},
			{name: "list", arity: one, value: "PARENT", help: `list the queues below one, or "all"`, run: (*call).listQueues},
		},
	}
}

func (c *call) reportQueue() error {
	queues, err := hadoop.Queues(c.ctx, c.cluster)
	if err != nil {
		return err
	}
	q, err := hadoop.FindQueue(queues, c.value("status"))
	switch {
	case err != nil:
		return err
	case q == nil:
		c.linef("Cannot get queue from RM by queueName = %s, please check.", c.value("status"))
		return ErrSaid
	}
	c.linef("Queue Information : ")
	if q.Scheduling.GetPolicy() == pb.Policy_POLICY_FAIR {
		c.fairQueueReport(q.Info())
	} else {
		c.queueReport(q.Info())
	}
	return nil
}

var queueColumns = []string{"Queue Name", "Queue Path", "State", "Capacity", "Current Capacity", "Maximum Capacity", "Weight", "Maximum Parallel Apps"}

// figures returns what goes under queueColumns.
func figures(q *hd.QueueInfo) []string {
	percent := func(share float32) string { return hundredths(100*share) + "%" }
	return []string{
		q.GetName(), q.GetPath(), pb.EnumName(q.GetState()),
		percent(q.GetCapacity()), percent(q.GetCurrentCapacity()), percent(q.GetMaximumCapacity()),
		hundredths(q.GetWeight()), digits(q.GetMaxParallelApps()),
	}
}

// hundredths has no zero before the point, like Java's "#.00".
func hundredths(f float32) string { return strings.TrimPrefix(fmt.Sprintf("%.2f", f), "0") }

func preemption(q *hd.QueueInfo) string {
	if q.GetPreemptionDisabled() {
		return "disabled"
	}
	return "enabled"
}

func (p page) queueReport(q *hd.QueueInfo) {
	p.linef("Scheduler Name : %s", q.GetSchedulerType())
	for i, figure := range figures(q) {
		if i < 2 {
			p.linef("%s : %s", queueColumns[i], figure)
		} else {
			p.field(queueColumns[i], figure)
		}
	}
	p.field("Default Node Label expression", cmp.Or(q.GetDefaultNodeLabel(), defaultPartition))
	p.field("Accessible Node Labels", strings.Join(q.GetAccessibleNodeLabels(), ","))
	p.field("Preemption", preemption(q))
	p.field("Intra-queue Preemption", "disabled")
}

func (p page) fairQueueReport(q *hd.QueueInfo) {
	size := func(memoryMiB int64, vcores int32) string {
		return fmt.Sprintf("<memory : %d, vCores:%d>", memoryMiB, vcores)
	}
	p.linef("Scheduler Name : %s", q.GetSchedulerType())
	p.linef("Queue Name : %s", q.GetName())
	p.field("Weight", fmt.Sprintf("%.2f", q.GetWeight()))
	p.field("State", pb.EnumName(q.GetState()))
	p.field("MinResource", size(q.GetMinMemoryMib(), q.GetMinVcores()))
	p.field("MaxResource", size(q.GetMaxMemoryMib(), q.GetMaxVcores()))
	p.field("ReservedResource", size(0, 0))
	p.field("SteadyFairShare", size(q.GetSteadyFairShareMemoryMib(), q.GetSteadyFairShareVcores()))
	p.field("Queue Preemption", preemption(q))
}

func (c *call) listQueues() error {
	queues, err := hadoop.Queues(c.ctx, c.cluster)
	if err != nil {
		return err
	}
	name := c.value("list")
	if strings.EqualFold(name, "all") {
		name = "root"
	}
	parent, err := hadoop.FindQueue(queues, name)
	switch {
	case err != nil:
		return err
	case parent == nil:
		c.linef("Cannot get any queues under %s from RM,please check.", name)
		return ErrSaid
	}
	rows := [][]string{queueColumns}
	for _, q := range queues {
		if q.ID() != parent.ID() && q.ID().Within(parent.ID()) {
			rows = append(rows, figures(q.Info()))
		}
	}
	c.box(fmt.Sprintf("%d queues were found", len(rows)-1), rows)
	return nil
}
