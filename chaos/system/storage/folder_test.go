//go:build system

package storage_test

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/plyard/plyard/chaos/local"
	"github.com/plyard/plyard/chaos/system/rig"
)

func inFolder(t *testing.T, o local.Options) (c cluster, store string) {
	store = filepath.Join(t.TempDir(), "store")
	return cluster{rig.Start(t, rig.With(o, local.Replicas, "file-store", store)), t}, store
}

func (c cluster) setStore(target, place string) {
	rig.OK(c.t, c.Configure(target, local.Extra{Settings: map[string]string{"file-store": place}}))
}

// stored returns the path of the one file in a store that has this text.
func stored(t *testing.T, store, text string) string {
	t.Helper()
	found := rig.Must(filepath.Glob(fmt.Sprintf("%s/*/*/%x.*", store, sha256.Sum256([]byte(text)))))
	if len(found) != 1 {
		t.Fatalf("%q is stored as %q", text, found)
	}
	return found[0]
}

func TestASharedFolderOutlastsLeadersAndReplicasAndIsSwept(t *testing.T) {
	t.Parallel()
	c, store := inFolder(t, local.Options{Nodes: 1})
	done := c.finished(c.submit("apples"))
	folder := filepath.Dir(stored(t, store, "apples"))
	if info := rig.Must(os.Stat(filepath.Dir(folder))); info.Mode().Perm() != 0o700 {
		t.Errorf("the cluster's folder has the mode %s", info.Mode())
	}
	unlisted := filepath.Join(folder, strings.Repeat("0", 64))
	orphan, kept := unlisted+".1", []string{unlisted + ".99999999", filepath.Join(folder, "notes.txt")}
	for _, path := range append(kept, orphan) {
		rig.OK(t, os.WriteFile(path, nil, 0o600))
	}

	leader := c.Leader()
	rig.OK(t, c.Kill(leader))
	c.wantResults(done, "apples")
	rig.Eventually(t, "the new leader has swept", func() bool { return len(rig.Must(filepath.Glob(orphan))) == 0 })
	for _, path := range kept {
		rig.Must(os.Stat(path))
	}

	rig.Eventually(t, "a removal that would cost the quorum is refused", func() bool {
		removal := c.Plyard("cluster", "remove-replica", c.Followers()[0]).Exits(1)
		return strings.Contains(removal.Stderr(), "quorum")
	})
	c.Plyard("cluster", "remove-replica", leader).Succeeds()
	c.wantResults(done, "apples")
	c.wantNoFilesOnReplicas()
}

func TestAReplicaThatDisagreesAboutTheStoreStops(t *testing.T) {
	t.Parallel()
	c, store := inFolder(t, local.Options{Nodes: 1})
	done, name, twin := c.finished(c.submit("apples")), c.Followers()[0], filepath.Join(t.TempDir(), "twin")
	rig.OK(t, os.CopyFS(twin, os.DirFS(store)))
	for _, lose := range []func(string) error{c.Kill, c.Wipe} { // First as a voter, and then as a newcomer.
		rig.OK(t, lose(name))
		for place, words := range map[string]string{"": "keeps its files in " + store, twin: "keeps its files in " + store, t.TempDir(): "not this cluster's file store"} {
			c.setStore(name, place)
			c.wantRefusesToRun(name, words)
		}
	}
	c.setStore(name, store+"/")
	c.Revive()
	c.wantResults(done, "apples")
}

