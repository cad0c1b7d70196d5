package machine

import (
	"context"
	"maps"
	"slices"
	"sync"

	"github.com/plyard/plyard/fsm"
	"github.com/plyard/plyard/rpc/ids"
)

// A Watch wakes one goroutine when a part of the state may have changed. Changes that come while it
// is busy are merged, so a slow watcher holds nobody up. Open it before reading the state.
type Watch struct {
	// C has a value if there was a change since the last receive.
	C <-chan struct{}

	signal     chan struct{}
	topic      topic
	watches    *watches
	containers map[ids.Container]bool // changed and not yet taken; guarded by watches.mu
}

// A topic is what a watch is about. The zero topic is everything.
type topic struct {
	kind kind
	id   string // of the application, node or container
}

type kind int

const (
	ofApp kind = iota + 1
	ofAppsContainers
	ofMaster
	ofContainer
	ofNode
	ofFiles
	ofIdentities
	kinds
)

// WatchAll watches every change.
func (m *Machine) WatchAll() *Watch { return m.watches.open(topic{}) }

// WatchApp watches an application with its asks, events and containers.
func (m *Machine) WatchApp(app ids.App) *Watch { return m.watches.open(topic{ofApp, string(app)}) }

// WatchMaster watches only an application's events and its attempt.
func (m *Machine) WatchMaster(app ids.App) *Watch {
	return m.watches.open(topic{ofMaster, string(app)})
}

// WatchContainers is WatchApp, and also collects the containers that change, for TakeContainers.
func (m *Machine) WatchContainers(app ids.App) *Watch {
	return m.watches.open(topic{ofAppsContainers, string(app)})
}

// WatchContainer watches one container.
func (m *Machine) WatchContainer(id ids.Container) *Watch {
	return m.watches.open(topic{ofContainer, string(id)})
}

// WatchNode watches a node and its grants.
func (m *Machine) WatchNode(node ids.Node) *Watch { return m.watches.open(topic{ofNode, string(node)}) }

// WatchFiles watches the list of files that the store must hold.
func (m *Machine) WatchFiles() *Watch { return m.watches.open(topic{kind: ofFiles}) }

// WatchIdentities watches who holds a certificate, and who is revoked.
func (m *Machine) WatchIdentities() *Watch { return m.watches.open(topic{kind: ofIdentities}) }

// Wait returns after a change, or with ctx's error.
func (w *Watch) Wait(ctx context.Context) error {
	select {
	case <-w.C:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// TakeContainers returns the latest state and, oldest first, the containers that changed between
// the state that it last returned for w and this one.
func (m *Machine) TakeContainers(w *Watch) (*fsm.State, []ids.Container) {
	m.watches.mu.Lock()
	state, changed := m.State(), w.containers
	w.containers = map[ids.Container]bool{}
	m.watches.mu.Unlock()
	return state, slices.SortedFunc(maps.Keys(changed), ids.Container.Compare)
}

// Take returns the latest state, and whether w had a change pending. None up to that state is left in it.
func (m *Machine) Take(w *Watch) (_ *fsm.State, changed bool) {
	m.watches.mu.Lock()
	defer m.watches.mu.Unlock()
	select {
	case <-w.C:
		changed = true
	default:
	}
	return m.State(), changed
}

// Close ends the watch.
func (w *Watch) Close() {
	ws := w.watches
	ws.mu.Lock()
	defer ws.mu.Unlock()
	if i := slices.Index(ws.byTopic[w.topic], w); i >= 0 {
		ws.ofKind[w.topic.kind]--
		if ws.byTopic[w.topic] = slices.Delete(ws.byTopic[w.topic], i, i+1); len(ws.byTopic[w.topic]) == 0 {
			delete(ws.byTopic, w.topic)
		}
	}
}

type watches struct {
	mu      sync.Mutex
	byTopic map[topic][]*Watch
	ofKind  [kinds]int // how many are open
}

// of spares the search for a kind that nobody watches, as with most on a follower.
func (ws *watches) of(t topic) []*Watch {
	if ws.ofKind[t.kind] == 0 {
		return nil
	}
	return ws.byTopic[t]
}

func (ws *watches) open(t topic) *Watch {
	signal := make(chan struct{}, 1)
	w := &Watch{C: signal, signal: signal, topic: t, watches: ws}
	if t.kind == ofAppsContainers {
		w.containers = map[ids.Container]bool{}
	}
	ws.mu.Lock()
	defer ws.mu.Unlock()
	if ws.byTopic == nil {
		ws.byTopic = map[topic][]*Watch{}
	}
	ws.byTopic[t] = append(ws.byTopic[t], w)
	ws.ofKind[t.kind]++
	return w
}

// wake publishes under its lock, so that TakeContainers never sees a state without its changes.
func (ws *watches) wake(publish func(), changes fsm.Changes) {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	publish()
	for _, c := range changes.Containers {
		for _, w := range ws.of(topic{ofAppsContainers, string(c.App)}) {
			w.containers[c.ID] = true
		}
		ws.signal(topic{ofContainer, string(c.ID)})
	}
	for _, app := range slices.Compact(changes.Apps) {
		ws.signal(topic{ofApp, string(app)})
		ws.signal(topic{ofAppsContainers, string(app)})
	}
	for _, app := range changes.Masters {
		ws.signal(topic{ofMaster, string(app)})
	}
	for _, node := range changes.Nodes {
		ws.signal(topic{ofNode, string(node)})
	}
	if changes.Files {
		ws.signal(topic{kind: ofFiles})
	}
	if changes.Identities {
		ws.signal(topic{kind: ofIdentities})
	}
	ws.signal(topic{})
}

// wakeAll follows a snapshot, which does not say what has changed.
func (ws *watches) wakeAll(publish func(), state *fsm.State) {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	publish()
	for t, watching := range ws.byTopic {
		if t.kind == ofAppsContainers {
			for c := range state.Containers(ids.App(t.id)) {
				for _, w := range watching {
					w.containers[c.ID] = true
				}
			}
		}
		ws.signal(t)
	}
}

func (ws *watches) signal(t topic) {
	for _, w := range ws.of(t) {
		select {
		case w.signal <- struct{}{}:
		default:
		}
	}
}
