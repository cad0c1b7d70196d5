package sim

import (
	"cmp"
	"fmt"
	"time"

	"github.com/plyard/plyard/rpc/ids"
)

// checkIDs holds that no id of an application, an attempt or a container is given out twice.
func checkIDs() check {
	names, attempts, granted := map[ids.App]string{}, map[ids.Attempt]time.Duration{}, map[ids.Container]uint64{}
	return check{name: "ids", applied: func(a applied) error {
		for _, id := range a.changes.Apps {
			if app := a.state.App(id); app != nil {
				attempt := app.Attempt()
				if err := cmp.Or(mintOnce(names, id, app.Submission.GetName()), mintOnce(attempts, attempt.ID, attempt.Started.Clock)); err != nil {
					return err
				}
			}
		}
		for _, c := range a.changes.Containers {
			if err := mintOnce(granted, c.ID, c.Index); err != nil {
				return err
			}
		}
		return nil
	}}
}

// mintOnce takes something that never changes about the bearer of an id.
func mintOnce[ID ~string, Mark comparable](seen map[ID]Mark, id ID, mark Mark) error {
	if first, known := seen[id]; known && first != mark {
		return fmt.Errorf("%s has been given out twice", id)
	}
	seen[id] = mark
	return nil
}
