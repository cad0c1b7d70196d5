package replica

import (
	"bytes"
	"crypto/tls"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"
)

// usedFolder returns a stopped replica whose folder has a snapshot and entries on both sides of it.
func usedFolder(t *testing.T) (*cluster, *node) {
	c := newCluster(t, 1, calm, func(c *Config) { c.TrailingEntries = 2 })
	n := c.nodes[0]
	c.write(10)
	must(t, n.Snapshot())
	c.writePadded(30, 300)
	n.stop()
	return c, n
}

func TestAFolderServesOneProcessAndIsBootstrappedOnce(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 1, calm)
	first, second := c.nodes[0], c.newNode()
	fresh := second.config.Dir
	second.config.Dir = first.config.Dir
	wantError(t, second.open(), ErrLocked, first.config.Dir)
	wantError(t, Bootstrap(first.config.Dir, first.config.Advertise), ErrLocked)
	first.stop()
	wantError(t, Bootstrap(first.config.Dir, first.config.Advertise), ErrHasState)

	second.config.Dir = fresh
	second.start()
	id := second.ID()
	second.stop()
	wantError(t, Bootstrap(fresh, second.config.Advertise), ErrHasState)
	second.start()
	if second.ID() != id || len(second.Members()) != 0 {
		t.Fatalf("replica %s came back as %s, in the cluster %v", id, second.ID(), second.Members())
	}
}

func TestOpenRefusesAnUnsafeConfiguration(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 0)
	for words, spoil := range map[string]func(*Config){
		"TLS configuration":   func(c *Config) { c.TLS = nil },
		"client certificates": func(c *Config) { c.TLS.ClientAuth = tls.NoClientCert },
		"below the minimum":   func(c *Config) { c.ElectionTimeout = time.Millisecond },
		"host:port":           func(c *Config) { c.Advertise = "" },
	} {
		n := c.newNode()
		spoil(&n.config)
		wantError(t, n.open(), nil, words)
	}
}

func TestACrashWhileAFolderIsMadeLosesNothing(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 0, calm)
	n := c.newNode()
	f := folder{dir: n.config.Dir}

	must(t, os.WriteFile(f.path(newLogFile), []byte("half a log"), 0o600)) // before the id
	must(t, Bootstrap(f.dir, n.config.Advertise))
	must(t, f.rename(logFile, newLogFile)) // after the id
	n.start()
	c.write(1)
}

func TestOpenNamesTheDamagedFileAndTheWayOut(t *testing.T) {
	t.Parallel()
	_, n := usedFolder(t)
	sound := n.config.Dir
	remove := func([]byte) []byte { return nil }
	empty := func([]byte) []byte { return []byte{} }
	replace := func(from, to string) func([]byte) []byte {
		return func(b []byte) []byte { return bytes.ReplaceAll(b, []byte(from), []byte(to)) }
	}
	flip := func(at int) func([]byte) []byte { return func(b []byte) []byte { b[at] ^= 1; return b } }
	for _, test := range []struct {
		name, file string
		damage     func([]byte) []byte
	}{
		{"missing", idFile, remove},
		{"empty", idFile, empty},
		{"another replica's", idFile, func([]byte) []byte { return []byte(idPrefix + mintID()) }},
		{"no format", idFile, replace("replica 1", "replica x")},
		{"missing", logFile, remove},
		{"empty", logFile, empty},
		{"cut short", logFile, func(b []byte) []byte { return b[:3*os.Getpagesize()] }},
		{"an entry changed", logFile, replace("word-25", "word-52")},
		{"the term changed", logFile, replace(`"term":2`, `"term":1`)},
		{"first meta page", logFile, flip(64)},
		{"second meta page", logFile, flip(os.Getpagesize() + 64)},
		{"missing", snapshotFile, remove},
		{"empty", snapshotFile, empty},
		{"cut short", snapshotFile, func(b []byte) []byte { return b[:len(b)-10] }},
		{"the state changed", snapshotFile, replace("word-5", "word-6")},
		{"the header changed", snapshotFile, replace(`"term":2`, `"term":3`)},
	} {
		t.Run(test.file+" "+test.name, func(t *testing.T) {
			n.config.Dir = t.TempDir()
			must(t, os.CopyFS(n.config.Dir, os.DirFS(sound)))
			path := filepath.Join(n.config.Dir, test.file)
			content, err := os.ReadFile(path)
			must(t, err)
			must(t, os.Remove(path))
			if content = test.damage(content); content != nil {
				must(t, os.WriteFile(path, content, 0o600))
			}
			for range 2 { // a failed start must not mend the evidence or keep the lock
				err = n.open()
				wantError(t, err, nil, path+" is damaged", "join the cluster afresh")
				if n.journal.restores.Load() > 0 {
					t.Fatal("the machine was loaded from a damaged folder")
				}
			}
		})
	}
}

