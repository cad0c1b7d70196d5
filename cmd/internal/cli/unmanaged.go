package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/plyard/plyard/cmd/internal/cli/jobspec"
	"github.com/plyard/plyard/rpc/ids"
)

// localGrace is how long an unmanaged master gets to exit: by itself, and then again after SIGTERM.
const localGrace = 2 * time.Second

// checkLocalMaster makes sure that an unmanaged master's program is there.
func checkLocalMaster(job *jobspec.Job) error {
	program := job.Local.GetArgv()[0]
	if strings.Contains(program, "/") && !filepath.IsAbs(program) {
		program = job.Dir + "/" + program
	}
	if _, err := exec.LookPath(program); err != nil {
		return fmt.Errorf("cannot run the master %s: %w", program, errors.Unwrap(err))
	}
	return nil
}

// startLocalMaster runs an unmanaged application's master, until it exits or stop is called. No other
// master can follow it, so an application that outlives it is killed at once.
func (l *launch) startLocalMaster(ctx context.Context, id ids.App) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	exited := inBackground(func() error {
		reason := "its master exited without finishing it"
		if err := l.runLocalMaster(ctx, id); err != nil {
			reason = "its master failed: " + err.Error()
		}
		_, err := l.Kill(ctx, id, reason)
		if err != nil && ctx.Err() == nil {
			l.noticef("the master of %s has exited, and the application could not be ended: %v", id, err)
		}
		return nil
	})
	return func() {
		defer cancel()
		defer time.AfterFunc(localGrace, cancel).Stop()
		<-exited
	}
}

func (l *launch) runLocalMaster(ctx context.Context, id ids.App) error {
	credentials, err := l.MasterEnv(ctx, id)
	if err != nil {
		return err
	}
	argv := l.job.Local.GetArgv()
	master := exec.CommandContext(ctx, argv[0], argv[1:]...)
	master.Dir = l.job.Dir
	master.Env = master.Environ()
	for name, value := range l.job.Local.GetEnv() {
		master.Env = append(master.Env, name+"="+value)
	}
	master.Env = append(master.Env, credentials...)
	master.Stdin, master.Stdout, master.Stderr = os.Stdin, l.cmd.OutOrStdout(), l.cmd.ErrOrStderr()
	if *l.format == formatJSON {
		master.Stdout = master.Stderr
	}
	master.Cancel = func() error { return master.Process.Signal(syscall.SIGTERM) }
	master.WaitDelay = localGrace
	return master.Run()
}
