package shim

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"runtime"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/plyard/plyard/chaos/crashpoint"
	"github.com/plyard/plyard/nm/internal/cgroup/proc"
	"github.com/plyard/plyard/nm/internal/record"
	"github.com/plyard/plyard/nm/internal/starter"
	"github.com/plyard/plyard/rpc/durable"
)

// Main is the whole life of a shim process. It takes the arguments that follow Plan.Command, and
// returns the process's exit status.
func Main(args []string) int {
	if len(args) != 1 || args[0] != role {
		fmt.Fprintln(os.Stderr, "plyard: the shim is run by a NodeManager, not by hand")
		return 2
	}
	if err := runShim(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		return 1
	}
	return 0
}

// runShim leaves the task unreaped if it fails, for the NodeManager to take over.
func runShim() error {
	// Caught, not ignored: an ignored signal would stay ignored in the task.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGHUP, syscall.SIGINT, syscall.SIGTERM)
	if err := proc.AdoptOrphans(); err != nil && !errors.Is(err, errors.ErrUnsupported) {
		return err
	}
	if err := closeStrayFiles(); err != nil {
		return err
	}
	// The lock's file stays reachable to the end, or the garbage collector would close it.
	lock, planFile := os.NewFile(starter.LockFD, "lock"), os.NewFile(starter.PlanFD, "plan")
	defer lock.Close()
	plan, err := readPlan(planFile)
	if err != nil {
		return err
	}

	crashpoint.Reach("shim.start.launched")
	claim, err := claimStart(plan)
	if err != nil {
		return fmt.Errorf("claim the start: %w", err)
	}
	crashpoint.Reach("shim.start.claimed")

	stdout, stderr, err := openLogs(plan)
	if err != nil {
		return plan.Folder.WriteExit(unstarted(starter.Failure{Code: starter.CodeSetupFailed, Message: "open the task's log: " + err.Error()}))
	}
	task, failure, err := startTask(plan, stdout, stderr, lock, planFile)
	if err != nil {
		return fmt.Errorf("start the task: %w", err)
	}
	crashpoint.Reach("shim.start.running")

	stopReaping := reapOrphans(task)
	exit, err := watch(plan.Folder, claim, task, failure)
	stopReaping()
	if err != nil {
		return err
	}
	crashpoint.Reach("shim.finish.emptied")
	if err := plan.Folder.WriteExit(exit); err != nil {
		return fmt.Errorf("record the exit: %w", err)
	}
	crashpoint.Reach("shim.finish.recorded")
	proc.ReapAllBut(proc.ID{})
	return nil
}

// closeStrayFiles closes what the NodeManager's own parent left open. A task must not reach those
// files, and a pipe among them must not stay open for as long as the task runs.
func closeStrayFiles() error {
	dir := "/proc/self/fd"
	if runtime.GOOS == "darwin" {
		dir = "/dev/fd"
	}
	list, err := os.Open(dir)
	if err != nil {
		return err
	}
	defer list.Close()
	names, err := list.Readdirnames(0)
	for _, name := range names {
		fd, _ := strconv.Atoi(name)
		// Whatever Go opened in this process is marked to close on exec.
		if flags, err := unix.FcntlInt(uintptr(fd), unix.F_GETFD, 0); err == nil && fd > starter.PlanFD && flags&unix.FD_CLOEXEC == 0 {
			_ = unix.Close(fd)
		}
	}
	return err
}

func claimStart(plan Plan) (Claim, error) {
	boot, err := proc.BootID()
	if err != nil {
		return Claim{}, err
	}
	self, err := proc.Lookup(os.Getpid())
	if err != nil {
		return Claim{}, err
	}
	claim := Claim{BootID: boot, Shim: self.ID, Cgroup: plan.Cgroup, Command: Digest(plan.Argv)}
	if err := record.Create(plan.Folder.path(claimFile), claim); err != nil {
		return Claim{}, err
	}
	if err := os.WriteFile(plan.Folder.path(reserveFile), make([]byte, reserveBytes), 0o600); err != nil {
		return Claim{}, err
	}
	return claim, durable.Sync(filepath.Dir(string(plan.Folder)))
}

func openLogs(plan Plan) (stdout, stderr *os.File, err error) {
	open := func(path string) (*os.File, error) {
		// Another task of the same account may have put a link there for a root shim to follow.
		// The group gets no access, since different users' accounts may share one.
		f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND|syscall.O_NOFOLLOW, 0o600)
		if err != nil || plan.RunAs == nil {
			return f, err
		}
		if info, err := f.Stat(); err != nil || !info.Mode().IsRegular() {
			return f, err
		}
		return f, f.Chown(int(plan.RunAs.UID), int(plan.RunAs.GID)) // So that it can open /dev/stdout.
	}
	if stdout, err = open(plan.Stdout); err == nil {
		stderr, err = open(plan.Stderr)
	}
	return stdout, stderr, err
}

// startTask returns when the starter has become the task, or has given up with a failure, or has died.
func startTask(plan Plan, stdout, stderr, lock, planFile *os.File) (task proc.ID, failure *starter.Failure, err error) {
	report, reportEnd, err := os.Pipe()
	if err != nil {
		return proc.ID{}, nil, err
	}
	defer report.Close()
	cmd := command([]string{plan.Command[0], starter.Command}, lock, planFile, reportEnd)
	cmd.Stdout, cmd.Stderr = stdout, stderr
	if err := errors.Join(cmd.Start(), reportEnd.Close(), planFile.Close(), stdout.Close(), stderr.Close()); err != nil {
		return proc.ID{}, nil, err
	}
	crashpoint.Reach("shim.start.forked")
	info, err := proc.Lookup(cmd.Process.Pid)
	_ = json.NewDecoder(report).Decode(&failure) // An exec closes the pipe with nothing said.
	return info.ID, failure, err
}

// reapOrphans frees the task's orphans as they end, since a zombie counts against the process limit.
func reapOrphans(task proc.ID) (stop func()) {
	ended, done := make(chan os.Signal, 1), make(chan struct{})
	signal.Notify(ended, syscall.SIGCHLD)
	go func() {
		defer close(done)
		proc.ReapAllBut(task)
		for range ended {
			proc.ReapAllBut(task)
		}
	}()
	return func() {
		signal.Stop(ended)
		close(ended)
		<-done
	}
}

// watch waits for the end of the process that was started, whether or not it became the task.
func watch(folder Folder, claim Claim, process proc.ID, failure *starter.Failure) (Exit, error) {
	recorded, err := folder.Task()
	if err != nil {
		return Exit{}, err
	}
	group, err := claim.Group(process)
	if err != nil {
		return Exit{}, err
	}
	task := starter.Task{Process: process}
	if recorded != nil {
		task = *recorded
	}
	exit, err := Supervise(context.Background(), task, group)
	switch {
	case err != nil, exit.Outcome == OutOfMemory:
		return exit, err
	case failure != nil:
		return unstarted(*failure), nil
	case recorded == nil:
		return Failure(NeverRan, "its process died before the command could run"), nil
	}
	return exit, nil
}
