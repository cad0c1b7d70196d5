package history

import (
	"sync"
	"time"

	"github.com/plyard/plyard/rpc/ids"
)

// A Recorder lets many goroutines write one History.
type Recorder struct {
	began   time.Time
	mu      sync.Mutex
	history History
}

// NewRecorder begins a history now.
func NewRecorder() *Recorder {
	now := time.Now()
	return &Recorder{began: now, history: History{Began: now, Nodes: map[ids.Node]Room{}}}
}

// Now returns the time since the history began.
func (r *Recorder) Now() time.Duration { return time.Since(r.began) }

// Use has the history to itself while f runs.
func (r *Recorder) Use(f func(*History)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	f(&r.history)
}

// Close ends the history. Whoever writes to it must have returned.
func (r *Recorder) Close() *History {
	r.history.Length = r.Now()
	return &r.history
}
