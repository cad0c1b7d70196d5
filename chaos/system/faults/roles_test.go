//go:build system

package faults_test

import (
	"context"
	"encoding/json"
	"fmt"
	"log"
	"os"
	"strings"
	"time"

	"github.com/plyard/plyard/chaos/system/rig"
	"github.com/plyard/plyard/rpc/am"
	"github.com/plyard/plyard/rpc/ids"
	pb "github.com/plyard/plyard/rpc/plyardv1"
)

// role returns, as a description's list, the command with which this binary plays a user's program.
func role(name string, args ...string) string {
	return string(rig.Must(json.Marshal(append([]string{self(), "play", name}, args...))))
}

func self() string { return rig.Must(os.Executable()) }

func play(name string, args []string) {
	switch name {
	case "master":
		runMaster(args)
	case "seeker":
		printMasters()
	default:
		log.Fatalf("there is no role %q", name)
	}
}

// runMaster runs one task, and has an address that holds its own pid.
func runMaster(argv []string) {
	config := rig.Must(am.FromEnv())
	config.Address = fmt.Sprintf("pid-%d.invalid:80", os.Getpid())
	err := am.Run(context.Background(), config, func(app *am.App) (am.Handler, error) {
		table, err := am.NewTable(app, oneTask(argv...))
		return tableMaster{table, app}, err
	})
	if err != nil {
		log.Fatal(err)
	}
}

type tableMaster struct {
	*am.Table
	app *am.App
}

func (m tableMaster) Handle(event *pb.Event) {
	if m.Table.Handle(event); m.Done() {
		m.app.Finish(m.Outcome())
	}
}

func oneTask(argv ...string) am.Tasks {
	return am.Tasks{
		Ask:     &pb.Ask{Id: "tasks", Resources: &pb.Resources{MemoryMib: 64, Vcores: 1}},
		Count:   1,
		Command: func(int) *pb.Command { return &pb.Command{Argv: argv} },
	}
}

// printMasters is a task that prints its master's address, and ends when it has seen a second one.
func printMasters() {
	first := rig.Must(am.FindMaster(context.Background()))
	fmt.Println(first)
	for ; ; time.Sleep(50 * time.Millisecond) {
		if address := rig.Must(am.FindMaster(context.Background())); address != first {
			fmt.Println(address)
			return
		}
	}
}

// unmanaged submits an application whose master the test itself will be.
func (c cluster) unmanaged() (ids.App, am.Config) {
	submission := &pb.Submission{Name: "unmanaged", Master: &pb.Submission_Unmanaged{Unmanaged: &pb.UnmanagedMaster{}}}
	id, env := rig.Must(c.Admin.Submit(c.t.Context(), submission)), map[string]string{}
	for _, variable := range rig.Must(c.Admin.MasterEnv(c.t.Context(), id)) {
		name, value, _ := strings.Cut(variable, "=")
		env[name] = value
	}
	return id, am.Config{Replicas: strings.Split(env[pb.EnvRMAddresses], ","), CACert: []byte(env[pb.EnvCACert]), Token: env[pb.EnvMasterToken]}
}
