// Package probe is the master whose waits the benchmarks time. It is on the same library as any other, and like
// any other it has a process of its own: among a fleet's goroutines it would time their scheduler. The spinners
// that load the machine are here too. It is not API.
package probe

import (
	"bufio"
	"context"
	"crypto/rand"
	"encoding/json"
	"os"
	"time"

	"github.com/plyard/plyard/rpc/am"
	"github.com/plyard/plyard/rpc/ids"
	pb "github.com/plyard/plyard/rpc/plyardv1"
)

// Command is the argument that makes the program a probe.
const Command = "bench-probe"

// commitPause lies between two commits of a steady run.
const commitPause = 5 * time.Millisecond

// An Order is a line of the probe's input. It answers each with a line of JSON.
type Order string

// The orders.
const (
	Ask             Order = "ask" // for one container, and give it straight back
	StartCommitting Order = "start committing"
	StopCommitting  Order = "stop committing"
)

// An Answer says that an order has been carried out.
type Answer struct {
	At      time.Time
	Commits []time.Duration // how long each took, since the last answer
}

type probe struct {
	app     *am.App
	orders  chan Order
	granted chan time.Time
}

// Main is the unmanaged master that the environment describes, until its input ends.
func Main(ctx context.Context) error {
	config, err := am.FromEnv()
	if err != nil {
		return err
	}
	ctx, end := context.WithCancel(ctx)
	defer end()
	p := &probe{orders: make(chan Order), granted: make(chan time.Time, 1)}
	go func() {
		defer end()
		for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
			p.orders <- Order(lines.Text())
		}
	}()
	return am.Run(ctx, config, func(app *am.App) (am.Handler, error) {
		p.app = app
		app.Go(p.obey)
		return p, nil
	})
}

func (p *probe) obey(ctx context.Context, link *am.Link) {
	var due <-chan time.Time // nil while it is not committing
	var commits []time.Duration
	for err := error(nil); err == nil; {
		select {
		case <-due:
			began := time.Now()
			err = link.Do(ctx, func() { p.app.Put("latest", []byte(rand.Text())) })
			commits, due = append(commits, time.Since(began)), time.After(commitPause)
		case order := <-p.orders:
			answer := Answer{At: time.Now(), Commits: commits}
			if commits, due = nil, nil; order == StartCommitting {
				due = time.After(0)
			} else if order == Ask {
				answer.At, err = p.ask(ctx, link)
			}
			if err == nil {
				err = json.NewEncoder(os.Stdout).Encode(answer)
			}
		case <-ctx.Done():
			return
		}
	}
}

func (p *probe) ask(ctx context.Context, link *am.Link) (time.Time, error) {
	_ = link.Do(ctx, func() { p.app.Want(1, &pb.Ask{Id: "probe", Resources: &pb.Resources{MemoryMib: 1}}) }) // It fails only as ctx ends.
	select {
	case at := <-p.granted:
		return at, nil
	case <-ctx.Done():
		return time.Time{}, ctx.Err()
	}
}

func (p *probe) Handle(event *pb.Event) {
	if event.GetKind() == pb.EventKind_EVENT_KIND_GRANTED {
		p.app.Release(ids.Container(event.GetContainer().GetId()))
		p.granted <- time.Now()
	}
}

// Command is never called, since nothing is assigned.
func (p *probe) Command(am.Container) *pb.Command { return nil }
