package service

import (
	"sync"
	"time"

	"github.com/plyard/plyard/fsm"
	"github.com/plyard/plyard/rm/scheduler"
	"github.com/plyard/plyard/rpc/ids"
	"github.com/plyard/plyard/rpc/resources"
)

// headrooms has a memo of its own, so that no client can hold up a heartbeat.
type headrooms struct {
	mu    sync.Mutex
	memo  scheduler.Memo
	state *fsm.State
	read  time.Time
}

// of may answer from an earlier state, up to an age. The memo must read all that has changed, and after a node
// has joined all applications, which a busy cluster cannot afford for every heartbeat.
func (h *headrooms) of(latest *fsm.State, app ids.App, age time.Duration) resources.Resources {
	h.mu.Lock()
	defer h.mu.Unlock()
	if time.Since(h.read) >= age || h.state.App(app) == nil {
		h.state, h.read = latest, time.Now()
	}
	return scheduler.Headroom(h.state, &h.memo, app)
}
