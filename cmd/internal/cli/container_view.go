package cli

import (
	"time"

	"github.com/plyard/plyard/cmd/internal/cli/render"
	"github.com/plyard/plyard/cmd/internal/wording"
	"github.com/plyard/plyard/rpc/ids"
	"github.com/plyard/plyard/rpc/plyardv1"
)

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

	ending string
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
		State:       wording.Name(c.GetState()),
		AM:          c.GetMaster(),
		Task:        c.GetTask(),
		sizeView:    viewSize(c.GetResources()),
		Usage:       viewUsage(c.GetUsage()),
		ResizeError: c.GetResizeError(),
		GrantTime:   wording.TimeOf(c.GetGrantTime()),
		StartTime:   wording.TimeOf(c.GetStartTime()),
		FinishTime:  wording.TimeOf(c.GetFinishTime()),
		ending:      wording.Ending(c),
	}
	if c.GetResizingTo() != nil {
		view.ResizingTo = new(viewSize(c.GetResizingTo()))
	}
	if c.GetStopCause() != plyardv1.Cause_CAUSE_UNSPECIFIED {
		view.StopCause = wording.Name(c.GetStopCause())
	}
	if e := c.GetEnding(); e != nil {
		view.Ending = &endingView{wording.Name(e.GetCause()), e.ExitCode, e.GetSignal(), e.GetMessage(), e.GetNeverRan()}
	}
	return view
}

func (c containerView) text(page *render.Page) {
	containerListView{[]containerView{c}}.text(page)
}

type containerListView struct {
	Containers []containerView `json:"containers"`
}

func (l containerListView) text(page *render.Page) {
	page.Row("ID", "TASK", "NODE", "STATE", "SIZE", "CPU USED", "MEMORY USED", "ELAPSED", "ENDING")
	for _, c := range l.Containers {
		task := c.Task
		if c.AM {
			task = wording.Master
		}
		page.Row(string(c.ID), task, string(c.Node), c.State, c.describe(), wording.Cores(c.Usage.CPUCores),
			mibText(c.Usage.MemoryMiB), wording.Span(c.StartTime, c.FinishTime), c.ending)
	}
}
