//go:build system

// Package rig is what the system tests stand on: a cluster of real processes, the plyard command as
// a user types it, and jobs whose tasks note their own starts. It is not API.
package rig

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"
)

// Binary is the plyard program under test. It is a release's build, but with crash points.
var Binary string

// Main builds Binary and runs a package's tests.
func Main(m *testing.M) {
	dir := Must(os.MkdirTemp("", "plyard-system-"))
	Binary = filepath.Join(dir, "plyard")
	status := 1
	if err := Build(Binary, "github.com/plyard/plyard/cmd/plyard"); err != nil {
		fmt.Fprintln(os.Stderr, err)
	} else {
		status = m.Run()
	}
	os.RemoveAll(dir)
	os.Exit(status)
}

// Build compiles a main package of this module into a static program.
func Build(program, pkg string) error {
	build := exec.Command("go", "build", "-buildvcs=false", "-tags=crashpoints", "-ldflags=-s -w", "-o", program, pkg)
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	if out, err := build.CombinedOutput(); err != nil {
		return fmt.Errorf("build %s: %w\n%s", pkg, err, out)
	}
	return nil
}

// Must returns a value that the test cannot go on without.
func Must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// OK ends the test if there is an error.
func OK(t testing.TB, err error) {
	if t.Helper(); err != nil {
		t.Fatal(err)
	}
}

// Patience is how long a test waits for anything. It is no measure of speed: it turns a hang into a failure.
const Patience = 2 * time.Minute

// Eventually waits until a condition holds.
func Eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(Patience); !holds(); time.Sleep(25 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

// NeedRoot skips the test for anyone else. why completes "needs root, ".
func NeedRoot(t testing.TB, why string) {
	if t.Helper(); os.Geteuid() != 0 {
		t.Skip("needs root, " + why)
	}
}
