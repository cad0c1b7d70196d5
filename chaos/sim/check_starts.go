package sim

import "fmt"

// checkStarts holds that a container starts at most once, on its own node, and only after the log has
// its grant and its task.
func checkStarts(w *world) check {
	return check{name: "starts", started: func(c *claim) error {
		switch record := w.containers[c.ID]; {
		case w.runs[c.ID] != nil:
			return fmt.Errorf("%s has started twice", c.ID)
		case record == nil || record.Node != c.machine.name:
			return fmt.Errorf("%s has started on %s, where it was never granted", c.ID, c.machine.name)
		case record.Ending.GetNeverRan():
			return fmt.Errorf("%s has started, and the log says that it never will: it %s", c.ID, record.Ending.Describe())
		case !record.Master && record.Task != c.task():
			return fmt.Errorf("%s runs task %s, and the log says %q", c.ID, c.task(), record.Task)
		}
		return nil
	}}
}
