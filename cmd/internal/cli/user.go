package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/google/renameio/v2"
	"github.com/spf13/cobra"

	"github.com/plyard/plyard/cmd/internal/cli/render"
	"github.com/plyard/plyard/cmd/internal/wording"
	"github.com/plyard/plyard/rm"
	"github.com/plyard/plyard/rpc/auth"
	"github.com/plyard/plyard/rpc/client"
	"github.com/plyard/plyard/rpc/ids"
	"github.com/plyard/plyard/rpc/plyardv1"
)

func newUserCommand() *cobra.Command {
	return noun("user", "Give people credentials, and take them away", newUserAddCommand(), newUserListCommand(), newUserRenewCommand(), newUserRevokeCommand())
}

func newUserAddCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "add NAME",
		Short: "Write a complete client configuration for a person",
		Long: `The file holds a private key: hand it over as you would a password. Its owner
saves it as ~/.config/plyard/client.yaml, or names it with --config.

If every admin's file is lost, run this on a replica's machine with --as-replica.`,
		Example: `  plyard user add ana --groups research,gpu --out ana.yaml
  plyard user add ops --admin --replace --out ops.yaml --as-replica /var/lib/plyard-rm`,
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	var user client.NewUser
	format, out := addFormatFlag(cmd), cmd.Flags().String("out", "", "write the configuration to this new `FILE`")
	cmd.Flags().Var(&listFlag{kind: "GROUP", separator: ",", add: func(group string) error {
		user.Groups = append(user.Groups, group)
		return nil
	}}, "groups", "put the person in these groups, the first of which is the primary one")
	cmd.Flags().BoolVar(&user.Admin, "admin", false, "let the person operate the cluster")
	cmd.Flags().BoolVar(&user.Replace, "replace", false, "revoke what the name was given before, and overwrite --out")
	dataDir := cmd.Flags().String("as-replica", "", "ask with the credentials in a replica's data `FOLDER`, not an admin's")
	address := cmd.Flags().String("address", fmt.Sprint("localhost:", rm.Defaults().Port), "with --as-replica, ask the replica at this `HOST:PORT`")
	cmd.Args = func(cmd *cobra.Command, args []string) (err error) {
		if err = takes("the person's name")(cmd, args); err != nil {
			return err
		}
		user.Name = ids.User(args[0])
		return auth.Identity{Role: auth.RoleUser, Name: args[0], Groups: user.Groups}.Certifiable()
	}
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if err := checkOut(*out, user.Replace); err != nil {
			return err
		}
		var config *client.Config
		var err error
		if *dataDir != "" {
			config, err = rm.AddUser(cmd.Context(), *dataDir, *address, user)
		} else {
			err = connected(cmd, func(s session) error {
				config, err = s.AddUser(cmd.Context(), user)
				return err
			})
		}
		if err == nil {
			err = config.Save(*out)
		}
		if err != nil {
			return err
		}
		return printWritten(cmd, format, *out)
	}
	return cmd
}

// checkOut comes first, so that no certificate is issued or revoked for a file that cannot be written.
func checkOut(path string, overwrite bool) error {
	if path == "" {
		return usage(errors.New("--out is missing"))
	}
	switch info, err := os.Lstat(path); {
	case errors.Is(err, fs.ErrNotExist):
	case err != nil:
		return fmt.Errorf("cannot write the configuration: %w", err)
	case !info.Mode().IsRegular(): // Saving would put the file in the place of a device or a link.
		return fmt.Errorf("%s is not a regular file: choose another --out", path)
	case !overwrite:
		return fmt.Errorf("%s exists, and may hold someone's key: choose another --out", path)
	}
	probe, err := renameio.TempFile(filepath.Dir(path), path)
	if err != nil {
		return fmt.Errorf("cannot write %s: %w", path, cmp.Or(errors.Unwrap(err), err))
	}
	return probe.Cleanup()
}

type writtenView struct {
	Name    string    `json:"name"`
	Role    auth.Role `json:"role"`
	File    string    `json:"file"`
	Expires time.Time `json:"expiryTime"`
}

