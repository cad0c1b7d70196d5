package cli

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/plyard/plyard/rpc/ids"
	"github.com/plyard/plyard/rpc/monitor"
	"github.com/plyard/plyard/rpc/plyardv1"
)

func newClusterProfileCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "profile FILE",
		Short: "Save a profile of a daemon's use of CPU or memory",
		Long: `The daemon is the leader, unless a flag names another. Only an admin may
ask. "go tool pprof FILE" reads the result.`,
		Example: `  plyard cluster profile leader.pprof
  plyard cluster profile --node node-7 --kind heap node.pprof`,
		Args: takes("the profile's file"),
	}
	kind := cmd.Flags().String("kind", "cpu", "take this `KIND` of profile: cpu, heap, allocs or goroutine")
	replica := cmd.Flags().String("replica", "", "profile the replica of this `NAME`")
	node := cmd.Flags().String("node", "", "profile the NodeManager of this `NAME`")
	duration := spanFlag(10 * time.Second)
	cmd.Flags().Var(&duration, "duration", "how long a CPU profile records")
	completeFlag(cmd, "replica", choices(replicaChoices).complete)
	completeFlag(cmd, "node", choices(nodeChoices).complete)

	completeFlag(cmd, "kind", cobra.FixedCompletions(monitor.ProfileKinds, cobra.ShellCompDirectiveNoFileComp))
	out := addFormatFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if !slices.Contains(monitor.ProfileKinds, *kind) {
			return usage(fmt.Errorf("--kind %.40q: choose %s", *kind, strings.Join(monitor.ProfileKinds, ", ")))
		}
		if *replica != "" && *node != "" {
			return usage(errors.New("give --replica or --node, not both"))
		}
		return connected(cmd, func(s session) (err error) {
			var profile []byte
			request := &plyardv1.ProfileRequest{Kind: *kind, Duration: durationpb.New(time.Duration(duration))}
			if *node != "" {
				profile, err = s.ProfileNode(cmd.Context(), ids.Node(*node), request)
			} else {
				profile, err = s.ProfileReplica(cmd.Context(), ids.Replica(*replica), request)
			}
			if err != nil {
				return err
			}
			if err := os.WriteFile(args[0], profile, 0o600); err != nil {
				return err
			}
			return out.print(cmd, doneView{args[0], "saved"})
		})
	}
	return cmd
}
