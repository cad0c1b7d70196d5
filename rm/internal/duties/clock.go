package duties

import (
	"context"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/plyard/plyard/fsm/statev1"
)

// recordEvery is how often the clock is written down while a deadline runs. A restart of every
// replica forgets the time since, so this is the most that it adds to a deadline beside its own length.
const recordEvery = 10 * time.Second

// keepTime commits a tick whenever the state has something to do at one, and otherwise writes nothing.
func (l leader) keepTime(ctx context.Context) error {
	tick := &statev1.Tick{KeepApps: uint64(l.KeepApps), KeepFor: durationpb.New(l.KeepFor), KeepFileBytes: l.KeepFileBytes}
	changes := l.WatchAll()
	defer changes.Close()
	alarm := time.NewTimer(0)
	defer alarm.Stop()
	for {
		state, now := l.State(), l.Now().Clock
		unrecorded := now - state.Now().Clock
		next, pending := state.NextTick(tick)
		if pending && next <= now || unrecorded >= recordEvery && state.HasDeadline() {
			if err := l.decide(ctx, &statev1.Command{Operation: &statev1.Command_Tick{Tick: tick}}); err != nil {
				return err
			}
			continue
		}
		if alarm.Stop(); pending {
			alarm.Reset(min(next-now, recordEvery))
		}
		select {
		case <-changes.C:
		case <-alarm.C:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}