func (v writtenView) text(page *render.Page) {
	page.Line(fmt.Sprintf("%s holds the credentials of %s %s, valid until %s", v.File, v.Role, v.Name, wording.Time(v.Expires)))
}

// printWritten reads the file back, as its owner will.
func printWritten(cmd *cobra.Command, format *format, path string) error {
	config, err := client.LoadConfig(path)
	if err != nil {
		return err
	}
	holder, err := auth.FromPEM([]byte(config.CA), []byte(config.Cert), []byte(config.Key))
	if err != nil {
		return err
	}
	return format.print(cmd, writtenView{holder.Identity().Name, holder.Identity().Role, path, holder.Expiry()})
}

func newUserRenewCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "renew",
		Short: "Renew your own certificate",
		Long: `Rewrites your client configuration with a new key, a new certificate and the
replicas' present addresses. Do it before the old one expires; after that an admin
must add you again, with --replace.`,
		Example:           "  plyard user renew",
		Args:              takes(),
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	format := addFormatFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		path, err := client.FindConfig(cmd.Flag(configFlag).Value.String())
		if err != nil {
			return err
		}
		return connected(cmd, func(s session) error {
			config, err := s.Renew(cmd.Context())
			if err == nil {
				err = config.Save(path)
			}
			if err != nil {
				return err
			}
			return printWritten(cmd, format, path)
		})
	}
	return cmd
}

func newUserRevokeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "revoke NAME",
		Short: "Refuse a person's certificates from now on",
		Long: `Their open calls end at once. Their applications run on: find them with "plyard app
list". The name can be added again, which revives none of its old certificates.`,
		Example: "  plyard user revoke ana",
	}
	options := addRevokeFlags(cmd)
	return reportOn(cmd, userArgument, func(ctx context.Context, s session, name ids.User) (result, error) {
		if err := s.RevokeUser(ctx, name, *options); err != nil {
			return nil, err
		}
		return doneView{string(name), "revoked"}, nil
	})
}

func addRevokeFlags(cmd *cobra.Command) *client.RevokeOptions {
	var options client.RevokeOptions
	cmd.Flags().BoolVar(&options.EvenIfUnknown, "even-if-unknown", false, "accept a name that the cluster has no record of, as after a restore")
	return &options
}

func newUserListCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "list", Short: "List the people who were given credentials", Example: "  plyard user list"}
	return report(cmd, func(ctx context.Context, s session) (result, error) {
		people, err := listPeople(ctx, s.Client)
		if err != nil {
			return nil, err
		}
		return userListView{viewsOf(people, func(id *plyardv1.Identity) userView {
			return userView{id.GetName(), id.GetRole(), append([]string{}, id.GetGroups()...), id.GetRevoked(), wording.TimeOf(id.GetChangeTime()), wording.TimeOf(id.GetExpiryTime()).Truncate(time.Second)}
		})}, nil
	})
}

func listPeople(ctx context.Context, c *client.Client) ([]*plyardv1.Identity, error) {
	all, err := c.Identities(ctx)
	return slices.DeleteFunc(all, func(id *plyardv1.Identity) bool {
		return auth.Role(id.GetRole()) != auth.RoleUser && auth.Role(id.GetRole()) != auth.RoleAdmin
	}), err
}

type userListView struct {
	Users []userView `json:"users"`
}

type userView struct {
	Name    string    `json:"name"`
	Role    string    `json:"role"`
	Groups  []string  `json:"groups"`
	Revoked bool      `json:"revoked"`
	Changed time.Time `json:"changeTime"`
	Expires time.Time `json:"expiryTime,omitzero"`
}

func (v userListView) text(page *render.Page) {
	page.Row("NAME", "ROLE", "GROUPS", "REVOKED", "CHANGED", "EXPIRES")
	for _, u := range v.Users {
		page.Row(u.Name, u.Role, strings.Join(u.Groups, ","), yesNo(u.Revoked), wording.Time(u.Changed), wording.Time(u.Expires))
	}
}
