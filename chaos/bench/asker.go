package bench

import (
	"context"
	"strings"

	"github.com/plyard/plyard/rpc/am"
	"github.com/plyard/plyard/rpc/client"
	"github.com/plyard/plyard/rpc/ids"
	pb "github.com/plyard/plyard/rpc/plyardv1"
)

// An asker is an unmanaged master, on the same library as any other, that asks for one container
// whenever it is told to and gives it straight back.
type asker struct {
	app     *am.App
	asks    chan struct{}
	granted chan struct{}
	life    context.Context
	end     context.CancelCauseFunc
	ended   chan struct{}
}

// startAsker returns an asker in the cluster of admin, which lasts as long as the testbed.
func (b *testbed) startAsker(ctx context.Context, admin *client.Client) (*asker, error) {
	id, err := admin.Submit(ctx, &pb.Submission{Name: "bench", Master: &pb.Submission_Unmanaged{Unmanaged: &pb.UnmanagedMaster{}}})
	if err != nil {
		return nil, err
	}
	variables, err := admin.MasterEnv(ctx, id)
	if err != nil {
		return nil, err
	}
	env := map[string]string{}
	for _, variable := range variables {
		name, value, _ := strings.Cut(variable, "=")
		env[name] = value
	}
	config := am.Config{Replicas: strings.Split(env[pb.EnvRMAddresses], ","), CACert: []byte(env[pb.EnvCACert]), Token: env[pb.EnvMasterToken]}

	a := &asker{asks: make(chan struct{}), granted: make(chan struct{}, 1), ended: make(chan struct{})}
	a.life, a.end = context.WithCancelCause(ctx)
	go func() {
		defer close(a.ended)
		a.end(am.Run(a.life, config, a.begin))
	}()
	b.atEnd(func() error { a.stop(); return nil })
	return a, within(ctx, trialPatience, "start a master", a.getGrant)
}

func (a *asker) stop() {
	a.end(nil)
	<-a.ended
}

// getGrant asks for a container, and returns once the master has heard that it is granted.
func (a *asker) getGrant(ctx context.Context) error {
	for asks := a.asks; ; asks = nil {
		select {
		case asks <- struct{}{}:
		case <-a.granted:
			return nil
		case <-a.life.Done():
			return context.Cause(a.life)
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

func (a *asker) begin(app *am.App) (am.Handler, error) {
	a.app = app
	ask := &pb.Ask{Id: "probe", Resources: &pb.Resources{MemoryMib: 1}}
	app.Go(func(ctx context.Context, link *am.Link) {
		for err := error(nil); err == nil; {
			select {
			case <-a.asks:
				err = link.Do(ctx, func() { app.Want(1, ask) })
			case <-ctx.Done():
				return
			}
		}
	})
	return a, nil
}

func (a *asker) Handle(event *pb.Event) {
	if event.GetKind() == pb.EventKind_EVENT_KIND_GRANTED {
		a.app.Release(ids.Container(event.GetContainer().GetId()))
		a.granted <- struct{}{}
	}
}

// Command is never called, since nothing is assigned.
func (a *asker) Command(am.Container) *pb.Command { return nil }
