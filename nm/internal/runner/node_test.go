package runner

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"syscall"
	"testing"

	"go.uber.org/goleak"

	"github.com/plyard/plyard/nm/internal/cgroup"
	"github.com/plyard/plyard/nm/internal/cgroup/proc"
	"github.com/plyard/plyard/nm/internal/cgroup/testtask"
	"github.com/plyard/plyard/nm/internal/record"
	"github.com/plyard/plyard/nm/internal/shim"
	"github.com/plyard/plyard/rpc/ids"
)

var check = testtask.Check

// TestMain lets the test binary be a task, a shim and a NodeManager too.
func TestMain(m *testing.M) {
	testtask.Main()
	switch {
	case len(os.Args) > 1 && os.Args[1] == "shim":
		os.Exit(shim.Main(os.Args[2:]))
	case len(os.Args) > 1 && os.Args[1] == "nm":
		if err := manage(); err != nil {
			fmt.Fprintln(os.Stderr, err)
			os.Exit(1)
		}
	default:
		name, value, _ := strings.Cut(testtask.Env, "=")
		_ = os.Setenv(name, value) // It only saves time.
		goleak.VerifyTestMain(m)
	}
}

// orders are what a NodeManager process is to do.
type orders struct {
	Config Config
	Start  []Spec
	Remove bool
	Spared string // A file to make once those have started and a spare is on offer.
}

// manage takes orders until its input ends, waits for all the containers that it knows, and prints how they ended.
func manage() error {
	var o orders
	input := json.NewDecoder(os.Stdin)
	if err := input.Decode(&o); err != nil {
		return err
	}
	r, err := Open(o.Config)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(context.Background(), testtask.Patience/2)
	defer cancel()
	for more := true; more; more = input.Decode(&o) == nil {
		for _, spec := range o.Start {
			err = errors.Join(err, r.Start(spec))
		}
		if o.Spared != "" {
			err = errors.Join(err, proc.Until(ctx, spareIsOnOffer), os.WriteFile(o.Spared, nil, 0o600))
		}
	}
	exits := map[ids.Container]Exit{}
	for _, c := range r.List() {
		exit, failure := r.Wait(ctx, c.ID)
		if exits[c.ID], err = exit, errors.Join(err, failure); o.Remove {
			err = errors.Join(err, r.Remove(c.ID))
		}
	}
	return errors.Join(err, json.NewEncoder(os.Stdout).Encode(exits), r.Close())
}

// spareIsOnOffer tells whether the next start is sure to get the spare, which only the stacks show.
func spareIsOnOffer() bool {
	stacks := make([]byte, 1<<18)
	return regexp.MustCompile(`\[select.*\n.*\.offer\(`).Match(stacks[:runtime.Stack(stacks, true)])
}

// A node is a Runner's folder, which a test opens in its own process or in others.
type node struct {
	t      *testing.T
	config Config
	env    []string // For NodeManager processes.
	count  uint64
}

func newNode(t *testing.T, mode CgroupMode) *node {
	t.Helper()
	n := &node{t: t, config: Config{
		Dir: t.TempDir(), Name: "n1", Cgroups: mode, ShimCommand: []string{testtask.Argv()[0], "shim"},
		CgroupParent: os.Getenv("PLYARD_TEST_CGROUP_PARENT"),
	}}
	if mode == CgroupsRequired {
		r, err := Open(n.config)
		if errors.Is(err, ErrNoCgroups) {
			t.Skipf("needs root or a delegated cgroup: %v", err)
		}
		check(t, err)
		check(t, r.Close())
		if tree := n.tree().String(); !strings.HasPrefix(tree, n.config.CgroupParent+"/") {
			t.Fatalf("cgroup %s is not below %s", tree, n.config.CgroupParent)
		}
	}
	t.Cleanup(n.purge)
	return n
}

func (n *node) purge() {
	check(n.t, Purge(n.config.Dir))
	n.expectNothingLeft()
}

func (n *node) expectNothingLeft() {
	if left, _ := os.ReadDir(filepath.Join(n.config.Dir, sparesDir)); len(left) > 0 {
		n.t.Errorf("the spares %v are left", left)
	}
	if tree := n.tree(); tree != nil {
		siblings, _ := tree.Child("..").Children()
		if name := filepath.Base(tree.String()); strings.Contains(strings.Join(siblings, " "), name) {
			n.t.Errorf("cgroup %s is left", tree)
		}
	}
}

func (n *node) tree() cgroup.Path {
	stored, err := record.Read[treeRecord](filepath.Join(n.config.Dir, treeFile))
	if check(n.t, err); stored == nil {
		return nil
	}
	return stored.Tree
}

