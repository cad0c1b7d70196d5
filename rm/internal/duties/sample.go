package duties

import (
	"context"
	"time"

	"github.com/plyard/plyard/rm/survey"
)

// sample keeps the history of use. It waits first, since a new leader has measured nothing yet.
func (l leader) sample(ctx context.Context) error {
	ticks := time.NewTicker(survey.SampleEvery)
	defer ticks.Stop()
	for {
		select {
		case <-ticks.C:
			l.Survey.Record(l.State(), l.Now().Wall(), l.Heard.Measured())
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}
