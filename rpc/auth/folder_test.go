package auth

import (
	"bytes"
	"encoding/hex"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"
)

func saved(t *testing.T, c *Credentials) string {
	t.Helper()
	dir := filepath.Join(t.TempDir(), "credentials")
	check(t, c.Save(dir))
	return dir
}

func load(t *testing.T, dir string) *Credentials {
	t.Helper()
	c, err := Load(dir)
	check(t, err)
	return c
}

func same(a, b *Credentials) bool {
	return a.leaf.Load().cert.Equal(b.leaf.Load().cert) && a.leaf.Load().key.Equal(b.leaf.Load().key) && a.ca.Equal(b.ca) &&
		bytes.Equal(a.GossipKey(), b.GossipKey()) && a.daemon.token.Equal(b.daemon.token)
}

func TestSavedCredentialsLoadAndKeepTheirKeysPrivate(t *testing.T) {
	a := newAuthority(t)
	for role, want := range map[Role][]string{
		RoleRM:   {"ca-key.pem", "ca.pem", "cert.pem", "format", "key.pem"},
		RoleNM:   {"ca.pem", "cert.pem", "daemon-keys.pem", "format", "key.pem"},
		RoleUser: {"ca.pem", "cert.pem", "format", "key.pem"},
	} {
		dir := saved(t, issue(t, a, role, "x"))
		for _, name := range want {
			check(t, os.Chmod(filepath.Join(dir, name), 0o644))
		}
		renewed := issue(t, a, role, "x")
		check(t, renewed.Save(dir))
		if !same(renewed, load(t, dir)) {
			t.Errorf("role %s: loaded other credentials than were saved", role)
		}

		entries, err := os.ReadDir(dir)
		check(t, err)
		var names []string
		for _, entry := range entries {
			names = append(names, entry.Name())
			info, err := entry.Info()
			check(t, err)
			if strings.Contains(entry.Name(), "key") && info.Mode() != 0o600 {
				t.Errorf("role %s: %s has mode %v", role, entry.Name(), info.Mode())
			}
		}
		if diff := cmp.Diff(want, names); diff != "" {
			t.Errorf("role %s: %s", role, diff)
		}
	}
}

// saveUntil runs the first n steps of a Save, and reports whether that was all of them.
func saveUntil(t *testing.T, c *Credentials, dir string, n int) bool {
	t.Helper()
	steps, err := c.saveSteps(folder(dir))
	check(t, err)
	for _, step := range steps[:n] {
		check(t, step())
	}
	return n == len(steps)
}

func TestFirstSaveCutShortCountsAsNone(t *testing.T) {
	for n := 0; ; n++ {
		dir := filepath.Join(t.TempDir(), "credentials")
		if saveUntil(t, issue(t, newAuthority(t), RoleRM, "rm-1"), dir, n) {
			return
		}
		if _, err := Load(dir); !errors.Is(err, fs.ErrNotExist) {
			t.Fatalf("after %d steps: got %v, want fs.ErrNotExist", n, err)
		}
		again := issue(t, newAuthority(t), RoleRM, "rm-1")
		check(t, again.Save(dir))
		if !same(again, load(t, dir)) {
			t.Fatalf("after %d steps: a second Save does not load", n)
		}
	}
}

func TestRenewalsCutShortLeaveOldOrNew(t *testing.T) {
	a := newAuthority(t)
	for first, done := 0, false; !done; first++ {
		for second, last := 0, false; !last; second++ {
			dir := saved(t, issue(t, a, RoleNM, "node-1"))
			renew := func(steps int) bool {
				before, next := load(t, dir), issue(t, a, RoleNM, "node-1")
				whole := saveUntil(t, next, dir, steps)
				if after := load(t, dir); !same(after, next) && (whole || !same(after, before)) {
					t.Fatalf("cut after %d and %d steps: loaded the wrong credentials", first, second)
				}
				return whole
			}
			done = renew(first)
			last = renew(second)
		}
	}
}

func TestSaveSparesAnotherClusterOrRole(t *testing.T) {
	a := newAuthority(t)
	replica := issue(t, a, RoleRM, "rm-1")
	dir := saved(t, replica)
	partial, err := FromPEM(replica.CAPEM(), replica.CertPEM(), replica.KeyPEM())
	check(t, err)

	wantError(t, issue(t, newAuthority(t), RoleRM, "rm-1").Save(dir), dir, "another cluster's")
	wantError(t, issue(t, a, RoleNM, "node-1").Save(dir), dir, "another role's")
	wantError(t, partial.Save(dir), "lack a daemon's other keys")
	if !same(replica, load(t, dir)) {
		t.Error("a refused Save changed the folder")
	}
}

