// Package starter is the process that enters a container and becomes its task. It is not API.
//
// A program that imports it is a starter if its one argument is Command. Every task waits for that, so the
// starter takes over while packages are still being initialised. Go takes them in the order of their paths, as far
// as their imports allow. The dear ones follow google.golang.org/protobuf, so this one must import nothing that
// comes after that, such as path/filepath.
package starter

import (
	"cmp"
	"encoding/gob"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"path"
	"runtime"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/plyard/plyard/chaos/crashpoint"
	"github.com/plyard/plyard/nm/internal/cgroup/proc"
	"github.com/plyard/plyard/nm/internal/record/envelope"
)

// defaultPath serves a task whose environment has no PATH.
const defaultPath = "/usr/local/bin:/usr/bin:/bin"

func init() {
	if len(os.Args) == 2 && os.Args[1] == Command {
		os.Exit(run())
	}
}

// run turns this process into the task, and returns only if it cannot. After its cue it needs nothing
// more from the shim, so a shim's death does not stop a start that has come this far.
func run() int {
	runtime.LockOSThread() // This thread enters the cgroup.
	for _, fd := range []int{LockFD, PlanFD, CueFD, ReportFD} {
		syscall.CloseOnExec(fd)
	}
	if _, err := os.NewFile(CueFD, "cue").Read(make([]byte, 1)); err != nil {
		return CodeNone
	}
	report := os.NewFile(ReportFD, "report")
	failure := becomeTask(report)
	if json.NewEncoder(report).Encode(failure) != nil {
		fmt.Fprintln(os.Stderr, "plyard:", failure.Message) // Without a shim, only the log can say why.
	}
	return failure.Code
}

func becomeTask(report *os.File) Failure {
	_, _ = report.WriteString(Preparing) // The shim may be dead.
	var plan Plan
	err := gob.NewDecoder(io.NewSectionReader(os.NewFile(PlanFD, "plan"), 0, math.MaxInt64)).Decode(&plan)
	if err == nil {
		if err := cmp.Or(openLog(plan.Stdout, syscall.Stdout, plan.RunAs), openLog(plan.Stderr, syscall.Stderr, plan.RunAs)); err != nil {
			return cannotStart(CodeSetupFailed, "open the task's log: %v", err)
		}
		err = cmp.Or(enterContainer(plan), forgetParent())
	}
	if err != nil {
		return Failure{CodeNone, "the node could not prepare its process: " + err.Error()}
	}
	crashpoint.Reach("starter.start.recorded")
	if plan.RunAs != nil {
		if err := plan.RunAs.assume(); err != nil {
			return cannotStart(CodeSetupFailed, "run as user %d: %v", plan.RunAs.UID, err)
		}
	}
	if err := os.Chdir(plan.WorkDir); err != nil {
		return cannotStart(CodeSetupFailed, "enter the work folder: %v", err)
	}
	// A shim that lives and misses this mark would say that the command never ran.
	if _, err := report.WriteString(executing); err != nil && !errors.Is(err, syscall.EPIPE) {
		return Failure{CodeNone, "its process could not report to its shim: " + err.Error()}
	}
	return execute(plan.Argv, plan.Env)
}

func openLog(file string, as int, owner *Account) error {
	// Another task of the same account may have put a link there for root to follow.
	// The group gets no access, since different users' accounts may share one.
	f, err := os.OpenFile(file, os.O_WRONLY|os.O_CREATE|os.O_APPEND|syscall.O_NOFOLLOW, 0o600)
	if err != nil {
		return err
	}
	defer f.Close()
	info, err := f.Stat()
	if err == nil && owner != nil && info.Mode().IsRegular() {
		err = f.Chown(int(owner.UID), int(owner.GID)) // So that it can open /dev/stdout.
	}
	if err != nil {
		return err
	}
	return unix.Dup2(int(f.Fd()), as)
}

func enterContainer(plan Plan) error {
	self, err := proc.Lookup(os.Getpid())
	if err != nil {
		return err
	}
	crashpoint.Reach("starter.start.forked")
	for _, entrance := range plan.Entrances {
		if err := os.WriteFile(entrance, []byte("0"), 0); err != nil {
			return fmt.Errorf("enter its cgroup: %w", err)
		}
	}
	if len(plan.Entrances) > 0 {
		if err := shedOOMProtection(); err != nil {
			return err
		}
	}
	crashpoint.Reach("starter.start.confined")
	return recordTask(plan.Record, Task{Process: self.ID, Started: time.Now()})
}

// recordTask does what record.Create would, whose imports come too late.
func recordTask(file string, task Task) error {
	text, err := envelope.Seal(task)
	if err != nil {
		return err
	}
	pending, err := os.CreateTemp(path.Dir(file), ".task")
	if err != nil {
		return err
	}
	defer os.Remove(pending.Name())
	_, err = pending.Write(text)
	if err = errors.Join(err, pending.Sync(), pending.Close()); err != nil {
		return err
	}
	if err := os.Link(pending.Name(), file); err != nil {
		return err
	}
	folder, err := os.Open(path.Dir(file))
	if err != nil {
		return err
	}
	return errors.Join(folder.Sync(), folder.Close())
}

// shedOOMProtection keeps a task from inheriting the NodeManager's shelter from the OOM killer.
func shedOOMProtection() error {
	const file = "/proc/self/oom_score_adj"
	score, err := os.ReadFile(file)
	if err != nil || !strings.HasPrefix(string(score), "-") {
		return err
	}
	return os.WriteFile(file, []byte("0"), 0)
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
func execute(argv, env []string) Failure {
	name := argv[0]
	candidates := []string{name}
	failure := cannotStart(CodeNotFound, "%.200q: no such file", name)
	if !strings.Contains(name, "/") {
		dirs := searchPath(env)
		failure = cannotStart(CodeNotFound, "%.200q: command not found in PATH %.500q", name, dirs)
		candidates = nil
		for dir := range strings.SplitSeq(dirs, ":") {
			candidates = append(candidates, path.Join(dir, name))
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
		if dirs, ok := strings.CutPrefix(entry, "PATH="); ok {
			return dirs
		}
	}
	return defaultPath
}

func notExecutable(file string, err error) Failure {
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

func cannotStart(code int, format string, args ...any) Failure {
	return Failure{code, fmt.Sprintf(format, args...)}
}
