// Command stopper is a master that runs three copies of its arguments, and stops task 1 on SIGUSR1.
package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"os/signal"
	"syscall"

	"github.com/plyard/plyard/rpc/am"
	"github.com/plyard/plyard/rpc/plyardv1"
)

func main() {
	asked := make(chan os.Signal, 1)
	signal.Notify(asked, syscall.SIGUSR1)
	config, err := am.FromEnv()
	if err != nil {
		log.Fatal(err)
	}
	err = am.Run(context.Background(), config, func(app *am.App) (am.Handler, error) {
		table, err := am.NewTable(app, am.Tasks{
			Ask:   &plyardv1.Ask{Id: "tasks", Resources: &plyardv1.Resources{MemoryMib: 64, Vcores: 1}},
			Count: 3,
			Command: func(task int) *plyardv1.Command {
				return &plyardv1.Command{Argv: os.Args[1:], Env: map[string]string{"TASK": fmt.Sprint(task)}}
			},
		})
		app.Go(func(ctx context.Context, link *am.Link) {
			select {
			case <-asked:
				if err := link.Do(ctx, func() { table.Stop(1) }); err != nil {
					log.Print(err)
				}
			case <-ctx.Done():
			}
		})
		return stopper{table, app}, err
	})
	if err != nil {
		log.Fatal(err)
	}
}

type stopper struct {
	*am.Table
	app *am.App
}

func (s stopper) Handle(event *plyardv1.Event) {
	if _, ended := s.Table.Handle(event); ended && s.Done() {
		fmt.Printf("%+v\n", s.Counts())
		s.app.Finish(s.Outcome())
	}
}
