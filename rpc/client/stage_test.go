package client_test

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"google.golang.org/grpc/codes"

	"github.com/plyard/plyard/rpc/client"
	"github.com/plyard/plyard/rpc/limits"
)

func writeFile(t *testing.T, name string, data []byte, mode fs.FileMode) string {
	path := filepath.Join(t.TempDir(), name)
	check(os.WriteFile(path, data, mode))
	return path
}

func TestStageStartsAgainAfterAFailover(t *testing.T) {
	c := newCluster(t)
	cl := c.client()
	data := bytes.Repeat([]byte("0123456789"), 300_001)
	local := client.LocalFile{Path: writeFile(t, "run it.sh", data, 0o755)}

	for _, failovers := range []int{2, 0} { // the second time, the leader answers before it has read it all
		c.failOver(failovers)
		starts, last, before := 0, int64(0), c.callsOf("UploadFile")
		file := must(cl.Stage(t.Context(), local, func(done, _ int64) {
			if last = done; done == 0 {
				starts++
			}
		}))
		// After a failover the client may start once more at a replica that no longer leads.
		uploads := c.callsOf("UploadFile") - before
		if file.GetName() != "run it.sh" || !file.GetExecutable() || file.GetSizeBytes() != last || uploads != failovers+1 || starts < uploads || starts > uploads+failovers {
			t.Errorf("got %v after %d starts, %d uploads to a leader and %d bytes", file, starts, uploads, last)
		}
		if !bytes.Equal(get(c, func() []byte { return c.blobs[file.GetDigest()] }), data) {
			t.Error("the cluster holds other bytes")
		}
	}
}

func TestStageTakesEmptyFilesAndArchives(t *testing.T) {
	cl := newCluster(t).client()
	empty := must(cl.Stage(t.Context(), client.LocalFile{Path: writeFile(t, "a", nil, 0o644), Name: "pkg/__init__.py"}, nil))
	if empty.GetName() != "pkg/__init__.py" || empty.GetDigest() != digestOf(nil) || empty.GetExecutable() {
		t.Errorf("got %v", empty)
	}
	packed := must(cl.Stage(t.Context(), client.LocalFile{Path: writeFile(t, "a.tar", tarOf("a", "1"), 0o644), Archive: true}, nil))
	if !packed.GetArchive() {
		t.Errorf("got %v", packed)
	}
}

func TestStageRefusesBeforeItUploads(t *testing.T) {
	c := newCluster(t)
	cl := c.client()
	text, huge, fifo := writeFile(t, "text", []byte("text"), 0o644), writeFile(t, "huge", nil, 0o644), filepath.Join(t.TempDir(), "fifo")
	check(os.Truncate(huge, limits.FileBytes+1))
	check(syscall.Mkfifo(fifo, 0o600))

	for want, local := range map[string]client.LocalFile{
		"it is a folder":        {Path: t.TempDir()},
		"not a regular file":    {Path: fifo},
		"no such file":          {Path: text + ".missing"},
		"past the limit":        {Path: huge},
		"cannot name a staged":  {Path: text, Name: "../up"},
		"bad archive":           {Path: text, Archive: true},
		"../outside-its-folder": {Path: writeFile(t, "a.tar", tarOf("../outside-its-folder", "1"), 0o644), Archive: true},
	} {
		_, err := cl.Stage(t.Context(), local, nil)
		wantError(t, err, codes.InvalidArgument, want)
		if want == "no such file" && !errors.Is(err, fs.ErrNotExist) {
			t.Errorf("%v does not match fs.ErrNotExist", err)
		}
	}
	if n := c.callsOf("UploadFile"); n != 0 {
		t.Errorf("%d uploads began", n)
	}
}

func TestStageNoticesAFileThatChanges(t *testing.T) {
	cl := newCluster(t).client()
	for _, after := range []string{"", "BEFORE", "before and more"} {
		path := writeFile(t, "data", []byte("before"), 0o644)
		_, err := cl.Stage(t.Context(), client.LocalFile{Path: path}, func(int64, int64) { check(os.WriteFile(path, []byte(after), 0o644)) })
		if err == nil || !strings.Contains(err.Error(), "it changed while it was read") {
			t.Errorf("changed to %q: got %v", after, err)
		}
	}
}
