package bench

import (
	"context"
	"fmt"
	"time"

	"github.com/plyard/plyard/chaos/local"
)

// taskPatience is how much longer a trial may take for each of its tasks.
const taskPatience = time.Second

// Latency times a whole "run -- true", beside "srun true".
func Latency(ctx context.Context, s Setup) (*Report, error) {
	return besideSlurm(ctx, s, 1,
		&Timing{Name: "run", What: "plyard run -- true"},
		&Timing{Name: "srun", What: "srun true"},
		func(ctx context.Context, peer *slurm) error { return peer.runTrue(ctx) })
}

// Launch times a job of many tasks that do nothing, beside a Slurm array.
func Launch(ctx context.Context, s Setup, tasks int) (*Report, error) {
	return besideSlurm(ctx, s, tasks,
		&Timing{Name: "launch", What: fmt.Sprintf("plyard run -n %d -- true", tasks), Count: tasks},
		&Timing{Name: "slurmArray", What: fmt.Sprintf("A Slurm array of %d", tasks), Count: tasks},
		func(ctx context.Context, peer *slurm) error { return peer.runArray(ctx, tasks) })
}

func besideSlurm(ctx context.Context, s Setup, tasks int, ours, theirs *Timing, work func(context.Context, *slurm) error) (*Report, error) {
	return s.run(ctx, local.Options{}, func(b *testbed, r *Report) error {
		// Slurm has run a job too by the time it is started.
		if err := within(ctx, trialPatience, "run a first job", b.runTrue); err != nil {
			return err
		}
		ours.Beside, ours.measure = theirs, timed(func(ctx context.Context) error { return b.runTasks(ctx, tasks) })
		if s.Srun != "" {
			peer, err := b.startSlurm(ctx)
			if err != nil {
				return err
			}
			theirs.measure = timed(func(ctx context.Context) error { return work(ctx, peer) })
		}
		return s.inTurns(ctx, r, leastRest, trialPatience+time.Duration(tasks)*taskPatience, ours, theirs)
	})
}
