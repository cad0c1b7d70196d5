package bench

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/shirou/gopsutil/v4/process"

	"github.com/plyard/plyard/chaos/local"
	"github.com/plyard/plyard/rpc/auth"
)

// Memory measures a cluster that has been idle for a while, with one job that sleeps.
func Memory(ctx context.Context, s Setup, idle time.Duration) (*Report, error) {
	return s.run(ctx, local.Options{}, func(b *testbed, r *Report) error {
		pids := map[*Footprint][]int{}
		add := func(name, what string, processes ...int) *Footprint {
			f := &Footprint{Name: name, What: what}
			r.Footprints, pids[f] = append(r.Footprints, f), processes
			return f
		}
		_, replicas, replicasErr := b.daemons(auth.RoleRM)
		hosts, nodes, nodesErr := b.daemons(auth.RoleNM)
		shims, shimsErr := b.startShims(ctx, hosts)
		if err := errors.Join(replicasErr, nodesErr, shimsErr); err != nil {
			return err
		}
		replica, node := add("replica", "A replica", replicas...), add("node", "A NodeManager", nodes...)
		add("shim", "A container's shim", shims...)
		spares, err := findSpares(ctx, nodes, shims)
		if err != nil {
			return err
		}
		add("spare", "A node's spare shim, or its starter", spares...)
		if s.Etcd != "" {
			peer, err := b.startEtcd(ctx)
			if err != nil {
				return err
			}
			replica.Beside = add("etcd", "An etcd member", peer.pids()...)
		}
		if s.Srun != "" {
			peer, err := b.startSlurm(ctx)
			if err != nil {
				return err
			}
			add("slurmctld", "Slurm's controller", peer.daemons["slurmctld-wlm"].Process.Pid)
			node.Beside = add("slurmd", "Slurm's node daemon", peer.daemons["slurmd-wlm"].Process.Pid)
		}
		err = pause(ctx, idle)
		for _, f := range r.Footprints {
			err = errors.Join(err, f.weigh(ctx, pids[f]...))
		}
		return err
	})
}

// startShims returns those of a sleeping job: its master's and its task's.
func (b *testbed) startShims(ctx context.Context, nodes []local.Process) (pids []int, err error) {
	err = within(ctx, trialPatience, "start a job", func(ctx context.Context) error {
		if _, err := b.startSleeper(ctx); err != nil {
			return err
		}
		return poll(ctx, 10*time.Millisecond, func() (bool, error) {
			pids = nil
			for _, node := range nodes {
				for _, c := range b.cluster.Containers(node.Name) {
					pids = append(pids, c.Shim.PID())
				}
			}
			return len(pids) == 2, nil
		})
	})
	return pids, err
}

// findSpares returns the two processes that each NodeManager keeps waiting.
func findSpares(ctx context.Context, nodes, shims []int) (spares []int, err error) {
	err = within(ctx, trialPatience, "find the spare shims", func(ctx context.Context) error {
		return poll(ctx, 10*time.Millisecond, func() (bool, error) {
			all, err := process.ProcessesWithContext(ctx)
			spares = nil
			for _, p := range all {
				// Each fails only for a process that has ended.
				shim, _ := p.PpidWithContext(ctx)
				node, _ := (&process.Process{Pid: shim}).PpidWithContext(ctx)
				line, _ := p.CmdlineWithContext(ctx)
				if slices.Contains(nodes, int(node)) && !slices.Contains(shims, int(shim)) && strings.HasSuffix(line, " task-starter") {
					spares = append(spares, int(shim), int(p.Pid))
				}
			}
			return len(spares) == 2*len(nodes), err
		})
	})
	return spares, err
}
