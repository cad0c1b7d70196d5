package shim

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"time"

	"github.com/plyard/plyard/chaos/crashpoint"
	"github.com/plyard/plyard/nm/internal/cgroup"
	"github.com/plyard/plyard/nm/internal/cgroup/proc"
	"github.com/plyard/plyard/nm/internal/record"
)

// defaultPath serves a task whose environment has no PATH.
const defaultPath = "/usr/local/bin:/usr/bin:/bin"

// runStarter turns this process into the task, and returns only if it cannot. It needs nothing more
// from the shim, so a shim's death does not stop a start that has come this far.
func runStarter() int {
	runtime.LockOSThread() // This thread enters the cgroup.
	for _, fd := range []int{lockFD, planFD, failureFD} {
		syscall.CloseOnExec(fd)
	}
	failure := becomeTask()
	if json.NewEncoder(os.NewFile(failureFD, "failure")).Encode(failure) != nil {
		fmt.Fprintln(os.Stderr, "plyard:", failure.Message) // Without a shim, only the log can say why.
	}
	return failure.Code
}

func becomeTask() Exit {
	plan, err := readPlan(os.NewFile(planFD, "plan"))
	if err == nil {
		err = enterContainer(plan)
	}
	if err != nil {
		return Failure(NeverRan, "the node could not prepare its process: "+err.Error())
	}
	if plan.RunAs != nil {
		if err := plan.RunAs.assume(); err != nil {
			return cannotStart(CodeSetupFailed, "run as user %d: %v", plan.RunAs.UID, err)
		}
	}
	if err := os.Chdir(plan.WorkDir); err != nil {
		return cannotStart(CodeSetupFailed, "enter the work folder: %v", err)
	}
	return execute(plan.Argv, plan.Env)
}

func enterContainer(plan Plan) error {
	self, err := proc.Lookup(os.Getpid())
	if err != nil {
		return err
	}
	crashpoint.Reach("starter.start.forked")
	if plan.Cgroup != nil {
		group, err := plan.Cgroup.Open()
		if err == nil {
			err = group.Add(cgroup.Self)
		}
		if err != nil {
			return fmt.Errorf("enter cgroup %s: %w", plan.Cgroup, err)
		}
		if err := shedOOMProtection(); err != nil {
			return err
		}
	}
	crashpoint.Reach("starter.start.confined")
	return record.Create(plan.Folder.path(taskFile), Task{Process: self.ID, Started: time.Now()})
}

// shedOOMProtection keeps a task from inheriting the NodeManager's shelter from the OOM killer.
func shedOOMProtection() error {
	const path = "/proc/self/oom_score_adj"
	score, err := os.ReadFile(path)
	if err != nil || !strings.HasPrefix(string(score), "-") {
		return err
	}
	return os.WriteFile(path, []byte("0"), 0)
}

func (a Account) assume() error {
	groups := make([]int, len(a.Groups))
	for i, g := range a.Groups {
		groups[i] = int(g)
	}
	if err := syscall.Setgroups(groups); err != nil {
		return err
	}
	if err := syscall.Setgid(int(a.GID)); err != nil {
		return err
	}
	return syscall.Setuid(int(a.UID))
}

// execute searches as execvp does, but in the task's PATH, and never falls back on a shell.
func execute(argv, env []string) Exit {
	name := argv[0]
	candidates := []string{name}
	failure := cannotStart(CodeNotFound, "%.200q: no such file", name)
	if !strings.Contains(name, "/") {
		path := searchPath(env)
		failure = cannotStart(CodeNotFound, "%.200q: command not found in PATH %.500q", name, path)
		candidates = nil
		for dir := range strings.SplitSeq(path, ":") {
			candidates = append(candidates, filepath.Join(dir, name))
		}
	}
	for _, file := range candidates {
		info, err := os.Stat(file)
		if errors.Is(err, os.ErrPermission) && file == name {
			return notExecutable(file, syscall.EACCES)
		}
		if err != nil || (info.IsDir() && !strings.Contains(name, "/")) {
			continue
		}
		err = syscall.Exec(file, argv, env)
		if failure = notExecutable(file, err); !errors.Is(err, syscall.EACCES) {
			break
		}
	}
	return failure
}

func searchPath(env []string) string {
	for _, entry := range env {
		if path, ok := strings.CutPrefix(entry, "PATH="); ok {
			return path
		}
	}
	return defaultPath
}

func notExecutable(file string, err error) Exit {
	advice := ""
	switch {
	case errors.Is(err, syscall.ENOENT):
		err = errors.New("its interpreter or loader is missing")
		advice = "; check a script's #! line, and that its lines do not end in CRLF"
	case errors.Is(err, syscall.ENOEXEC):
		advice = "; a script must begin with #!, with no byte-order mark, and a program must be built for this machine"
	case errors.Is(err, syscall.EACCES):
		advice = "; it must be a file that the task's account may execute (chmod +x)"
	}
	return cannotStart(CodeNotExecutable, "%.200q cannot be run: %v%s", file, err, advice)
}

func cannotStart(code int, format string, args ...any) Exit {
	exit := Failure(CouldNotStart, fmt.Sprintf(format, args...))
	exit.Code = code
	return exit
}
