package service

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/plyard/plyard/fsm"
	"github.com/plyard/plyard/rm/internal/term"
	"github.com/plyard/plyard/rm/scheduler"
	pb "github.com/plyard/plyard/rpc/plyardv1"
)

// explainedPlacements bounds the pass that explains. One that gets this far has found a cluster
// with room to spare, which the leader is about to fill.
const explainedPlacements = 10_000

// ExplainApplication runs the same pass that grants, so what it says is why.
func (c *clients) ExplainApplication(ctx context.Context, request *pb.ExplainApplicationRequest) (*pb.ExplainApplicationResponse, error) {
	state, app, err := readApp(ctx, request.GetApplicationId())
	if err != nil {
		return nil, err
	}
	t := term.Of(ctx)
	in := scheduler.Input{State: state, Ready: t.Heard.Ready, ReadyLog: t.Heard, Now: t.Now().Clock, Limit: explainedPlacements, Explain: app.ID}
	waits := withMemo(&c.memo, func(memo *scheduler.Memo) []*pb.Wait {
		in.Memo = memo
		return c.Scheduler.Schedule(in).Waits
	})
	return &pb.ExplainApplicationResponse{Summary: summarise(state, app, waits, in.Now), Waits: waits}, nil
}

// A sharedMemo serves the clients' questions to the scheduler. The loop that grants has another, so that no
// client can hold up a grant.
type sharedMemo struct {
	mu   sync.Mutex
	memo scheduler.Memo
}

func withMemo[T any](s *sharedMemo, ask func(*scheduler.Memo) T) T {
	s.mu.Lock()
	defer s.mu.Unlock()
	return ask(&s.memo)
}

func summarise(state *fsm.State, app *fsm.App, waits []*pb.Wait, now time.Duration) string {
	attempt, view := app.Attempt(), state.AppView(app)
	switch {
	case app.State.Ended():
		return fmt.Sprintf("It has ended with final status %s, and waits for nothing.", pb.EnumName(view.GetFinalStatus()))
	case app.BackoffUntil > 0:
		return fmt.Sprintf("Its master has failed, and attempt %d begins in %s.", attempt.ID.Number(), max(app.BackoffUntil-now, 0).Round(100*time.Millisecond))
	case attempt.State == pb.AttemptState_ATTEMPT_STATE_SCHEDULED && len(waits) > 0:
		return fmt.Sprintf("Its master waits for a container: %s.", waits[0].GetMessage())
	case attempt.State == pb.AttemptState_ATTEMPT_STATE_SCHEDULED:
		return "Its master is being granted a container."
	case attempt.State == pb.AttemptState_ATTEMPT_STATE_ALLOCATED:
		return fmt.Sprintf("Its master is being started on %s, which first fetches its files.", attempt.Node)
	case attempt.State == pb.AttemptState_ATTEMPT_STATE_LAUNCHED && attempt.Node == "":
		return "It waits for its unmanaged master to be started and to register."
	case attempt.State == pb.AttemptState_ATTEMPT_STATE_LAUNCHED:
		return fmt.Sprintf("Its master runs on %s and has not registered yet.", attempt.Node)
	case len(waits) > 0:
		return fmt.Sprintf("It holds %s and waits for %d more: %s.", count(view.GetLiveContainers()), view.GetPendingContainers(), waits[0].GetMessage())
	case view.GetPendingContainers() > 0:
		return fmt.Sprintf("It holds %s, and more are being granted.", count(view.GetLiveContainers()))
	default:
		return fmt.Sprintf("It holds %s and waits for none.", count(view.GetLiveContainers()))
	}
}

func count(containers uint64) string {
	if containers == 1 {
		return "1 container"
	}
	return fmt.Sprintf("%d containers", containers)
}
