package cli

import (
	"strings"
	"time"

	"github.com/plyard/plyard/cmd/internal/cli/render"
	"github.com/plyard/plyard/rpc/ids"
	"github.com/plyard/plyard/rpc/plyardv1"
)

// masterLabel stands where a task's name would, for the container of a master.
const masterLabel = "master"

type containerView struct {
	ID    ids.Container `json:"id"`
	App   ids.App       `json:"appId"`
	Node  ids.Node      `json:"node"`
	State string        `json:"state"`
	AM    bool          `json:"am"`
	Task  string        `json:"task"`
	sizeView
	Usage       usageView   `json:"usage"`
	ResizingTo  *sizeView   `json:"resizingTo,omitempty"`
	ResizeError string      `json:"resizeError,omitempty"`
	StopCause   string      `json:"stopCause,omitempty"`
	Ending      *endingView `json:"ending,omitempty"`
	GrantTime   time.Time   `json:"grantTime,omitzero"`
	StartTime   time.Time   `json:"startTime,omitzero"`
	FinishTime  time.Time   `json:"finishTime,omitzero"`
}

type endingView struct {
	Cause    string `json:"cause"`
	ExitCode *int32 `json:"exitCode,omitempty"`
	Signal   int32  `json:"signal,omitempty"`
	Message  string `json:"message"`
	NeverRan bool   `json:"neverRan"`
}

func viewContainer(c *plyardv1.Container) containerView {
	id := ids.Container(c.GetId())
	view := containerView{
		ID:          id,
		App:         id.App(),
		Node:        ids.Node(c.GetNode()),
		State:       bareName(c.GetState(), "CONTAINER_STATE_"),
		AM:          c.GetMaster(),
		Task:        c.GetTask(),
		sizeView:    viewSize(c.GetResources()),
		Usage:       viewUsage(c.GetUsage()),
		ResizeError: c.GetResizeError(),
		GrantTime:   timeOf(c.GetGrantTime()),
		StartTime:   timeOf(c.GetStartTime()),
		FinishTime:  timeOf(c.GetFinishTime()),
	}
	if c.GetResizingTo() != nil {
		view.ResizingTo = new(viewSize(c.GetResizingTo()))
	}
	if c.GetStopCause() != plyardv1.Cause_CAUSE_UNSPECIFIED {
		view.StopCause = bareName(c.GetStopCause(), "CAUSE_")
	}
	if e := c.GetEnding(); e != nil {
		view.Ending = &endingView{bareName(e.GetCause(), "CAUSE_"), e.ExitCode, e.GetSignal(), e.GetMessage(), e.GetNeverRan()}
	}
	return view
}

func (c containerView) text(page *render.Page) {
	containerListView{[]containerView{c}}.text(page)
}

func (c containerView) endingText() string {
	e := c.Ending
	if e == nil {
		if c.StopCause != "" {
			return "stopping: " + c.StopCause
		}
		return ""
	}
	parts := []string{e.Cause}
	if e.ExitCode != nil {
		parts = append(parts, "exit code "+countText(*e.ExitCode))
	}
	if e.Signal != 0 {
		parts = append(parts, "signal "+countText(e.Signal))
	}
	if e.Message == "" {
		return strings.Join(parts, ", ")
	}
	return strings.Join(parts, ", ") + ": " + e.Message
}

type containerListView struct {
	Containers []containerView `json:"containers"`
}

func (l containerListView) text(page *render.Page) {
	page.Row("ID", "TASK", "NODE", "STATE", "SIZE", "CPU USED", "MEMORY USED", "ELAPSED", "ENDING")
	for _, c := range l.Containers {
		task := c.Task
		if c.AM {
			task = masterLabel
		}
		page.Row(string(c.ID), task, string(c.Node), c.State, c.describe(), coresText(c.Usage.CPUCores),
			mibText(c.Usage.MemoryMiB), spanText(c.StartTime, c.FinishTime), c.endingText())
	}
}