func TestALaterFormatIsNotTakenForDamage(t *testing.T) {
	t.Parallel()
	_, n := usedFolder(t)
	for file, kind := range map[string]string{idFile: idKind, snapshotFile: snapshotKind} {
		path := filepath.Join(n.config.Dir, file)
		sound, err := os.ReadFile(path)
		must(t, err)
		must(t, os.WriteFile(path, bytes.Replace(sound, []byte(kind+" 1"), []byte(kind+" 2"), 1), 0o600))
		wantError(t, n.open(), nil, path+" has format 2", "run the newer Plyard")
		must(t, os.WriteFile(path, sound, 0o600))
	}
	n.start()
}

type picky struct{ journal }

func (*picky) Restore(io.Reader) error { return errors.ErrUnsupported }

func TestOpenPassesOnWhyTheMachineRefusesASnapshot(t *testing.T) {
	t.Parallel()
	c, n := usedFolder(t)
	config := c.newNode().config
	config.Dir = n.config.Dir
	_, err := Open(config, &picky{})
	wantError(t, err, errors.ErrUnsupported, filepath.Join(config.Dir, snapshotFile))
}

func TestAnyDamageToTheLogIsReportedOrHarmless(t *testing.T) {
	t.Parallel()
	_, n := usedFolder(t)
	path := filepath.Join(n.config.Dir, logFile)
	sound, err := os.ReadFile(path)
	must(t, err)
	want, err := readLogFile(path)
	must(t, err)
	pageSize := os.Getpagesize()
	pages := len(bytes.TrimRight(sound, "\x00"))/pageSize + 1

	rapid.Check(t, func(t *rapid.T) {
		content := slices.Clone(sound)
		for range rapid.IntRange(1, 3).Draw(t, "flips") {
			// Rapid favours small offsets, and that is where a page keeps its structure.
			at := rapid.IntRange(0, pages-1).Draw(t, "page")*pageSize + rapid.IntRange(0, pageSize-1).Draw(t, "offset")
			content[at] ^= rapid.ByteMin(1).Draw(t, "bits")
		}
		if err := os.WriteFile(path, content, 0o600); err != nil {
			t.Fatal(err)
		}
		got, err := readLogFile(path)
		if _, reported := errors.AsType[*DamageError](err); reported {
			return
		}
		if err != nil || got.span != want.span || got.ballot.Term != want.ballot.Term {
			t.Fatalf("read entries %v in term %d, want %v in term %d; error %v", got.span, got.ballot.Term, want.span, want.ballot.Term, err)
		}
		for i, entry := range got.entries {
			if w := want.entries[i]; entry.Term != w.Term || !bytes.Equal(entry.Data, w.Data) {
				t.Fatalf("entry %d changed unnoticed", w.Index)
			}
		}
	})
}

func TestAFolderOfFormat1StillOpens(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 0, calm)
	n := c.newNode()
	must(t, os.CopyFS(n.config.Dir, os.DirFS("testdata/format1")))
	n.start()
	if words := c.agree(); !slices.Equal(words, []string{"word-0", "word-1", "word-2", "word-3"}) || n.journal.restores.Load() != 1 {
		t.Fatalf("the folder holds %v", words)
	}
}
