package client

import (
	"path/filepath"
	"strings"
	"testing"
	"unicode/utf8"

	"pgregory.net/rapid"

	"github.com/plyard/plyard/rpc/plyardv1"
)

func TestEachTaskHasAHarmlessFolderOfItsOwn(t *testing.T) {
	text := rapid.OneOf(rapid.StringN(1, -1, 100), rapid.StringMatching(`[./%2F]{1,4}`))
	rapid.Check(t, func(t *rapid.T) {
		shared := strings.Repeat("é/", rapid.IntRange(0, 50).Draw(t, "shared"))
		a, b := shared+text.Draw(t, "a"), shared+text.Draw(t, "b")
		name := folderName(&plyardv1.Container{Task: a})
		if filepath.Base(name) != name || !strings.HasPrefix(name, "task-") || len(name) > 255 || !utf8.ValidString(name) || strings.ContainsAny(name, "\x00\n\x1b \\") {
			t.Fatalf("the folder is %q", name)
		}
		if a != b && name == folderName(&plyardv1.Container{Task: b}) {
			t.Fatalf("both get the folder %q", name)
		}
	})
}
