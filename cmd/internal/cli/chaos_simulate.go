package cli

import (
	"errors"
	"fmt"
	"math"
	"runtime"
	"runtime/debug"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/plyard/plyard/chaos/sim"
	"github.com/plyard/plyard/cmd/internal/cli/render"
)

const (
	// lastSteps is how much of a trace is shown with a violation.
	lastSteps     = 40
	progressEvery = 10 * time.Second
)

func newChaosSimulateCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "simulate",
		Short: "Hunt for bugs in simulated clusters, one for each seed",
		Long: `Runs Plyard's own deciding code over a model of Raft, the network and machines,
under a virtual clock. It needs no cluster and starts no process. Each seed picks
a cluster, jobs and faults, checks the invariants at every step, and replays
exactly.

It stops at the first violation, and prints the seed, its last steps and the
command that repeats it. The exit status is 0 only if every check held.`,
		Example: `  plyard chaos simulate --seeds 1000
  plyard chaos simulate --seed 42 --trace`,
		Args:              takes(),
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	out, options := addFormatFlag(cmd), sim.Options{}
	first, seeds, parallel := uint64(1), uint64(100), runtime.GOMAXPROCS(0)
	flags := cmd.Flags()
	flags.Var(number(&seeds, 1), "seeds", "run this many seeds; with --seed the default is 1")
	flags.Var(numberFlag[uint64]{&first, "N", 0, math.MaxInt64}, "seed", "begin with this seed")
	flags.Var(numberFlag[int]{&options.Replicas, "N", 3, 5}, "replicas", "simulate 3 or 5 replicas (default: as each seed picks)")
	flags.Var(numberFlag[int]{&options.Nodes, "N", 1, sim.MostNodes}, "nodes", "simulate this many nodes (default: 2 to 4, as each seed picks)")
	flags.Var(number(&parallel, 1), "parallel", "run this many seeds at once (default: one for each core)")
	flags.Lookup("parallel").DefValue = "0"
	trace := flags.Bool("trace", false, "print the steps of one seed")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if (flags.Changed("seed") || *trace) && !flags.Changed("seeds") {
			seeds = 1
		}
		view := simulationView{}
		switch {
		case options.Replicas == 4:
			return usage(errors.New("simulate 3 or 5 replicas, not 4"))
		case *trace && seeds > 1:
			return usage(errors.New("--trace follows one seed: name it with --seed, and leave out --seeds"))
		case *trace:
			options.Trace = func(line string) { view.Trace = append(view.Trace, line) }
		}
		defer debug.SetGCPercent(debug.SetGCPercent(sim.GCPercent))
		ctx, stop := untilInterrupted(cmd.Context())
		defer stop()

		began := time.Now()
		told := began
		passed, tally, violation := sim.Sweep(ctx, first, seeds, parallel, options, func(done uint64) {
			if time.Since(told) >= progressEvery {
				told = time.Now()
				notify(cmd, fmt.Sprintf("%d of %d seeds have passed", done, seeds))
			}
		})
		view.count(passed, tally, time.Since(began))
		view.Passed = passed == seeds
		if violation != nil {
			view.Violation = viewViolation(violation, options)
		}
		switch err := out.print(cmd, view); {
		case err != nil || view.Passed:
			return err
		case violation != nil:
			return fmt.Errorf("seed %d breaks the check %q; repeat it with: %s", violation.Seed, violation.Check, view.Violation.Repeat)
		default:
			return fmt.Errorf("interrupted after %d of %d seeds", passed, seeds)
		}
	}
	return cmd
}

type simulationView struct {
	Passed bool `json:"passed"`
	// Seeds counts those that passed.
	Seeds                   uint64           `json:"seeds"`
	Faults                  int64            `json:"faults"`
	FaultsByKind            map[string]int64 `json:"faultsByKind"`
	Jobs                    int64            `json:"jobs"`
	Tasks                   int64            `json:"tasks"`
	Entries                 int64            `json:"entries"`
	Steps                   int64            `json:"steps"`
	ClusterSeconds          float64          `json:"clusterSeconds"`
	Seconds                 float64          `json:"seconds"`
	ClusterSecondsPerSecond float64          `json:"clusterSecondsPerSecond"`
	Violation               *violationView   `json:"violation,omitempty"`
	Trace                   []string         `json:"trace,omitempty"`
}

type violationView struct {
	Seed      uint64   `json:"seed"`
	Check     string   `json:"check"`
	Message   string   `json:"message"`
	LastSteps []string `json:"lastSteps,omitempty"`
	Repeat    string   `json:"repeat"`
}

func (v *simulationView) count(seeds uint64, t sim.Tally, took time.Duration) {
	v.Seeds, v.Faults, v.FaultsByKind, v.Jobs, v.Tasks, v.Entries, v.Steps = seeds, t.AllFaults(), t.Faults, t.Jobs, t.Tasks, t.Entries, t.Steps
	v.ClusterSeconds, v.Seconds = math.Round(t.Simulated.Seconds()), float64(took.Milliseconds())/1000
	v.ClusterSecondsPerSecond = math.Round(float64(t.Simulated) / float64(max(took, 1)))
}

func viewViolation(v *sim.Violation, options sim.Options) *violationView {
	view := &violationView{Seed: v.Seed, Check: v.Check, Message: v.Message, Repeat: fmt.Sprintf("plyard chaos simulate --seed %d --trace", v.Seed)}
	if options.Replicas != 0 {
		view.Repeat += fmt.Sprint(" --replicas ", options.Replicas)
	}
	if options.Nodes != 0 {
		view.Repeat += fmt.Sprint(" --nodes ", options.Nodes)
	}
	if options.Trace == nil {
		view.LastSteps = sim.LastSteps(v.Seed, options, lastSteps)
	}
	return view
}

func (v simulationView) text(page *render.Page) {
	steps := v.Trace
	if v.Violation != nil && steps == nil {
		steps = v.Violation.LastSteps
	}
	for _, step := range steps {
		for line := range strings.Lines(step) {
			page.Line(strings.TrimSuffix(strings.ReplaceAll(line, "\t", "    "), "\n"))
		}
	}
	if steps != nil {
		page.Line("")
	}
	page.Field("Seeds passed", countText(v.Seeds))
	page.Field("Faults", fmt.Sprintf("%d, of %d kinds", v.Faults, len(v.FaultsByKind)))
	page.Field("Work", fmt.Sprintf("%d jobs, %d runs of tasks, %d log entries, %d steps", v.Jobs, v.Tasks, v.Entries, v.Steps))
	page.Field("Simulated", fmt.Sprintf("%.0f cluster-seconds in %.1f s: %.0f per second", v.ClusterSeconds, v.Seconds, v.ClusterSecondsPerSecond))
}
