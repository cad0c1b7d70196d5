package cli

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/plyard/plyard/cmd/internal/cli/render"
	"github.com/plyard/plyard/cmd/internal/wording"
	"github.com/plyard/plyard/rpc/ids"
	"github.com/plyard/plyard/rpc/plyardv1"
)

type appView struct {
	ID                ids.App       `json:"id"`
	Name              string        `json:"name"`
	User              ids.User      `json:"user"`
	Queue             ids.Queue     `json:"queue"`
	Type              string        `json:"type"`
	Priority          int32         `json:"priority"`
	Label             string        `json:"label,omitempty"`
	MasterLabel       string        `json:"amLabel,omitempty"`
	Tags              []string      `json:"tags,omitempty"`
	State             string        `json:"state"`
	FinalStatus       string        `json:"finalStatus"`
	Diagnostics       string        `json:"diagnostics"`
	ExitCode          *int32        `json:"exitCode,omitempty"`
	Progress          *float64      `json:"progress,omitempty"`
	Allocated         sizeView      `json:"allocated"`
	LiveContainers    uint64        `json:"liveContainers"`
	PendingContainers uint64        `json:"pendingContainers"`
	SubmitTime        time.Time     `json:"submitTime,omitzero"`
	FinishTime        time.Time     `json:"finishTime,omitzero"`
	Deadline          time.Time     `json:"deadline,omitzero"`
	Attempts          []attemptView `json:"attempts"`

	Consumption *consumptionView `json:"consumption,omitempty"`
	Counters    map[string]int64 `json:"counters,omitempty"`
	Steps       []stepView       `json:"steps,omitempty"`
}

type consumptionView struct {
	MemoryMiBSeconds float64  `json:"memoryMibSeconds"`
	VCoreSeconds     float64  `json:"vcoreSeconds"`
	PeakMemoryMiB    *float64 `json:"peakMemoryMib,omitempty"`
}

func viewConsumption(c *plyardv1.Consumption) *consumptionView {
	if c == nil {
		return nil
	}
	return &consumptionView{float64(c.GetMemoryMibMilliseconds()) / 1000, float64(c.GetVcoreMilliseconds()) / 1000, rounded(c.PeakMemoryBytes, 1<<20)}
}

type attemptView struct {
	ID          ids.Attempt   `json:"id"`
	State       string        `json:"state"`
	Container   ids.Container `json:"containerId"`
	Node        ids.Node      `json:"node"`
	Address     string        `json:"address"`
	TrackingURL string        `json:"trackingUrl"`
	StartTime   time.Time     `json:"startTime,omitzero"`
	FinishTime  time.Time     `json:"finishTime,omitzero"`
	Diagnostics string        `json:"diagnostics"`
	Counted     bool          `json:"counted"`

	failed bool
}

func viewApp(a *plyardv1.Application) appView {
	finalStatus := wording.Name(a.GetFinalStatus())
	if a.GetFinalStatus() == plyardv1.FinalStatus_FINAL_STATUS_UNSPECIFIED {
		finalStatus = "UNDEFINED"
	}
	return appView{
		ID:                ids.App(a.GetId()),
		Name:              a.GetName(),
		User:              ids.User(a.GetUser()),
		Queue:             ids.Queue(a.GetQueue()),
		Type:              a.GetType(),
		Priority:          a.GetPriority(),
		Label:             a.GetNodeLabel(),
		MasterLabel:       a.GetMasterNodeLabel(),
		Tags:              a.GetTags(),
		State:             wording.Name(a.GetState()),
		FinalStatus:       finalStatus,
		Diagnostics:       a.GetDiagnostics(),
		ExitCode:          a.ExitCode,
		Progress:          rounded(a.Progress, 1),
		Allocated:         viewSize(a.GetAllocated()),
		LiveContainers:    a.GetLiveContainers(),
		PendingContainers: a.GetPendingContainers(),
		SubmitTime:        wording.TimeOf(a.GetSubmitTime()),
		FinishTime:        wording.TimeOf(a.GetFinishTime()),
		Deadline:          wording.TimeOf(a.GetDeadline()),
		Attempts:          viewsOf(a.GetAttempts(), viewAttempt),
		Consumption:       viewConsumption(a.GetConsumption()),
		Counters:          a.GetCounters(),
		Steps:             viewsOf(a.GetSteps(), viewStep),
	}
}

func viewAttempt(a *plyardv1.Attempt) attemptView {
	return attemptView{
		ID:          ids.Attempt(a.GetId()),
		State:       wording.Name(a.GetState()),
		Container:   ids.Container(a.GetContainerId()),
		Node:        ids.Node(a.GetNode()),
		Address:     a.GetAddress(),
		TrackingURL: a.GetTrackingUrl(),
		StartTime:   wording.TimeOf(a.GetStartTime()),
		FinishTime:  wording.TimeOf(a.GetFinishTime()),
		Diagnostics: a.GetDiagnostics(),
		Counted:     a.GetCounted(),
		failed:      a.GetState() == plyardv1.AttemptState_ATTEMPT_STATE_FAILED,
	}
}

