package jobspec

import (
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/plyard/plyard/rpc/limits"
)

func TestAHashMayBelongToThePathOrTheName(t *testing.T) {
	t.Chdir(t.TempDir())
	for _, name := range []string{"plain", "C#/notes", "#draft#"} {
		write(t, name, "")
	}
	for spec, want := range map[string]File{
		"plain":           {Path: "plain", Name: "plain"},
		"plain#./in/x":    {Path: "plain", Name: "in/x"},
		"plain#a#b":       {Path: "plain", Name: "a#b"},
		"C#/notes":        {Path: "C#/notes", Name: "notes"},
		"C#/notes#n":      {Path: "C#/notes", Name: "n"},
		"#draft#":         {Path: "#draft#", Name: "#draft#"},
		"missing#1.txt#x": {Path: "missing#1.txt", Name: "x"},
	} {
		if got, err := ParseFile(spec, "", false); err != nil || got != want {
			t.Errorf("%s: got %+v, %v, want %+v", spec, got, err, want)
		}
	}
	for _, spec := range []string{"", "#name", "plain#"} {
		if got, err := ParseFile(spec, ".", false); err == nil {
			t.Errorf("%q was read as %+v", spec, got)
		}
	}
}

func TestAFileThatCannotBeStagedIsFoundFirst(t *testing.T) {
	t.Chdir(t.TempDir())
	write(t, "folder/text", "not an archive")
	write(t, "huge", "")
	if err := os.Truncate("huge", limits.FileBytes+1); err != nil {
		t.Fatal(err)
	}
	if err := syscall.Mkfifo("pipe", 0o600); err != nil {
		t.Fatal(err)
	}
	for file, want := range map[File]string{
		{Path: "missing"}:                    "cannot stage missing: no such file",
		{Path: "folder"}:                     "cannot stage folder: it is a folder",
		{Path: "pipe"}:                       "cannot stage pipe: it is not a regular file",
		{Path: "huge"}:                       "cannot stage huge: 10737418241 is past the limit",
		{Path: "folder/text", Archive: true}: "cannot stage folder/text: bad archive",
	} {
		job := Job{Files: []File{{Path: "folder/text"}, file}}
		if err := job.CheckFiles(t.Context()); err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}
