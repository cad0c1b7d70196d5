package backup_test

import (
	"bytes"
	"crypto/sha256"
	"flag"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/plyard/plyard/fsm/fsmtest"
	"github.com/plyard/plyard/rm/backup"
	"github.com/plyard/plyard/rpc/ids"
)

var mint = flag.Bool("mint", false, "write the fixture of the newest format, which must not be released yet")

var (
	header = backup.Header{Taken: time.Unix(1_700_000_100, 0).UTC(), Authority: strings.Repeat("ab", sha256.Size)}
	// The last one looks like the end of a backup.
	contents = []string{"", "a log\n", fmt.Sprintf("sha256 %064d\n", 0)}
)

func digestOf(content string) ids.Digest {
	sum := sha256.Sum256([]byte(content))
	return ids.NewDigest(sum[:])
}

func must(t *testing.T, err error) {
	if t.Helper(); err != nil {
		t.Fatal(err)
	}
}

func write(t *testing.T) []byte {
	cluster := fsmtest.New(t)
	cluster.AddNode("node-1", fsmtest.MiB(1024))
	var out bytes.Buffer
	w, err := backup.Begin(&out, header, cluster.State)
	must(t, err)
	for _, content := range contents {
		must(t, w.Add(digestOf(content), int64(len(content)), strings.NewReader(content)))
	}
	must(t, w.Finish())
	return out.Bytes()
}

func read(data []byte) (*backup.Backup, error) {
	return backup.Read(bytes.NewReader(data), int64(len(data)))
}

func TestABackupOfTodayOrOfFormat1IsReadAsItWasWritten(t *testing.T) {
	const fixture = "testdata/format1.backup"
	if *mint {
		must(t, os.WriteFile(fixture, write(t), 0o644))
	}
	stored, err := os.ReadFile(fixture)
	must(t, err)
	for _, data := range [][]byte{stored, write(t)} {
		b, err := read(data)
		must(t, err)
		if b.Header != header || b.State.Epoch() != 1_700_000_000 || b.State.Node("node-1") == nil || len(b.Files) != len(contents) {
			t.Fatalf("read %+v", b)
		}
		for _, content := range contents {
			if got, err := io.ReadAll(b.Files[digestOf(content)]); err != nil || string(got) != content {
				t.Errorf("%q was read as %q, %v", content, got, err)
			}
		}
	}
}

func TestEveryCutAndEveryChangedByteIsRefused(t *testing.T) {
	whole := write(t)
	for i := range whole {
		flipped := slices.Clone(whole)
		flipped[i] ^= 1 << (i % 8)
		for what, data := range map[string][]byte{"cut": whole[:i], "changed": flipped, "extended": slices.Concat(whole, whole[i:])} {
			if _, err := read(data); err == nil {
				t.Fatalf("a backup that is %s at byte %d was read", what, i)
			}
		}
	}
}

func TestARefusalNamesItsCause(t *testing.T) {
	whole := string(write(t))
	sealed := func(body string) string { return fmt.Sprintf("%ssha256 %x\n", body, sha256.Sum256([]byte(body))) }
	for data, says := range map[string]string{
		"\x1f\x8b\x08":              "not a Plyard backup",
		"plyard-backup 2\nanything": "use the newer Plyard",
		whole[:30]:                  "cut short",
		whole[:len(whole)-1]:        "cut short",
		strings.Replace(whole, "a log", "a dog", 1): "does not match its checksum",
		sealed("plyard-backup 1\n"):                 "lacks its header or its state",
		sealed("plyard-backup 1\nstate 99\n"):       "does not begin a section",
		sealed("plyard-backup 1\n../up 0\n"):        "cannot be read",
	} {
		if _, err := read([]byte(data)); err == nil || !strings.Contains(err.Error(), says) {
			t.Errorf("%.40q is refused with %v, want %q", data, err, says)
		}
	}
}
