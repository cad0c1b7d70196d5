//go:build system

package faults_test

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"testing"

	"google.golang.org/grpc/codes"
	grpcstatus "google.golang.org/grpc/status"

	"github.com/plyard/plyard/chaos/local"
	"github.com/plyard/plyard/chaos/system/rig"
	"github.com/plyard/plyard/rpc/auth"
	"github.com/plyard/plyard/rpc/ids"
	"github.com/plyard/plyard/rpc/leader"
	"github.com/plyard/plyard/rpc/limits"
	pb "github.com/plyard/plyard/rpc/plyardv1"
)

// A bareMaster has registered, and speaks the protocol with none of the manners of package am.
type bareMaster struct {
	pb.MasterServiceClient
	c        cluster
	app      ids.App
	revision uint64
}

func (c cluster) bareMaster() *bareMaster {
	id, config := c.unmanaged()
	conn := leader.Dial(leader.Config{Addresses: config.Replicas, TLS: rig.Must(auth.AnonymousTLS(config.CACert, auth.RoleRM, "")), Token: config.Token})
	c.t.Cleanup(func() { conn.Close() })
	m := &bareMaster{MasterServiceClient: pb.NewMasterServiceClient(conn), c: c, app: id}
	stream, err := m.Register(c.t.Context(), &pb.RegisterRequest{})
	for err == nil {
		_, err = stream.Recv()
	}
	if !errors.Is(err, io.EOF) {
		c.t.Fatal(err)
	}
	return m
}

func (m *bareMaster) commit(request *pb.CommitRequest) error {
	request.RequestId, request.Revision = rand.Text(), m.revision+1
	_, err := m.Commit(m.c.t.Context(), request)
	if err == nil {
		m.revision++
	}
	return err
}

func TestAMasterThatFloodsAsksHurtsNobodyElse(t *testing.T) {
	c := start(t, local.Options{Nodes: 2})
	bystander, m := c.jobOn("node-2", 1), c.bareMaster()

	// Each would fit node-1 if the bystander's master were not there, so all of them stay open.
	asks := func(from, count int) (asks []*pb.Ask) {
		for i := range count {
			asks = append(asks, &pb.Ask{Id: fmt.Sprint("ask-", from+i), Count: 100, Resources: &pb.Resources{MemoryMib: 7000 + int64(i), Vcores: 1}})
		}
		return asks
	}
	for from := 0; from < limits.Asks; from += 1000 {
		rig.OK(t, m.commit(&pb.CommitRequest{Asks: asks(from, 1000)}))
	}
	err := m.commit(&pb.CommitRequest{Asks: asks(limits.Asks, 1)})
	if grpcstatus.Code(err) != codes.ResourceExhausted {
		t.Fatalf("an ask past the limit gave %v", err)
	}
	says(t, err.Error(), "past the limit")

	// It goes on until it is killed.
	stopped := make(chan error, 1)
	go func() {
		var err error
		for err == nil {
			err = m.commit(&pb.CommitRequest{Asks: asks(0, 100)})
		}
		stopped <- err
	}()
	c.runsAJob()
	c.Plyard("app", "kill", string(m.app)).Succeeds()
	if err := <-stopped; grpcstatus.Code(err) != codes.Aborted {
		t.Errorf("the flood ended with %v", err)
	}
	bystander.SucceedsOnce()
}

func TestAMasterThatNeverAcknowledgesHurtsNobodyElse(t *testing.T) {
	c := start(t, rig.With(local.Options{Nodes: 2}, "node-2", "resource", fmt.Sprint("seat=", 2*limits.Events), "memory", "256GiB"))
	m := c.bareMaster()
	seat := &pb.Resources{MemoryMib: 16, Named: map[string]int64{"seat": 1}}
	rig.OK(t, m.commit(&pb.CommitRequest{Asks: []*pb.Ask{{Id: "seats", Count: limits.Events + 5, Resources: seat}}}))
	waiting := func() uint64 { return rig.Must(c.Admin.App(t.Context(), m.app)).GetPendingContainers() }
	rig.Eventually(t, "its grants pause", func() bool { return waiting() <= 5 })

	c.runsAJob("--resource", "seat=1")
	c.tells("app explain "+string(m.app), "unacknowledged")
	if waiting() != 5 {
		t.Fatalf("it waits for %d containers, want the 5 past the limit on events", waiting())
	}
	rig.OK(t, m.commit(&pb.CommitRequest{Acknowledge: 5}))
	rig.Eventually(t, "its grants resume", func() bool { return waiting() == 0 })

	c.Plyard("app", "kill", string(m.app)).Succeeds()
	rig.Eventually(t, "all that it held is free", func() bool { return c.node("node-2").GetLiveContainers() == 0 })
}
