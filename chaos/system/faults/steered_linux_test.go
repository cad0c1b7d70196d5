//go:build system

package faults_test

import (
	"context"
	"sync"
	"sync/atomic"

	"github.com/plyard/plyard/chaos/system/rig"
	"github.com/plyard/plyard/rpc/am"
	"github.com/plyard/plyard/rpc/ids"
	pb "github.com/plyard/plyard/rpc/plyardv1"
	"github.com/plyard/plyard/rpc/resources"
)

// A steered master runs in the test's process, with one task, and does as the test says.
type steered struct {
	*am.Table
	c       cluster
	link    *am.Link
	resizes atomic.Int32
}

func (c cluster) steer() *steered {
	_, config := c.unmanaged()
	m, links := &steered{c: c}, make(chan *am.Link)
	var running sync.WaitGroup
	c.t.Cleanup(running.Wait)
	running.Go(func() {
		defer close(links)
		_ = am.Run(c.t.Context(), config, func(app *am.App) (_ am.Handler, err error) {
			app.Go(func(_ context.Context, link *am.Link) { links <- link })
			m.Table, err = am.NewTable(app, oneTask("sleep", "600"))
			return m, err
		})
	})
	if m.link = <-links; m.link == nil {
		c.t.Fatal("the master has ended")
	}
	return m
}

func (m *steered) Handle(event *pb.Event) {
	if m.Table.Handle(event); event.GetKind() == pb.EventKind_EVENT_KIND_RESIZED {
		m.resizes.Add(1)
	}
}

// task waits until the task runs.
func (m *steered) task() (id ids.Container) {
	rig.Eventually(m.c.t, "the task has a container", func() (granted bool) {
		rig.OK(m.c.t, m.link.Do(m.c.t.Context(), func() { id, granted = m.Container(0) }))
		return granted
	})
	m.c.awaitRunning(id)
	return id
}

func (m *steered) resize(id ids.Container, memoryMiB int64) <-chan error {
	done := make(chan error, 1)
	go func() { done <- m.link.Resize(m.c.t.Context(), id, resources.Resources{MemoryMiB: memoryMiB}) }()
	return done
}
