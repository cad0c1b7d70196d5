package drill

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/plyard/plyard/chaos/check"
	"github.com/plyard/plyard/chaos/fault"
	"github.com/plyard/plyard/chaos/history"
	"github.com/plyard/plyard/chaos/journal"
	"github.com/plyard/plyard/chaos/local"
	"github.com/plyard/plyard/chaos/workload"
	"github.com/plyard/plyard/rpc/client"
)

// Options say how a drill is run.
type Options struct {
	// Drill is nil to inject nothing, and watch a live cluster until the time is up or ctx ends.
	Drill    *Drill
	Seed     uint64
	Duration time.Duration

	// Program is the plyard program. Dir is an empty folder, given as an absolute path.
	Program, Dir string
	// Replicas and Nodes size the drill's own cluster, unless Live names another.
	Replicas, Nodes int
	Live            *client.Config
	Queue           string

	// Tell is given what happens, with the time since the load began. Several goroutines call it.
	Tell func(at time.Duration, news string)
}

// A Result is a drill that was judged.
type Result struct {
	History  *history.History
	Verdicts []check.Verdict
	Passed   bool
}

// What a failed drill leaves in its folder. A drill that passes or is interrupted leaves nothing.
const (
	clusterFolder = "cluster"
	scratchFolder = "scratch"
	ledgerFile    = "ledger"
	journalFile   = "journal"
	historyFile   = "history.json"
)

// Run runs a drill. If ctx ends it heals, cleans up, and returns ctx's error.
func Run(ctx context.Context, o Options) (result *Result, err error) {
	r := &run{Options: o}
	if err := r.setStage(ctx); err != nil {
		return nil, errors.Join(err, r.tidy())
	}
	defer func() {
		keep := result != nil && !result.Passed || result == nil && r.Live == nil && ctx.Err() == nil
		switch failure := r.stage.Close(keep); {
		case failure != nil:
			err = errors.Join(err, fmt.Errorf("cannot take down the cluster in %s: %w", r.path(clusterFolder), failure))
		case !keep:
			err = errors.Join(err, r.tidy())
		case result == nil:
			err = fmt.Errorf("%w; the logs are in %s", err, r.path(clusterFolder))
		default:
			err = errors.Join(err, r.save(result.History))
		}
	}()
	if err := r.startWork(ctx); err != nil {
		return nil, err
	}
	defer r.work.Close()
	h, err := r.play(ctx)
	if err != nil {
		return nil, err
	}
	verdicts := check.All(h)
	return &Result{h, verdicts, check.Passed(verdicts)}, nil
}

type run struct {
	Options
	config   *client.Config
	ledger   string // Empty on a live cluster.
	stage    *fault.Stage
	recorder *history.Recorder
	work     *workload.Workload
}

func (r *run) path(name string) string { return filepath.Join(r.Dir, name) }

func (r *run) tell(news string) { r.Tell(r.recorder.Now(), news) }

func (r *run) setStage(ctx context.Context) (err error) {
	if r.config = r.Live; r.Live != nil {
		r.stage, err = fault.Live(ctx, r.Live)
		return err
	}
	// What takes a real cluster hours comes within minutes: snapshots, and the pruning of applications.
	replicas := map[string]string{"snapshot-every": "256", "trailing-entries": "64", "keep-apps": "100", journal.Flag: r.path(journalFile)}
	for name, timeout := range map[string]time.Duration{"node-timeout": r.Drill.NodeTimeout, "master-timeout": r.Drill.MasterTimeout} {
		if timeout > 0 {
			replicas[name] = timeout.String()
		}
	}
	r.ledger = r.path(ledgerFile)
	if err := errors.Join(os.WriteFile(r.ledger, nil, 0o600), os.Mkdir(r.path(scratchFolder), 0o700)); err != nil {
		return err
	}
	r.stage, err = fault.Build(ctx, local.Options{
		Dir: r.path(clusterFolder), Binary: r.Program, Replicas: r.Replicas, Nodes: r.Nodes,
		Extra: map[string]local.Extra{
			local.Replicas: {Settings: replicas},
			local.Nodes:    {Settings: map[string]string{"memory": "4GiB", "vcores": "4"}},
		},
	}, r.Drill.Needs())
	return err
}

func (r *run) startWork(ctx context.Context) (err error) {
	if r.config == nil {
		if r.config, err = client.LoadConfig(r.stage.Cluster().ConfigPath()); err != nil {
			return err
		}
	}
	r.recorder = history.NewRecorder()
	o := workload.Options{
		Config: r.config, Program: r.Program, Scratch: r.path(scratchFolder), Ledger: r.ledger, Queue: r.Queue,
		Seed: r.Seed, Recorder: r.recorder, Tell: r.tell,
	}
	if r.Live == nil {
		o.Queues, o.Placement, o.Frameworks = r.Drill.Queues, r.Drill.Placement, r.Drill.Frameworks
	}
	r.work, err = workload.Start(ctx, o)
	r.stage.Work = r.work
	return err
}

// warmUp lets the first tasks start before the first fault.
const warmUp = time.Second

func (r *run) play(ctx context.Context) (*history.History, error) {
	if err := r.stage.Settle(ctx); err != nil {
		r.abandon(ctx)
		return nil, fmt.Errorf("before any fault: %w", err)
	}
	var mishap error
	if r.Drill == nil {
		r.watch(ctx)
		ctx = context.WithoutCancel(ctx)
	} else {
		p := newPerformer(r.stage, r.recorder, r.Seed, r.tell)
		if mishap = p.hold(ctx, &Step{}, warmUp); mishap == nil {
			mishap = p.perform(ctx, r.Drill, r.Duration)
		}
	}
	if ctx.Err() == nil {
		h, err := r.conclude(ctx, mishap)
		return h, cmp.Or(ctx.Err(), err)
	}
	r.abandon(ctx)
	return nil, ctx.Err()
}

// abandonPatience is short, since the canary soon ends by itself.
const abandonPatience = 5 * time.Second

// abandon kills the jobs that would be left on a live cluster.
func (r *run) abandon(ctx context.Context) {
	if r.Live != nil {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), abandonPatience)
		defer cancel()
		r.work.Abandon(ctx)
	}
}

func (r *run) save(h *history.History) error {
	text, err := json.MarshalIndent(h, "", " ")
	if err != nil {
		return err
	}
	return os.WriteFile(r.path(historyFile), text, 0o600)
}

func (r *run) tidy() (err error) {
	for _, name := range []string{clusterFolder, scratchFolder, ledgerFile, journalFile} {
		err = errors.Join(err, os.RemoveAll(r.path(name)))
	}
	return err
}
