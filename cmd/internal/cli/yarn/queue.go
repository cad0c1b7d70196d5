package yarn

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/plyard/plyard/rpc/ids"
	pb "github.com/plyard/plyard/rpc/plyardv1"
	"github.com/plyard/plyard/rpc/resources"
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

// A queue is one as it stands, with what Hadoop's figures are relative to.
type queue struct {
	*pb.QueueReport
	parent     *pb.QueueReport // Root is its own.
	settings   *pb.Queue       // Nil for one that was made on demand, or drains.
	scheduling *pb.Scheduling
}

func (c *call) queues() ([]queue, error) {
	_, reports, err := c.cluster.Queues(c.ctx)
	if err != nil {
		return nil, err
	}
	config, err := c.cluster.QueueConfig(c.ctx)
	if err != nil {
		return nil, err
	}
	settings, byPath := map[string]*pb.Queue{}, map[ids.Queue]*pb.QueueReport{}
	for _, q := range config.GetQueues() {
		settings[q.GetPath()] = q
	}
	queues := make([]queue, len(reports))
	for i, r := range reports {
		path := ids.Queue(r.GetPath())
		byPath[path] = r
		queues[i] = queue{r, cmp.Or(byPath[path.Parent()], r), settings[r.GetPath()], config.GetScheduling()}
	}
	return queues, nil
}

func (q queue) path() ids.Queue { return ids.Queue(q.GetPath()) }

// findQueue returns nil if no queue goes by the name.
func findQueue(queues []queue, name string) (*queue, error) {
	if i := slices.IndexFunc(queues, func(q queue) bool { return q.GetPath() == name || q.GetPath() == "root."+name }); i >= 0 {
		return &queues[i], nil
	}
	switch named := slices.DeleteFunc(slices.Clone(queues), func(q queue) bool { return !q.path().GoesBy(name) }); len(named) {
	case 0:
		return nil, nil
	case 1:
		return &named[0], nil
	default:
		return nil, fmt.Errorf("both %s and %s go by %q: give a full path", named[0].path(), named[1].path(), name)
	}
}

func (c *call) reportQueue() error {
	queues, err := c.queues()
	if err != nil {
		return err
	}
	q, err := findQueue(queues, c.value("status"))
	switch {
	case err != nil:
		return err
	case q == nil:
		c.linef("Cannot get queue from RM by queueName = %s, please check.", c.value("status"))
		return ErrSaid
	}
	c.linef("Queue Information : ")
	if q.scheduling.GetPolicy() == pb.Policy_POLICY_FAIR {
		c.fairQueueReport(*q)
	} else {
		c.queueReport(*q)
	}
	return nil
}

var queueColumns = []string{"Queue Name", "Queue Path", "State", "Capacity", "Current Capacity", "Maximum Capacity", "Weight", "Maximum Parallel Apps"}

// figures returns what goes under queueColumns.
func (q queue) figures() []string {
	weight, apps := -1.0, uint32(math.MaxInt32)
	if share, weighed := memoryOf(q.settings.GetGuarantee()).GetKind().(*pb.Amount_Weight); weighed {
		weight = share.Weight
	} else if q.scheduling.GetPolicy() == pb.Policy_POLICY_FAIR {
		weight = q.settings.GetWeight()
	}
	if q.settings != nil && q.settings.MaxRunningApps != nil {
		apps = q.settings.GetMaxRunningApps()
	}
	return []string{
		q.path().Name(), q.GetPath(), bare(q.GetState(), "QUEUE_STATE_"),
		percent(q.settings.GetGuarantee(), q.GetGuarantee(), q.parent.GetGuarantee()),
		percent(nil, q.GetUsed(), q.GetGuarantee()),
		percent(q.settings.GetMaximum(), q.GetMaximum(), q.parent.GetMaximum()),
		hundredths(weight), digits(apps),
	}
}

func memoryOf(share *pb.Share) *pb.Amount {
	return cmp.Or(share.GetResources()[resources.Memory], share.GetOthers())
}

// percent returns a share as it is set or, if it is not set as a percentage, what it comes to in memory.
func percent(set *pb.Share, part, whole *pb.Resources) string {
	value := memoryOf(set).GetPercent()
	if value == 0 && whole.GetMemoryMib() > 0 {
		value = 100 * float64(part.GetMemoryMib()) / float64(whole.GetMemoryMib())
	}
	return hundredths(value) + "%"
}

// hundredths has no zero before the point, like Java's "#.00".
func hundredths(f float64) string { return strings.TrimPrefix(fmt.Sprintf("%.2f", f), "0") }

func (q queue) preemption() string {
	if q.scheduling.GetPreemption().GetEnabled() && !q.settings.GetPreemptionDisabled() {
		return "enabled"
	}
	return "disabled"
}

func (p page) queueReport(q queue) {
	if q.scheduling.GetPolicy() == pb.Policy_POLICY_FIFO {
		p.linef("Scheduler Name : FifoScheduler")
	} else {
		p.linef("Scheduler Name : CapacityScheduler")
	}
	for i, figure := range q.figures() {
		if i < 2 {
			p.linef("%s : %s", queueColumns[i], figure)
		} else {
			p.field(queueColumns[i], figure)
		}
	}
	p.field("Default Node Label expression", cmp.Or(q.settings.GetDefaultLabel(), defaultPartition))
	if labels := q.settings.GetLabels(); labels != nil {
		p.field("Accessible Node Labels", strings.Join(labels.GetNames(), ","))
	} else {
		p.field("Accessible Node Labels", "*")
	}
	p.field("Preemption", q.preemption())
	p.field("Intra-queue Preemption", "disabled")
}

func (p page) fairQueueReport(q queue) {
	size := func(r *pb.Resources) string {
		return fmt.Sprintf("<memory : %d, vCores:%d>", r.GetMemoryMib(), r.GetVcores())
	}
	p.linef("Scheduler Name : FairScheduler")
	p.linef("Queue Name : %s", q.GetPath())
	p.field("Weight", fmt.Sprintf("%.2f", q.settings.GetWeight()))
	p.field("State", bare(q.GetState(), "QUEUE_STATE_"))
	p.field("MinResource", size(q.settings.GetMinimum()))
	p.field("MaxResource", size(q.GetMaximum()))
	p.field("ReservedResource", size(nil))
	p.field("SteadyFairShare", size(q.GetGuarantee()))
	p.field("Queue Preemption", q.preemption())
}

func (c *call) listQueues() error {
	queues, err := c.queues()
	if err != nil {
		return err
	}
	name := c.value("list")
	if strings.EqualFold(name, "all") {
		name = "root"
	}
	parent, err := findQueue(queues, name)
	switch {
	case err != nil:
		return err
	case parent == nil:
		c.linef("Cannot get any queues under %s from RM,please check.", name)
		return ErrSaid
	}
	rows := [][]string{queueColumns}
	for _, q := range queues {
		if q.path() != parent.path() && q.path().Within(parent.path()) {
			rows = append(rows, q.figures())
		}
	}
	c.box(fmt.Sprintf("%d queues were found", len(rows)-1), rows)
	return nil
}