// inBothModes runs a test with cgroups and without.
func inBothModes(t *testing.T, test func(*testing.T, *node)) {
	t.Run("cgroups", func(t *testing.T) { test(t, newNode(t, CgroupsRequired)) })
	t.Run("plain", func(t *testing.T) { test(t, newNode(t, CgroupsOff)) })
}

func (n *node) open() *Runner {
	n.t.Helper()
	r, err := Open(n.config)
	check(n.t, err)
	n.t.Cleanup(func() { check(n.t, r.Close()) })
	return r
}

// A job is a Spec with the means to look at its files.
type job struct {
	Spec
	t      *testing.T
	folder shim.Folder
}

// job returns a task that notes its start and then takes the steps of package testtask.
func (n *node) job(steps ...string) job {
	n.count++
	id := ids.NewApp(1700000000, 1).Attempt(1).Container(n.count)
	dir := filepath.Join(n.config.Dir, "work", string(id))
	check(n.t, os.MkdirAll(dir, 0o755))
	return job{t: n.t, folder: shim.Folder(filepath.Join(n.config.Dir, containersDir, string(id))), Spec: Spec{
		ID: id, Argv: testtask.Argv(append([]string{"note starts"}, steps...)...), Env: []string{testtask.Env},
		WorkDir: dir, Stdout: filepath.Join(dir, "stdout"), Stderr: filepath.Join(dir, "stderr"),
		Limits: Limits{MemoryMiB: 256, VCores: 1},
	}}
}

func (j job) path(file string) string { return filepath.Join(j.WorkDir, file) }
func (j job) starts() int             { return len(testtask.Notes(j.path("starts"))) }
func (j job) touch(file string)       { check(j.t, os.WriteFile(j.path(file), nil, 0o644)) }

func (j job) await(file string) proc.ID {
	j.t.Helper()
	return testtask.AwaitNote(j.t, j.path(file))
}

func (j job) read(file string) string {
	text, err := os.ReadFile(j.path(file))
	check(j.t, err)
	return string(text)
}

func (j job) shim() proc.ID {
	j.await("starts")
	claim, err := j.folder.Claim()
	check(j.t, err)
	return claim.Shim
}

func (j job) wait(r *Runner) Exit {
	j.t.Helper()
	exit, err := r.Wait(testtask.Context(j.t), j.ID)
	check(j.t, err)
	return exit
}

func (j job) run(r *Runner) Exit {
	j.t.Helper()
	check(j.t, r.Start(j.Spec))
	return j.wait(r)
}

// expect checks how the job ended, and how often it started.
func (j job) expect(exit Exit, outcome Outcome, code, starts int) {
	j.t.Helper()
	if exit.Outcome != outcome || exit.Code != code || j.starts() != starts {
		j.t.Errorf("ended as %+v after %d starts, want %s with code %d after %d", exit, j.starts(), outcome, code, starts)
	}
}

func kill(t *testing.T, process proc.ID) {
	t.Helper()
	check(t, process.Signal(syscall.SIGKILL))
	check(t, process.Wait(testtask.Context(t)))
}

// A manager is a NodeManager process.
type manager struct {
	t              *testing.T
	cmd            *exec.Cmd
	stdin          io.WriteCloser
	stdout, stderr bytes.Buffer
}

func (n *node) spawn(o orders) *manager {
	o.Config = n.config
	m := &manager{t: n.t, cmd: exec.Command(n.config.ShimCommand[0], "nm")}
	m.cmd.Env = append(os.Environ(), n.env...)
	m.cmd.Stdout, m.cmd.Stderr = &m.stdout, &m.stderr
	var err error
	m.stdin, err = m.cmd.StdinPipe()
	check(n.t, errors.Join(err, m.cmd.Start()))
	n.t.Cleanup(m.kill)
	m.order(o)
	return m
}

func (m *manager) order(o orders) {
	_ = json.NewEncoder(m.stdin).Encode(o) // It may be dead.
}

func (m *manager) kill() {
	_ = m.cmd.Process.Kill() // It may have ended, and been waited for.
	_ = m.cmd.Wait()
}

// exits returns what the process reports, or nil if it was killed.
func (m *manager) exits() map[ids.Container]Exit {
	m.t.Helper()
	_ = m.stdin.Close()
	if err := m.cmd.Wait(); m.cmd.ProcessState.ExitCode() == -1 {
		return nil
	} else if err != nil {
		m.t.Fatalf("%v: %s", err, &m.stderr)
	}
	var exits map[ids.Container]Exit
	check(m.t, json.Unmarshal(m.stdout.Bytes(), &exits))
	return exits
}
