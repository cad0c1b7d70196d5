package fsm_test

import (
	"flag"
	"fmt"
	"slices"
	"testing"
)

var seeds = flag.Uint64("seeds", 20, "how many random histories to try")

// Each step is held to the invariants, to a replica that has just restarted and, if it is refused,
// to changing nothing: see cluster.apply.
func TestNoHistoryBreaksTheState(t *testing.T) {
	for seed := range *seeds {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			f := newFuzzer(t, seed)
			for range 200 {
				version, clock := f.Version(), f.Now().Clock
				_ = f.apply(f.next()) // Either answer is right.
				want(t, "whether the version or the clock went back", f.Version() < version || f.Now().Clock < clock, false)
				f.viewEverything()
			}
		})
	}
}

// viewEverything follows every reference that the services do.
func (c *cluster) viewEverything() {
	for node := range c.Nodes() {
		marshal(c.t, c.NodeView(node))
	}
	for app := range c.Apps() {
		view, live := c.AppView(app), uint64(0)
		for container := range c.Containers(app.ID) {
			if c.ContainerView(container).GetEnding() == nil {
				live++
			}
		}
		if events := uint64(len(slices.Collect(c.Events(app, 0)))); live != view.GetLiveContainers() || events != app.LastEvent-app.Acknowledged {
			c.t.Fatalf("%v lists %d live containers and %d events", view, live, events)
		}
	}
}
