package filecache

import (
	"errors"
	"os"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/plyard/plyard/rpc/ids"
)

const block = 4096

func TestLeastRecentlyUsedIdleEntryGoesFirst(t *testing.T) {
	n := newNode(t, 3*block)
	held, reused, stale := stage("held"), stage("reused"), stage("stale")
	n.give("c1", held)
	n.run(reused)
	n.run(stale)
	n.run(reused)
	n.run(stage("new"))
	if !n.has(held) || !n.has(reused) || n.has(stale) {
		t.Errorf("has held: %v, reused: %v, stale: %v", n.has(held), n.has(reused), n.has(stale))
	}
}

func TestRestartEvictsNothingUntilReferencesAreBack(t *testing.T) {
	n, venv, idle := newNode(t, 0), stageArchive("a", "text"), stage("idle")
	dir := n.give("running", venv)
	n.run(idle)

	n.config.MaxBytes = 1
	n.restart()
	n.Release("ended meanwhile")
	n.Hold("running", venv.Item)
	n.run(stage("new"))
	n.wantText(dir+"/a", "text")
	if n.has(idle) {
		t.Error("an idle entry stays over the cap")
	}
	n.Release("running")
	n.wantEmpty("tmp", "files", "trees")
}

func TestPurgeKeepsOnlyWhatIsHeld(t *testing.T) {
	n, held := newNode(t, 0), stage("held")
	n.give("c1", held)
	n.run(stageArchive("a", "text"))
	n.Purge()
	if !n.has(held) || n.Bytes() != block {
		t.Errorf("has the held file: %v, with %d bytes in all", n.has(held), n.Bytes())
	}
}

func TestBooksMatchTheDiskAfterAnyHistory(t *testing.T) {
	files := []*staged{stage(""), stage("a"), stage(string(make([]byte, block+1))), stageArchive("a", "text")}
	rapid.Check(t, func(rt *rapid.T) {
		n := newNode(t, rapid.Int64Range(1, 8*block).Draw(rt, "cap"))
		held := map[ids.Container][]*staged{}
		for _, action := range rapid.SliceOfN(rapid.SampledFrom([]string{"place", "release", "restart"}), 1, 10).Draw(rt, "actions") {
			holder := rapid.SampledFrom([]ids.Container{"c1", "c2"}).Draw(rt, "holder")
			switch action {
			case "place":
				s := files[rapid.IntRange(0, len(files)-1).Draw(rt, "file")]
				n.give(holder, s)
				held[holder] = append(held[holder], s)
				if n.Bytes() > n.maxBytes && n.idle.Len() > 0 {
					rt.Fatalf("%d bytes with idle entries, over the cap of %d", n.Bytes(), n.maxBytes)
				}
			case "release":
				n.Release(holder)
				delete(held, holder)
			case "restart":
				before := n.Bytes()
				if n.restart(); n.Bytes() != before {
					rt.Fatalf("%d bytes on the books, %d on disk", before, n.Bytes())
				}
			}
			for holder, all := range held {
				for _, s := range all {
					if !n.has(s) {
						rt.Fatalf("%s lost %s", holder, s.Digest)
					}
					if action == "restart" {
						n.Hold(holder, s.Item)
					}
				}
			}
		}
	})
}

func TestAFileDamagedOnDiskIsDownloadedAgain(t *testing.T) {
	n, file := newNode(t, 0), stage("sound")
	n.run(file)
	path := n.disk.path(file.key())
	must(errors.Join(os.Remove(path), os.WriteFile(path, []byte("s0und"), 0o400)))

	n.restart()
	n.wantText(n.give("c1", file), "sound")
	n.wantText(n.give("c2", file), "sound")
	n.wantDownloads(file, 2)
}

func TestFormatVersion1(t *testing.T) {
	n, file, tree := newNode(t, 0), stage("hello\n"), stage("tree\n")
	tree.Archive = true
	must(os.CopyFS(n.config.Dir, os.DirFS("testdata")))
	// git keeps neither times nor read-only modes.
	content := n.disk.join("trees", string(tree.Digest), "CONTENT")
	must(errors.Join(os.Chtimes(content+"/a", time.Time{}, time.Unix(1, 0)), os.Chmod(content+"/a", 0o444), os.Chmod(content, 0o555)))

	n.restart()
	n.wantText(n.give("c1", file), "hello\n")
	n.wantText(n.give("c1", tree)+"/a", "hello\n")
	n.wantDownloads(file, 0)
	n.wantDownloads(tree, 0)
	n.wantEmpty("tmp")
}