func TestAFolderThatIsGoneOrDamagedIsReported(t *testing.T) {
	t.Parallel()
	c, store := inFolder(t, rig.With(local.Options{Replicas: 1, Nodes: 1}, local.Nodes, "log-patience", "1s"))
	done, running := c.finished(c.submit("apples")), c.Job(1)
	running.AwaitStarts(1)

	// As when it is unmounted.
	rig.OK(t, os.Rename(store, store+".away"))
	rig.OK(t, os.Mkdir(store, 0o700))
	following := c.Plyard("logs", "-f", string(done))
	c.Plyard("logs", string(done)).Exits(1, "cannot use its file store")
	running.ReleaseAll()
	running.Succeeds()
	c.awaitWarning("check that it is mounted", true)
	rig.OK(t, os.Remove(store)) // Nothing was written there.
	rig.OK(t, os.Rename(store+".away", store))
	contains(t, following.Succeeds(), "said apples")
	c.Plyard("logs", string(running.Starts()[0].Container)).Exits(1, "cannot use its file store")
	c.wantResults(done, "apples")

	rig.OK(t, os.WriteFile(stored(t, store, "said apples\n"), []byte("said ananas\n"), 0o600))
	if logs := c.Plyard("logs", string(done)).Exits(1, "corrupt"); strings.Contains(logs.Stdout(), "ananas") {
		t.Error("the damaged log was shown")
	}
	rig.OK(t, os.Remove(stored(t, store, "apples")))
	c.finished(c.submit("apples"))
	c.wantResults(done, "apples")
	stored(t, store, "apples")
}

func TestABackupMovesAClusterFromStoreToStore(t *testing.T) {
	t.Parallel()
	c, store := cluster{rig.Start(t, local.Options{Replicas: 1, Nodes: 1}), t}, filepath.Join(t.TempDir(), "store")
	settings, done := c.settingsOf("rm-1"), c.finished(c.submit("apples"))
	credentials := filepath.Join(t.TempDir(), "credentials")
	rig.OK(t, os.CopyFS(credentials, os.DirFS(filepath.Join(c.DataDir("rm-1"), "credentials"))))
	move := func(to string, saveFlags ...string) rebirth {
		file := filepath.Join(t.TempDir(), "backup")
		c.Plyard(append([]string{"snapshot", "save", file}, saveFlags...)...).Succeeds()
		rig.OK(t, c.Wipe("rm-1"))
		reborn := rig.JSON[rebirth](c.Plyard(slices.Concat([]string{"snapshot", "restore", file, "--credentials", credentials, "--file-store", to, "-o", "json"}, settings)...))
		if reborn.MissingFiles != 0 {
			t.Errorf("got %+v", reborn)
		}
		return reborn
	}
	resume := func(place string) {
		c.setStore("rm-1", place)
		c.Revive()
		c.wantResults(done, "apples")
	}

	move(store)
	c.wantRefusesToRun("rm-1", "keeps its files in "+store)
	resume(store)
	c.wantNoFilesOnReplicas()

	before := stored(t, store, "said apples\n")
	if old := move(store, "--without-files").OldFiles; old != filepath.Dir(before) {
		t.Fatalf("the old files are said to be in %q, and are in %s", old, before)
	}
	rig.Must(os.Stat(before))
	rig.OK(t, os.RemoveAll(filepath.Dir(before)))
	resume(store)

	move("")
	c.wantRefusesToRun("rm-1", "on its replicas' disks")
	rig.OK(t, os.RemoveAll(store))
	resume("")
}

func TestDevUpTakesAStoreOnce(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	plyard := func(args ...string) *rig.Command {
		return rig.Launch(t, dir, []string{"PLYARD_CONFIG=dev/client.yaml", "AWS_ENDPOINT_URL=", "AWS_ENDPOINT_URL_S3=", "HOME=" + dir}, rig.Binary, args...)
	}
	up := func(flags ...string) *rig.Command {
		return plyard(append([]string{"dev", "up", "--dir", "dev", "--replicas", "1", "--nodes", "1"}, flags...)...)
	}
	up("--file-store", "hdfs://name/files").Exits(2, "hdfs:// is not supported")
	up("--s3-region", "here").Exits(2, "no use without")
	up("--file-store", "s3://bucket").Exits(1, "needs --s3-endpoint")
	up("--file-store", "store").Succeeds()
	defer func() { plyard("dev", "down", "--dir", "dev", "--purge").Succeeds() }()
	up("--file-store", "store").Succeeds()
	up("--file-store", "other").Exits(1, "cannot change")
	plyard("run", "--", "echo", "hello").Succeeds()
	stored(t, filepath.Join(dir, "store"), "hello\n")
}
