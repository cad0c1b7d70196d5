package client

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/plyard/plyard/rpc/ids"
	"github.com/plyard/plyard/rpc/internal/outputs"
	"github.com/plyard/plyard/rpc/plyardv1"
)

const (
	outputReaders   = 4
	folderNameBytes = 255
)

// TaskOutputs says what became of one task's outputs.
type TaskOutputs struct {
	// Task is empty for a container that has none.
	Task      string
	Container ids.Container
	// Dir is the folder that holds them. It is empty if they were not fetched.
	Dir string
	// Problem says why the cluster does not have them, or Err why they were not fetched.
	Problem string
	Err     error
}

// FetchOutputs puts each task's outputs in the folder task-TASK below dir, and those of a container
// without a task in a folder named by its id. In TASK, anything but letters, digits and ". _ -" is
// written as %XX. It takes them from the task's successful container, or else from the one that
// ended last. Tasks that left no outputs are not reported.
//
// A folder appears whole or not at all, and fetching again is harmless. A folder that is there
// already is replaced only if it holds nothing but outputs of the same task; otherwise that task is
// not fetched. The other tasks still are, and the report comes with the first such error.
func (c *Client) FetchOutputs(ctx context.Context, app ids.App, dir string) ([]TaskOutputs, error) {
	return c.FetchOutputsTo(ctx, app, func(container *plyardv1.Container) string { return filepath.Join(dir, folderName(container)) })
}

// FetchOutputsTo is [Client.FetchOutputs] with each task's folder chosen by place, which is given
// the container that the outputs come from. A task for which it returns "" is left out.
func (c *Client) FetchOutputsTo(ctx context.Context, app ids.App, place func(*plyardv1.Container) string) ([]TaskOutputs, error) {
	containers, err := c.Containers(ctx, app, true)
	if err != nil {
		return nil, err
	}
	var report []TaskOutputs
	var fetches []func(context.Context) error
	for _, runs := range byTask(slices.DeleteFunc(containers, func(c *plyardv1.Container) bool { return !ended(c) })) {
		best, i := bestRun(runs), len(report)
		entry := TaskOutputs{Task: best.GetTask(), Container: ids.Container(best.GetId())}
		switch target := place(best); {
		case target == "":
			continue
		case best.GetResults().GetOutputs() != nil:
			fetches = append(fetches, func(ctx context.Context) error {
				if report[i].Err = c.fetchTask(ctx, best, runs, target); report[i].Err == nil {
					report[i].Dir = target
				}
				return report[i].Err
			})
		case best.GetResults().Lacks(plyardv1.PartOutputs):
			entry.Problem = best.GetResults().GetProblem()
		case best.GetEnding().GetCause() == plyardv1.Cause_CAUSE_OUTPUTS_FAILED:
			entry.Problem = best.GetId() + " " + best.GetEnding().Describe()
		default:
			continue
		}
		report = append(report, entry)
	}

	// Without a leader or without permission the remaining tasks fail at once, and not each in turn.
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(outputReaders)
	for _, fetch := range fetches {
		group.Go(func() error {
			if err := fetch(ctx); gaveUp(err) || denied(err) {
				return err
			}
			return nil
		})
	}
	switch err := group.Wait(); {
	case denied(err):
		return nil, err
	case err != nil:
		return report, err
	}
	return report, firstFailure(report)
}

func denied(err error) bool { return status.Code(err) == codes.PermissionDenied }

func firstFailure(report []TaskOutputs) error {
	failed := slices.DeleteFunc(slices.Clone(report), func(t TaskOutputs) bool { return t.Err == nil })
	switch len(failed) {
	case 0:
		return nil
	case 1:
		return failed[0].Err
	default:
		return fmt.Errorf("the outputs of %d tasks were not fetched; the first: %w", len(failed), failed[0].Err)
	}
}

func bestRun(runs []*plyardv1.Container) *plyardv1.Container {
	for _, run := range slices.Backward(runs) {
		if run.GetEnding().Succeeded() {
			return run
		}
	}
	return runs[len(runs)-1]
}

// folderName gives different tasks different names, each a single, harmless part of a path.
func folderName(c *plyardv1.Container) string {
	text := "task-" + c.GetTask()
	if c.GetTask() == "" {
		text = c.GetId()
	}
	var name strings.Builder
	for _, r := range text {
		if unicode.IsLetter(r) || unicode.IsDigit(r) || strings.ContainsRune("._-", r) {
			name.WriteRune(r)
			continue
		}
		for _, b := range []byte(string(r)) {
			fmt.Fprintf(&name, "%%%02X", b)
		}
	}
	if name.Len() <= folderNameBytes {
		return name.String()
	}
	suffix := fmt.Sprintf("~%.16x", sha256.Sum256([]byte(text)))
	return strings.ToValidUTF8(name.String()[:folderNameBytes-len(suffix)], "") + suffix
}

// fetchTask makes target hold the outputs of best, which is one of a task's runs.
func (c *Client) fetchTask(ctx context.Context, best *plyardv1.Container, runs []*plyardv1.Container, target string) error {
	if err := os.MkdirAll(filepath.Dir(target), 0o777); err != nil {
		return err
	}
	scratch, err := os.MkdirTemp(filepath.Dir(target), ".plyard-fetch-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	fresh, err := c.unpackOutputs(ctx, best, scratch)
	if err != nil {
		return err
	}
	if _, err := os.Lstat(target); errors.Is(err, os.ErrNotExist) {
		return os.Rename(fresh, target)
	}
	if done, err := within(fresh, target); done || err != nil {
		return err
	}
	// Comparing contents needs no marker among the user's files, and notices what was edited.
	for _, run := range slices.Backward(runs) {
		known := fresh
		if run.GetResults().GetOutputs() == nil {
			continue
		} else if run != best {
			if known, err = c.unpackOutputs(ctx, run, scratch); err != nil {
				return err
			}
		}
		if ours, err := within(target, known); err != nil {
			return err
		} else if ours {
			if err := os.Rename(target, filepath.Join(scratch, "replaced")); err != nil {
				return err
			}
			return os.Rename(fresh, target)
		}
	}
	return fmt.Errorf("%s holds files that are not this task's outputs: move it away, or fetch to another folder", target)
}

// unpackOutputs returns a new folder below scratch.
func (c *Client) unpackOutputs(ctx context.Context, container *plyardv1.Container, scratch string) (string, error) {
	dir := filepath.Join(scratch, folderName(&plyardv1.Container{Id: container.GetId()}))
	id, digest := ids.Container(container.GetId()), ids.Digest(container.GetResults().GetOutputs().GetDigest())
	if err := outputs.Fetch(ctx, c.conn, id, digest, scratch, dir); err != nil {
		return "", fmt.Errorf("fetch the outputs of %s: %w", id, plain(err))
	}
	return dir, nil
}
