package runner

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/plyard/plyard/nm/internal/cgroup/testtask"
	"github.com/plyard/plyard/nm/internal/starter"
)

func TestAContainersWholeLife(t *testing.T) {
	inBothModes(t, func(t *testing.T, n *node) {
		r, j := n.open(), n.job("await end", "exit 7")
		if enforced, reason := r.Enforced(); enforced != (n.config.Cgroups == CgroupsRequired) || enforced != (reason == "") {
			t.Errorf("Enforced = %v, %q", enforced, reason)
		}
		check(t, r.Start(j.Spec))
		if list := r.List(); len(list) != 1 || list[0].Exit != nil || list[0].Started.IsZero() || r.containers[j.ID].task.Process.PID != j.await("starts").PID {
			t.Errorf("List = %+v, want the running task", list)
		}
		if err := r.Remove(j.ID); !errors.Is(err, ErrRunning) {
			t.Errorf("Remove = %v, want ErrRunning", err)
		}

		j.touch("end")
		exit := j.run(r)
		j.expect(exit, Exited, 7, 1)
		if exit.Started.IsZero() || exit.Ended.Before(exit.Started) || exit.Usage.MemoryBytes != nil {
			t.Errorf("exit = %+v, want its times and no present memory", exit)
		}
		if _, err := r.Usage(j.ID); !errors.Is(err, ErrNotRunning) {
			t.Errorf("Usage = %v, want ErrNotRunning", err)
		}

		check(t, r.Remove(j.ID))
		check(t, r.Close())
		if _, err := n.open().Get(j.ID); !errors.Is(err, ErrUnknown) {
			t.Errorf("after Remove and a restart, Get = %v, want ErrUnknown", err)
		}
	})
}

func TestEachContainerStartsOnce(t *testing.T) {
	inBothModes(t, func(t *testing.T, n *node) {
		r := n.open()
		var jobs []job
		var callers sync.WaitGroup
		for i := range 10 {
			j := n.job(fmt.Sprint("exit ", i))
			jobs = append(jobs, j)
			for range 3 {
				callers.Go(func() {
					if err := r.Start(j.Spec); err != nil {
						t.Error(err)
					}
				})
			}
		}
		callers.Wait()
		check(t, r.Close())

		r = n.open()
		for i, j := range jobs {
			j.expect(j.run(r), Exited, i, 1)
		}
		other := jobs[0].Spec
		other.Argv = testtask.Argv("exit 1")
		if err := r.Start(other); !errors.Is(err, ErrOtherCommand) {
			t.Errorf("Start with another command = %v, want ErrOtherCommand", err)
		}
	})
}

func TestTheTaskGetsExactlyWhatItWasGiven(t *testing.T) {
	n := newNode(t, CgroupsOff)
	args := []string{"two words", `"$HOME" 'x' \ *`, "", "größe", "\xff\n"}
	j := n.job(append([]string{"report"}, args...)...)
	check(t, os.Mkdir(j.path("bin"), 0o755))
	check(t, os.Symlink(j.Argv[0], j.path("bin/my tool")))
	j.Argv[0] = "my tool"
	j.Env = []string{testtask.Env, "A=old", "PATH=/nowhere:bin", "A=$B \xff=ü"}
	check(t, os.WriteFile(j.Stdout, []byte("earlier\n"), 0o600))

	j.expect(j.run(n.open()), Exited, 0, 1)

	dir, err := filepath.EvalSymlinks(j.WorkDir)
	check(t, err)
	want := fmt.Sprintf("earlier\n%q\n%q\n%s\n", args, []string{testtask.Env, "A=$B \xff=ü", "PATH=/nowhere:bin"}, dir)
	if got := j.read("stdout"); got != want {
		t.Errorf("the task printed\n%s\nwant\n%s", got, want)
	}
}

func TestACommandThatCannotRun(t *testing.T) {
	n := newNode(t, CgroupsOff)
	r := n.open()
	file := func(text string, mode os.FileMode) func(*job) {
		return func(j *job) {
			check(t, os.WriteFile(j.path("tool"), []byte(text), mode))
			j.Argv = []string{"./tool"}
		}
	}
	for message, tc := range map[string]struct {
		prepare func(*job)
		code    int
	}{
		`"absent": command not found`: {func(j *job) { j.Argv = []string{"absent"} }, 127},
		`"./absent": no such file`:    {func(j *job) { j.Argv = []string{"./absent"} }, 127},
		"chmod +x":                    {file("#!/bin/sh\n", 0o644), 126},
		"CRLF":                        {file("#!/bin/sh\r\n", 0o755), 126},
		"byte-order mark":             {file("\ufeff#!/bin/sh\n", 0o755), 126},
		"work folder":                 {func(j *job) { j.WorkDir = j.path("absent") }, 125},
		"open the task's log":         {func(j *job) { check(t, os.Symlink(j.path("elsewhere"), j.Stdout)) }, 125},
	} {
		j := n.job()
		tc.prepare(&j)
		exit := j.run(r)
		if j.expect(exit, CouldNotStart, tc.code, 0); !strings.Contains(exit.Message, message) {
			t.Errorf("the message is %q, want %q in it", exit.Message, message)
		}
	}
}

func TestAShimThatCannotRunIsTheNodesFault(t *testing.T) {
	n := newNode(t, CgroupsOff)
	n.config.ShimCommand = append(n.config.ShimCommand, "stray")
	j := n.job()
	exit := j.run(n.open())
	if j.expect(exit, NeverRan, starter.CodeNone, 0); !strings.Contains(exit.Message, "not by hand") {
		t.Errorf("the message is %q, want the shim's complaint in it", exit.Message)
	}
}

func TestABadSpecLeavesNothing(t *testing.T) {
	n := newNode(t, CgroupsOff)
	r := n.open()
	for name, spoil := range map[string]func(*Spec){
		"id":       func(s *Spec) { s.ID = "../up" },
		"command":  func(s *Spec) { s.Argv = nil },
		"NUL":      func(s *Spec) { s.Env = []string{"A=\x00"} },
		"relative": func(s *Spec) { s.WorkDir = "work" },
		"memory":   func(s *Spec) { s.Limits.MemoryMiB = 0 },
		"vcores":   func(s *Spec) { s.Limits.VCores = -1 },
	} {
		spec := n.job().Spec
		spoil(&spec)
		if err := r.Start(spec); !errors.Is(err, ErrInvalid) || len(r.List()) > 0 {
			t.Errorf("%s: Start = %v and List = %v, want ErrInvalid and nothing", name, err, r.List())
		}
	}
}

func TestRunAs(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("needs root to change user")
	}
	n := newNode(t, CgroupsRequired)
	j := n.job("report")
	j.RunAs = &Account{UID: 65534, GID: 65533, Groups: []uint32{65532}}
	for _, dir := range []string{filepath.Dir(n.config.Dir), n.config.Dir} {
		check(t, os.Chmod(dir, 0o755))
	}
	check(t, os.Chown(j.WorkDir, 65534, 65533))
	program, err := os.ReadFile(j.Argv[0]) // The original lies in a folder of root's.
	check(t, err)
	check(t, os.WriteFile(j.path("tool"), program, 0o755))
	j.Argv[0] = "./tool"

	j.expect(j.run(n.open()), Exited, 0, 1)

	if got, want := j.read("stderr"), "65534 65533 [65532]\n"; got != want {
		t.Errorf("the task ran as %q, want %q", got, want)
	}
}
