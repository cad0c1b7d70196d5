// Package script runs the programs with which an operator has a node look at its machine. It is not API.
package script

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"syscall"
	"time"
)

// outputGrace is how long a script's background processes may hold its output open after it ends.
const outputGrace = time.Second

// Command returns a script with no environment but env. When ctx ends, its whole process group is killed.
func Command(ctx context.Context, path string, args, env []string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, path, args...)
	cmd.Env = append([]string{}, env...) // Nil would hand on this process's own.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	cmd.WaitDelay = outputGrace
	return cmd
}

// Start explains the two errors that the system gives for a script whose first line is wrong.
func Start(cmd *exec.Cmd) error {
	err := cmd.Start()
	if _, statErr := os.Stat(cmd.Path); errors.Is(err, syscall.ENOEXEC) || errors.Is(err, fs.ErrNotExist) && statErr == nil {
		return fmt.Errorf("%w (it must begin with #! and an installed interpreter, with no byte-order mark and no CRLF line ends)", err)
	}
	return err
}