func (a appView) text(page *render.Page) {
	page.Field("Id", string(a.ID))
	page.Field("Name", a.Name)
	page.Field("Type", a.Type)
	page.Field("User", string(a.User))
	page.Field("Queue", string(a.Queue))
	page.Field("Priority", countText(a.Priority))
	if a.Label+a.MasterLabel != "" {
		page.Field("Node label", fmt.Sprintf("%s; its master's: %s", cmp.Or(a.Label, "none"), cmp.Or(a.MasterLabel, "none")))
	}
	if len(a.Tags) > 0 {
		page.Field("Tags", strings.Join(a.Tags, ", "))
	}
	page.Field("State", a.State)
	page.Field("Final status", a.FinalStatus)
	if a.ExitCode != nil {
		page.Field("Exit code", countText(*a.ExitCode))
	}
	page.Field("Diagnostics", strings.TrimSpace(a.Diagnostics))
	page.Field("Progress", wording.Percent(a.Progress))
	page.Field("Submitted", wording.Time(a.SubmitTime))
	page.Field("Ended", wording.Time(a.FinishTime))
	page.Field("Elapsed", wording.Span(a.SubmitTime, a.FinishTime))
	page.Field("Deadline", wording.Time(a.Deadline))
	if a.LiveContainers+a.PendingContainers > 0 {
		page.Field("Containers", fmt.Sprintf("%d live (%s), %d waited for", a.LiveContainers, a.Allocated.describe(), a.PendingContainers))
	}
	if c := a.Consumption; c != nil {
		page.Field("Held", wording.Held(c.MemoryMiBSeconds, c.VCoreSeconds))
		page.Field("Peak memory", mibText(c.PeakMemoryMiB))
	}
	a.stepsText(page)
	for _, attempt := range a.Attempts {
		page.Line("")
		attempt.text(page)
	}
	a.countersText(page)
}

func (a appView) countersText(page *render.Page) {
	if len(a.Counters) == 0 {
		return
	}
	page.Line("")
	page.Row("COUNTER", "VALUE")
	for _, name := range slices.Sorted(maps.Keys(a.Counters)) {
		page.Row(name, fmt.Sprint(a.Counters[name]))
	}
}

func (a attemptView) text(page *render.Page) {
	page.Line(fmt.Sprintf("Attempt %d (%s)", a.ID.Number(), a.ID))
	page.Field("  State", a.State)
	if a.Container != "" {
		page.Field("  Master", fmt.Sprintf("%s on %s", a.Container, a.Node))
	}
	page.Field("  Address", a.Address)
	page.Field("  Tracking URL", a.TrackingURL)
	page.Field("  Started", wording.Time(a.StartTime))
	page.Field("  Ended", wording.Time(a.FinishTime))
	page.Field("  Why", strings.TrimSpace(a.Diagnostics))
	if a.failed {
		page.Field("  Counted", yesNo(a.Counted))
	}
}

type appListView struct {
	Apps []appView `json:"apps"`
}

func (l appListView) text(page *render.Page) {
	page.Row("ID", "USER", "QUEUE", "STATE", "FINAL STATUS", "PROGRESS", "CONTAINERS", "ELAPSED", "NAME")
	for _, a := range l.Apps {
		page.Row(string(a.ID), string(a.User), string(a.Queue), a.State, a.FinalStatus, wording.Percent(a.Progress),
			countText(a.LiveContainers), wording.Span(a.SubmitTime, a.FinishTime), a.Name)
	}
}

// An outcomeView is an application in JSON, and one line in text.
type outcomeView struct{ appView }

func (o outcomeView) text(page *render.Page) {
	page.Line(string(o.ID) + " " + o.FinalStatus)
}

// A submittedView is an application that the cluster has just accepted.
type submittedView struct {
	ID ids.App `json:"id"`
}

func (s submittedView) text(page *render.Page) { page.Line(string(s.ID)) }

type explanationView struct {
	ID      ids.App    `json:"id"`
	Summary string     `json:"summary"`
	Waits   []waitView `json:"waits"`
}

type waitView struct {
	Ask   ids.Ask `json:"askId"`
	AM    bool    `json:"am"`
	Count uint64  `json:"count"`
	sizeView
	// Code is stable, and Reason a sentence.
	Code    string            `json:"code"`
	Reason  string            `json:"reason"`
	Setting string            `json:"setting,omitempty"`
	Nodes   map[string]uint32 `json:"nodes,omitempty"`
}

func viewWait(w *plyardv1.Wait) waitView {
	return waitView{ids.Ask(w.GetAskId()), w.GetAskId() == "", w.GetCount(), viewSize(w.GetResources()), w.GetReason(), w.GetMessage(), w.GetSetting(), w.GetNodes()}
}

func (e explanationView) text(page *render.Page) {
	page.Line(e.Summary)
	if len(e.Waits) == 0 {
		return
	}
	page.Line("")
	page.Row("ASK", "COUNT", "SIZE", "CODE", "REASON")
	for _, w := range e.Waits {
		ask := string(w.Ask)
		if w.AM {
			ask = wording.Master
		}
		page.Row(ask, countText(w.Count), w.describe(), w.Code, w.Reason)
	}
}

type historyView struct {
	ID     ids.App     `json:"id"`
	Events []eventView `json:"events"`
}

type eventView struct {
	Time      time.Time     `json:"time,omitzero"`
	Kind      string        `json:"kind"`
	Message   string        `json:"message"`
	Attempt   ids.Attempt   `json:"attemptId,omitempty"`
	Container ids.Container `json:"containerId,omitempty"`
}

func viewEvent(e *plyardv1.HistoryEntry) eventView {
	return eventView{wording.TimeOf(e.GetTime()), e.GetKind(), e.GetMessage(), ids.Attempt(e.GetAttemptId()), ids.Container(e.GetContainerId())}
}

func (h historyView) text(page *render.Page) {
	page.Row("TIME", "EVENT", "ATTEMPT", "MESSAGE")
	for _, e := range h.Events {
		attempt := ""
		if e.Attempt != "" {
			attempt = countText(e.Attempt.Number())
		}
		page.Row(wording.Time(e.Time), e.Kind, attempt, e.Message)
	}
}
