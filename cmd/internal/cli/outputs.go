package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"
	"golang.org/x/sys/unix"

	"github.com/plyard/plyard/cmd/internal/cli/render"
	"github.com/plyard/plyard/rpc/client"
	"github.com/plyard/plyard/rpc/ids"
)

func addOutputDirFlag(cmd *cobra.Command, dir *string) {
	cmd.Flags().StringVar(dir, "output-dir", "", "download outputs to `DIR`/task-N (default: a folder named by the application's id)")
	completeFlag(cmd, "output-dir", cobra.FixedCompletions(nil, cobra.ShellCompDirectiveFilterDirs))
}

// checkOutputDir refuses, before a job runs, a place that its outputs could never go.
func checkOutputDir(dir string) error {
	dir = filepath.Clean(dir)
	info, err := os.Stat(dir)
	switch parent := filepath.Dir(dir); {
	case errors.Is(err, fs.ErrNotExist) && parent != dir:
		return checkOutputDir(parent)
	case err == nil && !info.IsDir():
		err = errors.New("it is not a folder")
	case err == nil:
		err = unix.Access(dir, unix.W_OK|unix.X_OK)
	}
	if err != nil {
		return fmt.Errorf("cannot download outputs to %s: %w", dir, err)
	}
	return nil
}

type fetchView struct {
	ID      ids.App           `json:"id"`
	Dir     string            `json:"dir"`
	Outputs []taskOutputsView `json:"outputs"`
}

type taskOutputsView struct {
	Task      string        `json:"task"`
	Container ids.Container `json:"containerId"`
	Dir       string        `json:"dir,omitempty"`
	Problem   string        `json:"problem,omitempty"`
}

func (f fetchView) text(page *render.Page) {
	if len(f.Outputs) == 0 {
		return
	}
	page.Row("TASK", "CONTAINER", "FOLDER", "PROBLEM")
	for _, o := range f.Outputs {
		page.Row(o.Task, string(o.Container), o.Dir, o.Problem)
	}
}

// fetchOutputs downloads all that it can, and fails if any task's outputs are missing.
func fetchOutputs(ctx context.Context, s session, id ids.App, dir string) (fetchView, error) {
	dir = cmp.Or(dir, string(id))
	tasks, err := s.FetchOutputs(ctx, id, dir)
	return viewFetched(id, dir, tasks, err)
}

func viewFetched(id ids.App, dir string, tasks []client.TaskOutputs, err error) (fetchView, error) {
	view := fetchView{ID: id, Dir: dir, Outputs: []taskOutputsView{}}
	for _, t := range tasks {
		problem := t.Problem
		if t.Err != nil {
			problem = t.Err.Error()
		} else if problem != "" && err == nil {
			err = fmt.Errorf("the cluster does not have the outputs of %s: %s", t.Container, problem)
		}
		view.Outputs = append(view.Outputs, taskOutputsView{t.Task, t.Container, t.Dir, problem})
	}
	return view, err
}
