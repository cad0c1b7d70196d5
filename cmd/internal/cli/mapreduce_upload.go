package cli

import (
	"archive/tar"
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/plyard/plyard/cmd/internal/apps/mapreduce"
	"github.com/plyard/plyard/cmd/internal/apps/mapreduce/input"
	"github.com/plyard/plyard/cmd/internal/apps/mapreduce/wire"
	"github.com/plyard/plyard/cmd/internal/cli/jobspec"
	"github.com/plyard/plyard/rpc/ids"
	"github.com/plyard/plyard/rpc/limits"
	"github.com/plyard/plyard/rpc/plyardv1"
	"github.com/plyard/plyard/rpc/storage"
)

// uploadedInput is the folder in which tasks find what --upload has sent.
const uploadedInput = "plyard-input"

// packInput makes the job read an archive of the plan's files, and leave its output with the cluster.
// The caller removes the archive, also after an error.
func packInput(ctx context.Context, store *storage.Client, plan *input.Plan, job *jobspec.Job) (remove func(), err error) {
	var size int64
	for _, f := range plan.Files {
		size += f.Size
	}
	if err := limits.Check("the bytes of a staged file", size, limits.FileBytes); err != nil {
		return func() {}, fmt.Errorf("cannot upload the input: %w; put it where the nodes see it", err)
	}
	file, err := os.CreateTemp("", "plyard-input-*.tar")
	if err != nil {
		return func() {}, err
	}
	remove = func() { _ = os.Remove(file.Name()) } // It is in the system's folder for such files.
	if err := cmp.Or(writeTar(ctx, store, plan.Files, file), file.Close()); err != nil {
		return remove, fmt.Errorf("cannot pack the input: %w", err)
	}
	spec := job.Submission.GetMapReduce()
	spec.Inputs, spec.Output = []*plyardv1.MapReduceInput{{Path: uploadedInput}}, ""
	job.Files = append(job.Files, jobspec.File{Path: file.Name(), Name: uploadedInput, Archive: true})
	return remove, job.Validate()
}

// writeTar gives the same bytes for the same files, so a second job on them uploads nothing.
func writeTar(ctx context.Context, store *storage.Client, files []input.File, to io.Writer) error {
	buffered := bufio.NewWriterSize(to, 1<<20)
	w := tar.NewWriter(buffered)
	// An archive must have an entry, and a job skips this one.
	if err := w.WriteHeader(&tar.Header{Name: "_files", Mode: 0o644}); err != nil {
		return err
	}
	for i, f := range files {
		if f.Size == 0 { // It stands for no text, as an archive without files does.
			continue
		}
		base := strings.ToValidUTF8(filepath.Base(string(f.Path)), "_")
		name := fmt.Sprintf("%06d-%s", i, strings.ToValidUTF8(base[max(len(base)-200, 0):], ""))
		r, err := store.Open(ctx, storage.Info{Path: string(f.Path), Size: f.Size, Version: f.Version}, 0, storage.ToEnd)
		if err != nil {
			return err
		}
		if err = w.WriteHeader(&tar.Header{Name: name, Mode: 0o644, Size: f.Size}); err == nil {
			_, err = io.Copy(w, r)
		}
		if err := cmp.Or(err, r.Close()); err != nil {
			return err
		}
	}
	return cmp.Or(w.Close(), buffered.Flush())
}

// keepsParts reports whether an application is a MapReduce job whose whole result the cluster has.
func keepsParts(ctx context.Context, s session, app *plyardv1.Application) (bool, error) {
	if app.GetMasterKind() != plyardv1.MasterMapReduce || app.GetFinalStatus() != plyardv1.FinalStatus_FINAL_STATUS_SUCCEEDED {
		return false, nil
	}
	containers, err := s.Containers(ctx, ids.App(app.GetId()), true)
	return slices.ContainsFunc(containers, func(c *plyardv1.Container) bool { return c.GetResults().GetOutputs() != nil }), err
}

func fetchResult(ctx context.Context, s session, app *plyardv1.Application, dir string) (result, error) {
	dir = cmp.Or(dir, app.GetId())
	if err := fetchParts(ctx, s, app, dir); err != nil {
		return nil, err
	}
	s.noticef("the result is in %s", dir)
	return fetchView{ID: ids.App(app.GetId()), Dir: dir, Outputs: []taskOutputsView{}}, nil
}

// fetchParts fills dir as a job fills an output that the nodes see. Only the container of a
// winning run ends with success.
func fetchParts(ctx context.Context, s session, app *plyardv1.Application, dir string) error {
	id, scratch := ids.App(app.GetId()), filepath.Join(dir, "_temporary")
	if there, _ := os.ReadDir(dir); len(there) > 0 { // Any other obstacle shows in the next step.
		return fmt.Errorf("%s is not empty: choose another --output-dir", dir)
	}
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	containers, err := s.Containers(ctx, id, true)
	if err != nil {
		return err
	}
	won := map[ids.Container]bool{}
	for _, c := range containers {
		won[ids.Container(c.GetId())] = c.GetEnding().Succeeded()
	}
	fetched, unfetched := s.FetchOutputs(ctx, id, scratch)
	missing := cmp.Or(app.GetCounters()["reducers"], app.GetCounters()["maps"])
	for _, task := range fetched {
		if !won[task.Container] || task.Dir == "" {
			continue
		}
		parts, err := os.ReadDir(filepath.Join(task.Dir, wire.Kept))
		for _, part := range parts {
			err = errors.Join(err, os.Rename(filepath.Join(task.Dir, wire.Kept, part.Name()), filepath.Join(dir, part.Name())))
			missing--
		}
		if err != nil {
			return err
		}
	}
	if missing != 0 {
		return cmp.Or(unfetched, fmt.Errorf("the cluster no longer has %d of the parts", missing))
	}
	if err := os.RemoveAll(scratch); err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(dir, mapreduce.Success), nil, 0o666)
}
