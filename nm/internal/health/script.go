package health

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"syscall"
	"time"
	"unicode"
)

const (
	// maxLineBytes is how much of a line is kept, and so all the memory a script's output takes.
	maxLineBytes = 512
	// outputGrace is how long a script's background processes may hold its output open after it ends.
	outputGrace = time.Second
)

// run runs the script once. When ctx ends, it kills the script's whole process group.
func (s Script) run(ctx context.Context) Report {
	var out errorFinder
	cmd := exec.CommandContext(ctx, s.Path, s.Args...)
	cmd.Env = append([]string{}, s.Env...) // Nil would hand on this process's own.
	cmd.Stdout = &out
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	cmd.WaitDelay = outputGrace
	if err := cmd.Start(); err != nil {
		return s.complaint("cannot run: " + err.Error() + s.hint(err))
	}
	_ = cmd.Wait() // The exit status does not count.
	if line := out.finish(); line != "" {
		return s.complaint("says: " + line)
	}
	return Report{}
}

// hint explains the two errors that the system gives for a script whose first line is wrong.
func (s Script) hint(err error) string {
	_, statErr := os.Stat(s.Path)
	if errors.Is(err, syscall.ENOEXEC) || errors.Is(err, fs.ErrNotExist) && statErr == nil {
		return " (it must begin with #! and an installed interpreter, with no byte-order mark and no CRLF line ends)"
	}
	return ""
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
