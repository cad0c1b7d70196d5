package ids_test

import (
	"cmp"
	"crypto/sha256"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/plyard/plyard/rpc/ids"
)

// number favours the places where an id outgrows its padding.
var number = rapid.OneOf(rapid.Uint64(), rapid.SampledFrom([]uint64{0, 1, 9, 10, 99, 100, 9999, 10_000, 999_999, 1_000_000}))

func TestIDsHaveYARNsForms(t *testing.T) {
	app := ids.NewApp(1700000000, 7)
	got := []string{string(app), string(app.Attempt(2)), string(app.Attempt(2).Container(3))}
	if want := []string{"application_1700000000_0007", "appattempt_1700000000_0007_000002", "container_1700000000_0007_02_000003"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestIDKnowsItsPartsAndParsesAsPeoplePasteIt(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		n := rapid.SliceOfN(number, 4, 4).Draw(t, "numbers")
		app := ids.NewApp(n[0], n[1])
		attempt := app.Attempt(n[2])
		c := attempt.Container(n[3])
		if attempt.App() != app || attempt.Number() != n[2] || c.App() != app || c.Attempt() != attempt || c.Number() != n[3] {
			t.Fatalf("%s does not lead back to %v", c, n)
		}
		parsesBack(t, ids.ParseApp, app)
		parsesBack(t, ids.ParseAttempt, attempt)
		parsesBack(t, ids.ParseContainer, c)
	})
}

func parsesBack[ID ~string](t *rapid.T, parse func(string) (ID, error), id ID) {
	for _, text := range []string{string(id), " " + strings.ToUpper(string(id)) + "\r\n", strings.ReplaceAll(string(id), "_", "_0")} {
		if got, err := parse(text); got != id || err != nil {
			t.Fatalf("%q parses as %q, %v; want %q", text, got, err, id)
		}
	}
}

func TestIDsAreOrderedByTheirNumbers(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		a := rapid.SliceOfN(number, 4, 4).Draw(t, "a")
		shared := rapid.IntRange(0, 4).Draw(t, "shared")
		b := slices.Concat(a[:shared], rapid.SliceOfN(number, 4-shared, 4-shared).Draw(t, "b"))
		x, y := ids.NewApp(a[0], a[1]).Attempt(a[2]).Container(a[3]), ids.NewApp(b[0], b[1]).Attempt(b[2]).Container(b[3])
		if x.Compare(y) != slices.Compare(a, b) || x.App().Compare(y.App()) != slices.Compare(a[:2], b[:2]) || ids.Container("").Compare(x) >= 0 {
			t.Fatalf("%s and %s are out of order", x, y)
		}
		if got := (ids.Leadership{Epoch: a[0], Term: a[1]}).Before(ids.Leadership{Epoch: b[0], Term: b[1]}); got != (slices.Compare(a[:2], b[:2]) < 0) {
			t.Fatalf("whether %v is before %v: got %t", a[:2], b[:2], got)
		}
	})
}

func TestWhatIsNoIDIsRefusedAndHasNoParts(t *testing.T) {
	for _, tail := range []string{"", "_", "_1", "_1_1_1_1_1", "_1_1_1_", "_1_-1", "_1_+1_1", "_1_0x1_1_1", "_1_18446744073709551616", strings.Repeat("_1", 1000)} {
		_, app := ids.ParseApp("application" + tail)
		_, attempt := ids.ParseAttempt("appattempt" + tail)
		_, container := ids.ParseContainer("container" + tail)
		for _, err := range []error{app, attempt, container} {
			if err == nil || !strings.Contains(err.Error(), "looks like") || len(err.Error()) > 200 {
				t.Errorf("%.30q: got %v, want a short refusal with an example", tail, err)
			}
		}
		a, c := ids.Attempt("appattempt"+tail), ids.Container("container"+tail)
		if cmp.Or(a.App(), c.App()) != "" || c.Attempt() != "" || a.Number()+c.Number() != 0 {
			t.Errorf("%.30q has parts", tail)
		}
	}
	if _, err := ids.ParseApp("container_1_1"); err == nil {
		t.Error("an id of another kind was taken")
	}
}

func TestNameIsSafeAsAFileNameAndAsAnArgument(t *testing.T) {
	for name, valid := range map[string]bool{"n1.example.com": true, "_svc@REALM": true, strings.Repeat("a", 253): true, strings.Repeat("a", 254): false, "": false} {
		if _, err := ids.ParseName[ids.User](name); (err == nil) != valid {
			t.Errorf("%q: got %v", name, err)
		}
	}
	rapid.Check(t, func(t *rapid.T) {
		text := rapid.StringOfN(rapid.RuneFrom([]rune("aZ0._-@/ \n\x00\x1bé")), 0, 4, -1).Draw(t, "name")
		if _, err := ids.ParseName[ids.Node](text); err == nil && (!filepath.IsLocal(text) || text[0] == '-' || text[0] == '.' || strings.ContainsAny(text, "/ \n\x00\x1bé")) {
			t.Fatalf("%q was taken", text)
		}
	})
}

func TestDigestParsesInAnyCaseAndOnlyWhole(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		sum := sha256.Sum256(rapid.SliceOf(rapid.Byte()).Draw(t, "content"))
		digest := ids.NewDigest(sum[:])
		parsesBack(t, ids.ParseDigest, digest)
		for _, wrong := range []ids.Digest{digest[1:], digest + "0", "g" + digest[1:]} {
			if _, err := ids.ParseDigest(string(wrong)); err == nil {
				t.Fatalf("%q was taken", wrong)
			}
		}
	})
}
