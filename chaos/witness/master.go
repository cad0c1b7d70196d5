package witness

import (
	"context"
	"log"
	"strconv"
	"time"

	"github.com/plyard/plyard/rpc/am"
	"github.com/plyard/plyard/rpc/plyardv1"
)

// TickEvery is how often a master commits, so that two which both act are soon caught at it, and so
// that its notes show when the cluster could not commit.
const TickEvery = 200 * time.Millisecond

// Size is that of a witness's container.
func Size() *plyardv1.Resources { return &plyardv1.Resources{MemoryMib: 128, Vcores: 1} }

func (s Script) master(ctx context.Context) error {
	config, err := am.FromEnv()
	if err != nil {
		return err
	}
	config.Log = log.Default()
	return am.Run(ctx, config, s.begin)
}

// A canary is the master of a job whose tasks are witnesses too.
type canary struct {
	*am.Table
	script Script
	app    *am.App
}

func (s Script) begin(app *am.App) (am.Handler, error) {
	var files []string
	for _, file := range app.Submission().GetFiles() {
		files = append(files, file.GetName())
	}
	table, err := am.NewTable(app, am.Tasks{
		Ask: &plyardv1.Ask{Id: "tasks", Resources: Size()}, Count: s.Tasks,
		Command: func(task int) *plyardv1.Command {
			return &plyardv1.Command{Argv: s.Argv(Task), Files: files, Env: map[string]string{plyardv1.EnvTaskIndex: strconv.Itoa(task)}}
		},
	})
	if err != nil {
		return nil, err
	}
	c := &canary{table, s, app}
	c.tick()
	return c, nil
}

func (c *canary) tick() {
	if c.Done() {
		c.app.Finish(c.Outcome())
		return
	}
	c.count(Note{Deed: Ticked})
	c.app.After(TickEvery, c.tick)
}

func (c *canary) Handle(event *plyardv1.Event) {
	c.Table.Handle(event)
	c.count(Note{Deed: Handled, Sequence: event.GetSequence()})
}

// count raises the checkpoint's count of a deed, and writes the note once that is committed.
func (c *canary) count(note Note) {
	stored, _ := c.app.Get(string(note.Deed))
	before, _ := strconv.ParseUint(string(stored), 10, 64) // It is zero at first.
	note.Attempt, note.Count = c.app.Attempt(), before+1
	c.app.Put(string(note.Deed), strconv.AppendUint(nil, note.Count, 10))
	c.app.After(0, func() { c.script.write(note) })
}
