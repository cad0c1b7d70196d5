package gateway

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/plyard/plyard/nm/hadoop"
	hd "github.com/plyard/plyard/nm/hadoop/hadoopv1"
	"github.com/plyard/plyard/rpc/ids"
	pb "github.com/plyard/plyard/rpc/plyardv1"
)

func (p *person) restApps(r *http.Request) (object, error) {
	filter, err := appsFilter(r)
	if err != nil {
		return nil, err
	}
	apps, err := p.cluster.Apps(r.Context(), wantsEnded(filter))
	outcome := r.URL.Query().Get("finalStatus")
	var found []object
	for _, app := range apps {
		if filter.Limit != nil && int64(len(found)) >= filter.GetLimit() {
			break
		}
		if report := appReport(app); passes(report, filter) && (outcome == "" || strings.EqualFold(outcome, bare(report.GetFinalStatus()))) {
			found = append(found, p.appObject(app, report))
		}
	}
	return list("apps", "app", found), err
}

func appsFilter(r *http.Request) (_ *hd.AppsRequest, err error) {
	number := func(name string) *int64 {
		text := r.URL.Query().Get(name)
		if text == "" {
			return nil
		}
		n, bad := strconv.ParseInt(text, 10, 64)
		if bad != nil || n < 0 {
			err = fmt.Errorf("%s is %.40q, and must be a whole number that is not negative", name, text)
		}
		return &n
	}
	filter := &hd.AppsRequest{
		Types: listed(r, "applicationTypes"), Tags: listed(r, "applicationTags"), Users: listed(r, "user"), Queues: listed(r, "queue"),
		Name: r.URL.Query().Get("name"), Limit: number("limit"),
		StartBegin: *cmp.Or(number("startedTimeBegin"), new(int64)), StartEnd: number("startedTimeEnd"),
		FinishBegin: *cmp.Or(number("finishedTimeBegin"), new(int64)), FinishEnd: number("finishedTimeEnd"),
	}
	for _, name := range listed(r, "states", "state") {
		state, known := hd.AppState_value["APP_STATE_"+strings.ToUpper(name)]
		if !known {
			return nil, fmt.Errorf("%.40q is not the state of an application", name)
		}
		filter.States = append(filter.States, hd.AppState(state))
	}
	return filter, err
}

func (p *person) appObject(app *pb.Application, r *hd.AppReport) object {
	attempts := app.GetAttempts()
	o := object{
		"id": app.GetId(), "user": r.GetUser(), "name": r.GetName(), "queue": r.GetQueue(), "clusterId": r.GetId().GetClusterTimestamp(),
		"state": bare(r.GetState()), "finalStatus": bare(r.GetFinalStatus()), "progress": 100 * r.GetProgress(), "diagnostics": r.GetDiagnostics(),
		"applicationType": r.GetType(), "applicationTags": strings.Join(r.GetTags(), ","), "priority": app.GetPriority(),
		"startedTime": r.GetStartTime(), "finishedTime": r.GetFinishTime(),
		"elapsedTime": cmp.Or(r.GetFinishTime(), time.Now().UnixMilli()) - r.GetStartTime(),
		"allocatedMB": app.GetAllocated().GetMemoryMib(), "allocatedVCores": app.GetAllocated().GetVcores(), "runningContainers": app.GetLiveContainers(),
		"memorySeconds": r.GetUsage().GetMemorySeconds(), "vcoreSeconds": r.GetUsage().GetVcoreSeconds(),
		"unmanagedApplication": r.GetUnmanaged(), "appNodeLabelExpression": app.GetNodeLabel(), "amNodeLabelExpression": app.GetMasterNodeLabel(),
	}
	newest := attempts[len(attempts)-1]
	if newest.GetTrackingUrl() != "" {
		o["trackingUrl"], o["trackingUI"] = newest.GetTrackingUrl(), "ApplicationMaster"
	}
	if newest.GetNode() != "" {
		o["amHostHttpAddress"] = nodeInfo(p.Machine.State(), newest.GetNode()).GetMetricsAddress()
	}
	return o
}

func (p *person) namedApp(r *http.Request) (*pb.Application, error) {
	id, err := ids.ParseApp(r.PathValue("app"))
	if err != nil {
		return nil, err
	}
	return p.cluster.App(r.Context(), id)
}

func (p *person) restApp(r *http.Request) (object, error) {
	app, err := p.namedApp(r)
	if err != nil {
		return nil, err
	}
	return object{"app": p.appObject(app, appReport(app))}, nil
}

func (p *person) restAttempts(r *http.Request) (object, error) {
	app, err := p.namedApp(r)
	var attempts []object
	for _, a := range app.GetAttempts() {
		o := object{
			"id": hadoop.AttemptID(ids.Attempt(a.GetId())).GetNumber(), "appAttemptId": a.GetId(), "appAttemptState": bare(a.GetState()),
			"startTime": millis(a.GetStartTime()), "finishedTime": millis(a.GetFinishTime()), "containerId": a.GetContainerId(),
		}
		if a.GetNode() != "" {
			node := nodeInfo(p.Machine.State(), a.GetNode())
			o["nodeId"], o["nodeHttpAddress"] = hadoop.NodeAddress(node), node.GetMetricsAddress()
		}
		attempts = append(attempts, o)
	}
	return list("appAttempts", "appAttempt", attempts), err
}

func (p *person) restState(r *http.Request) (object, error) {
	app, err := p.namedApp(r)
	return object{"state": bare(app.GetState())}, err
}

// restKill never has to answer that a kill is under way: it is one committed step.
func (p *person) restKill(r *http.Request) (object, error) {
	var wish struct{ State, Diagnostics string }
	if err := json.NewDecoder(r.Body).Decode(&wish); err != nil {
		return nil, fmt.Errorf(`the body must be {"state":"KILLED"}: %w`, err)
	} else if wish.State != "KILLED" {
		return nil, errors.New("KILLED is the only state that can be set")
	}
	app, err := p.namedApp(r)
	if err == nil {
		app, err = p.cluster.Kill(r.Context(), ids.App(app.GetId()), wish.Diagnostics)
	}
	return object{"state": bare(app.GetState())}, err
}
