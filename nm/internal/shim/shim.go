package shim

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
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

// mostContainers is how many one shim serves, one after another. Starting a shim costs as much as all the
// rest of a short task, and this many leave too little garbage to be worth collecting.
const mostContainers = 16

// Main is the whole life of a shim process. It takes the arguments that follow the command of [NewSpare], and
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

func runShim() error {
	// Caught, not ignored: an ignored signal would stay ignored in the task.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGHUP, syscall.SIGINT, syscall.SIGTERM)
	if err := proc.AdoptOrphans(); err != nil && !errors.Is(err, errors.ErrUnsupported) {
		return err
	}
	line, err := openLine(lineFD)
	if err := cmp.Or(err, closeStrayFiles()); err != nil {
		return err
	}
	for served := 1; ; served++ {
		k, err := receiveKit(line)
		if errors.Is(err, io.EOF) {
			return nil
		} else if err := cmp.Or(err, complainTo(k.log)); err != nil {
			return err
		}
		crashpoint.Reach("shim.spare.received")
		plan, err := serve(k, line)
		// The lock stays reachable to here, or the garbage collector would close it.
		runtime.KeepAlive(k.lock)
		// Without a cgroup, whatever the shim has ever had below it would count as the next container's.
		if err != nil || plan.Cgroup == nil || served == mostContainers {
			return err
		}
		nowhere, err := os.OpenFile(os.DevNull, os.O_WRONLY, 0)
		if err := cmp.Or(err, complainTo(nowhere), k.lock.Close()); err != nil {
			return err
		}
		crashpoint.Reach("shim.free.unlocked")
		free.say(line)
		crashpoint.Reach("shim.free.said")
	}
}

// complainTo makes a file the standard error, in place of its own descriptor.
func complainTo(log *os.File) error {
	return errors.Join(unix.Dup2(int(log.Fd()), syscall.Stderr), log.Close())
}

// serve sees one container through. If it fails it leaves the task unreaped, for the NodeManager to take over.
func serve(k kit, line *net.UnixConn) (Plan, error) {
	defer k.plan.Close() // On a full disk, its room is what a complaint is written in.
	understudy, err := newUnderstudy(k.lock, k.plan)
	if err != nil {
		return Plan{}, fmt.Errorf("start the task's process: %w", err)
	}
	defer understudy.dismiss()
	plan, err := awaitPlan(k)
	if err != nil {
		return Plan{}, err
	}
	return plan, carryOut(plan, understudy, line)
}

func carryOut(plan Plan, understudy *understudy, line *net.UnixConn) error {
	crashpoint.Reach("shim.start.launched")
	claim, err := claimStart(plan)
	if err != nil {
		return fmt.Errorf("claim the start: %w", err)
	}
	crashpoint.Reach("shim.start.claimed")

	task, failure, err := understudy.start()
	if err != nil {
		return fmt.Errorf("start the task: %w", err)
	}
	crashpoint.Reach("shim.start.running")
	begun.say(line)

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
		if flags, err := unix.FcntlInt(uintptr(fd), unix.F_GETFD, 0); err == nil && fd > syscall.Stderr && flags&unix.FD_CLOEXEC == 0 {
			_ = unix.Close(fd)
		}
	}
	return err
}

// awaitPlan returns once the NodeManager has launched this shim, or fails once it is clear that it never will.
func awaitPlan(k kit) (Plan, error) {
	defer k.cue.Close()
	if _, err := io.Copy(io.Discard, k.cue); err != nil {
		return Plan{}, err
	}
	plan, err := readPlan(k.plan)
	if err != nil {
		return Plan{}, err
	}
	own, ownErr := k.lock.Stat()
	planned, err := os.Stat(string(plan.Folder))
	if err := errors.Join(ownErr, err); err != nil || !os.SameFile(own, planned) {
		return Plan{}, errors.Join(fmt.Errorf("it was never given the folder %s", plan.Folder), err)
	}
	return plan, nil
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
		return Failure(NeverRan, diedEarly), nil
	}
	return exit, nil
}
