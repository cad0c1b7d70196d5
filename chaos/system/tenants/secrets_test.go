//go:build system

package tenants_test

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/plyard/plyard/chaos/local"
	"github.com/plyard/plyard/chaos/system/rig"
)

func TestADaemonsSecretsReachNoTaskScriptLogOrPublicFile(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	seen := filepath.Join(dir, "seen")
	script := write(t, dir, "check", "#!/bin/sh\nenv >"+seen+".new && mv "+seen+".new "+seen+"\n", 0o700)
	c := rig.Start(t, small)
	token, password := strings.TrimSpace(c.Plyard("cluster", "token", "--role", "nm").Succeeds()), "a-password-of-the-operator"
	rig.OK(t, c.Configure(local.Nodes, local.Extra{
		Settings: map[string]string{"health-script": script},
		Env:      map[string]string{"PLYARD_TOKEN": token, "DATABASE_PASSWORD": password},
	}))
	rig.OK(t, c.Kill("node-1"))
	rig.OK(t, c.Start(t.Context(), "node-1"))
	keeps := func(what, text string, secrets ...string) {
		for _, secret := range append(secrets, token, password, "PRIVATE KEY") {
			if strings.Contains(text, secret) {
				t.Errorf("%s holds %.20q", what, secret)
			}
		}
	}

	task := c.Plyard("run", "--", "env").Succeeds()
	rig.Eventually(t, "the health script has run", func() bool {
		_, err := os.Stat(seen)
		return err == nil
	})
	for what, env := range map[string]string{"a task's environment": task, "a health script's environment": read(seen)} {
		same(t, what+" has a PATH", strings.Contains(env, "PATH="+os.Getenv("PATH")), true)
		keeps(what, env)
	}

	// While a task runs, the node's records hold its environment too.
	const usersOwn = "a-password-of-the-user"
	job := c.Job(1, "--env", "PASSWORD="+usersOwn)
	job.AwaitStarts(1)
	for _, daemon := range []string{"rm-1", "node-1"} {
		keeps("the log of "+daemon, c.Log(daemon), usersOwn)
		// Files come and go during the walk, so an error only means that one has gone.
		_ = filepath.WalkDir(c.DataDir(daemon), func(path string, _ fs.DirEntry, _ error) error {
			info, err := os.Lstat(path)
			switch {
			case err != nil:
			case info.IsDir() && info.Mode()&0o001 == 0 && path != c.DataDir(daemon):
				return fs.SkipDir
			case info.Mode().IsRegular() && info.Mode()&0o004 != 0:
				text, _ := os.ReadFile(path)
				keeps(path, string(text), usersOwn)
			}
			return nil
		})
	}
	job.SucceedsOnce()
}
