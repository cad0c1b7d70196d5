//go:build system

package sharing_test

import (
	"context"
	"log"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/plyard/plyard/chaos/system/rig"
	"github.com/plyard/plyard/rpc/am"
	"github.com/plyard/plyard/rpc/ids"
	pb "github.com/plyard/plyard/rpc/plyardv1"
)

const gangMasterRole = "gang-master"

var oneGiB = &pb.Resources{MemoryMib: 1024, Vcores: 1}

type gangMaster struct {
	*am.Table
	app *am.App
}

func (m gangMaster) Handle(event *pb.Event) {
	if m.Table.Handle(event); m.Done() {
		m.app.Finish(m.Outcome())
	}
}

// runGangMaster asks for a gang of eight, once a file is there.
func runGangMaster(gate string) {
	for _, err := os.Stat(gate); err != nil; _, err = os.Stat(gate) {
		time.Sleep(20 * time.Millisecond)
	}
	err := am.Run(context.Background(), rig.Must(am.FromEnv()), func(app *am.App) (am.Handler, error) {
		table, err := am.NewTable(app, am.Tasks{
			Ask: &pb.Ask{Id: "gang", Resources: oneGiB, Gang: true}, Count: 8,
			Command: func(int) *pb.Command { return &pb.Command{Argv: []string{"true"}} },
		})
		return gangMaster{table, app}, err
	})
	if err != nil {
		log.Fatal(err)
	}
}

// endStandoff runs two masters on 9 GiB, of which each wants all that it leaves. Preemption is off.
func (c *cluster) endStandoff() {
	c.apply("queues.yaml", "preemption: {enabled: false, wait-before-kill: 1s}")
	gate := filepath.Join(c.t.TempDir(), "gate")
	master := &pb.Submission_Command{Command: &pb.Command{Argv: []string{rig.Must(os.Executable()), gangMasterRole, gate}}}
	var apps []ids.App
	report := func(id ids.App) *pb.Application { return rig.Must(c.Admin.App(c.t.Context(), id)) }
	for range 2 {
		id := rig.Must(c.Admin.Submit(c.t.Context(), &pb.Submission{MasterResources: oneGiB, Master: master}))
		rig.Eventually(c.t, "its master is placed", func() bool { return report(id).GetLiveContainers() == 1 })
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
