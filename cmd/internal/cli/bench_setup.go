package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"

	"github.com/spf13/cobra"

	"github.com/plyard/plyard/chaos/bench"
	"github.com/plyard/plyard/chaos/local"
)

// A benchmark is a command that fills in a setup from its flags.
type benchmark struct {
	*cobra.Command
	setup bench.Setup
	peers []benchPeer
	check func() error // of what no single flag can tell
}

// A benchPeer is a program to compare with, which has a flag of its own name.
type benchPeer struct {
	name      string
	path      *string
	needsRoot bool
}

func newBenchmark(cmd *cobra.Command) *benchmark {
	cmd.Args, cmd.ValidArgsFunction = takes(), cobra.NoFileCompletions
	setup := bench.Setup{Replicas: local.DefaultReplicas, Notify: func(news string) { notify(cmd, news) }}
	return &benchmark{Command: cmd, setup: setup, check: func() error { return nil }}
}

func (b *benchmark) trials(n int) *benchmark {
	b.setup.Trials = n
	b.Flags().Var(number(&b.setup.Trials, 1), "trials", "make this many trials of each kind")
	return b
}

func (b *benchmark) besideEtcd() *benchmark  { return b.beside(benchPeer{"etcd", &b.setup.Etcd, false}) }
func (b *benchmark) besideSlurm() *benchmark { return b.beside(benchPeer{"srun", &b.setup.Srun, true}) }

func (b *benchmark) beside(peer benchPeer) *benchmark {
	b.Flags().StringVar(peer.path, peer.name, peer.name, "compare with this `PROGRAM`, or with none if it is empty")
	b.peers = append(b.peers, peer)
	return b
}

// find leaves the path empty if the peer cannot run, which is an error only if it was asked for.
func (b *benchmark) find(peer benchPeer) error {
	if *peer.path == "" {
		return nil
	}
	path, err := exec.LookPath(*peer.path)
	if err != nil {
		err = fmt.Errorf("%s is not installed", *peer.path)
	} else if peer.needsRoot && os.Geteuid() != 0 {
		path, err = "", fmt.Errorf("only root can start a cluster for %s", peer.name)
	}
	if err != nil {
		if b.Flags().Changed(peer.name) {
			return usage(err)
		}
		notify(b.Command, fmt.Sprintf("%v, so there is no comparison with it", err))
	}
	*peer.path = path
	return nil
}

func (b *benchmark) measures(measure func(context.Context) (*bench.Report, error)) *cobra.Command {
	out := addFormatFlag(b.Command)
	b.RunE = func(cmd *cobra.Command, _ []string) (err error) {
		if err := b.check(); err != nil {
			return usage(err)
		}
		for _, peer := range b.peers {
			if err := b.find(peer); err != nil {
				return err
			}
		}
		if b.setup.Binary, err = os.Executable(); err != nil {
			return err
		}
		ctx, interrupted := untilSignalled(cmd.Context(), func(interrupts) { notify(cmd, "cleaning up") })
		report, err := measure(ctx)
		if signal := interrupted(); err != nil && signal != 0 {
			return exitBy(signal, cmp.Or(besidesCancelling(err), errors.New("interrupted: everything is cleaned up")))
		} else if err != nil {
			return err
		}
		return out.print(cmd, viewBench(report))
	}
	return b.Command
}

func between(field *int, least, most int64) numberFlag[int] {
	return numberFlag[int]{field, "N", least, most}
}
