package cli

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/plyard/plyard/rpc/ids"
	"github.com/plyard/plyard/rpc/wait"
)

// handoverTimeout bounds the wait for the replica that takes over to say so.
const handoverTimeout = 30 * time.Second

func newClusterCommand() *cobra.Command {
	return noun("cluster", "Inspect and operate the ResourceManager's replicas",
		newClusterInitCommand(), newClusterTokenCommand(), newClusterStatusCommand(), newClusterEventsCommand(),
		newClusterCheckCommand(), newClusterProfileCommand(), newTransferLeaderCommand(), newRemoveReplicaCommand(), newClusterRecoverCommand())
}

func newClusterStatusCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "status",
		Short: "Show the leader and what each replica says",
		Long: `Every replica is asked directly, so this works without a leader. The failure
tolerance is how many more replicas may fail. The exit status is 0 with a quorum
and 1 without one.`,
		Example:     "  plyard cluster status",
		Annotations: map[string]string{needsNoLeader: "true"},
	}
	return report(cmd, func(ctx context.Context, s session) (result, error) {
		status, err := s.Status(ctx)
		if err != nil {
			return nil, err
		}
		if view := viewCluster(status); !view.answered() {
			return view, fmt.Errorf("no replica answers: %w", status.Replicas[0].Err)
		} else if !status.HasQuorum {
			err = errors.New("the cluster has no leader with a quorum: most of its replicas must run and reach each other")
		}
		return viewCluster(status), err
	})
}

func newClusterCheckCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "check",
		Short: "Verify the cluster's state and that its replicas agree",
		Long: `The invariants are run on the live state, and the running replicas' state hashes
are compared at one log index, waiting for any that lag. The exit status is 0 if
everything holds.`,
		Example: "  plyard cluster check",
	}
	return report(cmd, func(ctx context.Context, s session) (result, error) {
		check, err := s.Check(ctx)
		if err != nil {
			return nil, err
		}
		if violations := check.GetViolations(); len(violations) > 0 {
			err = fmt.Errorf("the check failed: %s", violations[0])
		}
		return viewCheck(check), err
	})
}

func newTransferLeaderCommand() *cobra.Command {
	var to ids.Replica
	cmd := &cobra.Command{
		Use:   "transfer-leader [NAME]",
		Short: "Hand leadership to another replica",
		Long: `Without NAME, any replica that is up to date takes over. The command returns once
the new leader serves, and prints the cluster's status.`,
		Example:           "  plyard cluster transfer-leader rm-2",
		ValidArgsFunction: completeFirst(replicaChoices),
		Args: func(cmd *cobra.Command, args []string) (err error) {
			if len(args) == 0 {
				return nil
			}
			if to, err = ids.ParseName[ids.Replica](args[0]); err != nil {
				return err
			}
			return takes("the replica's name")(cmd, args)
		},
	}
	return report(cmd, func(ctx context.Context, s session) (result, error) {
		if err := s.TransferLeadership(ctx, to); err != nil {
			return nil, err
		}
		ctx, cancel := context.WithTimeout(ctx, handoverTimeout)
		defer cancel()
		for {
			status, err := s.Status(ctx)
			if err == nil && status.HasQuorum {
				if to != "" && status.Leader != to {
					err = fmt.Errorf("%s leads instead of %s, as there was an election meanwhile: try again", status.Leader, to)
				}
				return viewCluster(status), err
			}
			if !wait.For(ctx, pollEvery) {
				return nil, fmt.Errorf("the leader stepped down, and none has taken over in %s: see \"plyard cluster status\"", handoverTimeout)
			}
		}
	})
}
