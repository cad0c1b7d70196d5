package mapreduce

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"syscall"

	"golang.org/x/sync/errgroup"

	"github.com/plyard/plyard/chaos/crashpoint"
	"github.com/plyard/plyard/cmd/internal/apps/mapreduce/input"
	"github.com/plyard/plyard/cmd/internal/apps/mapreduce/wire"
	"github.com/plyard/plyard/rpc/ids"
	"github.com/plyard/plyard/rpc/plyardv1"
	"github.com/plyard/plyard/rpc/storage"
)

const (
	// Success is the empty file that says that an output is complete.
	Success   = "_SUCCESS"
	temporary = "_temporary"
	planBytes = 256 << 20
	movers    = 8
)

// A folder is a job's output. Until the job has ended, its plan and drafts lie in _temporary/JOB.
// If the cluster keeps the parts there is no such folder, and path and drafts are empty.
type folder struct {
	store        *storage.Client
	path, drafts string
	fetch        func(context.Context) error // If set, it precedes each look at the input.
}

func newFolder(store *storage.Client, path string, app ids.App, prefix string) folder {
	if path == "" {
		return folder{store: store}
	}
	name := string(app)
	if prefix != "" {
		name += fmt.Sprintf("-%.8x", sha256.Sum256([]byte(prefix)))
	}
	return folder{store: store, path: path, drafts: storage.Join(path, temporary, name)}
}

// CheckOutput refuses an output that exists.
func CheckOutput(ctx context.Context, store *storage.Client, path string) error {
	_, err := store.Stat(ctx, path)
	if !storage.IsS3(path) && errors.Is(err, fs.ErrNotExist) {
		_, err = os.Lstat(path) // What is missing to a reader may still be in a writer's way.
	}
	switch {
	case errors.Is(err, syscall.ENOTDIR):
		return fmt.Errorf("the output %s lies below a file: choose another", path)
	case err == nil:
		return fmt.Errorf("the output %s exists already: remove it, or choose another", path)
	case errors.Is(err, fs.ErrNotExist):
		return nil
	default:
		return err
	}
}

func (f folder) checkAbsent(ctx context.Context) error {
	if f.path == "" {
		return nil
	}
	return CheckOutput(ctx, f.store, f.path)
}

func (f folder) survey(ctx context.Context, job *plyardv1.MapReduceJob) (*input.Plan, error) {
	if f.fetch != nil {
		if err := f.fetch(ctx); err != nil {
			return nil, err
		}
	}
	plan, err := input.Survey(ctx, f.store, job)
	if err == nil && job.GetSort() != nil {
		err = plan.Sample(ctx, f.store, int(job.GetReducers()))
	}
	return plan, err
}

func encodePlan(plan *input.Plan) (encoded []byte, digest string) {
	encoded, _ = json.Marshal(plan) // Numbers and strings cannot fail to encode.
	return encoded, fmt.Sprintf("%x", sha256.Sum256(encoded))
}

// savePlan keeps the plan, which can be far larger than a checkpoint, under a name that no other
// plan has. It is also the job's claim: of two that found the output absent, at least one sees the other's.
func (f folder) savePlan(ctx context.Context, plan *input.Plan) (digest string, err error) {
	encoded, digest := encodePlan(plan)
	if f.path == "" {
		return digest, nil
	}
	if err := f.store.WriteFile(ctx, storage.Join(f.drafts, "plan."+digest), encoded); err != nil {
		return "", err
	}
	for _, place := range []string{storage.Join(f.path, temporary), f.path} {
		for entry, err := range f.store.List(ctx, place) {
			if err != nil {
				return "", err
			}
			if entry.Path != f.drafts && entry.Name() != temporary {
				return "", fmt.Errorf("the output %s was taken by another job as this one began: choose another", f.path)
			}
		}
	}
	return digest, nil
}

// loadPlan surveys the input again if there is no folder. Staged files cannot have changed.
func (f folder) loadPlan(ctx context.Context, job *plyardv1.MapReduceJob, digest string) (*input.Plan, error) {
	if f.path == "" {
		plan, err := f.survey(ctx, job)
		if _, now := encodePlan(plan); err == nil && now != digest {
			return nil, errors.New("the input has changed since the job began")
		}
		return plan, err
	}
	encoded, err := f.store.ReadFile(ctx, storage.Join(f.drafts, "plan."+digest), planBytes)
	if err != nil {
		return nil, err
	}
	plan := &input.Plan{}
	if fmt.Sprintf("%x", sha256.Sum256(encoded)) != digest || json.Unmarshal(encoded, plan) != nil {
		return nil, fmt.Errorf("the job's plan in %s is damaged", f.drafts)
	}
	return plan, nil
}

func (f folder) publish(ctx context.Context, setup wire.Setup, winners []wire.Run) error {
	if f.path == "" {
		return nil
	}
	crashpoint.Reach("mapreduce.publish.begun")
	group, moving := errgroup.WithContext(ctx)
	group.SetLimit(movers)
	for _, run := range winners {
		group.Go(func() error {
			defer crashpoint.Reach("mapreduce.publish.moved")
			return f.store.Rename(moving, setup.Draft(run), storage.Join(f.path, setup.Part(run.Task)))
		})
	}
	if err := group.Wait(); err != nil {
		return fmt.Errorf("cannot publish the output: %w", err)
	}
	// A losing copy that is still writing can make this fail. What stays is hidden from any reader.
	_ = f.store.RemoveAll(ctx, storage.Join(f.path, temporary))
	crashpoint.Reach("mapreduce.publish.cleared")
	return nil
}

func (f folder) seal(ctx context.Context) error {
	if f.path == "" {
		return nil
	}
	defer crashpoint.Reach("mapreduce.publish.sealed")
	return f.store.WriteFile(ctx, storage.Join(f.path, Success), nil)
}

// ClearDrafts does for a job that was killed what its master does for one that fails.
func ClearDrafts(ctx context.Context, store *storage.Client, output string, app ids.App) error {
	f := newFolder(store, output, app, "")
	if _, err := store.Stat(ctx, f.drafts); errors.Is(err, fs.ErrNotExist) {
		return nil // It never took the output, which may be another's.
	}
	return f.clear(ctx)
}

// clear removes only what is the job's own, and then the folders if they are empty, so that the job
// can be submitted again as it is.
func (f folder) clear(ctx context.Context) error {
	if f.path == "" {
		return nil
	}
	if err := f.store.RemoveAll(ctx, f.drafts); err != nil || storage.IsS3(f.path) {
		return err
	}
	if found, _ := f.store.Stat(ctx, f.path); found.Folder { // Otherwise it is the user's, such as a link to nowhere.
		_, _ = f.store.Remove(ctx, storage.Join(f.path, temporary)), f.store.Remove(ctx, f.path)
	}
	return nil
}
