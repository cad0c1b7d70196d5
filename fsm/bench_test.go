package fsm_test

import (
	"fmt"
	"testing"

	"github.com/plyard/plyard/fsm/fsmtest"
	"github.com/plyard/plyard/fsm/statev1"
	"github.com/plyard/plyard/rpc/ids"
	pb "github.com/plyard/plyard/rpc/plyardv1"
)

// BenchmarkGrants applies one entry that gives 1,000 applications four containers each, in turns, on 500 nodes.
func BenchmarkGrants(b *testing.B) {
	c, grant := fsmtest.New(b), &statev1.Grant{}
	node := func(i int) ids.Node { return ids.Node(fmt.Sprint("node-", i%500)) }
	for i := range 500 {
		c.AddNode(node(i), fsmtest.MiB(1000))
	}
	var apps []ids.App
	for i := range 1000 {
		apps = append(apps, c.Run(&pb.Submission{}, node(i)))
		c.Commit(apps[i], &pb.Ask{Id: "tasks", Resources: fsmtest.MiB(1).Proto(), Count: 10})
	}
	for i := range 4 * len(apps) {
		grant.Placements = append(grant.Placements, &statev1.Placement{App: string(apps[i%len(apps)]), Ask: "tasks", Node: string(node(i / 3))})
	}
	for b.Loop() {
		next := *c
		next.State, next.Log = c.Clone(), nil
		next.Grant(grant.GetPlacements()...)
	}
	b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*len(grant.GetPlacements())), "ns/grant")
}
