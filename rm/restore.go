package rm

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"time"

	"github.com/plyard/plyard/chaos/crashpoint"
	"github.com/plyard/plyard/fsm"
	"github.com/plyard/plyard/rm/backup"
	"github.com/plyard/plyard/rm/blobs"
	"github.com/plyard/plyard/rm/replica"
	"github.com/plyard/plyard/rpc/auth"
	"github.com/plyard/plyard/rpc/enroll"
	"github.com/plyard/plyard/rpc/ids"
)

// A Rebirth reports a cluster that has begun again, with one replica, from an earlier state.
type Rebirth struct {
	Replica ids.Replica
	Address string
	Epoch   uint64
	// AsOf is the time of the last change that the state holds.
	AsOf time.Time
	// Failed holds the applications that were live.
	Failed []ids.App
	// MissingFiles counts the logs and outputs that the state named and the replica lacks.
	MissingFiles int
	// OldFiles is the folder of a shared store that only the earlier epoch had a use for, if any.
	OldFiles string
}

// Restore makes an empty data folder the first replica of a new cluster, which has the state and the
// files of a backup. credentialsDir is a copy of any replica's credentials, however old. If it fails
// it leaves nothing, and if it is killed it can be run again.
func Restore(ctx context.Context, config Config, from *backup.Backup, credentialsDir string) (reborn Rebirth, err error) {
	name, err := enroll.NameOrHost(string(config.Name))
	if err != nil {
		return Rebirth{}, err
	}
	config.Name = ids.Replica(name)
	if config, err = config.complete(); err != nil {
		return Rebirth{}, err
	}
	credentials, err := credentialsFor(config, from, credentialsDir)
	if err != nil {
		return Rebirth{}, err
	}
	err = restoring.fill(ctx, config.DataDir, folder.checkEmpty, func() error {
		how := "restored from a backup of " + from.Taken.UTC().Format(time.RFC3339)
		if reborn, err = restoreFiles(ctx, config, from, how); err != nil {
			return err
		}
		crashpoint.Reach("rm.restore.unpacked")
		if err := credentials.Save(config.credentialsDir()); err != nil {
			return err
		}
		return seed(config, from.State, raftFolder)
	})
	return reborn, err
}

// credentialsFor has the backed-up cluster's authority certify the new replica.
func credentialsFor(config Config, from *backup.Backup, dir string) (*auth.Credentials, error) {
	kept, err := auth.LoadAtAnyTime(dir)
	if err != nil {
		return nil, fmt.Errorf("%w; --credentials names a copy of the folder %q in a replica's data folder", err, credentialsFolder)
	}
	authority, err := kept.Authority()
	if err != nil {
		return nil, fmt.Errorf("the credentials in %s are those of %s, and lack the key of the certificate authority: give a replica's", dir, kept.Identity())
	}
	if authority.Fingerprint() != from.Authority {
		return nil, fmt.Errorf("the credentials in %s are of another cluster than the backup: their authority is %.16s, and the backup's is %.16s", dir, authority.Fingerprint(), from.Authority)
	}
	known := from.State.Identity(fsm.CallerOf(fsm.RoleRM, string(config.Name)))
	if known.GetRevoked() {
		return nil, fmt.Errorf("replica %s was removed from the cluster before the backup: choose another --name", config.Name)
	}
	return authority.Issue(auth.Identity{Role: auth.RoleRM, Name: string(config.Name), Generation: known.GetGeneration()}, time.Now(), config.DaemonCertLifetime)
}

func (f folder) checkEmpty() error {
	names, err := f.Readdirnames(0)
	// The root of a file system of its own is a good place for a data folder.
	if names = slices.DeleteFunc(names, func(name string) bool { return name == "lost+found" }); len(names) > 0 {
		return fmt.Errorf("data folder %s is not empty, as it holds %q: move it away, or choose an empty folder", f.Name(), slices.Min(names))
	}
	return err
}

// restoreFiles takes the backup's state into its next epoch, and stores the files that this names.
func restoreFiles(ctx context.Context, config Config, from *backup.Backup, how string) (Rebirth, error) {
	store, err := config.Store.claim(ctx, from.Authority)
	if err != nil {
		return Rebirth{}, err
	}
	if store == nil {
		disk, err := unpack(ctx, from, filepath.Join(config.DataDir, filesFolder))
		if err != nil {
			return Rebirth{}, err
		}
		return beginAnew(config, from.State, disk.Has, how), nil
	}
	defer store.Close()
	files, err := findLegacy(ctx, store, from.State, from.Files)
	if err != nil {
		return Rebirth{}, err
	}
	reborn := beginAnew(config, from.State, files.has, how)
	reborn.OldFiles = files.leftIn()
	return reborn, files.bequeath(ctx, from.State)
}

func unpack(ctx context.Context, from *backup.Backup, dir string) (*blobs.Store, error) {
	disk, err := blobs.Open(dir)
	if err != nil {
		return nil, err
	}
	for digest, content := range from.Files {
		pending, err := disk.Receive(io.NewSectionReader(content, 0, content.Size()), digest, content.Size())
		if err == nil {
			err = cmp.Or(pending.Commit(), context.Cause(ctx))
		}
		if err != nil {
			return nil, fmt.Errorf("restore file %s: %w", digest, err)
		}
	}
	return disk, nil
}

// beginAnew takes a state into its next epoch.
func beginAnew(config Config, state *fsm.State, has func(ids.Digest) bool, how string) Rebirth {
	reborn := Rebirth{Replica: config.Name, Address: config.advertised(config.Port), AsOf: state.Now().Wall()}
	for app := range state.LiveApps() {
		reborn.Failed = append(reborn.Failed, app.ID)
	}
	reborn.MissingFiles = len(slices.DeleteFunc(state.ResultFiles(), has))
	state.BeginAnew(fsm.Rebirth{At: time.Now(), How: how, Has: has, FileStore: config.Store.place()})
	reborn.Epoch = state.Epoch()
	return reborn
}

// seed writes a new epoch's log under a name in the data folder.
func seed(config Config, state *fsm.State, name string) error {
	if violations := state.Check(); len(violations) > 0 {
		return fmt.Errorf("the state breaks an invariant, so no cluster can begin from it: %s", violations[0])
	}
	// The same state may be restored again at once, and only the clock gives that another epoch.
	time.Sleep(min(time.Until(time.Unix(int64(state.Epoch())+1, 0)), 2*time.Second))
	return replica.Seed(filepath.Join(config.DataDir, name), config.advertised(config.RaftPort), state.Index(), state.WriteSnapshot)
}
