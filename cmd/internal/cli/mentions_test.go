package cli

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"unicode"

	"github.com/spf13/cobra"
)

// mention finds a command line in a page: from the start of a line, a span of code or a substitution,
// to the end of the command.
var mention = regexp.MustCompile("(?m)(?:^ *(?:\\$ )?|[`(]|&& |; )plyard ([^`|#)>;&\n]+)")

func TestTheManualNamesOnlyCommandsAndFlagsThatExist(t *testing.T) {
	pages, _ := filepath.Glob("../../../docs/*.md")
	seen := 0
	for _, path := range append(pages, "../../../README.md", "../../../docs/deploy/README.md") {
		page, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		for _, match := range mention.FindAllStringSubmatch(strings.ReplaceAll(string(page), "\\\n", " "), -1) {
			seen++
			if err := checkMention(strings.Fields(match[1])); err != nil {
				t.Errorf("%s: plyard %s: %v", filepath.Base(path), match[1], err)
			}
		}
	}
	if seen < 200 {
		t.Errorf("only %d command lines were found", seen)
	}
	for _, stale := range []string{"nodes list", "node lst", "run --no-such-flag", "app list -z"} {
		if checkMention(strings.Fields(stale)) == nil {
			t.Errorf("plyard %s passes", stale)
		}
	}
}

func checkMention(words []string) error {
	cmd, rest, _ := newRoot().Find(respellStreaming(words))
	if cmd.DisableFlagParsing {
		return nil
	}
	if cmd.HasSubCommands() && len(rest) > 0 && regexp.MustCompile(`^[a-z-]+$`).MatchString(rest[0]) && rest[0] != "--help" {
		return fmt.Errorf("%s has no command %s", cmd.CommandPath(), rest[0])
	}
	quoted := false
	for _, word := range rest {
		if word == "--" {
			break
		}
		if !quoted && !knowsFlag(cmd, word) {
			return fmt.Errorf("%s has no flag %s", cmd.CommandPath(), word)
		}
		quoted = quoted != ((strings.Count(word, "'")+strings.Count(word, `"`))%2 == 1)
	}
	return nil
}

// knowsFlag reports whether a word is one of the command's flags, or no flag at all.
func knowsFlag(cmd *cobra.Command, word string) bool {
	cmd.InitDefaultHelpFlag()
	name, _, _ := strings.Cut(word, "=")
	switch {
	case strings.HasPrefix(name, "--"):
		return cmd.Flag(name[2:]) != nil
	case len(name) > 1 && name[0] == '-' && unicode.IsLetter(rune(name[1])):
		return cmd.Flags().ShorthandLookup(name[1:2]) != nil
	default:
		return true
	}
}
