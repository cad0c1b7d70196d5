package fault

import (
	"context"
	"errors"
	"os"
	"syscall"
)

func kill(ctx context.Context, s *Stage, hit strike) (heal, error) {
	if hit.container == "" {
		return s.takeDown(hit.daemons, s.cluster.Kill)
	}
	var err error
	if s.cluster == nil {
		err = s.admin.Signal(ctx, hit.container, "KILL")
	} else {
		err = hit.process.Signal(syscall.SIGKILL)
	}
	if err != nil {
		return nil, Missed(err.Error())
	}
	if hit.Target != shim {
		s.killed[hit.container] = true
	}
	return nothingToHeal, nil
}

func powerOff(_ context.Context, s *Stage, hit strike) (heal, error) {
	return s.takeDown(hit.daemons, s.cluster.PowerOff)
}

// stop leaves the ports open to the last, since a leader hands over before it goes.
func stop(_ context.Context, s *Stage, hit strike) (heal, error) {
	if err := s.each(hit.daemons, s.cluster.Stop); err != nil {
		return nil, err
	}
	return s.takeDown(hit.daemons, s.cluster.Kill)
}

// takeDown kills all the daemons at once, lets finish have each, and heals by starting them again.
func (s *Stage) takeDown(names []string, finish func(name string) error) (heal, error) {
	for _, name := range names {
		if s.network != nil {
			s.network.Unplug(name)
		}
		_ = s.cluster.Signal(name, syscall.SIGKILL) // Each finish kills too, and reports.
	}
	return func(context.Context) error { return s.each(names, s.start) }, s.each(names, finish)
}

func (s *Stage) start(name string) error {
	if s.network != nil {
		if err := s.network.Plug(name); err != nil {
			return err
		}
	}
	return s.cluster.Spawn(name)
}

func freeze(_ context.Context, s *Stage, hit strike) (heal, error) {
	if hit.container == "" {
		signal := func(signal syscall.Signal) error {
			return s.each(hit.daemons, func(name string) error { return s.cluster.Signal(name, signal) })
		}
		return func(context.Context) error { return signal(syscall.SIGCONT) }, signal(syscall.SIGSTOP)
	}
	if err := hit.process.Signal(syscall.SIGSTOP); err != nil {
		return nil, Missed(err.Error())
	}
	return func(context.Context) error {
		if err := hit.process.Signal(syscall.SIGCONT); !errors.Is(err, os.ErrProcessDone) {
			return err
		}
		return nil // It has been replaced, and its node has killed it.
	}, nil
}
