package sim

import (
	"fmt"
	"strings"

	"github.com/plyard/plyard/rpc/ids"
)

// checkMasters holds that an application never has two masters that both act: once an attempt has a
// successor or has ended, nothing that it sends takes effect.
func checkMasters() check {
	live := map[ids.App]ids.Attempt{}
	return check{name: "masters", applied: func(a applied) error {
		// The caller is who really sent it, whichever attempt the operation names.
		name, isMaster := strings.CutPrefix(a.cmd.GetCaller(), masterPrefix)
		if sender := ids.Attempt(name); isMaster && a.tookEffect() && live[sender.App()] != sender {
			return fmt.Errorf("%s is over, and has acted in entry %d", sender, a.state.Index())
		}
		for _, id := range a.changes.Apps {
			if delete(live, id); a.state.App(id) != nil && !a.state.App(id).State.Ended() {
				live[id] = a.state.App(id).Attempt().ID
			}
		}
		return nil
	}}
}
