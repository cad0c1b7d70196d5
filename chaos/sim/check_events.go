package sim

import (
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/plyard/plyard/rpc/ids"
	pb "github.com/plyard/plyard/rpc/plyardv1"
)

// checkEvents holds that each event is handled once, across attempts. A handler lists the events that
// it has had in its checkpoint, and the committed list must be exactly those that are acknowledged.
func checkEvents() check {
	discarded := map[ids.App]uint64{} // the events that went with an earlier attempt's containers
	return check{name: "events", applied: func(a applied) error {
		for _, id := range a.changes.Apps {
			app := a.state.App(id)
			if app == nil || app.State.Ended() {
				continue
			}
			if app.Submission.GetDiscardContainers() && app.Attempt().State == pb.AttemptState_ATTEMPT_STATE_SCHEDULED {
				discarded[id] = app.Acknowledged
			}
			var handled, want []uint16
			for key, list := range a.state.Checkpoint(id) {
				for i := 0; key == handledKey && i < len(list); i += 2 {
					handled = append(handled, binary.BigEndian.Uint16(list[i:]))
				}
			}
			for sequence := discarded[id] + 1; sequence <= app.Acknowledged; sequence++ {
				want = append(want, uint16(sequence))
			}
			if !slices.Equal(handled, want) {
				return fmt.Errorf("%s has acknowledged the events %v, and handled %v", id, want, handled)
			}
		}
		return nil
	}}
}
