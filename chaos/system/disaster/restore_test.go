//go:build system

package disaster_test

import (
	"bytes"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/plyard/plyard/chaos/local"
	"github.com/plyard/plyard/chaos/system/rig"
	"github.com/plyard/plyard/rpc/auth"
	"github.com/plyard/plyard/rpc/ids"
)

// save takes a backup and a copy of a replica's credentials, and returns their paths.
func (c cluster) save(flags ...string) (file, credentials string) {
	c.t.Helper()
	dir := c.t.TempDir()
	file, credentials = filepath.Join(dir, "plyard.backup"), filepath.Join(dir, "credentials")
	c.Plyard(append([]string{"snapshot", "save", file}, flags...)...).Succeeds()
	rig.OK(c.t, os.CopyFS(credentials, os.DirFS(filepath.Join(c.DataDir("rm-1"), "credentials"))))
	return file, credentials
}

func (c cluster) restore(file, credentials string, settings ...string) *rig.Command {
	return c.Plyard(slices.Concat([]string{"snapshot", "restore", file, "--credentials", credentials, "-o", "json"}, settings)...)
}

func TestABackupRestoresIntoANewCluster(t *testing.T) {
	t.Parallel()
	c := cluster{rig.Start(t, local.Options{Nodes: 2}), t}
	before, settings := c.status(), c.settingsOf("rm-2")
	done, live := c.finished("apples"), c.Job(2)
	live.AwaitStarts(2)
	ana := filepath.Join(t.TempDir(), "ana.yaml")
	c.Plyard("user", "add", "ana", "--out", ana).Succeeds()
	file, credentials := c.save()

	// The backup knows nothing of these.
	later := c.Job(1)
	later.AwaitStarts(1)
	c.Plyard("user", "add", "ana", "--replace", "--out", ana).Succeeds()
	c.Plyard("user", "revoke", "ana").Succeeds()

	for _, name := range []string{"rm-1", "rm-2", "rm-3"} {
		rig.OK(t, c.Wipe(name))
	}
	reborn := rig.JSON[rebirth](c.restore(file, credentials, settings...))
	if reborn.Epoch <= before.Epoch || !slices.Equal(reborn.FailedApps, []ids.App{live.ID()}) || reborn.MissingFiles != 0 {
		t.Errorf("epoch %d was restored as %+v", before.Epoch, reborn)
	}
	rig.OK(t, c.Start(t.Context(), "rm-2"))
	c.growBackToThree()
	if after := c.status(); after.Epoch != reborn.Epoch {
		t.Errorf("the new cluster is %+v", after)
	}

	c.wantWrittenOff(live, before.Epoch, "the cluster was restored from a backup")
	c.wantKilled(later)
	later.Exits(1, "newer than the state from which the cluster was restored")
	wantAscending(t, done, live.ID(), later.ID(), c.finished("pears"))
	contains(t, c.Plyard("cluster", "events").Succeeds(), "restored from a backup")

	c.Plyard("app", "list", "--config", ana).Succeeds()
	c.Plyard("user", "revoke", "ana").Succeeds()
	c.Plyard("app", "list", "--config", ana).Exits(1, "revoked")

	// The replicas that joined hold the backup's files too.
	rig.OK(t, c.Kill("rm-2"))
	c.wantResults(done, "apples")
}

func TestABackupWithoutFilesSaysWhatItLacksAndRestoresTwice(t *testing.T) {
	t.Parallel()
	c := cluster{rig.Start(t, local.Options{Replicas: 1, Nodes: 1}), t}
	settings, apps := c.settingsOf("rm-1"), []ids.App{c.finished("apples")}
	file, credentials := c.save("--without-files")
	for range 2 {
		rig.OK(t, c.Wipe("rm-1"))
		if reborn := rig.JSON[rebirth](c.restore(file, credentials, settings...)); reborn.MissingFiles == 0 {
			t.Errorf("nothing is said to be missing: %+v", reborn)
		}
		c.Revive()
		apps = append(apps, c.finished("pears"))
	}
	wantAscending(t, apps...)
	const why = "missing since the cluster was restored from a backup"
	c.Plyard("logs", string(apps[0])).Exits(1, "does not have the stdout", why)
	c.Plyard("app", "fetch", string(apps[0]), "--output-dir", t.TempDir()).Exits(1, "does not have the outputs", why)
}

