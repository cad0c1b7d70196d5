package bench

import (
	"context"
	"errors"
	"path/filepath"
	"runtime"
	"slices"
	"syscall"
	"time"

	"github.com/plyard/plyard/chaos/fault"
	"github.com/plyard/plyard/chaos/local"
	"github.com/plyard/plyard/rpc/ids"
	pb "github.com/plyard/plyard/rpc/plyardv1"
)

// heartbeatEvery is how often nodes and masters are heard. A fault falls anywhere in between.
const heartbeatEvery = time.Second

// Failover times recoveries, beside etcd's.
func Failover(ctx context.Context, s Setup) (*Report, error) {
	return s.run(ctx, local.Options{}, func(b *testbed, r *Report) (err error) {
		var peer *etcd
		if s.Etcd != "" {
			if peer, err = b.startEtcd(ctx); err != nil {
				return err
			}
		}
		etcdKill, etcdFreeze := etcdTimings(peer)
		calm := &Timing{Name: "calmRun", What: "run -- true, with no fault", measure: timed(b.runTrue)}

		// A grant's time is all that a failover takes: the election, a master's and a node's finding the
		// new leader, the ask's commit, the grant's commit, and the event's way back to the master.
		var timings []*Timing
		add := func(name, what string, on *testbed, asker *asker, strike strike, peer *Timing) {
			timings = append(timings,
				&Timing{Name: name, What: what + ", to the next grant", Beside: peer, measure: on.unseat(strike, asker.getGrant)},
				&Timing{Name: name + "Run", What: what + ", the delay of a run", Beside: peer, measure: on.unseat(strike, on.runTrue), beyond: calm})
		}
		asker, err := b.startAsker(ctx, b.admin)
		if err != nil {
			return err
		}
		add("leaderKill", "Leader killed", b, asker, b.kill, etcdKill)
		add("leaderFreeze", "Leader frozen", b, asker, b.freeze, etcdFreeze)

		// The proxy slows every message, so only the fault that needs it is timed behind it.
		if runtime.GOOS == "linux" {
			options := local.Options{Dir: filepath.Join(b.dir, "proxied"), Binary: s.Binary, Replicas: s.Replicas, Extra: map[string]local.Extra{}}
			stage, err := fault.Build(ctx, options, fault.Network)
			if err != nil {
				return err
			}
			b.clusters = append(b.clusters, stage.Cluster())
			b.atEnd(func() error { return stage.Close(false) })
			if asker, err = b.startAsker(ctx, stage.Admin()); err != nil {
				return err
			}
			add("leaderCut", "Leader cut off", &testbed{Setup: s, cluster: stage.Cluster(), admin: stage.Admin()}, asker, cutOff(stage), etcdFreeze)
		}
		master := &Timing{Name: "masterKill", What: "Master killed, to the next one's registration", Beside: calm, measure: b.killMaster}
		return s.inTurns(ctx, r, heartbeatEvery, trialPatience, append(timings, master, calm, etcdKill, etcdFreeze)...)
	})
}

// A strike takes a leader away, and returns how to bring it back.
type strike func(ctx context.Context, leader string) (heal func(context.Context) error, err error)

func (b *testbed) kill(_ context.Context, leader string) (func(context.Context) error, error) {
	heal := func(context.Context) error { return errors.Join(b.cluster.Kill(leader), b.cluster.Spawn(leader)) }
	return heal, b.cluster.Signal(leader, syscall.SIGKILL)
}

func (b *testbed) freeze(_ context.Context, leader string) (func(context.Context) error, error) {
	heal := func(context.Context) error { return b.cluster.Signal(leader, syscall.SIGCONT) }
	return heal, b.cluster.Signal(leader, syscall.SIGSTOP)
}

// cutOff parts a leader from the other replicas and the nodes. Clients still reach it, and are misled.
func cutOff(stage *fault.Stage) strike {
	partition := fault.Kinds()[slices.IndexFunc(fault.Kinds(), func(k *fault.Kind) bool { return k.Name == "partition" })]
	return func(ctx context.Context, leader string) (func(context.Context) error, error) {
		injection, err := stage.Inject(ctx, fault.Fault{Kind: partition, Target: fault.Target(leader)}, 0)
		return injection.Heal, err
	}
}

// unseat times work that begins as the leader is struck.
func (b *testbed) unseat(strike strike, work func(context.Context) error) measure {
	return func(ctx context.Context) (time.Duration, error) {
		before, err := b.leader(ctx)
		if err != nil {
			return 0, err
		}
		began := time.Now()
		heal, err := strike(ctx, string(before.Leader))
		if err != nil {
			return 0, err
		}
		err = work(ctx)
		took := time.Since(began)
		if err := errors.Join(err, heal(ctx)); err != nil {
			return 0, err
		}
		return took, b.cluster.Ready(ctx)
	}
}

// killMaster uses a new job each time, since a master that crashes again is restarted after a pause.
func (b *testbed) killMaster(ctx context.Context) (time.Duration, error) {
	id, err := b.startSleeper(ctx)
	if err != nil {
		return 0, err
	}
	first, err := b.awaitRegistered(ctx, id.Attempt(1))
	if err != nil {
		return 0, err
	}
	began := time.Now()
	if err := b.admin.Signal(ctx, ids.Container(first.GetContainerId()), "KILL"); err != nil {
		return 0, err
	}
	if _, err := b.awaitRegistered(ctx, id.Attempt(2)); err != nil {
		return 0, err
	}
	took := time.Since(began)
	_, err = b.admin.Kill(ctx, id, "the trial is over")
	return took, err
}

func (b *testbed) awaitRegistered(ctx context.Context, id ids.Attempt) (newest *pb.Attempt, err error) {
	err = poll(ctx, 2*time.Millisecond, func() (bool, error) {
		app, err := b.admin.App(ctx, id.App())
		if err != nil {
			return false, err
		}
		newest = app.GetAttempts()[len(app.GetAttempts())-1]
		return newest.GetId() == string(id) && newest.GetState() == pb.AttemptState_ATTEMPT_STATE_RUNNING, nil
	})
	return newest, err
}
