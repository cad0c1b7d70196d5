package sim

import (
	"errors"
	"fmt"
	"strings"
)

// checkState holds the replicated state to its own invariants, as "plyard cluster check" does, and its
// clock to never running ahead of real time.
func checkState(w *world) check {
	return check{name: "state", applied: func(a applied) error {
		if clock := a.state.Now().Clock; clock > w.now {
			return fmt.Errorf("the cluster's clock reads %s, which is ahead of real time", clock)
		}
		if !a.tookEffect() {
			return nil
		}
		if violations := a.state.Check(); len(violations) > 0 {
			return errors.New(strings.Join(violations, "; "))
		}
		return nil
	}}
}
