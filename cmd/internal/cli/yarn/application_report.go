package yarn

import (
	"cmp"
	"fmt"
	"net"
	"strconv"
	"time"

	"github.com/plyard/plyard/rpc/ids"
	pb "github.com/plyard/plyard/rpc/plyardv1"
)

func (c *call) reportApp() error {
	id, err := parsed(c, "status", ids.ParseApp)
	if err != nil {
		return err
	}
	app, err := c.cluster.App(c.ctx, id)
	if err != nil {
		return c.unless(err, "Application with id '%s' doesn't exist in RM or Timeline Server.", id)
	}
	containers, err := c.containers(id, true)
	if err != nil {
		return err
	}
	c.appReport(app, containers, time.Now())
	return nil
}

func (p page) appReport(app *pb.Application, containers []*pb.Container, now time.Time) {
	host, port := masterAddress(lastAttempt(app), containers)
	held, preempted := &pb.Consumption{}, &pb.Consumption{}
	for _, container := range containers {
		if consume(held, container, now); container.GetEnding().GetCause() == pb.Cause_CAUSE_PREEMPTED {
			consume(preempted, container, now)
		}
	}
	p.linef("Application Report : ")
	p.field("Application-Id", app.GetId())
	p.field("Application-Name", app.GetName())
	p.field("Application-Type", app.GetType())
	p.field("User", app.GetUser())
	p.field("Queue", app.GetQueue())
	p.field("Application Priority", digits(app.GetPriority()))
	p.field("Start-Time", millis(app.GetSubmitTime()))
	p.field("Finish-Time", millis(app.GetFinishTime()))
	p.field("Progress", progress(app))
	p.field("State", appState(app))
	p.field("Final-State", finalState(app))
	p.field("Tracking-URL", trackingURL(lastAttempt(app)))
	p.field("RPC Port", port)
	p.field("AM Host", host)
	p.field("Aggregate Resource Allocation", resourceSeconds(cmp.Or(app.GetConsumption(), held)))
	p.field("Aggregate Resource Preempted", resourceSeconds(preempted))
	p.field("Log Aggregation Status", logAggregation(app))
	p.field("Diagnostics", app.GetDiagnostics())
	p.field("Unmanaged Application", strconv.FormatBool(app.GetMasterKind() == pb.MasterUnmanaged))
	p.field("Application Node Label Expression", cmp.Or(app.GetNodeLabel(), "<Not set>"))
	p.field("AM container Node Label Expression", cmp.Or(app.GetMasterNodeLabel(), defaultPartition))

	expiry, remaining := "UNLIMITED", -time.Second
	if deadline := app.GetDeadline(); deadline != nil {
		expiry, remaining = deadline.AsTime().Local().Format("2006-01-02T15:04:05.000-0700"), 0
		if !hasEnded(app) {
			remaining = max(deadline.AsTime().Sub(now), 0)
		}
	}
	fmt.Fprintf(p.out, "\tTimeoutType : LIFETIME\tExpiryTime : %s\tRemainingTime : %dseconds\n\n", expiry, remaining/time.Second)
}

// masterAddress returns where a master says that it is or, if it says nothing, its node's host.
func masterAddress(attempt *pb.Attempt, containers []*pb.Container) (host, port string) {
	if host, port, err := net.SplitHostPort(attempt.GetAddress()); err == nil {
		return host, port
	}
	for _, container := range containers {
		if container.GetId() == attempt.GetContainerId() {
			host, _, _ = net.SplitHostPort(container.GetNodeAddress())
		}
	}
	return cmp.Or(attempt.GetAddress(), host, notAvailable), "-1"
}

// consume adds what a container has held so far. The cluster itself sums this up only at the end.
func consume(sum *pb.Consumption, container *pb.Container, now time.Time) {
	if container.GetFinishTime() != nil {
		now = container.GetFinishTime().AsTime()
	}
	span := max(now.Sub(container.GetGrantTime().AsTime()).Milliseconds(), 0)
	sum.MemoryMibMilliseconds += uint64(span * container.GetResources().GetMemoryMib())
	sum.VcoreMilliseconds += uint64(span * container.GetResources().GetVcores())
}

func resourceSeconds(c *pb.Consumption) string {
	return fmt.Sprintf("%d MB-seconds, %d vcore-seconds", c.GetMemoryMibMilliseconds()/1000, c.GetVcoreMilliseconds()/1000)
}

// logAggregation follows from a container's logs being stored before it counts as ended.
func logAggregation(app *pb.Application) string {
	switch {
	case !hasEnded(app):
		return "NOT_START"
	case app.GetLiveContainers() > 0:
		return "RUNNING"
	default:
		return "SUCCEEDED"
	}
}
