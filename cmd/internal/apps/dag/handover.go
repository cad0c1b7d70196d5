package dag

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/plyard/plyard/cmd/internal/apps/mapreduce/wire"
	"github.com/plyard/plyard/rpc/am"
	"github.com/plyard/plyard/rpc/ids"
	"github.com/plyard/plyard/rpc/limits"
	pb "github.com/plyard/plyard/rpc/plyardv1"
)

// outputKeys is where the checkpoint holds "CONTAINER DIGEST" for each task whose outputs are handed
// on, by the task's name. The digest is empty if it left none.
const outputKeys = "outputs/"

// Folder returns where the outputs of one of a step's tasks go, and the folder in them that is taken.
func Folder(step *pb.DagStep, task string) (folder, within string) {
	switch {
	case step.GetShell() == nil:
		return step.GetName(), wire.Kept
	case step.GetShell().GetTasks() > 1:
		return path.Join(step.GetName(), strings.TrimPrefix(task, step.GetName()+separator)), ""
	default:
		return step.GetName(), ""
	}
}

// keepOutputs notes a container that has succeeded. Of a MapReduce step, only those that won a part have outputs.
func (m *master) keepOutputs(s *step, c *pb.Container) {
	digest := c.GetResults().GetOutputs().GetDigest()
	if len(s.neededBy) == 0 || !s.HasOutputs() || c.GetTask() == "" || s.GetShell() == nil && digest == "" {
		return
	}
	// Only a job without reducers can leave more than was known at its submission.
	if s.GetShell() != nil || len(m.app.Keys(outputKeys+s.GetName()+separator)) < limits.Handovers {
		m.app.Put(outputKeys+c.GetTask(), []byte(c.GetId()+" "+digest))
	}
}

// checkParts keeps the next steps from taking some of a MapReduce step's parts for all.
func (m *master) checkParts(s *step, outcome *pb.FinishRequest) error {
	if s.GetMapReduce() == nil || !s.HasOutputs() || len(s.neededBy) == 0 {
		return nil
	}
	parts := cmp.Or(outcome.GetCounters()["reducers"], outcome.GetCounters()["maps"])
	if err := limits.Check("the tasks whose outputs are handed on", parts, limits.Handovers); err != nil {
		return fmt.Errorf("%w: give the step reducers, or an output", err)
	}
	if kept := len(m.sourcesOf(s)); int64(kept) != parts {
		return fmt.Errorf("the cluster has %d of its %d parts", kept, parts)
	}
	return nil
}

// missingOutputs warns of a shell step that hands on nothing, as it does if a pattern is mistyped.
func (m *master) missingOutputs(s *step) string {
	sources := m.sourcesOf(s)
	if len(sources) == 0 || slices.ContainsFunc(sources, func(s source) bool { return s.digest != "" }) {
		return ""
	}
	return "it left no file that matches " + strings.Join(s.GetShell().GetOutputs(), " or ")
}

// A source is a handover with what the master needs to fetch it itself.
type source struct {
	*pb.Handover
	digest ids.Digest
}

func (m *master) sourcesOf(s *step) (sources []source) {
	for _, key := range m.app.Keys(outputKeys + s.GetName() + separator) {
		value, _ := m.app.Get(key)
		container, digest, _ := strings.Cut(string(value), " ")
		folder, within := Folder(s.DagStep, strings.TrimPrefix(key, outputKeys))
		sources = append(sources, source{&pb.Handover{ContainerId: container, Folder: folder, Within: within}, ids.Digest(digest)})
	}
	return sources
}

func (m *master) handoversFor(s *step) (handovers []*pb.Handover, err error) {
	for _, needed := range s.needs {
		for _, source := range m.sourcesOf(needed) {
			handovers = append(handovers, source.Handover)
		}
	}
	return handovers, limits.Check("the tasks whose outputs are handed on", len(handovers), limits.Handovers)
}

// fetchInputs returns what puts a MapReduce step's inputs in the master's working folder, where it
// can split them under the names that its tasks see.
func (m *master) fetchInputs(s *step) func(context.Context) error {
	inputs := map[string][]source{}
	for _, needed := range s.needs {
		reads := func(in *pb.MapReduceInput) bool { return in.Reads(&pb.File{Name: needed.GetName()}) }
		if needed.HasOutputs() && slices.ContainsFunc(s.GetMapReduce().GetInputs(), reads) {
			inputs[needed.GetName()] = m.sourcesOf(needed)
		}
	}
	return func(ctx context.Context) error {
		if len(inputs) == 0 {
			return nil
		}
		select {
		case link := <-m.link:
			defer func() { m.link <- link }()
			for step, sources := range inputs {
				if err := fetch(ctx, link, step, sources); err != nil {
					return err
				}
			}
			return nil
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// fetch makes a step's folder appear whole, unless it is there.
func fetch(ctx context.Context, link *am.Link, step string, sources []source) error {
	if _, err := os.Lstat(step); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	scratch, err := os.MkdirTemp(".", ".fetch-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)
	whole := filepath.Join(scratch, step)
	if err := os.Mkdir(whole, 0o777); err != nil {
		return err
	}
	for _, s := range sources {
		if s.digest == "" { // Its tasks get an empty folder too.
			if err := os.MkdirAll(filepath.Join(scratch, s.GetFolder()), 0o777); err != nil {
				return err
			}
			continue
		}
		if err := link.FetchOutputs(ctx, ids.Container(s.GetContainerId()), s.digest, filepath.Join(scratch, s.GetFolder())); err != nil {
			return err
		}
		whole = filepath.Join(scratch, step, s.GetWithin()) // It is the same for all of a step's sources.
	}
	return os.Rename(whole, step)
}
