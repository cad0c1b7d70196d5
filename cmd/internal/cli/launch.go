package cli

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/schollz/progressbar/v3"
	"github.com/spf13/cobra"

	"github.com/plyard/plyard/cmd/internal/cli/jobspec"
	"github.com/plyard/plyard/cmd/internal/cli/render"
	"github.com/plyard/plyard/rpc/client"
	"github.com/plyard/plyard/rpc/ids"
	"github.com/plyard/plyard/rpc/plyardv1"
	"github.com/plyard/plyard/rpc/validate"
)

// A launch takes a job from the user's machine to the cluster and, if attached, sees it to its end.
//
// Unless its process is killed or loses its terminal, it leaves no job behind that the user has not been told of.
type launch struct {
	job     *jobspec.Job
	attach  bool
	printID bool
	// viewer, if set, shows the job in place of its logs and outputs.
	viewer viewer
	// tidy, if set, is called with the job once it has been killed.
	tidy func(context.Context, *plyardv1.Application)
	// accepted, if set, is told of the application as soon as there is one.
	accepted func(ids.App)

	request   ids.Request
	outputDir string
	prefix    bool
	format    *format

	session
	cmd        *cobra.Command
	interrupts interrupts
}

// addLaunchFlags gives cmd the flags that do not describe the job itself.
func addLaunchFlags(cmd *cobra.Command) *launch {
	l := newLaunch(cmd)
	addOutputDirFlag(cmd, &l.outputDir)
	addPrefixFlag(cmd, &l.prefix)
	return l
}

// newLaunch gives cmd the flags that every launch has.
func newLaunch(cmd *cobra.Command) *launch {
	l := &launch{format: addFormatFlag(cmd)}
	cmd.Flags().Func("request-id", "submitting again with the same `ID` gives the same application, not a second one", func(id string) error {
		if id == "" {
			return errors.New("it must not be empty")
		}
		l.request = ids.Request(id)
		return validate.Name("the request id", id)
	})
	return l
}

func (l *launch) run(cmd *cobra.Command) error {
	ctx, cancel := context.WithCancel(cmd.Context())
	defer cancel()
	if err := l.checkLocally(ctx); err != nil {
		return err
	}
	return connected(cmd, func(s session) error {
		l.session, l.cmd, l.interrupts = s, cmd, catchInterrupts()
		defer l.interrupts.release()
		if l.outputDir != "" && !l.downloads() {
			s.noticef("--output-dir has no effect: only a job that names outputs and is waited for downloads them")
		}

		if interrupt, err := l.interrupts.await(inBackground(func() error { return l.stage(ctx) })); interrupt != 0 {
			return exitBy(interrupt, errors.New("interrupted: nothing was submitted"))
		} else if err != nil {
			return err
		}
		id, err := l.submit(ctx)
		if err != nil {
			return err
		}
		if l.accepted != nil {
			l.accepted(id)
		}
		if l.printID && (!l.attach || *l.format == formatText) {
			if err := l.format.print(cmd, submittedView{id}); err != nil {
				return l.abandon(ctx, id, printError{err})
			}
		}
		if !l.attach {
			return nil
		}
		return l.follow(ctx, id)
	})
}

// checkLocally finds what it can without the cluster, so that a bad job costs no upload.
func (l *launch) checkLocally(ctx context.Context) error {
	if l.downloads() {
		if err := checkOutputDir(l.outputDir); err != nil {
			return err
		}
	}
	if l.job.Local != nil {
		if err := checkLocalMaster(l.job); err != nil {
			return err
		}
	}
	return l.job.CheckFiles(ctx)
}

// downloads reports whether the launch ends by fetching outputs. A master of the user's own may
// give its tasks outputs that the submission does not show.
func (l *launch) downloads() bool {
	if dag := l.job.Submission.GetDag(); dag != nil {
		return l.attach && len(finalSteps(dag)) > 0
	}
	shell := l.job.Submission.GetShell()
	return l.attach && l.viewer == nil && (shell == nil || len(shell.GetOutputs()) > 0)
}

func (l *launch) stage(ctx context.Context) error {
	for _, local := range l.job.Files {
		progress, done := stagingBar(l.cmd.ErrOrStderr(), local.Name)
		file, err := l.Stage(ctx, local, progress)
		done()
		if err != nil {
			return err
		}
		l.job.Submission.Files = append(l.job.Submission.Files, file)
	}
	return nil
}

// stagingBar shows an upload's progress on a terminal, until done erases it.
func stagingBar(w io.Writer, name string) (progress func(sent, total int64), done func()) {
	if !render.IsTerminal(w) {
		return nil, func() {}
	}
	var bar *progressbar.ProgressBar
	progress = func(sent, total int64) {
		if bar == nil {
			bar = progressbar.NewOptions64(max(total, 1),
				progressbar.OptionSetWriter(w), progressbar.OptionSetDescription(render.Escape(name)),
				progressbar.OptionShowBytes(true), progressbar.OptionUseIECUnits(true), progressbar.OptionSetWidth(20),
				progressbar.OptionThrottle(100*time.Millisecond), progressbar.OptionClearOnFinish())
		}
		_ = bar.Set64(sent) // A bar that cannot be drawn is no reason to stop.
	}
	return progress, func() {
		if bar != nil {
			_ = bar.Clear()
		}
	}
}

// submit is never cut short by a first interrupt: only its answer says whether there is a job to kill.
func (l *launch) submit(ctx context.Context) (ids.App, error) {
	var id ids.App
	request := cmp.Or(l.request, ids.Request(rand.Text()))
	answered := inBackground(func() (err error) {
		id, err = l.Submit(ctx, l.job.Submission, client.WithRequestID(request))
		return err
	})
	interrupt, err := l.interrupts.await(answered)
	if interrupt == 0 {
		return id, err
	}

	l.noticef("interrupted: waiting to hear whether the job was accepted, to kill it; interrupt again to leave now")
	again, err := l.interrupts.await(answered)
	switch {
	case again != 0:
		return "", exitBy(interrupt, fmt.Errorf(`the job may have been accepted: look for %q in "plyard app list", and end it with "plyard app kill ID"`, l.job.Submission.GetName()))
	case err != nil:
		return "", exitBy(interrupt, err)
	default:
		return "", l.killFor(ctx, id, interrupt)
	}
}
