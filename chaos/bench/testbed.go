package bench

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"github.com/plyard/plyard/chaos/local"
	"github.com/plyard/plyard/rpc/client"
	"github.com/plyard/plyard/rpc/ids"
	pb "github.com/plyard/plyard/rpc/plyardv1"
)

// A testbed is a cluster of real processes, in a temporary folder that the peers share.
type testbed struct {
	Setup
	dir     string
	cluster *local.Cluster
	admin   *client.Client
	closers []func() error

	clusters []*local.Cluster // It, and any other that the benchmark has started.
	story    story
	alarmed  bool
}

// run has a benchmark fill in a report on a new testbed, and then removes all that was started there.
func (s Setup) run(ctx context.Context, o local.Options, benchmark func(*testbed, *Report) error) (*Report, error) {
	b, report := &testbed{Setup: s}, &Report{}
	err := b.start(ctx, o)
	if err == nil {
		switch err = benchmark(b, report); {
		case err != nil && ctx.Err() != nil:
			err = ctx.Err() // Whatever failed was cut short, or got the terminal's signal too.
		case err != nil:
			err = errors.Join(err, b.keepLogs("the benchmark has failed"))
		case b.alarmed:
			err = b.keepLogs("there was a false alarm")
		}
	}
	for _, closer := range slices.Backward(b.closers) {
		err = errors.Join(err, closer())
	}
	return report, err
}

func (b *testbed) atEnd(closer func() error) { b.closers = append(b.closers, closer) }

func (b *testbed) start(ctx context.Context, o local.Options) (err error) {
	if b.dir, err = os.MkdirTemp("", "plyard-bench-"); err != nil {
		return err
	}
	b.atEnd(func() error { return os.RemoveAll(b.dir) })
	o.Dir, o.Binary, o.Replicas = filepath.Join(b.dir, "plyard"), b.Binary, b.Replicas
	if b.cluster, err = local.Up(ctx, o); err != nil {
		return err
	}
	b.clusters = append(b.clusters, b.cluster)
	b.atEnd(func() error { return b.cluster.Down(true) })
	if b.admin, err = b.cluster.Client(); err != nil {
		return err
	}
	b.atEnd(func() error { b.admin.Close(); return nil })
	nodes, err := b.admin.Nodes(ctx)
	if len(nodes) > 0 && nodes[0].GetInfo().GetEnforcement() == "none" {
		b.Notify("the nodes cannot make cgroups here, so containers start faster than they would in production")
	}
	return err
}

// leader waits for a quorum.
func (b *testbed) leader(ctx context.Context) (status *client.ClusterStatus, err error) {
	err = poll(ctx, 10*time.Millisecond, func() (_ bool, err error) {
		status, err = b.admin.Status(ctx)
		return err == nil && status.HasQuorum, err
	})
	return status, err
}

// keepLogs copies the daemons' logs to a folder that outlasts the testbed.
func (b *testbed) keepLogs(why string) error {
	kept, err := os.MkdirTemp("", "plyard-bench-logs-")
	if err != nil {
		return err
	}
	b.Notify(why + ", so the daemons' logs are kept in " + kept)
	for _, cluster := range b.clusters {
		logs := filepath.Dir(cluster.LogPath(""))
		err = errors.Join(err, os.CopyFS(filepath.Join(kept, filepath.Base(filepath.Dir(logs))), os.DirFS(logs)))
	}
	return err
}

func (b *testbed) runTrue(ctx context.Context) error { return b.runTasks(ctx, 1) }

// runTasks is the whole command, as a user gives it. It fails unless every task has succeeded.
func (b *testbed) runTasks(ctx context.Context, n int) error {
	run := exec.CommandContext(ctx, b.Binary, "run", "--config", b.cluster.ConfigPath(), "-n", strconv.Itoa(n), "--", "true")
	return complete(ctx, run, (*exec.Cmd).Start)
}

// complete starts a command and waits for it. An error has what the command said.
func complete(ctx context.Context, cmd *exec.Cmd, start func(*exec.Cmd) error) error {
	var said bytes.Buffer
	cmd.Stderr = &said
	err := start(cmd)
	if err == nil {
		err = cmd.Wait()
	}
	if err != nil {
		return fmt.Errorf("%s: %w: %s", filepath.Base(cmd.Path), cmp.Or(context.Cause(ctx), err), bytes.TrimSpace(said.Bytes()))
	}
	return nil
}

// startSleeper submits a job that does nothing until it is killed.
func (b *testbed) startSleeper(ctx context.Context) (ids.App, error) {
	job := &pb.ShellJob{Argv: []string{"sleep", "86400"}}
	return b.admin.Submit(ctx, &pb.Submission{Name: "bench", Master: &pb.Submission_Shell{Shell: job}})
}
