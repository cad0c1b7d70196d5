package health

import (
	"context"
	"io"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/goleak"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func must(err error) {
	if err != nil {
		panic(err)
	}
}

func get[T any](value T, err error) T {
	must(err)
	return value
}

func shell(command string, args ...string) Script {
	return Script{Path: "/bin/sh", Args: append([]string{"-c", command, "sh"}, args...), Interval: time.Millisecond}
}

// watch runs a monitor until the test ends. It returns a function that checks the next report.
func watch(t *testing.T, config Config) func(want State, reason string) {
	reports := make(chan Report, 100)
	config.DiskInterval = time.Millisecond
	m := get(New(config, func(r Report) { reports <- r }))
	var running sync.WaitGroup
	running.Go(func() { m.Run(t.Context()) })
	t.Cleanup(running.Wait)
	return func(want State, reason string) {
		t.Helper()
		select {
		case r := <-reports:
			if r.State != want || !strings.Contains(r.Reason, reason) {
				t.Fatalf("got %+v, want %v with %q", r, want, reason)
			}
		case <-time.After(time.Minute):
			t.Fatalf("no report, want %v", want)
		}
	}
}

func TestDataFolderGoesAndComesBack(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "data")
	next := watch(t, Config{Dir: dir, MinFreeBytes: -1})
	next(Unhealthy, "has failed")
	must(os.Mkdir(dir, 0o700))
	next(Healthy, "")
}

func TestDiskShortOfRoomIsFull(t *testing.T) {
	watch(t, Config{Dir: t.TempDir(), MinFreeBytes: math.MaxInt64})(Full, "free some space")
}

func TestScriptComplainsUntilTheFaultIsMended(t *testing.T) {
	dir := t.TempDir()
	must(os.WriteFile(dir+"/fault", []byte("ERROR no GPU\n"), 0o600))
	next := watch(t, Config{Dir: dir, MinFreeBytes: -1, Scripts: []Script{shell(`cat "$1"`, dir+"/fault")}})
	next(Unhealthy, "says: ERROR no GPU")
	must(os.Remove(dir + "/fault")) // Now cat fails, which alone is healthy.
	next(Healthy, "")
}

func TestScriptThatHangsIsUnhealthy(t *testing.T) {
	script := shell("sleep 600")
	script.Timeout = 10 * time.Millisecond
	watch(t, Config{Dir: t.TempDir(), MinFreeBytes: -1, Scripts: []Script{script}})(Unhealthy, "timed out after 10ms")
}

func TestStoppedScriptTakesItsChildrenAlong(t *testing.T) {
	fifo := filepath.Join(t.TempDir(), "fifo")
	must(syscall.Mkfifo(fifo, 0o600))
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	defer running.Wait()
	running.Go(func() { shell(`{ sleep 60; echo survived; } >"$1" & wait`, fifo).run(ctx) })

	held := get(os.Open(fifo)) // Returns once a child has the other end.
	defer held.Close()
	cancel()
	if said := get(io.ReadAll(held)); len(said) > 0 {
		t.Errorf("a child %s", said)
	}
}

func TestScriptThatCannotRunSaysWhy(t *testing.T) {
	dir := t.TempDir()
	must(os.WriteFile(dir+"/crlf", []byte("#!/bin/sh\r\ntrue\r\n"), 0o700))
	must(os.WriteFile(dir+"/bom", []byte("\ufeff#!/bin/sh\ntrue\n"), 0o700))
	must(os.WriteFile(dir+"/plain", []byte("#!/bin/sh\ntrue\n"), 0o600))
	for name, want := range map[string]string{"missing": "no such file", "crlf": "CRLF", "bom": "byte-order mark", "plain": "permission denied"} {
		if r := (Script{Path: filepath.Join(dir, name)}).run(t.Context()); r.State != Unhealthy || !strings.Contains(r.Reason, want) {
			t.Errorf("%s: got %+v, want %q", name, r, want)
		}
	}
}

func TestStuckCheckIsReportedAndMayRecover(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		unstuck := make(chan struct{})
		stuck := check{run: func(context.Context) Report { <-unstuck; return Report{} }, interval: time.Second, timeout: time.Minute, overdue: Report{State: Unhealthy}}
		var states []State
		m := &Monitor{checks: []check{stuck}, onChange: func(r Report) { states = append(states, r.State) }}
		ctx, cancel := context.WithTimeout(t.Context(), 10*time.Minute)
		defer cancel()
		time.AfterFunc(5*time.Minute, func() { close(unstuck) })
		m.Run(ctx)
		if want := []State{Unhealthy, Healthy}; !slices.Equal(states, want) {
			t.Errorf("got %v, want %v", states, want)
		}
	})
}