func TestWhatCannotBeSavedOrRestoredIsRefusedAndHarmsNothing(t *testing.T) {
	t.Parallel()
	c := cluster{rig.Start(t, local.Options{Replicas: 1, Nodes: 1}), t}
	done, settings := c.finished("apples"), c.settingsOf("rm-1")
	file, credentials := c.save()
	whole := rig.Must(os.ReadFile(file))

	rig.OK(t, os.Chmod(file, 0o644))
	c.Plyard("snapshot", "save", file).Succeeds()
	if mode := rig.Must(os.Stat(file)).Mode(); mode != 0o600 {
		t.Errorf("a backup that replaces another has the mode %v", mode)
	}
	if summary := rig.JSON[struct{ Apps, Files, MissingFiles int }](c.Plyard("snapshot", "inspect", file, "-o", "json")); summary.Apps != 1 || summary.Files < 2 || summary.MissingFiles != 0 {
		t.Errorf("the backup holds %+v", summary)
	}
	if bytes.Contains(whole, []byte("PRIVATE KEY")) {
		t.Error("the backup holds a key")
	}

	user, kept := filepath.Join(t.TempDir(), "ana.yaml"), tree(filepath.Dir(file))
	rig.OK(t, c.WriteUserConfig(user, "ana"))
	c.Plyard("snapshot", "save", file, "--config", user).Exits(1, "admin")
	c.Plyard("snapshot", "save", credentials).Exits(1, "not a regular file")
	c.Plyard("snapshot", "save", filepath.Join(credentials, "absent", "file")).Exits(1, "no such file or directory")
	if !maps.Equal(kept, tree(filepath.Dir(file))) {
		t.Error("a save that failed changed the folder of the last backup")
	}

	written := func(content []byte) string {
		path := filepath.Join(t.TempDir(), "file")
		rig.OK(t, os.WriteFile(path, content, 0o600))
		return path
	}
	flipped, foreign := slices.Clone(whole), t.TempDir()
	flipped[len(flipped)/2] ^= 1
	rig.OK(t, rig.Must(rig.Must(auth.NewAuthority(time.Now())).Issue(auth.Identity{Role: auth.RoleRM, Name: "rm-1"}, time.Now(), time.Hour)).Save(foreign))
	for _, bad := range []struct{ file, credentials, dataDir, says string }{
		{written(whole[:len(whole)/2]), credentials, t.TempDir(), "cut short"},
		{written(flipped), credentials, t.TempDir(), "does not match its checksum"},
		{written(nil), credentials, t.TempDir(), "not a Plyard backup"},
		{file, foreign, t.TempDir(), "of another cluster than the backup"},
		{file, filepath.Join(c.DataDir("node-1"), "credentials"), t.TempDir(), "lack the key of the certificate authority"},
		{file, t.TempDir(), t.TempDir(), "no credentials can be read"},
		{file, credentials, filepath.Dir(written([]byte("mine"))), "is not empty"},
	} {
		before := tree(bad.dataDir)
		c.restore(bad.file, bad.credentials, append(slices.Clone(settings), "--data-dir", bad.dataDir)...).Exits(1, bad.says)
		if bad.file != file {
			c.Plyard("snapshot", "inspect", bad.file).Exits(1, bad.says)
		}
		if !maps.Equal(before, tree(bad.dataDir)) {
			t.Errorf("the refusal %q changed the data folder", bad.says)
		}
	}
	c.restore(file, credentials, settings...).Exits(1, "in use by another process")
	c.wantResults(done, "apples")
}

func TestASaveOutlivesItsLeader(t *testing.T) {
	t.Parallel()
	c := cluster{rig.Start(t, local.Options{Nodes: 1}), t}
	const outputBytes = 48 << 20 // More than a connection buffers.
	c.Plyard("run", "--output", "noise", "--output-dir", t.TempDir(), "--", "sh", "-c", fmt.Sprintf("head -c %d /dev/urandom >noise", outputBytes)).Succeeds()

	dir, leader := t.TempDir(), c.Leader()
	saving := c.Plyard("snapshot", "save", filepath.Join(dir, "plyard.backup"), "-o", "json")
	rig.Eventually(t, "the first bytes have arrived", func() bool {
		return saving.Ended() || slices.ContainsFunc(rig.Must(os.ReadDir(dir)), func(file os.DirEntry) bool {
			info, err := file.Info()
			return err == nil && info.Size() > 0
		})
	})
	rig.OK(t, c.Kill(leader))
	if saved := rig.JSON[struct{ SizeMiB, MissingFiles float64 }](saving); saved.SizeMiB*(1<<20) < outputBytes || saved.MissingFiles != 0 {
		t.Errorf("the backup holds %+v", saved)
	}
	c.Plyard("snapshot", "inspect", filepath.Join(dir, "plyard.backup")).Succeeds()
}
