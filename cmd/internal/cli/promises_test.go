package cli

import (
	"crypto/sha256"
	"flag"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/plyard/plyard/chaos/crashpoint"
	"github.com/plyard/plyard/chaos/fault"
	"github.com/plyard/plyard/chaos/journal"
)

const promisedList = "testdata/promised.txt"

var promise = flag.Bool("promise", false, "add what the code offers today to "+promisedList)

// promises are lines of the list.
type promises map[string]bool

func (p promises) addf(format string, args ...any) { p[fmt.Sprintf(format, args...)] = true }

func TestWhatWasPromisedIsStillThere(t *testing.T) {
	offered := promises{}
	offered.addCommands(newRoot())
	offered.addYarn(t)
	offered.addVariables()
	offered.addMetrics(t)
	offered.addSource(t)
	offered.addFixtures(t)
	for _, kind := range fault.Kinds() {
		offered.addf("setting drill %s", kind.Name)
	}

	text, err := os.ReadFile(promisedList)
	if err != nil {
		t.Fatal(err)
	}
	var lines []string
	for line := range strings.Lines(string(text)) {
		line = strings.TrimSpace(line)
		if lines = append(lines, line); !offered[line] {
			t.Errorf("%s:%d: a release has promised this, and it is gone or changed: %s", promisedList, len(lines), line)
		}
	}
	if *promise && !t.Failed() {
		lines = slices.AppendSeq(lines, maps.Keys(offered))
		slices.Sort(lines)
		if err := os.WriteFile(promisedList, []byte(strings.Join(slices.Compact(lines), "\n")+"\n"), 0o644); err != nil {
			t.Fatal(err)
		}
	}
}

// addCommands covers the daemons' settings too, which are their flags.
func (p promises) addCommands(cmd *cobra.Command) {
	p.addf("command %s", cmd.CommandPath())
	for _, alias := range cmd.Aliases {
		p.addf("command %s %s", cmd.Parent().CommandPath(), alias)
	}
	cmd.LocalFlags().VisitAll(func(f *pflag.Flag) {
		if f.Name == fault.ClockFlag || f.Name == journal.Flag { // Only a drill gives these, to the same program.
			return
		}
		value := ""
		if f.NoOptDefVal == "" {
			value = " VALUE"
		}
		if p.addf("flag %s --%s%s", cmd.CommandPath(), f.Name, value); f.Shorthand != "" {
			p.addf("flag %s -%s is --%s", cmd.CommandPath(), f.Shorthand, f.Name)
		}
	})
	for _, child := range cmd.Commands() {
		p.addCommands(child)
	}
}

// addYarn reads the help of Hadoop's command, which has a parser of its own.
func (p promises) addYarn(t *testing.T) {
	listed := func(pattern string, args ...string) [][]string {
		var help strings.Builder
		root := newRoot()
		root.SetOut(&help)
		execute(t.Context(), root, slices.Concat([]string{yarnCommand}, args, []string{"-help"}))
		return regexp.MustCompile(pattern).FindAllStringSubmatch(help.String(), -1)
	}
	for _, command := range listed(`(?m)^  (\w+)`) {
		p.addf("command plyard yarn %s", command[1])
		for _, option := range listed(`(?m)^  (-[\w-]+)`, command[1]) {
			p.addf("flag plyard yarn %s %s", command[1], option[1])
		}
	}
}

func (p promises) addVariables() {
	for _, name := range newSettings().knownVariables() {
		if name != crashpoint.DirVariable {
			p.addf("variable %s", name)
		}
	}
}

// addMetrics reads the manual, which chaos/system/metrics holds to what the daemons export.
func (p promises) addMetrics(t *testing.T) {
	page, err := os.ReadFile("../../../docs/metrics.md")
	if err != nil {
		t.Fatal(err)
	}
	for _, row := range regexp.MustCompile(`(?m)^\| (.plyard_.*?) \| (\w+) \|`).FindAllStringSubmatch(string(page), -1) {
		for name := range strings.SplitSeq(row[1], ", ") {
			p.addf("metric %s %s", strings.Trim(name, "`"), row[2])
		}
	}
}

// addFixtures adds the digest of each file in a testdata folder whose name, or folder's, has a format's version.
func (p promises) addFixtures(t *testing.T) {
	module, versioned := os.DirFS("../../.."), regexp.MustCompile(`/testdata/[a-z-]+\d`)
	err := fs.WalkDir(module, ".", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && path == ".git" && entry.IsDir() {
			return fs.SkipDir
		} else if err != nil || entry.IsDir() || !versioned.MatchString(path) {
			return err
		}
		content, err := fs.ReadFile(module, path)
		p.addf("fixture %s %x", path, sha256.Sum256(content))
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
}
