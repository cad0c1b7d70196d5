package cli

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/plyard/plyard/cmd/internal/cli/render"
	"github.com/plyard/plyard/rm"
	"github.com/plyard/plyard/rpc/auth"
	"github.com/plyard/plyard/rpc/client"
	"github.com/plyard/plyard/rpc/ids"
)

func newClusterInitCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "init",
		Short: "Make a new cluster's first replica, and its first admin",
		Long: `Makes the cluster's certificate authority and its log in an empty data folder, and
writes an admin's client configuration to --out. Then start "plyard rm" with the
same settings. The other replicas join with a token. If it is killed, run it again.`,
		Example: `  plyard cluster init --data-dir /var/lib/plyard-rm --advertise rm-1.example.com --out admin.yaml
  plyard cluster init --config /etc/plyard/rm.yaml --out admin.yaml`,
	}
	config := rm.Defaults()
	out := cmd.Flags().String("out", "", "write the admin's client configuration to this new `FILE`")
	admin := cmd.Flags().String("admin", "admin", "give the first admin this `NAME`")
	return daemon(cmd, rmSettings(&config), func(ctx context.Context, _ *slog.Logger) error {
		name, err := ids.ParseName[ids.User](*admin)
		if err := errors.Join(err, config.Check()); err != nil {
			return usage(err)
		}
		config.Version = Version()
		if earlier, err := client.LoadConfig(*out); err == nil && rm.Abandoned(config.DataDir, earlier) {
			_ = os.Remove(*out) // checkOut tells if it is still there.
		}
		if err := checkOut(*out, false); err != nil {
			return err
		}
		err = rm.Found(ctx, config, name, func(admin *client.Config) error { return admin.Save(*out) })
		if err == nil {
			notify(cmd, fmt.Sprintf(`the cluster is made, and %s is its admin's: now start "plyard rm" with the same settings`, *out))
		}
		return err
	})
}

type tokenView struct {
	Token   string    `json:"token"`
	Role    auth.Role `json:"role"`
	Expires time.Time `json:"expiryTime"`
}

func (v tokenView) text(page *render.Page) { page.Line(v.Token) }

func newClusterTokenCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "token",
		Short: "Print a token with which nodes, or replicas, can join",
		Long: `Any number of daemons can join with one token until it expires, or until a daemon
of its role is revoked. Keep it secret: a replica's token is worth the whole cluster.`,
		Example: `  plyard cluster token --role nm --ttl 24h
  plyard cluster token --role rm`,
	}
	role, lifetime := cmd.Flags().String("role", string(auth.RoleNM), "let daemons of this `ROLE` join: nm or rm"), spanFlag(time.Hour)
	cmd.Flags().Var(&lifetime, "ttl", "let it last this long")
	completeFlag(cmd, "role", cobra.FixedCompletions([]string{string(auth.RoleNM), string(auth.RoleRM)}, cobra.ShellCompDirectiveNoFileComp))
	cmd.PreRunE = func(*cobra.Command, []string) error {
		if *role != string(auth.RoleNM) && *role != string(auth.RoleRM) {
			return fmt.Errorf("--role is nm or rm, not %.20q", *role)
		}
		return nil
	}
	return report(cmd, func(ctx context.Context, s session) (result, error) {
		token, expires, err := s.JoinToken(ctx, auth.Role(*role), time.Duration(lifetime))
		if err != nil {
			return nil, err
		}
		return tokenView{token, auth.Role(*role), expires}, nil
	})
}

func newRemoveReplicaCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "remove-replica NAME",
		Short: "Take a replica out of the cluster, and revoke it",
		Long: `The replica may be running or not; a leader hands over first. The command waits
until the others hold every file, and is refused if they would have no quorum.
A replica that runs then stops by itself. Delete its data folder, which holds the
key of the cluster's certificate authority. Join tokens for replicas end with it.`,
		Example: "  plyard cluster remove-replica rm-2",
	}
	return reportOn(cmd, replicaArgument, func(ctx context.Context, s session, name ids.Replica) (result, error) {
		if err := s.RemoveReplica(ctx, name); err != nil {
			return nil, err
		}
		return doneView{string(name), "removed"}, nil
	})
}
