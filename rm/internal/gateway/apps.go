package gateway

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/plyard/plyard/nm/hadoop"
	hd "github.com/plyard/plyard/nm/hadoop/hadoopv1"
	"github.com/plyard/plyard/rpc/ids"
	pb "github.com/plyard/plyard/rpc/plyardv1"
)

// unknown is YARN's word for a host or URL that there is none of.
const unknown = "N/A"

const ownApps = 2 // A scope of a listing.

// How far YARN's gathering of logs is. Here they are stored by the time that their containers have ended.
const (
	logsNotStarted = 2
	logsRunning    = 3
	logsSucceeded  = 4
)

var appStates = map[pb.ApplicationState]hd.AppState{
	pb.ApplicationState_APPLICATION_STATE_ACCEPTED: hd.AppState_APP_STATE_ACCEPTED,
	pb.ApplicationState_APPLICATION_STATE_RUNNING:  hd.AppState_APP_STATE_RUNNING,
	pb.ApplicationState_APPLICATION_STATE_FINISHED: hd.AppState_APP_STATE_FINISHED,
	pb.ApplicationState_APPLICATION_STATE_FAILED:   hd.AppState_APP_STATE_FAILED,
	pb.ApplicationState_APPLICATION_STATE_KILLED:   hd.AppState_APP_STATE_KILLED,
}

func (p *person) app(ctx context.Context, request *hd.AppRequest) (*hd.AppResponse, error) {
	app, err := p.cluster.App(ctx, hadoop.App(request.GetApp()))
	if err != nil {
		return nil, err
	}
	report := appReport(app)
	if report.GetUnmanaged() && app.GetUser() == p.claim.GetUser() && !app.GetState().Ended() {
		attempt := hadoop.Attempt(report.GetAttempt())
		report.MasterToken = hadoop.MasterToken(attempt, p.masterToken(attempt))
	}
	return &hd.AppResponse{Report: report}, nil
}

func (p *person) apps(ctx context.Context, filter *hd.AppsRequest) (*hd.AppsResponse, error) {
	apps, err := p.cluster.Apps(ctx, wantsEnded(filter))
	reply := &hd.AppsResponse{}
	for _, app := range apps {
		if filter.Limit != nil && int64(len(reply.Reports)) >= filter.GetLimit() {
			break
		}
		if report := appReport(app); passes(report, filter) && (filter.GetScope() != ownApps || app.GetUser() == p.claim.GetUser()) {
			reply.Reports = append(reply.Reports, report)
		}
	}
	return reply, err
}

func wantsEnded(f *hd.AppsRequest) bool {
	return len(f.GetStates()) == 0 || slices.Max(f.GetStates()) >= hd.AppState_APP_STATE_FINISHED
}

func passes(r *hd.AppReport, f *hd.AppsRequest) bool {
	among := func(wanted []string, values ...string) bool {
		return len(wanted) == 0 || slices.ContainsFunc(wanted, func(w string) bool {
			return slices.ContainsFunc(values, func(v string) bool { return strings.EqualFold(v, w) })
		})
	}
	within := func(at, begin int64, end *int64) bool { return at >= begin && (end == nil || at <= *end) }
	return (len(f.GetStates()) == 0 || slices.Contains(f.GetStates(), r.GetState())) &&
		(len(f.GetUsers()) == 0 || slices.Contains(f.GetUsers(), r.GetUser())) &&
		(len(f.GetQueues()) == 0 || slices.ContainsFunc(f.GetQueues(), ids.Queue(r.GetQueue()).GoesBy)) &&
		among(f.GetTypes(), r.GetType()) && among(f.GetTags(), r.GetTags()...) && cmp.Or(f.GetName(), r.GetName()) == r.GetName() &&
		within(r.GetStartTime(), f.GetStartBegin(), f.StartEnd) && within(r.GetFinishTime(), f.GetFinishBegin(), f.FinishEnd)
}

