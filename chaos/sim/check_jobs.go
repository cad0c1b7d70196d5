package sim

import (
	"fmt"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/plyard/plyard/rpc/ids"
)

// checkJobs holds that no accepted job is lost or doubled.
func checkJobs(w *world) check {
	accepted := map[string]ids.App{} // by the job's name
	return check{
		name: "jobs",
		applied: func(a applied) error {
			for _, id := range a.changes.Apps {
				app := w.apps[id]
				if a.state.App(id) == nil && !app.State.Ended() {
					return fmt.Errorf("%s is gone, and had not ended", id)
				}
				name := app.Submission.GetName()
				// A request id lasts only as long as its application's record.
				if first := accepted[name]; first != id && a.state.App(first) != nil {
					return fmt.Errorf("%s was accepted as %s, and again as %s", name, first, id)
				}
				accepted[name] = id
			}
			return nil
		},
		answered: func(j *job, refusal error) error {
			name := j.submission.GetName()
			switch {
			case status.Code(refusal) == codes.NotFound && accepted[name] != "": // It has been pruned.
			case refusal != nil:
				return fmt.Errorf("%s was refused: %w", name, refusal)
			case w.apps[j.app] == nil || w.jobOf(j.app) != j:
				return fmt.Errorf("the client was told that %s is %s, which the log does not say", name, j.app)
			}
			return nil
		},
	}
}
