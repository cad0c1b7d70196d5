package rm

import (
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/plyard/plyard/chaos/crashpoint"
	"github.com/plyard/plyard/fsm"
	"github.com/plyard/plyard/rm/blobs"
	"github.com/plyard/plyard/rm/internal/access"
	"github.com/plyard/plyard/rm/internal/machine"
	"github.com/plyard/plyard/rm/replica"
	"github.com/plyard/plyard/rpc/auth"
	"github.com/plyard/plyard/rpc/client"
	"github.com/plyard/plyard/rpc/ids"
)

// A Recovery is a [Rebirth] from what one replica had.
type Recovery struct {
	Rebirth
	// LogEnd is where that replica's log ended.
	LogEnd replica.Position
}

// Recover makes a stopped replica the only one of a new cluster, which has all that the replica had.
// It refuses while any other replica answers. The old log is kept, as raft.EPOCH. A dry run reports
// the same, and changes nothing. If it is killed, it can be run again.
func Recover(ctx context.Context, config Config, dryRun bool) (recovery Recovery, err error) {
	if config, err = config.complete(); err != nil {
		return recovery, err
	}
	f, err := holdFolder(config.DataDir)
	if err != nil {
		return recovery, err
	}
	defer f.Close()
	if err := cmp.Or(f.checkFinished(), f.undoRecovery()); err != nil {
		return recovery, err
	}
	var halted error
	replayed := machine.New(func(err error) { halted = err })
	err = replica.Salvage(f.path(raftFolder), replayed, func(end replica.Position) error {
		state := replayed.State().Clone()
		if halted != nil {
			return halted
		}
		if state.Epoch() == 0 {
			return fmt.Errorf("the replica in %s never received the cluster's state: recover another, or restore a backup", config.DataDir)
		}
		name, err := checkSurvivor(ctx, config, state)
		if err != nil {
			return err
		}
		retired := fmt.Sprintf("%s.%d", raftFolder, state.Epoch())
		config.Name = name
		recovery.LogEnd = end
		if recovery.Rebirth, err = recoverFiles(ctx, config, state, dryRun); err != nil || dryRun {
			return err
		}
		if err := seed(config, state, retired+nextSuffix); err != nil {
			return err
		}
		crashpoint.Reach("rm.recover.seeded")
		if err := f.rename(raftFolder, retired); err != nil {
			return err
		}
		crashpoint.Reach("rm.recover.retired")
		return f.finishRecovery()
	})
	return recovery, err
}

// recoverFiles takes a replica's state into its next epoch, and sees that the files go along.
func recoverFiles(ctx context.Context, config Config, state *fsm.State, dryRun bool) (Rebirth, error) {
	how := fmt.Sprintf("recovered from %s after the loss of its quorum", config.Name)
	own, err := auth.LoadAtAnyTime(config.credentialsDir())
	if err = cmp.Or(config.Store.agreeWith(state), err); err != nil {
		return Rebirth{}, err
	}
	authority, err := own.Authority()
	if err != nil {
		return Rebirth{}, err
	}
	store, err := config.Store.open(authority.Fingerprint())
	if err != nil {
		return Rebirth{}, err
	}
	if store == nil {
		disk, err := blobs.Open(filepath.Join(config.DataDir, filesFolder))
		if err != nil {
			return Rebirth{}, err
		}
		return beginAnew(config, state, disk.Has, how), nil
	}
	defer store.Close()
	if err := store.Check(ctx); err != nil {
		return Rebirth{}, fmt.Errorf("cannot use the file store: %v", err) //nolint:errorlint // A daemon's command takes an interruption for success.
	}
	files, err := findLegacy(ctx, store, state, nil)
	if err != nil {
		return Rebirth{}, err
	}
	reborn := beginAnew(config, state, files.has, how)
	if dryRun {
		return reborn, nil
	}
	reborn.OldFiles = files.leftIn()
	return reborn, files.bequeath(ctx, state)
}

// A recovery writes the new log as raft.EPOCH.next, and only when that is whole moves the old one to
// raft.EPOCH. So both beside no raft folder mean a recovery that lacks its last rename, and cannot be
// mistaken for a raft folder that an operator has moved away.
const nextSuffix = ".next"

// finishRecovery puts the new log in place, if the old one has made way for it.
func (f folder) finishRecovery() error { return f.settleRecovery(nextSuffix) }

// undoRecovery puts the old log back instead, so that a second try checks and reports like a first.
func (f folder) undoRecovery() error { return f.settleRecovery("") }

func (f folder) settleRecovery(chosenSuffix string) error {
	found, err := fs.Glob(os.DirFS(f.Name()), raftFolder+".[0-9]*"+nextSuffix)
	for i := 0; err == nil && i < len(found); i++ {
		if retired := strings.TrimSuffix(found[i], nextSuffix); f.has(retired) && !f.has(raftFolder) {
			err = f.rename(retired+chosenSuffix, raftFolder)
		}
		if err == nil {
			err = f.remove(found[i])
		}
	}
	return err
}

// checkSurvivor returns the replica's name, if it is fit to carry on alone.
func checkSurvivor(ctx context.Context, config Config, state *fsm.State) (ids.Replica, error) {
	stored, err := auth.LoadAtAnyTime(config.credentialsDir())
	if err != nil {
		return "", err
	}
	authority, err := stored.Authority()
	if err != nil {
		return "", err
	}
	self := stored.Identity()
	switch {
	case self.Name != cmp.Or(string(config.Name), self.Name):
		return "", fmt.Errorf("%s is the data folder of %s, not of %s", config.DataDir, self.Name, config.Name)
	case state.Revoked(access.CallerOf(self), self.Generation):
		return "", fmt.Errorf("%s was removed from the cluster: recover another replica, or restore a backup", self.Name)
	}
	// The stored certificate may have expired during the outage.
	credentials, err := authority.Issue(self, time.Now(), time.Hour)
	if err != nil {
		return "", err
	}
	var addresses []string
	for r := range state.Replicas() {
		addresses = append(addresses, r.GetAddress())
	}
	if len(addresses) == 0 {
		return "", fmt.Errorf("%s holds a new epoch that has yet to be started: run plyard rm on it", config.DataDir)
	}
	others, err := client.New(client.NewConfig(slices.Concat(config.Join, addresses), credentials))
	if err != nil {
		return "", err
	}
	defer others.Close()
	status, err := others.Status(ctx)
	if err != nil {
		return "", fmt.Errorf("ask the other replicas: %v", err) //nolint:errorlint // A daemon's command takes an interruption for success.
	}
	if status.HasQuorum {
		return "", fmt.Errorf("the cluster has a quorum, led by %s, and needs no recovery: start this replica, or replace it", status.Leader)
	}
	for _, r := range status.Replicas {
		if r.Report != nil {
			return "", fmt.Errorf("%s still runs, at %s: stop every replica first or, if most of them have their data, start those instead", r.Name, r.Address)
		}
	}
	return ids.Replica(self.Name), nil
}
