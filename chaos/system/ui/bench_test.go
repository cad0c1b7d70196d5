//go:build system

package ui_test

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/plyard/plyard/chaos/bench/fleet"
	"github.com/plyard/plyard/chaos/local"
	"github.com/plyard/plyard/chaos/system/rig"
	"github.com/plyard/plyard/rpc/auth"
	"github.com/plyard/plyard/rpc/ids"
	pb "github.com/plyard/plyard/rpc/plyardv1"
)

// populate starts a cluster with so many nodes and as many live applications, and names one of those.
// One more holds a container on each node, and leaves no room.
func populate(b *testing.B, n int) (*rig.Cluster, ids.App) {
	c := rig.Start(b, rig.With(local.Options{Replicas: 1, NoNodes: true}, local.Replicas, "node-timeout", "1h", "master-timeout", "1h", "register-timeout", "1h"))
	members, _, err := fleet.New(b.Context(), fleet.Config{
		Replicas: []string{rig.Must(c.Process("rm-1")).GRPCAddress}, Admin: rig.Must(auth.Load(c.AdminDir())), Issue: c.Issue, Conduct: fleet.Run,
	})
	rig.OK(b, err)
	b.Cleanup(members.Close)
	capacity := &pb.Resources{MemoryMib: 64 << 10, Vcores: 16}
	rig.OK(b, members.AddNodes(b.Context(), n, capacity))
	hog := rig.Must(members.AddMaster(b.Context(), "default"))
	rig.OK(b, hog.Ask(b.Context(), 1, n, capacity))
	rig.OK(b, hog.Await(b.Context(), fleet.Tally{Granted: n}))
	apps := make([]ids.App, n)
	rig.OK(b, fleet.Each(b.Context(), n, func(ctx context.Context, i int) (err error) {
		apps[i], err = c.Admin.Submit(ctx, &pb.Submission{Name: fmt.Sprint("job-", i), Master: &pb.Submission_Unmanaged{Unmanaged: &pb.UnmanagedMaster{}}})
		return err
	}))
	return c, apps[0]
}

// BenchmarkPages fetches each page from a cluster of 1,000 and from one of 10,000, in turns, and
// reports the ratio of the median times.
func BenchmarkPages(b *testing.B) {
	few, smallApp := populate(b, 1_000)
	many, largeApp := populate(b, 10_000)
	small, large := serve(b, few.ConfigPath()), serve(b, many.ConfigPath())
	measure := func(name, smallPath, largePath string) {
		b.Run(name, func(b *testing.B) {
			fetch := func(s site, path string) float64 {
				began := time.Now()
				if status, body := s.get(path); status != http.StatusOK {
					b.Fatal(status, body)
				}
				return time.Since(began).Seconds() * 1000
			}
			var onSmall, onLarge []float64
			for b.Loop() {
				onSmall, onLarge = append(onSmall, fetch(small, smallPath)), append(onLarge, fetch(large, largePath))
			}
			median := func(times []float64) float64 { return slices.Sorted(slices.Values(times))[len(times)/2] }
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(median(onLarge), "ms")
			b.ReportMetric(median(onLarge)/median(onSmall), "ratio")
		})
	}
	for _, page := range [][2]string{
		{"overview", ""}, {"queues", "queues"}, {"apps", "apps"}, {"apps-page-20", "apps?page=20"}, {"apps-search", "apps?q=job"},
		{"apps-no-match", "apps?q=nothing"}, {"nodes", "nodes"}, {"nodes-search", "nodes?q=simulated"}, {"node", "nodes/simulated-00001"},
	} {
		measure(page[0], page[1], page[1])
	}
	measure("app", "apps/"+string(smallApp), "apps/"+string(largeApp))
	waiting := func(c *rig.Cluster, s site) string {
		path := "apps/" + detach(c, "--", "true")
		if _, body := s.get(path); !strings.Contains(body, "too little memory free") {
			b.Fatal(body)
		}
		return path
	}
	measure("app-that-waits", waiting(few, small), waiting(many, large))
}
