package duties

import (
	"context"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/plyard/plyard/fsm/statev1"
	"github.com/plyard/plyard/rm/liveness"
	"github.com/plyard/plyard/rpc/wait"
)

// verdictsAtOnce lets a rack's worth of verdicts share a few writes to the disk.
const verdictsAtOnce = 64

// judge commits the verdicts on whoever has been silent for too long.
func (l leader) judge(ctx context.Context) error {
	judge := liveness.New(l.Timeouts)
	for last := l.Now().Clock; ctx.Err() == nil; wait.For(ctx, judge.Every()) {
		state, now := l.State(), l.Now().Clock
		verdicts := judge.Step(state, l.Heard, now-last)
		last = now
		l.warn(judge.Warning())
		l.Heard.SetPace(judge.Pace())
		l.Heard.Forget(state)

		var commits errgroup.Group
		commits.SetLimit(verdictsAtOnce)
		for _, verdict := range verdicts {
			commits.Go(func() error {
				if !judge.Stands(verdict, l.Heard) {
					return nil
				}
				return l.pronounce(ctx, verdict)
			})
		}
		if err := commits.Wait(); err != nil {
			return err
		}
	}
	return ctx.Err()
}

func (l leader) warn(warning string) {
	switch was := l.Heard.Warning(); {
	case was == "" && warning != "":
		l.Logger.Warn(warning)
	case was != "" && warning == "":
		l.Logger.Info("the brake on node loss is off")
	}
	l.Heard.Warn(warning)
}

func (l leader) pronounce(ctx context.Context, verdict *statev1.Command) error {
	if _, err := l.Propose(ctx, verdict); err != nil {
		return unlessOutrun(err)
	}
	switch op := verdict.GetOperation().(type) {
	case *statev1.Command_LoseNode:
		l.Logger.Warn("a node is lost", "node", op.LoseNode.GetNode(), "silence", op.LoseNode.GetSilence().AsDuration().Round(time.Second))
	case *statev1.Command_ExpireMaster:
		l.Logger.Warn("an attempt has expired", "attempt", op.ExpireMaster.GetAttempt(), "why", op.ExpireMaster.GetDiagnostics())
	case *statev1.Command_ExpireGrants:
		l.Logger.Info("grants were not started in time", "count", len(op.ExpireGrants.GetContainers()))
	}
	return nil
}
