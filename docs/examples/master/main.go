// Command master is a complete ApplicationMaster. It runs its arguments as stages, one after the
// other: each is a shell command that runs as several tasks, and must succeed before the next begins.
//
//	master -tasks 4 'echo fetch part $PART' 'echo check part $PART'
//
// It may be killed at any moment, and its successor carries on with the same running tasks.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"strconv"

	"github.com/plyard/plyard/rpc/am"
	"github.com/plyard/plyard/rpc/plyardv1"
)

func main() {
	tasks := flag.Int("tasks", 2, "how many tasks each stage has")
	flag.Parse()
	config, err := am.FromEnv()
	if err != nil {
		log.Fatal(err)
	}
	config.Log = log.Default()
	err = am.Run(context.Background(), config, func(app *am.App) (am.Handler, error) {
		p := &pipeline{app: app, scripts: flag.Args(), tasks: *tasks}
		p.advance()
		return p, nil
	})
	if err != nil {
		log.Fatal(err)
	}
}

type pipeline struct {
	app     *am.App
	scripts []string
	tasks   int
	stages  []*am.Table // those that have begun
}

// advance begins a stage whenever the one before it has succeeded. A table remembers its tasks, so
// in a successor this passes over the finished stages and stops at the one that is running.
func (p *pipeline) advance() {
	for {
		n := len(p.stages)
		if n > 0 {
			stage := p.stages[n-1]
			p.app.Progress((float64(n-1) + stage.Progress()) / float64(len(p.scripts)))
			if stage.Counts().Failed > 0 {
				p.app.Finish(stage.Outcome())
				return
			}
			if !stage.Done() {
				return
			}
		}
		if n == len(p.scripts) {
			p.app.Finish(&plyardv1.FinishRequest{FinalStatus: plyardv1.FinalStatus_FINAL_STATUS_SUCCEEDED})
			return
		}
		stage, err := am.NewTable(p.app, p.describe(n))
		if err != nil {
			p.app.Finish(&plyardv1.FinishRequest{FinalStatus: plyardv1.FinalStatus_FINAL_STATUS_FAILED, Diagnostics: err.Error()})
			return
		}
		p.stages = append(p.stages, stage)
	}
}

func (p *pipeline) describe(stage int) am.Tasks {
	name := fmt.Sprintf("stage%d", stage+1)
	return am.Tasks{
		Ask:     &plyardv1.Ask{Id: name, Resources: &plyardv1.Resources{MemoryMib: 128, Vcores: 1}},
		Prefix:  name + "-",
		Count:   p.tasks,
		Retries: 1,
		Command: func(task int) *plyardv1.Command {
			return &plyardv1.Command{Argv: []string{"sh", "-c", p.scripts[stage]}, Env: map[string]string{"PART": strconv.Itoa(task)}}
		},
	}
}

// Handle offers the event to every stage, since a spare container may reach one that has finished.
func (p *pipeline) Handle(event *plyardv1.Event) {
	for _, stage := range p.stages {
		if result, ended := stage.Handle(event); ended {
			log.Print(result.Story)
		}
	}
	p.advance()
}

// Command needs only the latest stage: the earlier ones have nothing left to start.
func (p *pipeline) Command(c am.Container) *plyardv1.Command {
	return p.stages[len(p.stages)-1].Command(c)
}
