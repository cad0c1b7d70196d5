package service

import (
	"context"
	"sync"

	"github.com/plyard/plyard/chaos/crashpoint"
	"github.com/plyard/plyard/rm/steps"
	pb "github.com/plyard/plyard/rpc/plyardv1"
)

// An inbox keeps what a node says while its last report is being committed.
type inbox struct {
	messages chan *pb.ConnectRequest

	mu               sync.Mutex
	attended, closed bool
	attendant        sync.WaitGroup
}

// attend follows each message that is put in. It empties the inbox, unless another goroutine is at that.
// All that arrives during one call of handle goes into the next.
func (in *inbox) attend(handle func([]*pb.ConnectRequest)) {
	if !in.claim() {
		return
	}
	defer in.attendant.Done()
	for messages := in.take(); len(messages) > 0; messages = in.take() {
		handle(messages)
	}
}

func (in *inbox) claim() bool {
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.attended || in.closed {
		return false
	}
	in.attended = true
	in.attendant.Add(1)
	return true
}

func (in *inbox) take() (messages []*pb.ConnectRequest) {
	in.mu.Lock()
	defer in.mu.Unlock()
	for n := len(in.messages); n > 0 && !in.closed; n-- {
		messages = append(messages, <-in.messages)
	}
	in.attended = len(messages) > 0
	return messages
}

// close returns when no message is being handled, and none will be.
func (in *inbox) close() {
	in.mu.Lock()
	in.closed = true
	in.mu.Unlock()
	in.attendant.Wait()
}

// record commits what the node reports.
func (s *nodeStream) record(ctx context.Context, messages []*pb.ConnectRequest) error {
	if ctx.Err() != nil { // An earlier report may have failed, which a heartbeat must not overtake.
		return ctx.Err()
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
	return nil
}

func (s *nodeStream) warnOfHealth(health *pb.Health) {
	if known := s.term.State().Node(s.name); health != nil && known != nil && health.GetState() != known.Health.GetState() {
		s.Logger.Warn("a node's health has changed", "node", s.name, "healthy", health.GetState() == pb.HealthState_HEALTH_STATE_UNSPECIFIED, "report", health.GetReport())
	}
}
