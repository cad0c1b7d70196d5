//go:build system

package tenants_test

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/plyard/plyard/chaos/system/rig"
	"github.com/plyard/plyard/nm/hadoop"
	hd "github.com/plyard/plyard/nm/hadoop/hadoopv1"
	"github.com/plyard/plyard/nm/hadoop/ipc/ipctest"
	"github.com/plyard/plyard/rpc/client"
	"github.com/plyard/plyard/rpc/ids"
)

// hadoopUser returns what runs a script as a Hadoop application's master, with a file that it calls
// public as ./file. That returns the script's output, or else why there is none.
func hadoopUser(t *testing.T, c *rig.Cluster, name ids.User) func(path, script string) string {
	user := rig.Must(client.New(rig.Must(c.Admin.AddUser(t.Context(), client.NewUser{Name: name}))))
	defer user.Close()
	token := rig.Must(user.HadoopToken(t.Context(), 0))
	conn := rig.Must(ipctest.Dial(token.GetReplicas()[0].GetHadoopAddress(), hadoop.ClientProtocol, &hd.Token{Identifier: token.GetIdentifier(), Password: token.GetPassword()}))
	t.Cleanup(func() { conn.Close() })
	return func(path, script string) string {
		minted := &hd.NewAppResponse{}
		rig.OK(t, conn.Call("getNewApplication", &hd.Empty{}, minted))
		file := &hd.LocalResource{Url: &hd.Url{Scheme: "file", Path: path}, Timestamp: rig.Must(os.Stat(path)).ModTime().UnixMilli(), Visibility: hd.Visibility_VISIBILITY_PUBLIC}
		master := &hd.LaunchContext{Command: []string{"exec 2>&1;", script}, Env: map[string]string{"LC_ALL": "C"}, Resources: map[string]*hd.LocalResource{"file": file}}
		rig.OK(t, conn.Call("submitApplication", &hd.SubmitRequest{Submission: &hd.Submission{App: minted.GetApp(), MaxAttempts: 1, Master: master}}, &hd.Empty{}))
		id := hadoop.App(minted.GetApp())
		rig.Eventually(t, "the application has ended", func() bool { return rig.Must(c.Admin.App(t.Context(), id)).GetState().Ended() })
		if logs := c.Plyard("logs", string(id)); logs.Status() == 0 && logs.Stdout() != "" {
			return strings.TrimSpace(logs.Stdout())
		}
		return rig.Must(c.Admin.App(t.Context(), id)).GetDiagnostics()
	}
}

func TestUsersShareOnlyTheLocalResourcesThatAllMayReadAndNoneCanChangeThem(t *testing.T) {
	t.Parallel()
	c, _ := underSubmitters(t)
	analyst, intern, stage := hadoopUser(t, c, "analyst"), hadoopUser(t, c, "intern"), t.TempDir()
	open, hers, closedToThem := write(t, stage, "open", "for all", 0o644), write(t, stage, "hers", "for her", 0o600), write(t, stage, "closed", "", 0o604)
	rig.OK(t, errors.Join(os.Chmod(stage, 0o711), os.Chown(hers, 61001, 61000), os.Chown(closedToThem, 61001, 61000)))
	has := func(said, part string) {
		if t.Helper(); !strings.Contains(said, part) {
			t.Errorf("%q is missing from %q", part, said)
		}
	}

	shared := analyst(open, "readlink file")
	same(t, "the other user's copy", intern(open, "readlink file; cat file"), shared+"\nfor all")
	has(intern(open, "echo more >>file"), "Permission denied")
	has(intern(open, "chmod u+w "+filepath.Dir(shared)), "not permitted")

	private, text, _ := strings.Cut(analyst(hers, "readlink file; cat file"), "\n")
	same(t, "her own file", text, "for her")
	has(intern(open, "cat "+private), "Permission denied")
	has(intern(hers, "cat file"), "permission denied; the container runs as intern")

	has(analyst(closedToThem, "readlink file"), "/closed")
	has(intern(closedToThem, "cat file"), "permission denied; the container runs as intern")
}
