package service

import (
	"context"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/plyard/plyard/chaos/crashpoint"
	"github.com/plyard/plyard/fsm/statev1"
	"github.com/plyard/plyard/rpc/limits"
	pb "github.com/plyard/plyard/rpc/plyardv1"
)

// record commits what the node reports. All that arrives during one commit goes into the next.
func (s *nodeStream) record(ctx context.Context) error {
	for {
		var message *pb.ConnectRequest
		select {
		case message = <-s.inbox:
		case <-ctx.Done():
			return ctx.Err()
		}
		heartbeat, reports := message.GetHeartbeat(), message.GetReports()
		for range len(s.inbox) {
			message = <-s.inbox
			reports = append(reports, message.GetReports()...)
			if message.GetHeartbeat() != nil {
				heartbeat = message.GetHeartbeat()
			}
		}
		if err := s.recordHealth(ctx, heartbeat); err != nil {
			return err
		}
		err := sendPages(slices.Values(reports), capReport, func(page []*pb.ContainerReport) error {
			return s.commit(ctx, &statev1.ReportNode{Reports: page})
		})
		if err != nil {
			return err
		}
		// Only now may the heartbeat make the node ready: the scheduler must know its health first.
		if heartbeat != nil {
			s.session.Beat(heartbeat)
		}
	}
}

func (s *nodeStream) recordHealth(ctx context.Context, heartbeat *pb.NodeHeartbeat) error {
	health, known := capped(heartbeat.GetHealth()), s.term.State().Node(s.name)
	if heartbeat == nil || known == nil || proto.Equal(capped(known.Health), health) {
		return nil
	}
	if health.GetState() != known.Health.GetState() {
		s.Logger.Warn("a node's health has changed", "node", s.name, "healthy", health.GetState() == pb.HealthState_HEALTH_STATE_UNSPECIFIED, "report", health.GetReport())
	}
	return s.commit(ctx, &statev1.ReportNode{Health: health})
}

func (s *nodeStream) commit(ctx context.Context, report *statev1.ReportNode) error {
	report.Node, report.InstanceId = string(s.name), s.info.GetInstanceId()
	crashpoint.Reach("rm.report.received")
	if _, err := propose(ctx, "", &statev1.Command{Operation: &statev1.Command_ReportNode{ReportNode: report}}); err != nil {
		return err
	}
	crashpoint.Reach("rm.report.committed")
	return nil
}

func capReport(r *pb.ContainerReport) *pb.ContainerReport {
	r.ResizeError = limits.Diagnostics(r.GetResizeError())
	if ending := r.GetEnding(); ending != nil {
		ending.Message = limits.Diagnostics(ending.GetMessage())
	}
	if results := r.GetResults(); results != nil {
		results.Problem = limits.Diagnostics(results.GetProblem())
	}
	return r
}
