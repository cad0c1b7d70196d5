package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2"
	"github.com/spf13/cobra"

	"github.com/plyard/plyard/rm"
	"github.com/plyard/plyard/rm/backup"
	"github.com/plyard/plyard/rpc/plyardv1"
)

const backupArgument = "the backup's file"

func newSnapshotCommand() *cobra.Command {
	return noun("snapshot", "Back a cluster up, and restore it", newSnapshotSaveCommand(), newSnapshotInspectCommand(), newSnapshotRestoreCommand())
}

func newSnapshotSaveCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "save FILE",
		Short: "Write a backup of a running cluster",
		Long: `The backup holds the cluster's state, and the logs and outputs that it keeps. It
holds no key: a restore also needs a copy of a replica's credentials folder. FILE
appears, or is replaced, only once it is whole and checked, and only you can read it.`,
		Example: "  plyard snapshot save /backups/plyard-$(date +%F).backup",
		Args:    takes(backupArgument),
	}
	var request plyardv1.SaveBackupRequest
	out := addFormatFlag(cmd)
	cmd.Flags().BoolVar(&request.WithoutFiles, "without-files", false, "leave out the logs and outputs")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		ctx, stop := untilInterrupted(cmd.Context())
		defer stop()
		return connected(cmd, func(s session) error {
			saved, err := saveBackup(ctx, s, args[0], &request)
			if err != nil {
				return fmt.Errorf("cannot save %s: %w", args[0], err)
			}
			view := viewBackup(args[0], saved)
			if view.MissingFiles > 0 && !request.GetWithoutFiles() {
				s.noticef("the cluster no longer had %d of its logs and outputs, so the backup lacks them", view.MissingFiles)
			}
			return out.print(cmd, view)
		})
	}
	return cmd
}

func saveBackup(ctx context.Context, s session, path string, request *plyardv1.SaveBackupRequest) (*backup.Backup, error) {
	// A rename would put the backup in the place of a device or a link, not write to it.
	if info, err := os.Lstat(path); err == nil && !info.Mode().IsRegular() {
		return nil, errors.New("it is not a regular file: name one")
	}
	folder, err := os.Open(filepath.Dir(path))
	if err != nil {
		return nil, err
	}
	defer folder.Close()
	file, err := renameio.NewPendingFile(path, renameio.WithTempDir(folder.Name()), renameio.WithPermissions(0o600))
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Cleanup() }()
	if err := s.Backup(ctx, file.File, request); err != nil {
		return nil, err
	}
	written, err := file.Stat()
	if err != nil {
		return nil, err
	}
	saved, err := backup.Read(file, written.Size())
	if err != nil {
		return nil, err
	}
	return saved, cmp.Or(file.CloseAtomicallyReplace(), folder.Sync())
}

func newSnapshotInspectCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "inspect FILE",
		Short:   "Check a backup, and say what it holds",
		Long:    "This reads the whole file and needs no cluster. The exit status is 0 if it is sound.",
		Example: "  plyard snapshot inspect plyard.backup",
		Args:    takes(backupArgument),
	}
	out := addFormatFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		return withBackup(args[0], func(b *backup.Backup) error { return out.print(cmd, viewBackup(args[0], b)) })
	}
	return cmd
}

func withBackup(path string, use func(*backup.Backup) error) error {
	file, err := os.Open(path)
	if err != nil {
		return fmt.Errorf("cannot read the backup: %w", err)
	}
	defer file.Close()
	b, err := backup.ReadFile(file)
	if err != nil {
		return err
	}
	if violations := b.State.Check(); len(violations) > 0 {
		return fmt.Errorf("%s: the backup's state breaks an invariant: %s", path, violations[0])
	}
	return use(b)
}

func newSnapshotRestoreCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "restore FILE",
		Short: "Make a new cluster's first replica from a backup",
		Long: `Fills an empty data folder. Then start "plyard rm" with the same settings, and join
the other replicas to it. The cluster begins a new epoch, in which applications that
were live have failed. Nodes and users keep their credentials, so repeat every
revocation made since the backup.`,
		Example: "  plyard snapshot restore plyard.backup --credentials ./credentials --config /etc/plyard/rm.yaml",
	}
	config, out := rm.Defaults(), addFormatFlag(cmd)
	credentials := cmd.Flags().String("credentials", "", "take the certificate authority from this copy of a replica's credentials `FOLDER`")
	daemon(cmd, rmSettings(&config), func(ctx context.Context, _ *slog.Logger) error {
		if *credentials == "" {
			return usage(errors.New("--credentials is missing: a backup holds no key, so give a copy of a replica's credentials folder"))
		}
		if err := config.Check(); err != nil {
			return usage(err)
		}
		return withBackup(cmd.Flags().Arg(0), func(b *backup.Backup) error {
			reborn, err := rm.Restore(ctx, config, b, *credentials)
			if err != nil {
				return err
			}
			defer notify(cmd, "the cluster is restored: "+afterRebirth)
			return out.print(cmd, viewRebirth(reborn))
		})
	})
	cmd.Args, cmd.ValidArgsFunction = takes(backupArgument), nil
	return cmd
}

const afterRebirth = `now start "plyard rm" with the same settings, repeat any later revocation, and join new replicas to it`

func newClusterRecoverCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "recover",
		Short: "Carry on from one replica, when most are lost for good",
		Long: `Stop every replica, and run this on the survivor whose log has the highest term, and
then index. Then start "plyard rm" there, and join new replicas to it. The cluster
begins a new epoch, in which applications that were live have failed. What only the
lost replicas knew is gone. If they can come back with their data, wait for them.`,
		Example: `  plyard cluster recover --config /etc/plyard/rm.yaml --dry-run
  plyard cluster recover --config /etc/plyard/rm.yaml`,
	}
	config, out := rm.Defaults(), addFormatFlag(cmd)
	dryRun := cmd.Flags().Bool("dry-run", false, "only say where this replica's log ends, and what would fail")
	return daemon(cmd, rmSettings(&config), func(ctx context.Context, _ *slog.Logger) error {
		if err := config.Check(); err != nil {
			return usage(err)
		}
		recovery, err := rm.Recover(ctx, config, *dryRun)
		if err != nil {
			return err
		}
		if *dryRun {
			defer notify(cmd, "this was a dry run, and nothing has changed")
		} else {
			defer notify(cmd, "the cluster is recovered: "+afterRebirth)
		}
		return out.print(cmd, recoveryView{viewRebirth(recovery.Rebirth), recovery.LogEnd.Term, recovery.LogEnd.Index})
	})
}
