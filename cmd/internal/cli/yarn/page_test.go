package yarn

import (
	"bufio"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/plyard/plyard/nm/hadoop"
	pb "github.com/plyard/plyard/rpc/plyardv1"
)

// prints compares a layout. In want, → is a tab and ¶ ends a line that ends with a space.
func prints(t *testing.T, write func(page), want string) {
	t.Helper()
	var got strings.Builder
	p := page{bufio.NewWriter(&got)}
	write(p)
	if err := p.out.Flush(); err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(strings.NewReplacer("→", "\t", "¶", "").Replace(want[1:]), got.String()); diff != "" {
		t.Error(diff)
	}
}

func TestAnApplicationsReportKeepsUsersTextOnItsLine(t *testing.T) {
	start := time.UnixMilli(1700000000123)
	app := &pb.Application{
		Id: "application_1_0001", Name: "etl\n\tState : FINISHED", Type: "shell", User: "ana", Queue: "root.dev", Priority: 2,
		State: pb.ApplicationState_APPLICATION_STATE_RUNNING, SubmitTime: timestamppb.New(start), Progress: new(1 / 3.0),
		Attempts: []*pb.Attempt{{ContainerId: "master"}},
	}
	containers := []*pb.Container{
		{Id: "master", NodeAddress: "host-1:7320", GrantTime: timestamppb.New(start), Resources: &pb.Resources{MemoryMib: 128}},
		{
			GrantTime: timestamppb.New(start), FinishTime: timestamppb.New(start.Add(2 * time.Second)),
			Resources: &pb.Resources{MemoryMib: 1000, Vcores: 2}, Ending: &pb.Ending{Cause: pb.Cause_CAUSE_PREEMPTED},
		},
	}
	prints(t, func(p page) { p.appReport(app, containers, start.Add(10*time.Second)) }, `
Application Report : ¶
→Application-Id : application_1_0001
→Application-Name : etl\n\tState : FINISHED
→Application-Type : shell
→User : ana
→Queue : root.dev
→Application Priority : 2
→Start-Time : 1700000000123
→Finish-Time : 0
→Progress : 33.33%
→State : RUNNING
→Final-State : UNDEFINED
→Tracking-URL : N/A
→RPC Port : -1
→AM Host : host-1
→Aggregate Resource Allocation : 3280 MB-seconds, 4 vcore-seconds
→Aggregate Resource Preempted : 2000 MB-seconds, 4 vcore-seconds
→Log Aggregation Status : NOT_START
→Diagnostics : ¶
→Unmanaged Application : false
→Application Node Label Expression : <Not set>
→AM container Node Label Expression : <DEFAULT_PARTITION>
→TimeoutType : LIFETIME→ExpiryTime : UNLIMITED→RemainingTime : -1seconds

`)
}

func TestAQueuesFiguresAreOfItsParent(t *testing.T) {
	mib := func(n int64) *pb.Resources { return &pb.Resources{MemoryMib: n, Vcores: 1} }
	q := &hadoop.Queue{
		QueueReport: &pb.QueueReport{Path: "root.dev.eng", State: pb.QueueState_QUEUE_STATE_RUNNING, Guarantee: mib(333), Maximum: mib(1000)},
		Above:       &pb.QueueReport{Guarantee: mib(1000), Maximum: mib(4000)},
		Settings: &pb.Queue{
			Guarantee: &pb.Share{Others: &pb.Amount{Kind: &pb.Amount_Percent{Percent: 33.33}}}, Weight: 0.5,
			Labels: &pb.LabelList{Names: []string{"gpu", "ssd"}}, DefaultLabel: "ssd",
		},
		Scheduling: &pb.Scheduling{Preemption: &pb.Preemption{Enabled: true}},
	}
	prints(t, func(p page) {
		p.queueReport(q.Info())
		q.Scheduling.Policy = pb.Policy_POLICY_FAIR
		p.fairQueueReport(q.Info())
	}, `
Scheduler Name : CapacityScheduler
Queue Name : eng
Queue Path : root.dev.eng
→State : RUNNING
→Capacity : 33.33%
→Current Capacity : .00%
→Maximum Capacity : 25.00%
→Weight : -1.00
→Maximum Parallel Apps : 2147483647
→Default Node Label expression : ssd
→Accessible Node Labels : gpu,ssd
→Preemption : enabled
→Intra-queue Preemption : disabled
Scheduler Name : FairScheduler
Queue Name : root.dev.eng
→Weight : 0.50
→State : RUNNING
→MinResource : <memory : 0, vCores:0>
→MaxResource : <memory : 1000, vCores:1>
→ReservedResource : <memory : 0, vCores:0>
→SteadyFairShare : <memory : 333, vCores:1>
→Queue Preemption : enabled
`)
}

func TestABoxCentresItsCells(t *testing.T) {
	prints(t, func(p page) { p.box("1 found", [][]string{{"Queue Name", "State"}, {"eng", "RUNNING"}}) }, `
+----------------------+
|       1 found        |
+------------+---------+
| Queue Name |  State  |
+------------+---------+
|    eng     | RUNNING |
+------------+---------+
`)
}
