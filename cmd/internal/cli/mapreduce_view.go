package cli

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/schollz/progressbar/v3"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/plyard/plyard/cmd/internal/apps/mapreduce"
	"github.com/plyard/plyard/cmd/internal/cli/render"
	"github.com/plyard/plyard/cmd/internal/wording"
	"github.com/plyard/plyard/rpc/client"
	"github.com/plyard/plyard/rpc/ids"
	"github.com/plyard/plyard/rpc/plyardv1"
	"github.com/plyard/plyard/rpc/storage"
	"github.com/plyard/plyard/rpc/wait"
)

var (
	errToldAll = errors.New("the job has ended, and its master's log is read")
	timeStamp  = regexp.MustCompile(`^[0-9/]{10} [0-9:]{8} `)
)

// A mapReduceViewer shows a job's progress and what its master has to say, and then its counters.
// What its tasks write stays in their logs.
type mapReduceViewer struct {
	*launch
	output string
	upload bool

	bar *progressbar.ProgressBar // nil unless on a terminal
}

func (v *mapReduceViewer) watch(ctx context.Context, id ids.App, latest *atomic.Pointer[plyardv1.Application]) error {
	var helpers sync.WaitGroup
	defer helpers.Wait()
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	helpers.Go(func() { v.explainWaits(ctx, id, latest) })
	if w := v.cmd.ErrOrStderr(); render.IsTerminal(w) {
		v.bar = progressbar.NewOptions(1000, progressbar.OptionSetWriter(w), progressbar.OptionSetDescription(string(id)),
			progressbar.OptionSetWidth(30), progressbar.OptionSetPredictTime(false), progressbar.OptionSetRenderBlankState(true))
		helpers.Go(func() { v.showProgress(ctx, id) })
	}

	// A container that hangs, and has lost to its copy, is not waited for.
	story, unfinished, read := newNarrator(false), map[string]string{}, map[string]bool{}
	stopIfToldAll := func() {
		if app := latest.Load(); app.GetState().Ended() && read[app.GetAttempts()[len(app.GetAttempts())-1].GetContainerId()] {
			cancel(errToldAll)
		}
	}
	options := client.LogOptions{Follow: true, Masters: true, NoTasks: true, OnChange: func(app *plyardv1.Application, _ []*plyardv1.Container) {
		latest.Store(app)
		v.tell(story.tellAttempts(app)...)
		stopIfToldAll()
	}}
	sink := func(chunk client.LogChunk) error {
		if master := chunk.Container.GetId(); chunk.Stream == plyardv1.LogStream_LOG_STREAM_STDERR {
			lines := strings.Split(unfinished[master]+string(chunk.Data), "\n")
			unfinished[master], read[master] = lines[len(lines)-1], chunk.End
			v.tell(lines[:len(lines)-1]...)
			stopIfToldAll()
		}
		return nil
	}
	err := v.Logs(ctx, id, options, sink)
	for status.Code(err) == codes.Unavailable && latest.Load() == nil { // The job is safe in any outage.
		err = v.Logs(ctx, id, options, sink)
	}
	if errors.Is(context.Cause(ctx), errToldAll) {
		return nil
	}
	return err
}

func (v *mapReduceViewer) tell(lines ...string) {
	for _, line := range lines {
		if v.bar != nil {
			_ = v.bar.Clear() // A bar that cannot be drawn is no reason to stop.
		}
		v.noticef("%s", timeStamp.ReplaceAllString(line, ""))
	}
}

func (v *mapReduceViewer) showProgress(ctx context.Context, id ids.App) {
	for wait.For(ctx, 500*time.Millisecond) {
		if app, err := v.App(ctx, id); err == nil && app.Progress != nil {
			_ = v.bar.Set(min(int(1000*app.GetProgress()), 999)) // A bar that has been full is drawn no more.
		}
	}
	_ = v.bar.Clear()
}

type mapReduceView struct {
	appView
	Output string `json:"output"`
}

func (m mapReduceView) text(page *render.Page) {
	page.Field("Id", string(m.ID))
	page.Field("Output", m.Output)
	page.Field("Elapsed", wording.Span(m.SubmitTime, m.FinishTime))
	m.countersText(page)
}

func (v *mapReduceViewer) conclude(ctx context.Context, app *plyardv1.Application) error {
	failure := whyUnsuccessful(app)
	if failure == nil && v.upload {
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		outcome := inBackground(func() error { return fetchParts(ctx, v.session, app, v.output) })
		retry := fmt.Sprintf(`"plyard app fetch %s" downloads what the cluster has`, app.GetId())
		if interrupt, err := v.interrupts.await(outcome); interrupt != 0 {
			cancel()
			<-outcome
			return exitBy(interrupt, errors.New("interrupted: "+retry))
		} else if err != nil {
			return fmt.Errorf("cannot bring the output back: %w; %s", err, retry)
		}
	}
	if app.GetFinalStatus() == plyardv1.FinalStatus_FINAL_STATUS_KILLED && v.tidy != nil {
		v.tidy(ctx, app)
	}
	if failure == nil || *v.format == formatJSON {
		if err := v.format.print(v.cmd, mapReduceView{viewApp(app), v.output}); err != nil {
			return err
		}
	}
	return failure
}

// clearPatience bounds the wait for a killed job's tasks, which could write again, and the removal.
const clearPatience = 30 * time.Second

// clearDrafts does what the master cannot: to it, a kill looks like being replaced.
func (v *mapReduceViewer) clearDrafts(ctx context.Context, store *storage.Client, app *plyardv1.Application) {
	ctx, cancel := context.WithTimeout(ctx, clearPatience)
	defer cancel()
	id := ids.App(app.GetId())
	outcome := inBackground(func() (err error) {
		for now := app; err == nil && now.GetLiveContainers() > 0; {
			if err = wait.Sleep(ctx, 100*time.Millisecond); err == nil {
				now, err = v.App(ctx, id)
			}
		}
		if err != nil {
			return err
		}
		return mapreduce.ClearDrafts(ctx, store, v.output, id)
	})
	interrupt, err := v.interrupts.await(outcome)
	if interrupt != 0 {
		cancel()
		err = <-outcome
	}
	if err != nil {
		v.noticef("what the job wrote may be left in %s: %v", v.output, err)
	}
}
