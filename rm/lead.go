package rm

import (
	"context"
	"fmt"

	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc/health"
	"google.golang.org/protobuf/proto"

	"github.com/plyard/plyard/fsm"
	"github.com/plyard/plyard/fsm/statev1"
	"github.com/plyard/plyard/gossip"
	"github.com/plyard/plyard/rm/internal/duties"
	"github.com/plyard/plyard/rm/internal/term"
	"github.com/plyard/plyard/rm/liveness"
)

// lead is a leader's whole life in one term. The machine has applied all that earlier leaders
// committed, and that is all there is to recover: it serves and schedules at once. ctx ends with
// the leadership, and takes every call and duty of the term along.
func (m *manager) lead(ctx context.Context, number uint64, checks *health.Server) error {
	t := term.New(m.log, m.machine, number, m.config.WallClock)
	if err := m.introduce(ctx, t); err != nil {
		return err
	}
	work, ctx := errgroup.WithContext(ctx)
	m.totals.Lead(ctx, t.Now().Clock)
	m.gate.Open(ctx, t)
	announce(checks, true)
	defer announce(checks, false)
	m.gossip.Announce(gossip.Hint{Leadership: t.Leadership(), Address: m.self.GetAddress()})
	m.config.Logger.Info("this replica leads", "epoch", t.Leadership().Epoch, "term", number, "index", t.State().Index())
	defer m.config.Logger.Info("this replica no longer leads", "term", number)

	work.Go(func() error { return duties.Run(ctx, t, m.dutiesConfig()) })
	work.Go(func() error {
		elected := &statev1.Note{Kind: string(fsm.EventLeaderElected), Subject: m.self.GetName(), Message: fmt.Sprintf("%s leads in term %d", m.self.GetName(), number)}
		_, err := t.Propose(ctx, &statev1.Command{Operation: &statev1.Command_Note{Note: elected}})
		return err
	})
	work.Go(func() error {
		for {
			t.Heard.Suspect(m.gossip.Suspects())
			select {
			case <-m.gossip.SuspectsChanged():
			case <-ctx.Done():
				return nil
			}
		}
	})
	return work.Wait()
}

// introduce commits what a cluster's first leader, or one with a new address or binary, must say
// before it serves. On an ordinary failover that is nothing.
func (m *manager) introduce(ctx context.Context, t *term.Term) (err error) {
	if err := m.config.Store.agreeWith(t.State()); err != nil {
		m.fail(err)
		return err
	}
	if t.State().Epoch() == 0 {
		_, err = t.Propose(ctx, &statev1.Command{Operation: &statev1.Command_BeginEpoch{BeginEpoch: &statev1.BeginEpoch{}}})
	}
	if err == nil && !proto.Equal(t.State().Replica(m.config.Name), m.self) {
		_, err = t.Propose(ctx, &statev1.Command{Operation: &statev1.Command_PutReplica{PutReplica: &statev1.PutReplica{Replica: m.self}}})
	}
	return err
}

func (m *manager) dutiesConfig() duties.Config {
	c := m.config
	return duties.Config{
		Scheduler: m.scheduler,
		Timeouts:  liveness.Timeouts{Node: c.NodeTimeout, Master: c.MasterTimeout, Register: c.RegisterTimeout, Grant: c.GrantTimeout},
		KeepApps:  c.KeepApps,
		KeepFor:   c.KeepFor,
		// Old applications make way before the quota refuses new ones.
		KeepFileBytes: c.FileQuotaBytes / 4 * 3,
		Logger:        c.Logger,
	}
}
