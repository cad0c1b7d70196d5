//go:build system

package ui_test

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"testing"
	"time"

	"google.golang.org/grpc"

	"github.com/plyard/plyard/chaos/bench/fleet"
	"github.com/plyard/plyard/chaos/local"
	"github.com/plyard/plyard/chaos/system/rig"
	"github.com/plyard/plyard/rpc/auth"
	"github.com/plyard/plyard/rpc/ids"
	"github.com/plyard/plyard/rpc/leader"
	pb "github.com/plyard/plyard/rpc/plyardv1"
)

// join returns once a node has registered.
func join(ctx context.Context, cc grpc.ClientConnInterface, name string) error {
	stream, err := pb.NewNodeServiceClient(cc).Connect(ctx)
	if err != nil {
		return err
	}
	_ = stream.Send(&pb.ConnectRequest{Hello: &pb.Hello{Info: &pb.NodeInfo{ // Recv says why it failed.
		Name: name, InstanceId: name, Host: name + ".invalid", Address: name + ".invalid:7320", Rack: "/rack-1",
		Capacity: &pb.Resources{MemoryMib: 64 << 10, Vcores: 16}, Enforcement: "none",
	}}})
	for {
		if reply, err := stream.Recv(); err != nil || reply.GetWhole() {
			return err
		}
	}
}

// populate starts a cluster with so many nodes and as many live applications, and names one of those.
// The nodes fall silent once they have joined, so that their heartbeats are not measured with the page.
func populate(b *testing.B, n int) (*rig.Cluster, ids.App) {
	c := rig.Start(b, rig.With(local.Options{Replicas: 1, NoNodes: true}, local.Replicas, "node-timeout", "1h", "master-timeout", "1h", "register-timeout", "1h"))
	replica := rig.Must(c.Process("rm-1")).GRPCAddress
	rig.OK(b, fleet.Each(b.Context(), n, func(ctx context.Context, i int) error {
		name := fmt.Sprintf("simulated-%05d", i+1)
		conn := leader.Dial(leader.Config{Addresses: []string{replica}, TLS: rig.Must(c.Issue(auth.Identity{Role: auth.RoleNM, Name: name})).ClientTLS(auth.RoleRM, "")})
		defer conn.Close()
		return conn.Do(ctx, func(ctx context.Context, cc grpc.ClientConnInterface) error { return join(ctx, cc, name) })
	}))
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
	waiting := func(c *rig.Cluster) string { return "apps/" + detach(c, "--", "true") }
	measure("app-that-waits", waiting(few), waiting(many))
}
