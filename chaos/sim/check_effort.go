package sim

import "errors"

// checkEffort fails a seed that proves nothing.
func checkEffort(w *world) check {
	return check{name: "effort", settled: func() error {
		if w.tally.AllFaults() == 0 {
			return errors.New("no fault took effect")
		}
		for _, run := range w.runs {
			if !run.Start.Master && run.outcome.Succeeded() {
				return nil
			}
		}
		return errors.New("no task succeeded")
	}}
}
