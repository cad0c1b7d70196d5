// Package testtask lets a test binary act as a task, so that tests need no shell and no other
// program. Only tests import it. It is not API.
package testtask

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/plyard/plyard/nm/internal/cgroup/proc"
)

// Patience is how long a test waits for anything, and how long a forgotten task lives.
const Patience = 2 * time.Minute

// Env keeps a process built with the race detector from sleeping as it exits.
const Env = "GORACE=atexit_sleep_ms=0"

const marker = "test-task"

// Argv returns a command that takes the given steps; see run. Main must be in the binary's TestMain.
func Argv(steps ...string) []string {
	self, err := os.Executable()
	must(err)
	return slices.Concat([]string{self, marker}, steps)
}

// Main does not return in a process started from Argv.
func Main() {
	if len(os.Args) > 1 && os.Args[1] == marker {
		time.AfterFunc(Patience, func() { os.Exit(99) })
		run(os.Args[2:])
		os.Exit(0)
	}
}

// run takes steps of the form "verb" or "verb argument". Files are relative to the work folder.
func run(steps []string) {
	for i, step := range steps {
		verb, arg, _ := strings.Cut(step, " ")
		n, _ := strconv.Atoi(arg)
		switch verb {
		case "note": // Append this process's identity to a file.
			note(arg)
		case "await":
			must(proc.Until(context.Background(), func() bool { _, err := os.Stat(arg); return err == nil }))
		case "freeze":
			must(syscall.Kill(os.Getpid(), syscall.SIGSTOP))
		case "hang":
			time.Sleep(Patience)
		case "spin":
			for start := time.Now(); time.Since(start) < Patience; {
				continue
			}
		case "hold": // Mebibytes of memory.
			hold(n << 20)
		case "exit":
			os.Exit(n)
		case "catch": // Note each arrival of a signal in the file "caught".
			caught := make(chan os.Signal, 8)
			signal.Notify(caught, syscall.Signal(n))
			go func() {
				for range caught {
					note("caught")
				}
			}()
		case "report": // Print what this process was given.
			dir, _ := os.Getwd()
			fmt.Printf("%q\n%q\n%s\n", steps[i+1:], os.Environ(), dir)
			groups, _ := os.Getgroups()
			fmt.Fprintln(os.Stderr, os.Getuid(), os.Getgid(), groups)
			return
		case "child": // Wait for a child that takes the steps separated by commas, however it ends.
			_ = command(strings.Split(arg, ",")...).Run()
		case "spawn": // Likewise, in a session of its own, without waiting.
			cmd := command(strings.Split(arg, ",")...)
			cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
			must(cmd.Start())
		case "daemon": // Likewise, through a parent that exits.
			must(command("spawn " + arg).Run())
		default:
			panic("unknown step " + step)
		}
	}
}

func command(steps ...string) *exec.Cmd {
	argv := Argv(steps...)
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Stderr = os.Stderr
	return cmd
}

func note(file string) {
	self, err := proc.Lookup(os.Getpid())
	must(err)
	f, err := os.OpenFile(file, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o644)
	must(err)
	_, err = fmt.Fprintln(f, self.PID, self.Start)
	must(err)
	must(f.Close())
}

func hold(bytes int) {
	memory, err := syscall.Mmap(-1, 0, bytes, syscall.PROT_READ|syscall.PROT_WRITE, syscall.MAP_ANON|syscall.MAP_PRIVATE)
	must(err)
	for i := 0; i < bytes; i += os.Getpagesize() {
		memory[i] = 1
	}
}

func must(err error) {
	if err != nil {
		panic(err)
	}
}

// Notes returns the processes that have noted themselves in a file.
func Notes(file string) []proc.ID {
	text, _ := os.ReadFile(file) // No file, no notes.
	var notes []proc.ID
	for line := range strings.Lines(string(text)) {
		var id proc.ID
		if _, err := fmt.Sscanln(line, &id.PID, &id.Start); err == nil {
			notes = append(notes, id)
		}
	}
	return notes
}

// AwaitNote waits for the first note in a file.
func AwaitNote(t testing.TB, file string) proc.ID {
	t.Helper()
	Eventually(t, "a note in "+file, func() bool { return len(Notes(file)) > 0 })
	return Notes(file)[0]
}

// Context ends with the test's patience. It outlasts the test's own context, so cleanups can use it.
func Context(t testing.TB) context.Context {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(t.Context()), Patience/2)
	t.Cleanup(cancel)
	return ctx
}

// Eventually waits for a condition.
func Eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	if proc.Until(Context(t), holds) != nil {
		t.Fatalf("waited in vain for %s", what)
	}
}

// Start runs a task in dir, and kills it when the test ends.
func Start(t testing.TB, dir string, steps ...string) (*exec.Cmd, proc.ID) {
	t.Helper()
	argv := Argv(steps...)
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Dir, cmd.Env = dir, []string{Env}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	Check(t, cmd.Start())
	t.Cleanup(func() {
		_ = cmd.Process.Kill() // It may have ended, and been waited for.
		_ = cmd.Wait()
	})
	info, err := proc.Lookup(cmd.Process.Pid)
	Check(t, err)
	return cmd, info.ID
}

// Check ends the test on an error.
func Check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
