package sim

import (
	"cmp"
	"fmt"

	"github.com/plyard/plyard/rpc/ids"
)

// checkMasters holds that an application never has two masters that both act: once an attempt has a
// successor or has ended, nothing that it sends takes effect.
func checkMasters() check {
	live := map[ids.App]ids.Attempt{}
	return check{name: "masters", applied: func(a applied) error {
		sender := ids.Attempt(cmp.Or(a.cmd.GetRegisterMaster().GetAttempt(), a.cmd.GetCommitMaster().GetAttempt(), a.cmd.GetFinishMaster().GetAttempt()))
		if sender != "" && a.tookEffect() && live[sender.App()] != sender {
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
