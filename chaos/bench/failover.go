package bench

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/plyard/plyard/chaos/local"
	"github.com/plyard/plyard/rpc/client"
	"github.com/plyard/plyard/rpc/ids"
	pb "github.com/plyard/plyard/rpc/plyardv1"
)

// FailoverOptions describe a run of [Failover].
type FailoverOptions struct {
	Binary   string // The plyard program.
	Etcd     string // The etcd program, or empty to measure no peer.
	Replicas int
	Trials   int
	OnRound  func(done int) // may be nil
}

// FailoverTimes are the results of [Failover].
type FailoverTimes struct {
	LeaderKilled Sample // from SIGKILL until a master has the next grant
	LeaderFrozen Sample // the same from SIGSTOP
	MasterKilled Sample // from asking for SIGKILL until the next attempt has registered
	EtcdKilled   Sample // from SIGKILL of etcd's leader until its next write
}

// Failover times recoveries. Each round has one trial of each kind, so that a change in the
// machine's load falls on all alike.
func Failover(ctx context.Context, o FailoverOptions) (_ *FailoverTimes, err error) {
	dir, err := os.MkdirTemp("", "plyard-bench-")
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	cluster, err := local.Up(ctx, local.Options{Dir: filepath.Join(dir, "plyard"), Binary: o.Binary, Replicas: o.Replicas})
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, cluster.Down(true)) }()
	admin, err := cluster.Client()
	if err != nil {
		return nil, err
	}
	defer admin.Close()
	asker, err := startAsker(ctx, admin)
	if err != nil {
		return nil, fmt.Errorf("start a master: %w", err)
	}
	defer asker.stop()

	times, d := &FailoverTimes{}, drill{cluster, admin, asker}
	trials := []trial{
		{"killing the leader", &times.LeaderKilled, d.killLeader},
		{"freezing the leader", &times.LeaderFrozen, d.freezeLeader},
		{"killing a master", &times.MasterKilled, d.killMaster},
	}
	if o.Etcd != "" {
		peer, err := startEtcd(ctx, o.Etcd, dir)
		if err != nil {
			return nil, fmt.Errorf("start etcd: %w", err)
		}
		defer peer.stop()
		trials = append(trials, trial{"killing etcd's leader", &times.EtcdKilled, peer.killLeader})
	}
	for round := range o.Trials {
		for _, t := range trials {
			if err := t.run(ctx); err != nil {
				return nil, fmt.Errorf("round %d, %s: %w", round+1, t.what, err)
			}
		}
		if o.OnRound != nil {
			o.OnRound(round + 1)
		}
	}
	return times, nil
}

// A trial injects a fault, times the recovery, and heals what it broke.
type trial struct {
	what    string
	sample  *Sample
	measure func(context.Context) (time.Duration, error)
}

func (t trial) run(ctx context.Context) error {
	ctx, cancel := context.WithTimeoutCause(ctx, trialPatience, fmt.Errorf("there was no recovery within %s", trialPatience))
	defer cancel()
	// The fault falls anywhere between two of the heartbeats that nodes and masters send each second.
	if err := pause(ctx, 250*time.Millisecond+rand.N(time.Second)); err != nil {
		return err
	}
	took, err := t.measure(ctx)
	*t.sample = append(*t.sample, took)
	return err
}

type drill struct {
	cluster *local.Cluster
	admin   *client.Client
	asker   *asker
}

func (d drill) killLeader(ctx context.Context) (time.Duration, error) {
	return d.unseat(ctx, syscall.SIGKILL, func(leader string) error {
		return errors.Join(d.cluster.Kill(leader), d.cluster.Spawn(leader))
	})
}

func (d drill) freezeLeader(ctx context.Context) (time.Duration, error) {
	return d.unseat(ctx, syscall.SIGSTOP, func(leader string) error { return d.cluster.Signal(leader, syscall.SIGCONT) })
}

// unseat times all that a failover takes: the election, a master's and a node's finding the new
// leader, the ask's commit, the grant's commit, and the event's way back to the master.
func (d drill) unseat(ctx context.Context, signal syscall.Signal, heal func(leader string) error) (time.Duration, error) {
	var before *client.ClusterStatus
	err := poll(ctx, 10*time.Millisecond, func() (_ bool, err error) {
		before, err = d.admin.Status(ctx)
		return err == nil && before.HasQuorum, err
	})
	if err != nil {
		return 0, err
	}
	began := time.Now()
	if err := d.cluster.Signal(string(before.Leader), signal); err != nil {
		return 0, err
	}
	err = d.asker.getGrant(ctx)
	took := time.Since(began)
	if err := errors.Join(err, heal(string(before.Leader))); err != nil {
		return 0, err
	}
	return took, d.cluster.Ready(ctx)
}

// killMaster uses a new job each time, since a master that crashes again is restarted after a pause.
func (d drill) killMaster(ctx context.Context) (time.Duration, error) {
	job := &pb.ShellJob{Argv: []string{"sleep", "3600"}}
	id, err := d.admin.Submit(ctx, &pb.Submission{Name: "bench", Master: &pb.Submission_Shell{Shell: job}})
	if err != nil {
		return 0, err
	}
	first, err := d.awaitRegistered(ctx, id.Attempt(1))
	if err != nil {
		return 0, err
	}
	began := time.Now()
	if err := d.admin.Signal(ctx, ids.Container(first.GetContainerId()), "KILL"); err != nil {
		return 0, err
	}
	if _, err := d.awaitRegistered(ctx, id.Attempt(2)); err != nil {
		return 0, err
	}
	took := time.Since(began)
	_, err = d.admin.Kill(ctx, id, "the trial is over")
	return took, err
}

func (d drill) awaitRegistered(ctx context.Context, id ids.Attempt) (newest *pb.Attempt, err error) {
	err = poll(ctx, 2*time.Millisecond, func() (bool, error) {
		app, err := d.admin.App(ctx, id.App())
		if err != nil {
			return false, err
		}
		newest = app.GetAttempts()[len(app.GetAttempts())-1]
		return newest.GetId() == string(id) && newest.GetState() == pb.AttemptState_ATTEMPT_STATE_RUNNING, nil
	})
	return newest, err
}