func TestLoadNamesTheDamagedFile(t *testing.T) {
	a, other := newAuthority(t), newAuthority(t)
	for role, extra := range map[Role]string{RoleRM: caKeyFile, RoleNM: daemonKeysFile} {
		c, foreign := issue(t, a, role, "x"), saved(t, issue(t, other, role, "x"))
		for _, name := range []string{formatFile, caFile, certFile, keyFile, extra} {
			good, err := os.ReadFile(filepath.Join(saved(t, c), name))
			check(t, err)
			damages := map[string][]byte{"missing": nil, "empty": {}, "torn": good[:len(good)/2], "doubled": bytes.Repeat(good, 2)}
			if name != formatFile {
				damages["foreign"], err = os.ReadFile(filepath.Join(foreign, name))
				check(t, err)
				damages["flipped"] = bytes.Clone(good)
				damages["flipped"][bytes.IndexByte(good, '\n')+56] ^= 1
			}
			for damage, content := range damages {
				t.Run(string(role)+" "+name+" "+damage, func(t *testing.T) {
					path := filepath.Join(saved(t, c), name)
					check(t, os.Remove(path))
					if content != nil {
						check(t, os.WriteFile(path, content, 0o600))
					}
					_, err := Load(filepath.Dir(path))
					wantError(t, err, path)
					if errors.Is(err, fs.ErrNotExist) {
						t.Errorf("a damaged folder passes for a new one: %v", err)
					}
				})
			}
		}
	}
}

func TestLoadChecksDates(t *testing.T) {
	a := newAuthority(t)
	loadIssued := func(offset time.Duration) error {
		c, err := a.Issue(Identity{Role: RoleUser, Name: "u"}, time.Now().Add(offset), time.Hour)
		check(t, err)
		_, err = Load(saved(t, c))
		return err
	}
	wantError(t, loadIssued(-2*time.Hour), "cert.pem (user u) expired at")
	wantError(t, loadIssued(3*time.Hour), "cert.pem", "check the clocks")
	check(t, loadIssued(10*time.Minute))
}

// The folders in testdata belong to no cluster. A change to the expected values would split a
// cluster during an upgrade.
func TestFormat1StillLoadsAndDerivesTheSameKeys(t *testing.T) {
	const (
		gossipKey = "4f91eb59be719ea178df046b7035c87ed4448271bedf67d5aa637269ab019fcd"
		token     = "plyard1.master.1700000000.appattempt_1700000000_0001_000001.I89MrK2_ZcdhG3Ne2XxGcNILcy_0EQAfWl1ZDRSRDGbLjlosGTtwHgFEAEu2Yqp9qVR6w-XVEzNNWuqgOF5nDg"
	)
	replica, node := load(t, "testdata/format1/rm"), load(t, "testdata/format1/nm")
	a, err := replica.Authority()
	check(t, err)
	if got := a.Token(RoleMaster, 1700000000, firstAttempt); got != token {
		t.Errorf("got token %s", got)
	}
	for _, c := range []*Credentials{replica, node} {
		if got := hex.EncodeToString(c.GossipKey()); got != gossipKey {
			t.Errorf("%s: got gossip key %s", c, got)
		}
		_, err := verifyToken(c.daemon.token, token)
		check(t, err)
	}
}

func TestFromPEMReadsTextAsPeopleSaveIt(t *testing.T) {
	c := issue(t, newAuthority(t), RoleUser, "u")
	utf16 := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder()
	for name, retype := range map[string]func(string) string{
		"CRLF":             strings.NewReplacer("\n", "\r\n").Replace,
		"CR":               strings.NewReplacer("\n", "\r").Replace,
		"blank lines":      strings.NewReplacer("\n", "\n\n \n").Replace,
		"indented":         func(s string) string { return "\t" + strings.ReplaceAll(s, "\n", " \n    ") },
		"byte-order mark":  func(s string) string { return "\ufeff" + s },
		"no final newline": strings.TrimSpace,
		"UTF-16": func(s string) string {
			s, err := utf16.String(s)
			check(t, err)
			return s
		},
	} {
		t.Run(name, func(t *testing.T) {
			text := func(pem []byte) []byte { return []byte(retype(string(pem))) }
			read, err := FromPEM(text(c.CAPEM()), text(c.CertPEM()), text(c.KeyPEM()))
			check(t, err)
			if !same(c, read) {
				t.Error("read other credentials")
			}
		})
	}
}

func TestFromPEMNamesSwappedParts(t *testing.T) {
	c := issue(t, newAuthority(t), RoleUser, "u")
	_, err := FromPEM(c.CAPEM(), c.KeyPEM(), c.CertPEM())
	wantError(t, err, `the certificate holds a PEM block of type "PRIVATE KEY"`)
	_, err = FromPEM(c.CertPEM(), c.CAPEM(), c.KeyPEM())
	wantError(t, err, "no certificate authority")
}
