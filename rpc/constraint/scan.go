package constraint

import (
	"fmt"
	"regexp"
	"strings"
	"unicode"
)

// A SyntaxError is a mistake at one place of a text.
type SyntaxError struct {
	Text    string
	Offset  int // in bytes
	Problem string
}

func (e *SyntaxError) Error() string { return e.Problem + "\n" + e.Excerpt() }

// Excerpt returns two lines that are safe to print: the text around the mistake, and a caret below it.
func (e *SyntaxError) Excerpt() string {
	const context = 60
	before, after := printable(e.Text[:e.Offset]), printable(e.Text[e.Offset:])
	if len(before) > context {
		before = append([]rune("…"), before[len(before)-context:]...)
	}
	if len(after) > context {
		after = append(after[:context], '…')
	}
	return fmt.Sprintf("  %s%s\n  %*s^", string(before), string(after), len(before), "")
}

func printable(text string) []rune {
	runes := []rune(text)
	for i, r := range runes {
		if !unicode.IsPrint(r) {
			runes[i] = ' '
		}
	}
	return runes
}

// A token is a word, a mark of punctuation, or the end, whose text is empty.
type token struct {
	text   string
	offset int
	word   bool
}

var tokenForm = regexp.MustCompile(`(!=|[(),:;=!])|[^(),:;=!\s]+`)

// A scanner hands out tokens. It keeps the first mistake, and after one is at the end for good.
type scanner struct {
	text   string
	tokens []token
	err    error
}

func newScanner(text string) scanner {
	s := scanner{text: text}
	for _, at := range tokenForm.FindAllStringSubmatchIndex(text, -1) {
		s.tokens = append(s.tokens, token{text[at[0]:at[1]], at[0], at[2] < 0})
	}
	return s
}

func (s *scanner) peek(ahead int) token {
	if ahead >= len(s.tokens) {
		return token{offset: len(strings.TrimRightFunc(s.text, unicode.IsSpace))}
	}
	return s.tokens[ahead]
}

// take skips a mark if it is next.
func (s *scanner) take(mark string) bool {
	found := s.peek(0).text == mark
	if found {
		s.tokens = s.tokens[1:]
	}
	return found
}

// separator skips a colon. Hadoop's manual has a semicolon in its place.
func (s *scanner) separator() bool { return s.take(":") || s.take(";") }

func (s *scanner) expect(mark, purpose string) {
	if !s.take(mark) {
		s.fail(s.peek(0), "expected %q %s", mark, purpose)
	}
}

func (s *scanner) word(what string) token {
	t := s.peek(0)
	if t.word {
		s.tokens = s.tokens[1:]
	} else {
		s.fail(t, "expected %s", what)
	}
	return t
}

func (s *scanner) require(at token, err error) {
	if err != nil {
		s.fail(at, "%v", err)
	}
}

func (s *scanner) fail(at token, format string, args ...any) {
	if s.tokens = nil; s.err == nil {
		s.err = &SyntaxError{s.text, at.offset, fmt.Sprintf(format, args...)}
	}
}
