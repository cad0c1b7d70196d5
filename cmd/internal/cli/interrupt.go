package cli

import (
	"context"
	"os"
	"os/signal"
	"syscall"
)

// interrupts holds the signals that would otherwise end the process and leave its job behind.
type interrupts struct {
	asked  chan os.Signal
	broken chan os.Signal // never read: while SIGPIPE is caught, a write to a closed pipe fails instead
}

func catchInterrupts() interrupts {
	i := interrupts{make(chan os.Signal, 2), make(chan os.Signal, 1)}
	signal.Notify(i.asked, syscall.SIGINT, syscall.SIGTERM)
	signal.Notify(i.broken, syscall.SIGPIPE)
	return i
}

// release lets an interrupt end the process again. SIGPIPE stays caught, so that a closed standard
// error cannot change the exit status.
func (i interrupts) release() { signal.Stop(i.asked) }

// await returns the outcome of some work, or the signal that came before it.
func (i interrupts) await(outcome <-chan error) (syscall.Signal, error) {
	select {
	case err := <-outcome:
		return 0, err
	case received := <-i.asked:
		return received.(syscall.Signal), nil
	}
}

// untilSignalled returns a context that ends with the first interrupt or hang-up, for work that must
// clean up. No signal ends the process until finish, which returns the first one or 0.
func untilSignalled(parent context.Context, onFirst func(interrupts)) (ctx context.Context, finish func() syscall.Signal) {
	ctx, cancel := context.WithCancel(parent)
	caught, first := catchInterrupts(), make(chan syscall.Signal, 1)
	if !signal.Ignored(syscall.SIGHUP) { // Under nohup the work goes on.
		signal.Notify(caught.asked, syscall.SIGHUP)
	}
	go func() {
		defer close(first)
		select {
		case received := <-caught.asked:
			first <- received.(syscall.Signal)
			onFirst(caught)
			cancel()
		case <-ctx.Done():
		}
	}()
	return ctx, func() syscall.Signal {
		cancel()
		caught.release()
		return <-first
	}
}

// inBackground starts work that an interrupt may have to leave behind: a write to a pipe that nobody
// reads cannot be cancelled. Such work ends with the process.
func inBackground(work func() error) <-chan error {
	outcome := make(chan error, 1)
	go func() { outcome <- work() }()
	return outcome
}

// exitBy ends the command with the status that a shell gives a process killed by the signal.
func exitBy(signal syscall.Signal, cause error) error {
	return &exitError{status: 128 + int(signal), cause: cause}
}
