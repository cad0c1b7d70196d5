package am_test

import (
	"context"
	"fmt"
	"strconv"

	"github.com/plyard/plyard/rpc/am"
	"github.com/plyard/plyard/rpc/ids"
	"github.com/plyard/plyard/rpc/plyardv1"
)

// exampleConfig stands in for am.FromEnv, with a cluster on which every task succeeds.
func exampleConfig() (config am.Config, stop func()) {
	c := newCluster()
	c.with(func() { c.autoExit = true })
	return c.config(), c.stop
}

type renderer struct {
	*am.Table
	app *am.App
}

func (r renderer) Handle(event *plyardv1.Event) {
	if r.Table.Handle(event); r.Done() {
		fmt.Println(r.Counts().Succeeded, "frames are rendered")
		r.app.Finish(r.Outcome())
	}
}

// A master that runs one group of tasks.
func ExampleTable() {
	config, stop := exampleConfig()
	defer stop()

	err := am.Run(context.Background(), config, func(app *am.App) (am.Handler, error) {
		table, err := am.NewTable(app, am.Tasks{
			Ask:     &plyardv1.Ask{Id: "frames", Resources: &plyardv1.Resources{MemoryMib: 512, Vcores: 1}},
			Count:   24,
			Retries: 2,
			Command: func(frame int) *plyardv1.Command {
				return &plyardv1.Command{Argv: []string{"render", "--frame", strconv.Itoa(frame)}}
			},
		})
		return renderer{table, app}, err
	})
	if err != nil {
		fmt.Println(err)
	}
	// Output: 24 frames are rendered
}

type greeter struct{ app *am.App }

func (g greeter) Handle(event *plyardv1.Event) {
	switch c := event.GetContainer(); event.GetKind() {
	case plyardv1.EventKind_EVENT_KIND_GRANTED:
		g.app.Assign(ids.Container(c.GetId()), "hello")
	case plyardv1.EventKind_EVENT_KIND_ENDED:
		fmt.Println(c.GetTask(), c.GetEnding().Describe())
		g.app.Finish(&plyardv1.FinishRequest{FinalStatus: plyardv1.FinalStatus_FINAL_STATUS_SUCCEEDED})
	default:
	}
}

func (greeter) Command(c am.Container) *plyardv1.Command {
	return &plyardv1.Command{Argv: []string{"echo", c.Task}}
}

// A master with no table. Its checkpoint keeps a successor from asking for a second container.
func ExampleRun() {
	config, stop := exampleConfig()
	defer stop()

	err := am.Run(context.Background(), config, func(app *am.App) (am.Handler, error) {
		if _, asked := app.Get("asked"); !asked {
			app.Want(1, &plyardv1.Ask{Id: "greeting", Resources: &plyardv1.Resources{MemoryMib: 64}})
			app.Put("asked", nil)
		}
		return greeter{app}, nil
	})
	if err != nil {
		fmt.Println(err)
	}
	// Output: hello exited with status 0
}
