package duties

import (
	"context"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/plyard/plyard/fsm/statev1"
	"github.com/plyard/plyard/rm/steps"
)

// keepTime commits a tick whenever the state has something to do at one, and otherwise writes nothing.
func (l leader) keepTime(ctx context.Context) error {
	tick := &statev1.Tick{KeepApps: uint64(l.KeepApps), KeepFor: durationpb.New(l.KeepFor), KeepFileBytes: l.KeepFileBytes}
	changes := l.WatchAll()
	defer changes.Close()
	alarm := time.NewTimer(0)
	defer alarm.Stop()
	for {
		wait, pending := steps.UntilTick(l.State(), tick, l.Now().Clock)
		if pending && wait == 0 {
			if err := l.decide(ctx, &statev1.Command{Operation: &statev1.Command_Tick{Tick: tick}}); err != nil {
				return err
			}
			continue
		}
		if alarm.Stop(); pending {
			alarm.Reset(wait)
		}
		select {
		case <-changes.C:
		case <-alarm.C:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}
