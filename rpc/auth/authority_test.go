package auth

import (
	"bytes"
	"fmt"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/plyard/plyard/rpc/ids"
)

var firstAttempt = ids.NewApp(1700000000, 1).Attempt(1)

func newAuthority(t *testing.T) *Authority {
	t.Helper()
	a, err := NewAuthority(time.Now())
	check(t, err)
	return a
}

func issue(t *testing.T, a *Authority, role Role, name string) *Credentials {
	t.Helper()
	c, err := a.Issue(Identity{Role: role, Name: name}, time.Now(), time.Hour)
	check(t, err)
	return c
}

func check(t rapid.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	if err == nil {
		t.Fatalf("got no error, want one with %q", parts)
	}
	for _, part := range parts {
		if !strings.Contains(err.Error(), part) {
			t.Errorf("error %q lacks %q", err, part)
		}
	}
}

func TestCertificateCarriesAnyValidIdentity(t *testing.T) {
	a := newAuthority(t)
	name := rapid.StringMatching(`[A-Za-z0-9_][A-Za-z0-9._@-]{0,252}`)
	rapid.Check(t, func(t *rapid.T) {
		id := Identity{
			Role:   rapid.SampledFrom([]Role{RoleRM, RoleNM, RoleAdmin, RoleUser}).Draw(t, "role"),
			Name:   name.Draw(t, "name"),
			Groups: rapid.SliceOfN(name, 0, maxGroups).Draw(t, "groups"),
		}
		issued, err := a.Issue(id, time.Now(), time.Hour)
		check(t, err)
		read, err := FromPEM(issued.CAPEM(), issued.CertPEM(), issued.KeyPEM())
		check(t, err)
		id.Groups = DistinctGroups(id.Groups)
		if diff := cmp.Diff(id, read.Identity()) + cmp.Diff(id, issued.Identity()); diff != "" {
			t.Fatal(diff)
		}
	})
}

func TestIssueRefusesBadRequests(t *testing.T) {
	a := newAuthority(t)
	for want, id := range map[string]Identity{
		"not a role":          {Role: RoleMaster, Name: "m"},
		"not a valid name":    {Role: RoleUser, Name: "../user"},
		`group "a,b"`:         {Role: RoleUser, Name: "u", Groups: []string{"a,b"}},
		"limit of 64 groups":  {Role: RoleUser, Name: "u", Groups: make([]string, 65)},
		"attempt or an epoch": {Role: RoleUser, Name: "u", Attempt: firstAttempt},
	} {
		_, err := a.Issue(id, time.Now(), time.Hour)
		wantError(t, err, want)
	}
	_, err := a.Issue(Identity{Role: RoleUser, Name: "u"}, time.Now(), 0)
	wantError(t, err, "above zero")
}

func TestEachRoleHoldsOnlyItsSecrets(t *testing.T) {
	a := newAuthority(t)
	for _, role := range []Role{RoleRM, RoleNM, RoleAdmin, RoleUser} {
		c := issue(t, a, role, "x")
		if _, err := c.Authority(); (err == nil) != (role == RoleRM) {
			t.Errorf("role %s: Authority returned error %v", role, err)
		}
		if has := c.GossipKey() != nil; has != (role == RoleRM || role == RoleNM) {
			t.Errorf("role %s: has a gossip key: %v", role, has)
		}
	}
	if bytes.Equal(a.gossipKey, a.tokenKey.Seed()) {
		t.Error("the gossip key, which every node holds, can sign tokens")
	}
}

func TestPrintingShowsNoSecret(t *testing.T) {
	a := newAuthority(t)
	c := issue(t, a, RoleRM, "rm-1")
	got := fmt.Sprintf("%+v, %v, %v", c, slog.AnyValue(a), TokenCredentials(a.Token(RoleMaster, 1, firstAttempt)))
	if want := "credentials of rm rm-1, " + a.cert.Subject.CommonName + ", bearer token"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestTokenProvesItsClaimAndNoEditOfIt(t *testing.T) {
	a := newAuthority(t)
	key := a.daemonKeys().token
	rapid.Check(t, func(t *rapid.T) {
		number := rapid.Uint64()
		want := Identity{
			Role:    rapid.SampledFrom([]Role{RoleMaster, RoleTask}).Draw(t, "role"),
			Epoch:   number.Draw(t, "epoch"),
			Attempt: ids.NewApp(number.Draw(t, "cluster"), number.Draw(t, "app")).Attempt(number.Draw(t, "attempt")),
		}
		token := a.Token(want.Role, want.Epoch, want.Attempt)
		got, err := verifyToken(key, token)
		check(t, err)
		if diff := cmp.Diff(want, got); diff != "" {
			t.Fatal(diff)
		}

		at := rapid.IntRange(0, len(token)-1).Draw(t, "at")
		edited := token[:at] + rapid.StringMatching(`[ -~]{0,2}`).Draw(t, "edit") + token[at+1:]
		if id, err := verifyToken(key, edited); err == nil && edited != token {
			t.Fatalf("%q passed as %s", edited, id)
		}
	})
}
