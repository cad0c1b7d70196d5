package service

import (
	"context"

	"github.com/plyard/plyard/chaos/crashpoint"
	"github.com/plyard/plyard/rm/steps"
	pb "github.com/plyard/plyard/rpc/plyardv1"
)

// record commits what the node reports. All that arrives during one commit goes into the next.
func (s *nodeStream) record(ctx context.Context) error {
	for {
		var messages []*pb.ConnectRequest
		select {
		case message := <-s.inbox:
			messages = append(messages, message)
		case <-ctx.Done():
			return ctx.Err()
		}
		for range len(s.inbox) {
			messages = append(messages, <-s.inbox)
		}
		reports, heartbeat := steps.Record(s.term.State(), s.info, messages)
		for _, report := range reports {
			s.warnOfHealth(report.GetReportNode().GetHealth())
			crashpoint.Reach("rm.report.received")
			if _, err := propose(ctx, "", report); err != nil {
				return err
			}
			crashpoint.Reach("rm.report.committed")
		}
		if heartbeat != nil {
			s.session.Beat(heartbeat)
		}
	}
}

func (s *nodeStream) warnOfHealth(health *pb.Health) {
	if known := s.term.State().Node(s.name); health != nil && known != nil && health.GetState() != known.Health.GetState() {
		s.Logger.Warn("a node's health has changed", "node", s.name, "healthy", health.GetState() == pb.HealthState_HEALTH_STATE_UNSPECIFIED, "report", health.GetReport())
	}
}
