package render

import (
	"encoding/json"
	"io"
	"strings"
	"testing"
)

func TestOnATerminalOnlyASingleTaskMaySteerIt(t *testing.T) {
	var out strings.Builder
	stream := &Stream{w: &out, terminal: true}
	_, _ = io.WriteString(stream.Lines("[0] "), "a\tb\x1b[31m\r[1] fake\r\n")
	_ = stream.Raw([]byte("\x1b[0m"))
	if want := "[0] a\tb\\x1b[31m\\r[1] fake\n\x1b[0m"; out.String() != want {
		t.Errorf("got %q, want %q", &out, want)
	}
}

func TestJSONSpellsOutWhatWouldSteerATerminal(t *testing.T) {
	const name = "é\x1b\u009b\u202e\x7f"
	var out strings.Builder
	var read string
	if err := JSON(&out, name); err != nil || json.Unmarshal([]byte(out.String()), &read) != nil || read != name {
		t.Fatalf("%q reads as %q, with the error %v", &out, read, err)
	}
	if want := `"é\u001b\u009b\u202e\u007f"` + "\n"; out.String() != want {
		t.Errorf("got %q, want %q", &out, want)
	}
}
