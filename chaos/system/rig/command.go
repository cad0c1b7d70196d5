//go:build system

package rig

import (
	"context"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

// A Command is a program that a test has started. Its output can be read while it runs.
type Command struct {
	t              testing.TB
	cmd            *exec.Cmd
	stdout, stderr string // paths
	done           chan struct{}
}

// Plyard starts the plyard command as the cluster's admin.
func (c *Cluster) Plyard(args ...string) *Command {
	c.t.Helper()
	return c.Exec("", Binary, args...)
}

// Exec starts any program in a folder, with PLYARD_CONFIG naming the cluster's admin.
func (c *Cluster) Exec(dir, program string, args ...string) *Command {
	c.t.Helper()
	return Launch(c.t, dir, []string{"PLYARD_CONFIG=" + c.ConfigPath()}, program, args...)
}

// Launch starts any program in a folder, with more variables in its environment. It needs no cluster.
func Launch(t testing.TB, dir string, env []string, program string, args ...string) *Command {
	t.Helper()
	// The test's own context has ended by the time that its cluster is checked.
	ctx, cancel := context.WithTimeout(context.Background(), 2*Patience)
	t.Cleanup(cancel)
	return launch(ctx, t, dir, env, program, args)
}

// Serve starts a program that may run for as long as the test does.
func Serve(t testing.TB, program string, args ...string) *Command {
	t.Helper()
	return launch(context.Background(), t, "", nil, program, args)
}

func launch(ctx context.Context, t testing.TB, dir string, env []string, program string, args []string) *Command {
	t.Helper()
	ctx, cancel := context.WithCancel(ctx)
	output := t.TempDir()
	r := &Command{
		t: t, cmd: exec.CommandContext(ctx, program, args...), done: make(chan struct{}),
		stdout: filepath.Join(output, "stdout"), stderr: filepath.Join(output, "stderr"),
	}
	stdout, stderr := Must(os.Create(r.stdout)), Must(os.Create(r.stderr))
	defer stdout.Close()
	defer stderr.Close()
	r.cmd.Dir, r.cmd.Stdout, r.cmd.Stderr = dir, stdout, stderr
	r.cmd.Env = append(os.Environ(), env...)
	err := r.cmd.Start()
	go func() {
		defer close(r.done)
		_ = r.cmd.Wait() // Status tells.
	}()
	t.Cleanup(func() {
		cancel()
		<-r.done
	})
	OK(t, err)
	return r
}

// Stdout returns what the command has written to its standard output so far.
func (r *Command) Stdout() string { return string(Must(os.ReadFile(r.stdout))) }

// Stderr returns what the command has written to its standard error so far.
func (r *Command) Stderr() string { return string(Must(os.ReadFile(r.stderr))) }

// PID returns the command's process id.
func (r *Command) PID() int { return r.cmd.Process.Pid }

// Signal sends the command a signal.
func (r *Command) Signal(signal syscall.Signal) { OK(r.t, r.cmd.Process.Signal(signal)) }

// Ended reports whether the command has ended.
func (r *Command) Ended() bool {
	select {
	case <-r.done:
		return true
	default:
		return false
	}
}

// Status waits for the command's end and returns its exit status, or -1 if a signal killed it.
func (r *Command) Status() int {
	<-r.done
	return r.cmd.ProcessState.ExitCode()
}

// Exits waits for the command, which must end with this status and with each of these in its standard error.
func (r *Command) Exits(status int, says ...string) *Command {
	r.t.Helper()
	wrong := r.Status() != status
	for _, text := range says {
		wrong = wrong || !strings.Contains(r.Stderr(), text)
	}
	if wrong {
		r.t.Fatalf("%q ended with status %d, want %d and the words %q\nstdout: %.4000s\nstderr: %.4000s", r.cmd.Args[1:], r.Status(), status, says, r.Stdout(), r.Stderr())
	}
	return r
}

// Succeeds waits for the command, which must return 0, and returns its standard output.
func (r *Command) Succeeds() string {
	r.t.Helper()
	return r.Exits(0).Stdout()
}

// JSON waits for the command, which must return 0, and decodes its standard output.
func JSON[T any](r *Command) (value T) {
	r.t.Helper()
	OK(r.t, json.Unmarshal([]byte(r.Succeeds()), &value))
	return value
}
