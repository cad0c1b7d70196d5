package cli

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/plyard/plyard/chaos/drill"
	page "github.com/plyard/plyard/chaos/report"
)

// A drillSession is what "chaos run" and "chaos watch" share.
type drillSession struct {
	console
	cmd     *cobra.Command
	out     *format
	options drill.Options
	report  string
}

func newDrillSession(cmd *cobra.Command) *drillSession {
	s := &drillSession{cmd: cmd, out: addFormatFlag(cmd)}
	cmd.Flags().StringVar(&s.report, "report", "", "write the report to this `FILE` (default: one in a temporary folder)")
	cmd.Flags().StringVar(&s.options.Queue, "queue", "", "on a live cluster, run the canary in this `QUEUE`")
	cmd.PreRun = func(cmd *cobra.Command, _ []string) { s.console = newConsole(cmd) }
	return s
}

func (s *drillSession) run(title, about, repeat string) (err error) {
	o := s.options
	if err := checkWritable(s.report); err != nil {
		return err
	}
	if o.Program, err = os.Executable(); err != nil {
		return err
	}
	if o.Dir, err = newDrillFolder(); err != nil {
		return err
	}
	defer os.Remove(o.Dir) // It stays if it holds a report or logs.
	o.Tell = func(at time.Duration, news string) { _ = s.stderr.Line(fmt.Sprintf("%7.1f s  %s", at.Seconds(), news)) }
	if repeat != "" {
		s.noticef("%s", about)
	}

	ctx, interrupted := s.catchInterrupts()
	result, err := drill.Run(ctx, o)
	if signal := interrupted(); result == nil && signal != 0 {
		return exitBy(signal, cmp.Or(besidesCancelling(err), errors.New("interrupted: everything is healed and cleaned up")))
	} else if result == nil {
		return err
	}
	view := viewDrill(o, result, cmp.Or(s.report, filepath.Join(o.Dir, "report.html")), repeat)
	var html bytes.Buffer
	err = errors.Join(err, page.Report{Title: title, About: about, Repeat: repeat, History: result.History, Verdicts: result.Verdicts}.Write(&html))
	if err = errors.Join(err, os.WriteFile(view.Report, html.Bytes(), 0o666), s.out.print(s.cmd, view)); err == nil && !result.Passed {
		return &exitError{status: statusFailed}
	}
	return err
}

// newDrillFolder returns a path as the kernel tells it, by which a cluster's processes are found.
func newDrillFolder() (string, error) {
	dir, err := os.MkdirTemp("", "plyard-drill-")
	if err == nil {
		dir, err = filepath.Abs(dir)
	}
	if err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(dir)
}

// checkWritable finds out before a long drill, and changes nothing.
func checkWritable(report string) error {
	if report == "" {
		return nil
	}
	_, absent := os.Lstat(report)
	file, err := os.OpenFile(report, os.O_WRONLY|os.O_CREATE, 0o666)
	if err != nil {
		return fmt.Errorf("cannot write the report: %w", err)
	}
	if absent != nil {
		defer os.Remove(report)
	}
	return file.Close()
}

// catchInterrupts returns a context that ends with the first signal. A drill's own cluster would
// outlive the process, so there no signal ends it. On a live cluster the second one does.
func (s *drillSession) catchInterrupts() (ctx context.Context, finish func() syscall.Signal) {
	return untilSignalled(s.cmd.Context(), func(caught interrupts) {
		if s.options.Drill != nil {
			s.noticef("healing and cleaning up")
		}
		if s.options.Live != nil {
			caught.release()
		}
	})
}

// besidesCancelling returns what else went wrong in work that was cancelled.
func besidesCancelling(err error) (others error) {
	if joined, ok := err.(interface{ Unwrap() []error }); ok {
		for _, part := range joined.Unwrap() {
			others = errors.Join(others, besidesCancelling(part))
		}
		return others
	}
	if errors.Is(err, context.Canceled) {
		return nil
	}
	return err
}
