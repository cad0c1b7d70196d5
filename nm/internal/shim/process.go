package shim

import (
	"context"
	"errors"
	"net"
	"os"
	"os/exec"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/plyard/plyard/nm/internal/cgroup/proc"
	"github.com/plyard/plyard/rpc/wait"
)

// role is the one argument of Main.
const role = "watch"

// WakeEvery is how long a frozen shim or starter can hold back whoever waits for it.
const WakeEvery = time.Second

// A Process is a shim, as the NodeManager that started it holds it. It is for one goroutine at a time,
// and must be dismissed or left.
type Process struct {
	process *os.Process
	id      proc.ID
	line    *net.UnixConn
	said    word // The last about its present container.
	reaped  bool // Its pid may be another child's by now.
}

func startProcess(command []string, log *os.File) (*Process, error) {
	line, theirs, err := newLine()
	if err != nil {
		return nil, err
	}
	defer theirs.Close()
	p := &Process{line: line}
	if p.process, p.id, err = spawn(slices.Concat(command, []string{role}), log, theirs); err != nil {
		p.Dismiss()
		return nil, err
	}
	return p, nil
}

// spawn returns a process if it has started one, even with an error.
func spawn(argv []string, stderr *os.File, inherited ...*os.File) (*os.Process, proc.ID, error) {
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.Dir, cmd.Stderr, cmd.ExtraFiles = "/", stderr, inherited
	cmd.Env = append(os.Environ(), "GOMAXPROCS=1") // A node runs hundreds of these, and each mostly waits.
	cmd.SysProcAttr = ownSession()
	if err := cmd.Start(); err != nil {
		return nil, proc.ID{}, err
	}
	info, err := proc.Lookup(cmd.Process.Pid)
	return cmd.Process, info.ID, err
}

// AwaitStart returns when the records are worth a look for the Task, or ctx has ended.
func (p *Process) AwaitStart(ctx context.Context) { p.await(ctx, begun) }

// Wait returns when the shim is Free or has ended. It fails only when ctx ends.
func (p *Process) Wait(ctx context.Context) error {
	if p.await(ctx, free); p.Free() {
		return nil
	}
	return p.id.Wait(ctx)
}

// await returns when the shim has said a word, or its line or ctx has ended.
func (p *Process) await(ctx context.Context, wanted word) {
	_ = p.line.SetReadDeadline(time.Time{})
	interrupted := make(chan struct{})
	stop := context.AfterFunc(ctx, func() {
		_ = p.line.SetReadDeadline(time.Unix(1, 0))
		close(interrupted)
	})
	for heard := make([]byte, 1); p.said < wanted; p.said = word(heard[0]) {
		if _, err := p.line.Read(heard); err != nil {
			break
		}
	}
	if !stop() {
		<-interrupted
	}
}

// Free reports whether Wait has found the shim to be done with its container, and fit for a new Spare.
func (p *Process) Free() bool { return p.said == free }

// Dismiss ends a shim that has no container, or has finished with it. It can be repeated.
func (p *Process) Dismiss() {
	if _ = p.line.Close(); p.process != nil && !p.reaped {
		defer keepAwake(p.process)()
		_, _ = p.process.Wait()
		p.reaped = true
	}
}

// Leave lets the shim see its container out, and end then.
func (p *Process) Leave() { _ = errors.Join(p.line.Close(), p.process.Release()) }

// Wake lets the shim go on if it is frozen.
func (p *Process) Wake() {
	_ = p.process.Signal(syscall.SIGCONT) // It may have ended.
}

// keepAwake wakes a process that is waited for, now and until stop is called: it may be frozen at any moment.
func keepAwake(process *os.Process) (stop func()) {
	wake := func() { _ = process.Signal(syscall.SIGCONT) } // It may have ended.
	wake()
	ctx, cancel := context.WithCancel(context.Background())
	var waker sync.WaitGroup
	waker.Go(func() {
		for wait.For(ctx, WakeEvery) {
			wake()
		}
	})
	return func() { cancel(); waker.Wait() }
}
