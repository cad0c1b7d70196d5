package cli

import (
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

const referencePage = "../../../docs/commands.md"

var update = flag.Bool("update", false, "rewrite "+referencePage)

func TestTheCommandReferenceIsCurrent(t *testing.T) {
	want := reference(newRoot())
	if *update {
		if err := os.WriteFile(referencePage, []byte(want), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	got, err := os.ReadFile(referencePage)
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(want, string(got)); diff != "" {
		t.Errorf("docs/commands.md is stale: run go test ./cmd/internal/cli -run Reference -update\n%s", diff)
	}
}

func TestEveryCommandHasHelpAndAnExample(t *testing.T) {
	for _, cmd := range documented(newRoot()) {
		if cmd.Short == "" || !cmd.HasSubCommands() && !strings.Contains(cmd.Example, cmd.CommandPath()) {
			t.Errorf("%s lacks a summary or an example of itself", cmd.CommandPath())
		}
	}
}

// documented returns cmd and what its help leads to.
func documented(cmd *cobra.Command) []*cobra.Command {
	all := []*cobra.Command{cmd}
	for _, child := range cmd.Commands() {
		if child.IsAvailableCommand() {
			all = append(all, documented(child)...)
		}
	}
	return all
}

var markdown = strings.NewReplacer("|", `\|`, "*", `\*`, "<", `\<`)

func reference(root *cobra.Command) string {
	var page strings.Builder
	page.WriteString("# Commands\n\n<!-- Generated from the code: go test ./cmd/internal/cli -run Reference -update -->\n")
	for _, cmd := range documented(root) {
		if cmd.HasParent() {
			fmt.Fprintf(&page, "\n%s %s\n\n%s.\n", strings.Repeat("#", len(strings.Fields(cmd.CommandPath()))), cmd.CommandPath(), cmd.Short)
		}
		if !cmd.HasAvailableSubCommands() {
			fmt.Fprintf(&page, "\n```\n%s\n```\n", cmd.UseLine())
		}
		if cmd.Long != "" {
			fmt.Fprintf(&page, "\n%s\n", markdown.Replace(cmd.Long))
		}
		if cmd.HasAvailableSubCommands() {
			page.WriteString("\n| Command | Does |\n|---|---|\n")
			for _, child := range cmd.Commands() {
				if child.IsAvailableCommand() {
					fmt.Fprintf(&page, "| [`%s`](#%s) | %s |\n", child.Name(), strings.ReplaceAll(child.CommandPath(), " ", "-"), child.Short)
				}
			}
		}
		if cmd.HasAvailableLocalFlags() {
			page.WriteString("\n| Flag | Default | Meaning |\n|---|---|---|\n")
			cmd.LocalFlags().VisitAll(func(f *pflag.Flag) { page.WriteString(flagRow(f)) })
		}
		if cmd.Example != "" {
			fmt.Fprintf(&page, "\n```sh%s\n```\n", strings.ReplaceAll("\n"+cmd.Example, "\n  ", "\n"))
		}
	}
	return page.String()
}

func flagRow(f *pflag.Flag) string {
	if f.Hidden {
		return ""
	}
	value, meaning := pflag.UnquoteUsage(f)
	name := strings.TrimSpace("--" + f.Name + " " + value)
	if f.Shorthand != "" {
		name = "-" + f.Shorthand + ", " + name
	}
	fallback := "`" + f.DefValue + "`"
	switch f.DefValue {
	case "", "0", "0s", "false", "[]":
		fallback = ""
	}
	return fmt.Sprintf("| `%s` | %s | %s |\n", name, fallback, markdown.Replace(meaning))
}
