//go:build system

package sharing_test

import (
	"context"
	"log"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"github.com/plyard/plyard/chaos/system/rig"
	"github.com/plyard/plyard/rpc/am"
	"github.com/plyard/plyard/rpc/ids"
	pb "github.com/plyard/plyard/rpc/plyardv1"
)

const gangMasterRole = "gang-master"

var oneGiB = &pb.Resources{MemoryMib: 1024, Vcores: 1}

// A gangMaster runs some servers, and once a file is there a gang that makes them eight in all.
type gangMaster struct {
	app              *am.App
	servers, workers *am.Table
}

func (m *gangMaster) Command(c am.Container) *pb.Command {
	if c.Ask == "servers" {
		return m.servers.Command(c)
	}
	return m.workers.Command(c)
}

func (m *gangMaster) Handle(event *pb.Event) {
	if m.servers.Handle(event); m.workers == nil {
		return
	}
	if m.workers.Handle(event); m.workers.Done() {
		m.app.Finish(m.workers.Outcome())
	}
}

func (m *gangMaster) table(ask string, count int, argv ...string) *am.Table {
	return rig.Must(am.NewTable(m.app, am.Tasks{
		Ask: &pb.Ask{Id: ask, Resources: oneGiB, Gang: true}, Count: count, Prefix: ask,
		Command: func(int) *pb.Command { return &pb.Command{Argv: argv} },
	}))
}

func (m *gangMaster) await(gate string, workers int) {
	if _, err := os.Stat(gate); err != nil {
		m.app.After(20*time.Millisecond, func() { m.await(gate, workers) })
		return
	}
	m.workers = m.table("workers", workers, "true")
}

func runGangMaster(gate string, servers int) {
	err := am.Run(context.Background(), rig.Must(am.FromEnv()), func(app *am.App) (am.Handler, error) {
		m := &gangMaster{app: app}
		m.servers = m.table("servers", servers, "sleep", "600")
		m.await(gate, 8-servers)
		return m, nil
	})
	if err != nil {
		log.Fatal(err)
	}
}

// endStandoff runs two masters on 9 GiB, of which each wants all that it leaves. Preemption is off.
func (c *cluster) endStandoff(servers int) {
	c.apply("queues.yaml", "{preemption: {enabled: false, wait-before-kill: 1s}, deadlock-timeout: 2s}")
	gate := filepath.Join(c.t.TempDir(), "gate")
	master := &pb.Submission_Command{Command: &pb.Command{Argv: []string{rig.Must(os.Executable()), gangMasterRole, gate, strconv.Itoa(servers)}}}
	var apps []ids.App
	report := func(id ids.App) *pb.Application { return rig.Must(c.Admin.App(c.t.Context(), id)) }
	for range 2 {
		id := rig.Must(c.Admin.Submit(c.t.Context(), &pb.Submission{MasterResources: oneGiB, Master: master}))
		rig.Eventually(c.t, "its master and servers are placed", func() bool { return report(id).GetLiveContainers() == uint64(1+servers) })
		apps = append(apps, id)
	}
	rig.OK(c.t, os.WriteFile(gate, nil, 0o600))
	c.failOver()
	var attempts []int
	for _, id := range apps {
		rig.Eventually(c.t, string(id)+" succeeds", func() bool { return report(id).GetFinalStatus() == pb.FinalStatus_FINAL_STATUS_SUCCEEDED })
		attempts = append(attempts, len(report(id).GetAttempts()))
	}
	if slices.Sort(attempts); !slices.Equal(attempts, []int{1, 2}) {
		c.t.Errorf("the applications had %v attempts, want one master to have made way once", attempts)
	}
}
