package service

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/plyard/plyard/fsm"
	"github.com/plyard/plyard/fsm/statev1"
	"github.com/plyard/plyard/rm/internal/term"
	"github.com/plyard/plyard/rm/replica"
	"github.com/plyard/plyard/rpc/leader"
	pb "github.com/plyard/plyard/rpc/plyardv1"
)

const (
	// A replica that does not answer within pingPatience is taken as not running. One that does is
	// given auditPatience to catch up and check its state.
	pingPatience  = 2 * time.Second
	auditPatience = time.Minute
	auditRounds   = 5
)

// An audit is what one replica found in its state, or why it could not look.
type audit struct {
	*pb.AuditStateResponse
	running bool
	err     error
}

func (a *admins) CheckCluster(ctx context.Context, _ *pb.CheckClusterRequest) (*pb.CheckClusterResponse, error) {
	for round := 1; ; round++ {
		if _, err := propose(ctx, "", &statev1.Command{Operation: &statev1.Command_Audit{Audit: &statev1.Audit{}}}); err != nil {
			return nil, err
		}
		state := term.Of(ctx).LastAudit() // This entry's, or a later one.
		replicas := slices.Collect(state.Replicas())
		audits := make([]audit, len(replicas))
		var own audit
		var asking sync.WaitGroup
		for i, r := range replicas {
			if replica.ID(r.GetId()) != a.Log.ID() {
				asking.Go(func() { audits[i] = a.askToAudit(ctx, r, state.Index()) })
			} else {
				own.running = true
				own.AuditStateResponse, own.err = inspect(state)
				audits[i] = own
			}
		}
		if asking.Wait(); ctx.Err() != nil {
			return nil, ctx.Err()
		}
		// A replica that was sent a snapshot never stood at this index. By the next round it follows the log.
		if round == auditRounds || !slices.ContainsFunc(audits, func(a audit) bool { return status.Code(a.err) == codes.OutOfRange }) {
			return compare(state.Index(), own.GetHash(), replicas, audits), nil
		}
	}
}

func compare(index uint64, leadersHash string, replicas []*pb.Replica, audits []audit) *pb.CheckClusterResponse {
	result := &pb.CheckClusterResponse{Index: index}
	for i, a := range audits {
		row, violations := &pb.ReplicaHash{Name: replicas[i].GetName(), Hash: a.GetHash()}, a.GetViolations()
		switch {
		case a.err != nil:
			if row.Error = leader.Describe(a.err); a.running {
				violations = []string{fmt.Sprintf("it runs, but did not check its state at index %d: %s", index, row.GetError())}
			}
		case a.GetHash() != leadersHash:
			violations = append(violations, fmt.Sprintf("its state differs from the leader's at index %d", index))
		}
		for _, violation := range violations {
			result.Violations = append(result.Violations, row.GetName()+": "+violation)
		}
		result.Replicas = append(result.Replicas, row)
	}
	return result
}

func (a *admins) askToAudit(ctx context.Context, r *pb.Replica, index uint64) audit {
	conn, err := a.Dialer.Replica(r)
	if err != nil {
		return audit{err: err}
	}
	brief, cancel := context.WithTimeout(ctx, pingPatience)
	defer cancel()
	if _, err := pb.NewClusterServiceClient(conn).FindLeader(brief, &pb.FindLeaderRequest{}); err != nil {
		return audit{err: err}
	}
	ctx, cancel = context.WithTimeout(ctx, auditPatience)
	defer cancel()
	found, err := pb.NewPeerServiceClient(conn).AuditState(ctx, &pb.AuditStateRequest{Index: index})
	return audit{found, status.Code(err) != codes.Unavailable, err}
}

func (p *peers) AuditState(ctx context.Context, request *pb.AuditStateRequest) (*pb.AuditStateResponse, error) {
	if _, err := p.Machine.Await(ctx, request.GetIndex()); err != nil {
		return nil, err
	}
	state := p.Machine.Audited(request.GetIndex())
	if state == nil {
		return nil, status.Errorf(codes.OutOfRange, "it has no state of index %d", request.GetIndex())
	}
	return inspect(state)
}

func inspect(state *fsm.State) (*pb.AuditStateResponse, error) {
	hash, err := state.Hash()
	return &pb.AuditStateResponse{Hash: hash, Violations: state.Check()}, err
}
