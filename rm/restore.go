package rm

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/plyard/plyard/fsm"
	"github.com/plyard/plyard/rm/backup"
	"github.com/plyard/plyard/rm/blobs"
	"github.com/plyard/plyard/rm/replica"
	"github.com/plyard/plyard/rpc/auth"
	"github.com/plyard/plyard/rpc/enroll"
	"github.com/plyard/plyard/rpc/ids"
)

// nextRaftFolder holds a new epoch's log until that is whole.
const nextRaftFolder = "raft.next"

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
}

// Restore makes an empty data folder the first replica of a new cluster, which has the state and the
// files of a backup. credentialsDir is a copy of any replica's credentials, however old. If it fails,
// it leaves nothing.
func Restore(ctx context.Context, config Config, from *backup.Backup, credentialsDir string) (_ Rebirth, err error) {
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
	if err := claimEmpty(config.DataDir); err != nil {
		return Rebirth{}, err
	}
	defer func() {
		for _, made := range []string{raftFolder, nextRaftFolder, credentialsFolder, filesFolder} {
			if err != nil {
				err = errors.Join(err, os.RemoveAll(filepath.Join(config.DataDir, made)))
			}
		}
	}()
	disk, err := unpack(ctx, from, filepath.Join(config.DataDir, filesFolder))
	if err != nil {
		return Rebirth{}, err
	}
	if err := credentials.Save(config.credentialsDir()); err != nil {
		return Rebirth{}, err
	}
	reborn := beginAnew(config, from.State, disk, "restored from a backup of "+from.Taken.UTC().Format(time.RFC3339))
	if err := seed(config, from.State); err != nil {
		return Rebirth{}, err
	}
	return reborn, rename(config.DataDir, nextRaftFolder, raftFolder)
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

// claimEmpty makes the files' folder, which only one of several processes can.
func claimEmpty(dir string) error {
	entries, err := os.ReadDir(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	// The root of a file system of its own is a good place for a data folder.
	if i := slices.IndexFunc(entries, func(e fs.DirEntry) bool { return e.Name() != "lost+found" }); i >= 0 {
		return fmt.Errorf("data folder %s is not empty, as it holds %q: stop any daemon that uses it and move it away, or choose an empty folder", dir, entries[i].Name())
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	return os.Mkdir(filepath.Join(dir, filesFolder), 0o700)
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
			return nil, fmt.Errorf("restore file %s: %v", digest, err) //nolint:errorlint // A daemon's command takes an interruption for success.
		}
	}
	return disk, nil
}

// beginAnew takes a state into its next epoch.
func beginAnew(config Config, state *fsm.State, disk *blobs.Store, how string) Rebirth {
	reborn := Rebirth{Replica: config.Name, Address: config.advertised(config.Port), AsOf: state.Now().Wall}
	for app := range state.LiveApps() {
		reborn.Failed = append(reborn.Failed, app.ID)
	}
	reborn.MissingFiles = len(slices.DeleteFunc(state.ResultFiles(), disk.Has))
	state.BeginAnew(fsm.Rebirth{At: time.Now(), How: how, Has: disk.Has})
	reborn.Epoch = state.Epoch()
	return reborn
}

// seed writes a new epoch's log beside the place where a replica would find it.
func seed(config Config, state *fsm.State) error {
	if violations := state.Check(); len(violations) > 0 {
		return fmt.Errorf("the state breaks an invariant, so no cluster can begin from it: %s", violations[0])
	}
	// The same state may be restored again at once, and only the clock gives that another epoch.
	time.Sleep(min(time.Until(time.Unix(int64(state.Epoch())+1, 0)), 2*time.Second))
	dir := filepath.Join(config.DataDir, nextRaftFolder)
	if err := os.RemoveAll(dir); err != nil {
		return err
	}
	return replica.Seed(dir, config.advertised(config.RaftPort), state.Index(), state.WriteSnapshot)
}

// rename renames something in a folder, durably.
func rename(dir, from, to string) error {
	if err := os.Rename(filepath.Join(dir, from), filepath.Join(dir, to)); err != nil {
		return err
	}
	folder, err := os.Open(dir)
	if err != nil {
		return err
	}
	defer folder.Close()
	return folder.Sync()
}
