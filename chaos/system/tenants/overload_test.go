//go:build system

package tenants_test

import (
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/plyard/plyard/chaos/local"
	"github.com/plyard/plyard/chaos/system/rig"
	"github.com/plyard/plyard/rpc/client"
	"github.com/plyard/plyard/rpc/ids"
	pb "github.com/plyard/plyard/rpc/plyardv1"
)

// It is not parallel, so that the only load is its own.
func TestAFloodOfSubmissionsIsPutOffAndCostsNoElectionAndNoNode(t *testing.T) {
	const submitters, leastEach, mostEach = 32, 4, 40
	// The flood lasts long enough for a node that it silenced to be lost.
	const nodeTimeout, leastFlood = 4 * time.Second, 6 * time.Second
	c := rig.Start(t, rig.With(local.Options{Nodes: 1}, local.Replicas, "node-timeout", nodeTimeout.String()))
	running := c.Job(1)
	accepted := map[string][]ids.App{running.App().GetName(): {running.ID()}}
	before := rig.Must(c.Admin.Status(t.Context()))

	var refusals atomic.Int64 // The client tells only of those that say when to try again.
	flooder := rig.Must(client.Open(c.ConfigPath(), client.WithOnPutOff(func(refusal error, _ time.Duration) {
		if strings.Contains(refusal.Error(), "too busy to accept an application: try again in ") {
			refusals.Add(1)
		}
	})))
	defer flooder.Close()
	// The leader takes two of this size at once.
	ballast := strings.Repeat("x", 100<<10)
	job := &pb.Submission_Shell{Shell: &pb.ShellJob{Argv: []string{"true", ballast, ballast}}}
	var flood errgroup.Group
	var mu sync.Mutex
	began := time.Now()
	for submitter := range submitters {
		flood.Go(func() error {
			for n := 0; n < leastEach || time.Since(began) < leastFlood || n < mostEach && refusals.Load() == 0; n++ {
				name := fmt.Sprint("flood-", submitter, "-", n)
				id, err := flooder.Submit(t.Context(), &pb.Submission{Name: name, Master: job})
				if err != nil {
					return err
				}
				mu.Lock()
				accepted[name] = []ids.App{id}
				mu.Unlock()
			}
			return nil
		})
	}
	rig.OK(t, flood.Wait())
	if t.Logf("%d accepted and %d refusals in %s", len(accepted)-1, refusals.Load(), time.Since(began)); refusals.Load() == 0 {
		t.Errorf("none of %d submissions was put off", len(accepted)-1)
	}
	running.SucceedsOnce()

	listed := map[string][]ids.App{}
	for _, app := range rig.Must(c.Admin.Apps(t.Context(), true)) {
		listed[app.GetName()] = append(listed[app.GetName()], ids.App(app.GetId()))
	}
	same(t, "the applications of each name", listed, accepted)
	same(t, "the term", rig.Must(c.Admin.Status(t.Context())).Term, before.Term)
	for _, event := range rig.Must(c.Admin.Events(t.Context(), time.Time{})) {
		if event.GetKind() == "NODE_LOST" {
			t.Errorf("got the event %v", event)
		}
	}
}
