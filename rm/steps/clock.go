package steps

import (
	"time"

	"github.com/plyard/plyard/fsm"
	"github.com/plyard/plyard/fsm/statev1"
)

// recordEvery is how often the clock is written down while a deadline runs. A restart of every
// replica forgets the time since, so this is the most that it adds to a deadline beside its own length.
const recordEvery = 10 * time.Second

// UntilTick returns how long a leader may wait, if the state stays as it is, before it looks at the
// clock again. A tick is due now if that is 0, and never unless pending.
func UntilTick(state *fsm.State, tick *statev1.Tick, now time.Duration) (wait time.Duration, pending bool) {
	next, pending := state.NextTick(tick)
	if unrecorded := now - state.Now().Clock; unrecorded >= recordEvery && state.HasDeadline() {
		return 0, true
	}
	return min(max(next-now, 0), recordEvery), pending
}
