package bench

import (
	"context"
	"fmt"
)

// A stage is one part of a long benchmark.
type stage struct {
	what      string
	do        func(context.Context) error
	hasTrials bool // Each has a time limit, so the stage has none: there may be any number.
}

func (s Setup) inStages(ctx context.Context, stages []stage) error {
	for _, stage := range stages {
		s.Notify(stage.what)
		if !stage.hasTrials {
			if err := within(ctx, stagePatience, stage.what, stage.do); err != nil {
				return err
			}
		} else if err := stage.do(ctx); err != nil {
			return fmt.Errorf("%s: %w", stage.what, err)
		}
	}
	return nil
}

func (s Setup) eachTrial(ctx context.Context, trial func(context.Context) error) error {
	for n := 1; n <= s.Trials; n++ {
		if err := within(ctx, stagePatience, fmt.Sprint("trial ", n), trial); err != nil {
			return err
		}
	}
	return nil
}
