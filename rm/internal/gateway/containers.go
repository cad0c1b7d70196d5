package gateway

import (
	"cmp"
	"context"
	"fmt"

	"github.com/plyard/plyard/nm/hadoop"
	hd "github.com/plyard/plyard/nm/hadoop/hadoopv1"
	"github.com/plyard/plyard/nm/hadoop/ipc"
	"github.com/plyard/plyard/rpc/ids"
	pb "github.com/plyard/plyard/rpc/plyardv1"
)

var attemptStates = map[pb.AttemptState]hd.AttemptState{
	pb.AttemptState_ATTEMPT_STATE_SCHEDULED: hd.AttemptState_ATTEMPT_STATE_SCHEDULED,
	pb.AttemptState_ATTEMPT_STATE_ALLOCATED: hd.AttemptState_ATTEMPT_STATE_ALLOCATED,
	pb.AttemptState_ATTEMPT_STATE_LAUNCHED:  hd.AttemptState_ATTEMPT_STATE_LAUNCHED,
	pb.AttemptState_ATTEMPT_STATE_RUNNING:   hd.AttemptState_ATTEMPT_STATE_RUNNING,
	pb.AttemptState_ATTEMPT_STATE_FINISHED:  hd.AttemptState_ATTEMPT_STATE_FINISHED,
	pb.AttemptState_ATTEMPT_STATE_FAILED:    hd.AttemptState_ATTEMPT_STATE_FAILED,
	pb.AttemptState_ATTEMPT_STATE_KILLED:    hd.AttemptState_ATTEMPT_STATE_KILLED,
}

var signals = map[uint32]string{1: "QUIT", 2: "TERM", 3: "KILL"}

func (p *person) attempts(ctx context.Context, request *hd.AppRequest) (*hd.AttemptsResponse, error) {
	app, err := p.cluster.App(ctx, hadoop.App(request.GetApp()))
	reply := &hd.AttemptsResponse{}
	for _, attempt := range app.GetAttempts() {
		reply.Reports = append(reply.Reports, attemptReport(attempt))
	}
	return reply, err
}

func (p *person) attempt(ctx context.Context, request *hd.AttemptRequest) (*hd.AttemptResponse, error) {
	all, err := p.attempts(ctx, &hd.AppRequest{App: request.GetAttempt().GetApp()})
	for _, report := range all.GetReports() {
		if report.GetId().GetNumber() == request.GetAttempt().GetNumber() {
			return &hd.AttemptResponse{Report: report}, nil
		}
	}
	return nil, cmp.Or(err, ipc.NoAttempt.Errorf("there is no attempt %s", hadoop.Attempt(request.GetAttempt())))
}

func attemptReport(a *pb.Attempt) *hd.AttemptReport {
	master, url := hadoop.NodeID(a.GetAddress()), cmp.Or(a.GetTrackingUrl(), unknown)
	report := &hd.AttemptReport{
		Id: hadoop.AttemptID(ids.Attempt(a.GetId())), State: attemptStates[a.GetState()], Diagnostics: new(a.GetDiagnostics()),
		Host: cmp.Or(master.GetHost(), unknown), RpcPort: cmp.Or(master.GetPort(), -1), TrackingUrl: url, OriginalTrackingUrl: url,
		StartTime: millis(a.GetStartTime()), FinishTime: millis(a.GetFinishTime()),
	}
	if a.GetContainerId() != "" {
		report.MasterContainer = hadoop.ContainerID(ids.Container(a.GetContainerId()))
	}
	return report
}

func (p *person) container(ctx context.Context, request *hd.ContainerRequest) (*hd.ContainerResponse, error) {
	c, err := p.cluster.Container(ctx, hadoop.Container(request.GetContainer()))
	if err != nil {
		return nil, err
	}
	return &hd.ContainerResponse{Report: p.containerReport(c)}, nil
}

// containers lists what an attempt holds now, which includes what it took over from earlier ones.
func (p *person) containers(ctx context.Context, request *hd.AttemptRequest) (*hd.ContainersResponse, error) {
	attempt, err := p.attempt(ctx, request)
	reply := &hd.ContainersResponse{}
	if err != nil || attempt.GetReport().GetFinishTime() != 0 {
		return reply, err
	}
	live, err := p.cluster.Containers(ctx, hadoop.App(request.GetAttempt().GetApp()), false)
	for _, c := range live {
		reply.Reports = append(reply.Reports, p.containerReport(c))
	}
	return reply, err
}

func (g *Gateway) containerReport(c *pb.Container) *hd.ContainerReport {
	status, node := hadoop.Status(c), nodeInfo(g.Machine.State(), c.GetNode())
	report := &hd.ContainerReport{
		Id: status.GetId(), Resource: status.GetResource(), State: status.GetState(), Diagnostics: status.Diagnostics,
		Node: nodeID(node), NodeHttpAddress: new("http://" + node.GetMetricsAddress()), LogUrl: new(unknown),
		Priority:     &hd.Priority{Value: parseOrigin(c.GetLabel()).priority},
		CreationTime: millis(c.GetGrantTime()), FinishTime: millis(c.GetFinishTime()),
	}
	if c.GetEnding() != nil {
		report.ExitStatus = status.GetExitStatus()
	}
	return report
}

func (p *person) signal(ctx context.Context, request *hd.SignalRequest) (*hd.Empty, error) {
	signal, known := signals[request.GetCommand()]
	if !known {
		return nil, fmt.Errorf("the signal command %d is not supported by Plyard", request.GetCommand())
	}
	return &hd.Empty{}, p.cluster.Signal(ctx, hadoop.Container(request.GetContainer()), signal)
}
