// Package render lays results out as text for people and as JSON for scripts. It owns the rule that
// users' text stays text on a terminal, and knows nothing of clusters. It is not API.
package render

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/term"
)

// JSON writes one indented object.
func JSON[T any](w io.Writer, result T) error {
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	if err := encoder.Encode(result); err != nil {
		return err
	}
	out := bufio.NewWriter(w)
	for _, r := range text.String() {
		if r > '~' && steers(r) { // The encoder lets these stand, as JSON does.
			fmt.Fprintf(out, `\u%04x`, r)
		} else {
			_, _ = out.WriteRune(r) // Flush reports it.
		}
	}
	return out.Flush()
}

func steers(r rune) bool {
	return unicode.In(r, unicode.Cc, unicode.Zl, unicode.Zp, unicode.Bidi_Control)
}

// Escape spells out, as Go does, whatever in s could end a line, steer a terminal or reorder the
// text around it.
func Escape(s string) string {
	var out strings.Builder
	for s != "" {
		r, size := utf8.DecodeRuneInString(s)
		if r == utf8.RuneError && size == 1 || steers(r) {
			out.WriteString(strings.Trim(strconv.Quote(s[:size]), `"`))
		} else {
			out.WriteString(s[:size])
		}
		s = s[size:]
	}
	return out.String()
}

// IsTerminal reports whether w is a terminal.
func IsTerminal(w io.Writer) bool {
	f, ok := w.(*os.File)
	return ok && term.IsTerminal(int(f.Fd()))
}
