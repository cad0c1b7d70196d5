package sim

import (
	"fmt"
	"slices"

	"github.com/plyard/plyard/rpc/ids"
	pb "github.com/plyard/plyard/rpc/plyardv1"
)

// checkReruns holds that no task starts again without a committed ending that allows it.
func checkReruns(w *world) check {
	type task struct {
		app     ids.App
		attempt ids.Attempt // set only where each attempt begins afresh
		number  string
	}
	runs := map[task][]ids.Container{}
	return check{name: "reruns", started: func(c *claim) error {
		if c.Start.Master {
			return nil
		}
		key := task{app: c.ID.App(), number: c.task()}
		j := w.jobOf(key.app)
		if j.submission.GetDiscardContainers() {
			key.attempt = c.ID.Attempt()
		}
		// A node that was cut off may start a container after its replacement, so the order is that of the grants.
		runs[key] = append(runs[key], c.ID)
		slices.SortFunc(runs[key], ids.Container.Compare)
		failures := uint32(0)
		for i, later := range runs[key][1:] {
			earlier := w.containers[runs[key][i]]
			cause, allowed := earlier.Ending.GetCause(), false
			switch {
			case earlier.Live():
				return fmt.Errorf("task %s runs in %s, and %s has no committed ending", key.number, later, earlier.ID)
			case cause.PlatformFault():
				allowed = !j.shell().GetAtMostOnce()
			case !earlier.Ending.Succeeded() && cause != pb.Cause_CAUSE_RELEASED:
				failures++
				allowed = failures <= j.shell().GetRetries()
			}
			if !allowed {
				return fmt.Errorf("task %s runs again in %s, after %s %s", key.number, later, earlier.ID, earlier.Ending.Describe())
			}
		}
		return nil
	}}
}
