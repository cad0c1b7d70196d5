package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/plyard/plyard/rpc/client"
	"github.com/plyard/plyard/rpc/constraint"
	"github.com/plyard/plyard/rpc/ids"
	"github.com/plyard/plyard/rpc/plyardv1"
	"github.com/plyard/plyard/rpc/wait"
)

// explainAfter is how long a job waits for containers before the user is told why.
const explainAfter = 3 * time.Second

// A runView is a job that was seen to its end.
type runView struct {
	appView
	Outputs []taskOutputsView `json:"outputs"`
}

// A viewer shows a job while it runs, and then what has come of it.
type viewer interface {
	watch(ctx context.Context, id ids.App, latest *atomic.Pointer[plyardv1.Application]) error
	conclude(ctx context.Context, app *plyardv1.Application) error
}

// follow shows an accepted job until it has ended, and returns its outcome.
func (l *launch) follow(ctx context.Context, id ids.App) error {
	if l.job.Local != nil {
		defer l.startLocalMaster(ctx, id)()
	}
	watching, stopWatching := context.WithCancel(ctx)
	defer stopWatching()
	var latest atomic.Pointer[plyardv1.Application]
	view := cmp.Or(l.viewer, viewer(l))
	interrupt, err := l.interrupts.await(inBackground(func() error { return view.watch(watching, id, &latest) }))
	stopWatching()
	if interrupt != 0 {
		return l.killFor(ctx, id, interrupt)
	}
	if err != nil {
		return l.abandon(ctx, id, err)
	}
	return view.conclude(ctx, latest.Load())
}

// watch prints the job's output and what befalls it, and keeps latest up to date.
func (l *launch) watch(ctx context.Context, id ids.App, latest *atomic.Pointer[plyardv1.Application]) error {
	var explainer sync.WaitGroup
	defer explainer.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	explainer.Go(func() { l.explainWaits(ctx, id, latest) })

	shell := l.job.Submission.GetShell()
	single := shell != nil && constraint.Tasks(shell) == 1
	printer, story := newLogPrinter(l.console), newNarrator(single)
	switch {
	case l.prefix:
		printer.layout = layoutPrefixed
	case single:
		printer.layout = layoutRaw
	}
	if *l.format == formatJSON {
		printer.routes[plyardv1.LogStream_LOG_STREAM_STDOUT] = l.stderr
	}
	options := client.LogOptions{
		Follow:  true,
		Masters: shell == nil && l.job.Submission.GetDag() == nil,
		// A report has totals, which are final only after that.
		SkipMasterExit: *l.format != formatJSON,
		OnChange: func(app *plyardv1.Application, changed []*plyardv1.Container) {
			latest.Store(app)
			for _, line := range story.tell(app, changed) {
				l.noticef("%s", line)
			}
		},
	}
	show := withoutWorkers(l.job.Submission.GetDag(), printer.print)
	err := l.Logs(ctx, id, options, show)
	// Logs outlasts only the outages that begin after its first answer. The job is safe in any.
	for status.Code(err) == codes.Unavailable && latest.Load() == nil {
		err = l.Logs(ctx, id, options, show)
	}
	if err != nil || printer.layout == layoutRaw {
		return err
	}
	if err := errors.Join(l.stdout.EndLine(), l.stderr.EndLine()); err != nil {
		return printError{err}
	}
	return nil
}

// explainWaits says why the job waits, once for each reason, until ctx ends.
func (l *launch) explainWaits(ctx context.Context, id ids.App, latest *atomic.Pointer[plyardv1.Application]) {
	told := map[string]bool{}
	for waited := true; wait.For(ctx, explainAfter); {
		app := latest.Load()
		waits := app.GetState() == plyardv1.ApplicationState_APPLICATION_STATE_ACCEPTED || app.GetPendingContainers() > 0
		if waited && waits {
			explanation, _ := l.Explain(ctx, id) // If it fails, the next round asks again.
			reasons := viewsOf(explanation.GetWaits(), (*plyardv1.Wait).GetReason)
			slices.Sort(reasons)
			if key := strings.Join(slices.Compact(reasons), " "); len(reasons) > 0 && !told[key] {
				told[key] = true
				l.noticef("%s: %s", id, explanation.GetSummary())
			}
		}
		waited = waits
	}
}

// conclude fetches what an ended job left, whether or not it succeeded, and returns its outcome.
func (l *launch) conclude(ctx context.Context, app *plyardv1.Application) error {
	view := runView{viewApp(app), []taskOutputsView{}}
	var unfetched error
	if l.downloads() {
		view.Outputs, unfetched = l.download(ctx, app)
	}
	if *l.format == formatJSON {
		if err := l.format.print(l.cmd, view); err != nil {
			return err
		}
	}
	failure := whyUnsuccessful(app)
	if failure == nil {
		return unfetched
	}
	if unfetched != nil {
		l.noticef("%v", unfetched)
	}
	return &exitError{status: failureStatus(app), cause: failure}
}

// failureStatus returns the exit status for a job that did not succeed. It is never one that a shell
// would read as 0.
func failureStatus(app *plyardv1.Application) int {
	code := int(app.GetExitCode())
	if app.GetFinalStatus() == plyardv1.FinalStatus_FINAL_STATUS_KILLED || code < 1 || code > 255 {
		return statusFailed
	}
	return code
}

func (l *launch) download(ctx context.Context, app *plyardv1.Application) ([]taskOutputsView, error) {
	id := ids.App(app.GetId())
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var fetched fetchView
	outcome := inBackground(func() (err error) {
		if dag := l.job.Submission.GetDag(); dag != nil {
			fetched, err = fetchFinalSteps(ctx, l.session, dag, app, l.outputDir)
		} else {
			fetched, err = fetchOutputs(ctx, l.session, id, l.outputDir)
		}
		return err
	})
	interrupt, err := l.interrupts.await(outcome)
	retry := fmt.Sprintf(`"plyard app fetch %s" downloads what the cluster has`, id)
	switch {
	case interrupt != 0:
		cancel()
		<-outcome // It removes its unfinished folders.
		err = exitBy(interrupt, errors.New("interrupted: "+retry))
	case err != nil:
		err = fmt.Errorf("%w; %s", err, retry)
	case len(fetched.Outputs) > 0:
		l.noticef("the outputs are in %s", fetched.Dir)
	case l.job.Submission.GetShell() != nil:
		l.noticef("no task left a file that matches %s", strings.Join(l.job.Submission.GetShell().GetOutputs(), " or "))
	}
	return fetched.Outputs, err
}
