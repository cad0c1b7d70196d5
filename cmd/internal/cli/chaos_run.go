package cli

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"

	"github.com/spf13/cobra"

	"github.com/plyard/plyard/chaos/drill"
	"github.com/plyard/plyard/chaos/local"
	"github.com/plyard/plyard/rpc/client"
)

// mostDrillNodes keeps a drill within one machine's means.
const mostDrillNodes = 20

func newChaosRunCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "run DRILL",
		Short: "Inject faults into a busy cluster, heal it, and judge",
		Long: `Starts a cluster of its own in a temporary folder, keeps it busy, and takes the
steps of a drill: one that "plyard chaos list" names, or a YAML file. It returns 0
only if every check held, and writes a report as one HTML page. A fault that this
machine cannot inject is reported as skipped. Ctrl-C heals and cleans up.

With --live it uses your cluster, as an admin, and only what the API offers: it
moves the leadership, and kills the master of a canary job of its own.`,
		Example: `  plyard chaos run leader-kill
  plyard chaos run mixed --seed 7 --duration 5m --replicas 5 --report mixed.html
  plyard chaos run mixed --live`,
		Args: takes("DRILL"),
		ValidArgsFunction: func(*cobra.Command, []string, string) (names []string, _ cobra.ShellCompDirective) {
			for _, d := range drill.BuiltIn() {
				names = append(names, d.Name+"\t"+d.About)
			}
			return names, cobra.ShellCompDirectiveDefault
		},
	}
	s := newDrillSession(cmd)
	flags, o := cmd.Flags(), &s.options
	o.Replicas, o.Nodes = local.DefaultReplicas, local.DefaultNodes
	flags.Var(numberFlag[uint64]{&o.Seed, "N", 0, 1<<63 - 1}, "seed", "draw the faults and jobs from this seed (default: a new one)")
	flags.Var((*spanFlag)(&o.Duration), "duration", "repeat the steps until this time is up (default: the drill's own)")
	flags.Var(number(&o.Replicas, 1), "replicas", "run this many replicas: 3 or 5")
	flags.Var(numberFlag[int]{&o.Nodes, "N", 2, mostDrillNodes}, "nodes", "run this many NodeManagers")
	live := flags.Bool("live", false, "drill the cluster of your client configuration")
	yes := flags.Bool("yes", false, "with --live, do not ask first")

	cmd.RunE = func(_ *cobra.Command, args []string) (err error) {
		if o.Drill, err = drill.Find(args[0]); errors.Is(err, drill.ErrUnknown) {
			return usage(err)
		} else if err != nil {
			return err
		}
		if !flags.Changed("seed") {
			o.Seed = rand.Uint64N(1_000_000)
		}
		o.Duration = cmp.Or(o.Duration, o.Drill.Duration)
		if *live {
			err = s.goLive(*yes)
		} else {
			err = s.checkOwnCluster()
		}
		if err != nil {
			return err
		}
		return s.run("Drill "+o.Drill.Name, s.describe(), s.repeatCommand())
	}
	return cmd
}

func (s *drillSession) checkOwnCluster() error {
	o := s.options
	switch {
	case o.Replicas != 3 && o.Replicas != 5:
		return usage(fmt.Errorf("a drill needs 3 or 5 replicas, not %d", o.Replicas))
	case o.Queue != "":
		return usage(errors.New("--queue needs --live: a drill's own cluster has its own queues"))
	}
	return o.Drill.CheckNames(o.Replicas, o.Nodes)
}

func (s *drillSession) goLive(agreed bool) error {
	flags, d := s.cmd.Flags(), s.options.Drill
	switch {
	case flags.Changed("replicas") || flags.Changed("nodes"):
		return usage(errors.New("--live takes the cluster as it is, with no --replicas or --nodes"))
	case !d.WorksLive():
		return usage(fmt.Errorf("no step of %s can be taken through the API: on a live cluster run leader-transfer, am-kill or mixed", d.Name))
	}
	if err := s.loadConfig(); err != nil || agreed {
		return err
	}
	s.noticef("this runs a canary job on the cluster at %s, and may move its leadership and kill the canary's master "+
		"until the steps of %s are all taken and %s have passed", strings.Join(s.options.Live.Replicas, ", "), d.Name, s.options.Duration)
	_ = s.stderr.Raw([]byte("Go ahead? [y/N] ")) // Whoever cannot see it will not agree.
	answer, _ := bufio.NewReader(s.cmd.InOrStdin()).ReadString('\n')
	if answer = strings.ToLower(strings.TrimSpace(answer)); answer != "y" && answer != "yes" {
		_ = s.stderr.EndLine()
		return errors.New("nothing was done: answer y, or pass --yes")
	}
	return nil
}

func (s *drillSession) loadConfig() error {
	path, err := client.FindConfig(s.cmd.Flag(configFlag).Value.String())
	if err == nil {
		s.options.Live, err = client.LoadConfig(path)
	}
	return err
}

func (s *drillSession) describe() string {
	o := s.options
	where := fmt.Sprintf("On %d replicas and %d nodes", o.Replicas, o.Nodes)
	if o.Live != nil {
		where = "On the cluster at " + strings.Join(o.Live.Replicas, ", ")
	}
	return strings.TrimPrefix(fmt.Sprintf("%s. %s, with seed %d.", strings.TrimSuffix(o.Drill.About, "."), where, o.Seed), ". ")
}

func (s *drillSession) repeatCommand() string {
	o := s.options
	line := fmt.Sprintf("plyard chaos run %s --seed %d", shellWord(o.Drill.Name), o.Seed)
	if o.Duration > 0 {
		line += fmt.Sprint(" --duration ", o.Duration)
	}
	if o.Live == nil {
		return line + fmt.Sprintf(" --replicas %d --nodes %d", o.Replicas, o.Nodes)
	}
	for _, name := range []string{configFlag, "queue"} {
		if value := s.cmd.Flag(name).Value.String(); value != "" {
			line += " --" + name + " " + shellWord(value)
		}
	}
	return line + " --live"
}

// shellWord quotes text unless a shell would leave it alone.
func shellWord(text string) string {
	if strings.Trim(text, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789./_-") == "" {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}

func newChaosWatchCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "watch",
		Short: "Judge your own cluster while you pull its plugs",
		Long: `Runs a canary job and clients against your cluster, as an admin, and injects
nothing. Kill, unplug or restart what you like, put everything back, and press
Ctrl-C: it then waits for the canary to end, judges, and writes the report. It
returns 0 only if it noticed a fault and every check held.`,
		Example: `  plyard chaos watch --report plugs.html
  plyard chaos watch --duration 10m`,
		Args:              takes(),
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	s := newDrillSession(cmd)
	cmd.Flags().Var((*spanFlag)(&s.options.Duration), "duration", "judge after this time, unless Ctrl-C comes first")
	cmd.RunE = func(*cobra.Command, []string) error {
		if err := s.loadConfig(); err != nil {
			return err
		}
		return s.run("Watch", "The cluster at "+strings.Join(s.options.Live.Replicas, ", ")+" was watched, and its faults are inferred from their effects.", "")
	}
	return cmd
}