func appReport(app *pb.Application) *hd.AppReport {
	id, attempts := ids.App(app.GetId()), app.GetAttempts()
	attempt := attemptReport(attempts[len(attempts)-1])
	memory, vcores := int64(app.GetConsumption().GetMemoryMibMilliseconds()/1000), int64(app.GetConsumption().GetVcoreMilliseconds()/1000)
	report := &hd.AppReport{
		Id: hadoop.AppID(id), User: app.GetUser(), Queue: app.GetQueue(), Name: new(app.GetName()), Type: app.GetType(), Tags: app.GetTags(),
		State: appStates[app.GetState()], FinalStatus: new(hd.FinalStatus(app.GetFinalStatus())), Diagnostics: new(app.GetDiagnostics()),
		Progress: float32(app.GetProgress()), Priority: &hd.Priority{Value: app.GetPriority()},
		Attempt: attempt.GetId(), Host: attempt.GetHost(), RpcPort: attempt.GetRpcPort(),
		TrackingUrl: attempt.GetTrackingUrl(), OriginalTrackingUrl: attempt.GetTrackingUrl(),
		SubmitTime: millis(app.GetSubmitTime()), StartTime: millis(app.GetSubmitTime()), FinishTime: millis(app.GetFinishTime()),
		NodeLabel: cmp.Or(app.GetNodeLabel(), "<Not set>"), MasterNodeLabel: cmp.Or(app.GetMasterNodeLabel(), "<DEFAULT_PARTITION>"),
		Unmanaged:      app.GetMasterKind() == pb.MasterUnmanaged,
		LogAggregation: logsNotStarted,
		Timeouts:       map[uint32]*hd.AppTimeout{lifetime: timeoutOf(app)},
		Usage: &hd.AppUsage{
			Containers: int32(app.GetLiveContainers()), Used: hadoop.Resource(app.GetAllocated()), Needed: hadoop.Resource(app.GetAllocated()),
			Reserved: &hd.Resource{}, MemorySeconds: memory, VcoreSeconds: vcores,
			ResourceSeconds:          map[string]int64{"memory-mb": memory, "vcores": vcores},
			PreemptedResourceSeconds: map[string]int64{"memory-mb": 0, "vcores": 0},
		},
	}
	if app.GetState().Ended() {
		report.LogAggregation = logsRunning
		if app.GetLiveContainers() == 0 {
			report.LogAggregation = logsSucceeded
		}
	}
	return report
}

func timeoutOf(app *pb.Application) *hd.AppTimeout {
	if app.GetDeadline() == nil {
		return &hd.AppTimeout{Kind: lifetime, Expiry: "UNLIMITED", RemainingSeconds: -1}
	}
	deadline := app.GetDeadline().AsTime()
	timeout := &hd.AppTimeout{Kind: lifetime, Expiry: deadline.Format("2006-01-02T15:04:05.000-0700")}
	if !app.GetState().Ended() {
		timeout.RemainingSeconds = int64(max(time.Until(deadline), 0).Seconds())
	}
	return timeout
}

func millis(t *timestamppb.Timestamp) int64 { return t.AsTime().UnixMilli() }

func (p *person) kill(ctx context.Context, request *hd.KillRequest) (*hd.DoneResponse, error) {
	_, err := p.cluster.Kill(ctx, hadoop.App(request.GetApp()), request.GetReason())
	return &hd.DoneResponse{Done: true}, err
}

func (p *person) move(ctx context.Context, request *hd.MoveRequest) (*hd.Empty, error) {
	_, err := p.cluster.Move(ctx, hadoop.App(request.GetApp()), request.GetQueue())
	return &hd.Empty{}, err
}

func (p *person) setPriority(ctx context.Context, request *hd.PriorityRequest) (*hd.PriorityResponse, error) {
	app, err := p.cluster.SetPriority(ctx, hadoop.App(request.GetApp()), request.GetPriority().GetValue())
	return &hd.PriorityResponse{Priority: &hd.Priority{Value: app.GetPriority()}}, err
}
