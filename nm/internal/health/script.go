package health

import (
	"context"
	"fmt"
	"regexp"
	"strings"
	"unicode"

	"github.com/plyard/plyard/nm/internal/script"
)

// maxLineBytes is how much of a line is kept, and so all the memory a script's output takes.
const maxLineBytes = 512

// run runs the script once. When ctx ends, it kills the script's whole process group.
func (s Script) run(ctx context.Context) Report {
	var out errorFinder
	cmd := script.Command(ctx, s.Path, s.Args, s.Env)
	cmd.Stdout = &out
	if err := script.Start(cmd); err != nil {
		return s.complaint("cannot run: " + err.Error())
	}
	_ = cmd.Wait() // The exit status does not count.
	if line := out.finish(); line != "" {
		return s.complaint("says: " + line)
	}
	return Report{}
}

func (s Script) complaint(what string) Report {
	return Report{State: Unhealthy, Reason: fmt.Sprintf("the health script %s %s", s.Path, what)}
}

// errorLine takes any line that begins with ERROR, as YARN does. In another letter case it must be
// a word of its own, or "errors: 0" would stop a node's containers.
var errorLine = regexp.MustCompile(`^(ERROR|(?i:error)\b)`)

var colourCode = regexp.MustCompile(`\x1b\[[0-9;]*m`)

// An errorFinder is an io.Writer that looks for the first error line in output of any length.
type errorFinder struct {
	line  []byte
	found string
}

func (f *errorFinder) Write(p []byte) (int, error) {
	for _, b := range p {
		switch {
		case b == '\n' || b == '\r':
			f.finish()
		case len(f.line) == 0 && (b == ' ' || b == '\t'): // Indentation takes none of the room.
		case len(f.line) < maxLineBytes:
			f.line = append(f.line, b)
		}
	}
	return len(p), nil
}

// finish ends the current line, and returns the first error line, made safe for a terminal.
func (f *errorFinder) finish() string {
	line := strings.TrimSpace(strings.Map(func(r rune) rune {
		if !unicode.IsPrint(r) { // Also a byte-order mark.
			return ' '
		}
		return r
	}, colourCode.ReplaceAllString(string(f.line), "")))
	f.line = f.line[:0]
	if f.found == "" && errorLine.MatchString(line) {
		f.found = line
	}
	return f.found
}
