// Package presence is what a leader knows and the log does not: who is in touch, and what they last
// measured. It lasts for one term, and the next leader learns it all again within a heartbeat.
// It is not API.
package presence

import (
	"maps"
	"sync"
	"time"

	"github.com/plyard/plyard/fsm"
	"github.com/plyard/plyard/rpc/ids"
	pb "github.com/plyard/plyard/rpc/plyardv1"
)

// A Book holds one term's notes. It is safe for concurrent use.
type Book struct {
	mu       sync.Mutex
	nodes    map[ids.Node]*node
	masters  map[ids.Attempt]master
	suspects map[ids.Node]bool
	warning  string
	pace     time.Duration
	measured measure // the sum over the nodes' sessions

	changed   chan struct{}
	turns     []ids.Node // the latest whose readiness has changed
	forgotten uint64     // how many came before those
}

type master struct {
	signs    uint64
	progress *float64
}

// New returns an empty book.
func New() *Book {
	return &Book{nodes: map[ids.Node]*node{}, masters: map[ids.Attempt]master{}, pace: pb.UsualPace, changed: make(chan struct{}, 1)}
}

// HearMaster notes a sign of life from a master. progress may be nil.
func (b *Book) HearMaster(attempt ids.Attempt, progress *float64) {
	b.mu.Lock()
	defer b.mu.Unlock()
	m := b.masters[attempt]
	m.signs++
	if progress != nil {
		m.progress = progress
	}
	b.masters[attempt] = m
}

// FromMaster counts a master's signs of life.
func (b *Book) FromMaster(attempt ids.Attempt) uint64 {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.masters[attempt].signs
}

// Progress returns how far a master last said that it is, or nil.
func (b *Book) Progress(attempt ids.Attempt) *float64 {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.masters[attempt].progress
}

// Forget drops the notes on attempts that have ended and nodes that were removed.
func (b *Book) Forget(state *fsm.State) {
	b.mu.Lock()
	defer b.mu.Unlock()
	maps.DeleteFunc(b.masters, func(attempt ids.Attempt, _ master) bool {
		_, err := state.LiveAttempt(attempt)
		return err != nil
	})
	maps.DeleteFunc(b.nodes, func(name ids.Node, n *node) bool { return n.session == nil && state.Node(name) == nil })
}

// Warn records what an operator should know about liveness. An empty warning withdraws it.
func (b *Book) Warn(warning string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.warning = warning
}

// Warning returns what Warn last recorded.
func (b *Book) Warning() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.warning
}

// SetPace records how often nodes and masters are to send heartbeats.
func (b *Book) SetPace(every time.Duration) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.pace = every
}

// Pace returns what SetPace last recorded.
func (b *Book) Pace() time.Duration {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.pace
}
