package render

import (
	"bytes"
	"fmt"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"
)

func TestEscapeSpellsOutWhatSteersATerminal(t *testing.T) {
	for text, want := range map[string]string{
		`naïve "日本語" C:\dir`:     `naïve "日本語" C:\dir`,
		"\x1b[2Jgone":            `\x1b[2Jgone`,
		"a\tb\r\nc":              `a\tb\r\nc`,
		"\u009b31m":              `\u009b31m`,
		"\x9b31m":                `\x9b31m`,
		"gpj.\u202eexe\u2028new": `gpj.\u202eexe\u2028new`,
	} {
		if got := Escape(text); got != want {
			t.Errorf("Escape(%q) = %s, want %s", text, got, want)
		}
	}
}

func TestEscapeLeavesNoControlCharacter(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		got := Escape(string(rapid.SliceOf(rapid.Byte()).Draw(t, "bytes")) + rapid.String().Draw(t, "text"))
		if !utf8.ValidString(got) || strings.ContainsFunc(got, unicode.IsControl) {
			t.Fatalf("escaped to %q", got)
		}
	})
}

func TestPageAlignsEachTableByItself(t *testing.T) {
	var page Page
	page.Field("Name", "x")
	page.Field("Left out", "")
	page.Line("")
	page.Row("NAME", "CPU", "NOTE")
	page.Row("日本語", "", "a\nb")
	page.Row("e\u0301", "1.00", "")
	var got strings.Builder
	if _, err := page.WriteTo(&got); err != nil {
		t.Fatal(err)
	}
	want := "Name:  x\n\n" +
		"NAME    CPU   NOTE\n" +
		"日本語  -     a\\nb\n" +
		"e\u0301       1.00  -\n"
	if diff := cmp.Diff(want, got.String()); diff != "" {
		t.Error(diff)
	}
}

func TestLinesStayWholeHoweverTheyAreCut(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var out bytes.Buffer
		stream := NewStream(&out)
		var writers [3]*Lines
		var wrote, read [3]string
		for i := range writers {
			writers[i] = stream.Lines(fmt.Sprint(i))
		}
		for range rapid.IntRange(0, 30).Draw(t, "writes") {
			i, piece := rapid.IntRange(0, 2).Draw(t, "writer"), rapid.StringMatching(`[ab\r\n]{0,6}`).Draw(t, "piece")
			wrote[i] += piece
			fmt.Fprint(writers[i], piece)
		}
		for i, w := range writers {
			if err := w.Flush(); err != nil {
				t.Fatal(err)
			}
			if wrote[i] != "" && !strings.HasSuffix(wrote[i], "\n") {
				wrote[i] += "\n"
			}
		}
		if err := stream.EndLine(); err != nil {
			t.Fatal(err)
		}
		for line := range strings.Lines(out.String()) {
			read[line[0]-'0'] += line[1:]
		}
		if read != wrote {
			t.Fatalf("wrote %q, read %q", wrote, read)
		}
	})
}

func TestAnEndlessLineIsPassedOnAndBrokenOnlyForAnotherWriter(t *testing.T) {
	var out bytes.Buffer
	stream := NewStream(&out)
	endless, other := stream.Lines("[0] "), stream.Lines("[1] ")
	piece := strings.Repeat("x", LineBytes+1)

	fmt.Fprint(endless, piece)
	fmt.Fprint(endless, piece)
	if out.String() != "[0] "+piece+piece {
		t.Fatalf("%d bytes were passed on, want both pieces on one line", out.Len())
	}
	out.Reset()
	fmt.Fprint(other, "short\n")
	fmt.Fprint(endless, "end\n")
	if want := "\n[1] short\n[0] end\n"; out.String() != want {
		t.Errorf("got %q, want %q", out.String(), want)
	}
}

func TestANoticeAmidRawBytesGetsItsOwnLine(t *testing.T) {
	var out bytes.Buffer
	stream := NewStream(&out)
	for _, err := range []error{stream.Raw([]byte("\x00\xff")), stream.Raw([]byte("\x1b")), stream.Line("notice\x1b"), stream.Raw([]byte("end"))} {
		if err != nil {
			t.Fatal(err)
		}
	}
	if want := "\x00\xff\x1b\nnotice\\x1b\nend"; out.String() != want {
		t.Errorf("got %q, want %q", out.String(), want)
	}
}
