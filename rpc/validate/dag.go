package validate

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/plyard/plyard/rpc/ids"
	"github.com/plyard/plyard/rpc/limits"
	"github.com/plyard/plyard/rpc/plyardv1"
)

var stepName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9_-]*$`)

func isStepName(name string) bool {
	return len(name) <= limits.StepNameBytes && stepName.MatchString(name)
}

// A StepError is what is wrong with one step of a DAG.
type StepError struct {
	// Index is the step's place in the job's list.
	Index int
	Name  string
	Err   error
}

func (e *StepError) Error() string { return fmt.Sprintf("step %.80q: %v", e.Name, e.Err) }
func (e *StepError) Unwrap() error { return e.Err }

// A graph is a DAG's steps as far as they have been checked.
type graph struct {
	steps   map[string]*plyardv1.DagStep
	staged  []*plyardv1.File
	handing map[string]bool   // the steps whose outputs others get
	outputs map[string]string // MapReduce steps, by their output folders
	acyclic map[string]bool

	tasks, handovers int64
}

func dagJob(job *plyardv1.DagJob, staged []*plyardv1.File) error {
	if len(job.GetSteps()) == 0 {
		return errors.New("the DAG has no steps")
	}
	err := cmp.Or(
		limits.Check("the steps of an application", len(job.GetSteps()), limits.Steps),
		Command(&plyardv1.Command{Argv: []string{"plyard"}, Env: job.GetEnv()}, nil),
	)
	if err != nil {
		return err
	}
	g := graph{steps: map[string]*plyardv1.DagStep{}, staged: staged, handing: map[string]bool{}, outputs: map[string]string{}, acyclic: map[string]bool{}}
	for _, check := range []func(*plyardv1.DagStep) error{g.add, g.checkNeeds, g.checkCycles, g.checkWork} {
		for i, step := range job.GetSteps() {
			if err := check(step); err != nil {
				return &StepError{i, step.GetName(), err}
			}
		}
	}
	return nil
}

func (g *graph) add(step *plyardv1.DagStep) error {
	switch name := step.GetName(); {
	case !isStepName(name):
		return fmt.Errorf("that cannot name a step: use a letter or digit, then letters, digits, _ and -, up to %d in all", limits.StepNameBytes)
	case g.steps[name] != nil:
		return errors.New("there is another step of that name")
	}
	g.steps[step.GetName()] = step
	return nil
}

func (g *graph) checkNeeds(step *plyardv1.DagStep) error {
	for i, name := range step.GetNeeds() {
		needed := g.steps[name]
		switch {
		case needed == nil:
			return fmt.Errorf("it needs %.80q, but there is no such step", name)
		case slices.Contains(step.GetNeeds()[:i], name):
			return fmt.Errorf("it needs %q twice", name)
		case !needed.HasOutputs() || g.handing[name]:
			continue
		}
		for _, file := range g.staged {
			if overlap(file.GetName(), name) {
				return fmt.Errorf("the outputs of %q would take the place of the file %q: give one of them another name", name, file.GetName())
			}
		}
		g.handing[name] = true
		g.handovers += int64(max(needed.GetShell().GetTasks(), needed.GetMapReduce().GetReducers(), 1))
	}
	return limits.Check("the tasks whose outputs are handed on", g.handovers, limits.Handovers)
}

func (g *graph) checkCycles(step *plyardv1.DagStep) error { return g.descend(nil, step.GetName()) }

// descend follows all that a step needs. path is how it was reached.
func (g *graph) descend(path []string, name string) error {
	if i := slices.Index(path, name); i >= 0 {
		return fmt.Errorf("it can never start, because of a cycle: %s needs %s", name, strings.Join(slices.Concat(path[i+1:], []string{name}), ", which needs "))
	}
	if g.acyclic[name] {
		return nil
	}
	path = append(path, name)
	err := each(g.steps[name].GetNeeds(), func(needed string) error { return g.descend(path, needed) })
	g.acyclic[name] = err == nil
	return err
}

func (g *graph) checkWork(step *plyardv1.DagStep) error {
	if err := cmp.Or(nodeLabel(step.GetNodeLabel()), in("the constraint", expression(step.GetConstraint()))); err != nil {
		return err
	}
	switch work := step.GetWork().(type) {
	case *plyardv1.DagStep_Shell:
		s := work.Shell
		g.tasks += int64(max(s.GetTasks(), 1))
		return cmp.Or(
			shellJob(&plyardv1.ShellJob{
				Argv: s.GetArgv(), Env: s.GetEnv(), Resources: s.GetResources(), Retries: s.GetRetries(), Outputs: s.GetOutputs(), PreferredNodes: s.GetPreferredNodes(),
			}),
			limits.Check("the tasks of a DAG's shell steps", g.tasks, limits.Tasks),
		)
	case *plyardv1.DagStep_MapReduce:
		readable := slices.Clone(g.staged)
		for _, name := range step.GetNeeds() {
			if g.handing[name] {
				readable = append(readable, &plyardv1.File{Name: name})
			}
		}
		for _, in := range work.MapReduce.GetInputs() {
			if !seenByAll(in.GetPath()) && !slices.ContainsFunc(readable, in.Reads) {
				return g.whyUnreadable(step, in.GetPath())
			}
		}
		if output := strings.TrimRight(work.MapReduce.GetOutput(), "/"); g.outputs[output] != "" {
			return fmt.Errorf("its output is also that of %q", g.outputs[output])
		} else if output != "" {
			g.outputs[output] = step.GetName()
		}
		return MapReduceJob(work.MapReduce, readable)
	default:
		return errors.New("it has nothing to run: give it a command or a MapReduce job")
	}
}

func (g *graph) whyUnreadable(step *plyardv1.DagStep, input string) error {
	name, _, _ := strings.Cut(path.Clean(input), "/")
	switch named := g.steps[name]; {
	case named.GetMapReduce().GetOutput() != "":
		return fmt.Errorf("the input %.200q is not handed on, since %s has an output: give %.200q as the input", input, name, named.GetMapReduce().GetOutput())
	case named != nil && slices.Contains(step.GetNeeds(), name) && !named.HasOutputs():
		return fmt.Errorf("the input %.200q is not handed on: name the files under the outputs of %s", input, name)
	default:
		return fmt.Errorf("the input %.200q must be an absolute path, an s3:// URL, a staged file, or the outputs of a step that this one needs", input)
	}
}

// overlap reports whether two places in a working folder are one, or lie one in the other.
func overlap(a, b string) bool {
	if len(a) > len(b) {
		a, b = b, a
	}
	return strings.HasPrefix(b, a) && (len(a) == len(b) || b[len(a)] == '/')
}

// handovers keeps each folder clear of what a node has put there before, which may be a link that
// leads anywhere.
func handovers(c *plyardv1.Command) error {
	if err := limits.Check("the tasks whose outputs are handed on", len(c.GetHandovers()), limits.Handovers); err != nil {
		return err
	}
	var folders []string
	for _, h := range c.GetHandovers() {
		folder := h.GetFolder()
		if _, err := ids.ParseContainer(h.GetContainerId()); err != nil || FileName(folder) != nil {
			return fmt.Errorf("a handover needs a container's id and a plain path inside the working folder, not %.80q and %.80q", h.GetContainerId(), folder)
		}
		if within := h.GetWithin(); within != "" && (FileName(within) != nil || strings.Contains(within, "/")) {
			return fmt.Errorf("%.80q is not the name of a folder at the top of a container's outputs", within)
		}
		if slices.Contains(folders, folder) {
			continue
		}
		for _, taken := range [][]string{c.GetFiles(), folders} {
			if i := slices.IndexFunc(taken, func(other string) bool { return overlap(folder, other) }); i >= 0 {
				return fmt.Errorf("the outputs in %q and %q would take the same place", folder, taken[i])
			}
		}
		folders = append(folders, folder)
	}
	return nil
}

func steps(list []*plyardv1.Step) error {
	if err := limits.Check("the steps of an application", len(list), limits.Steps); err != nil {
		return err
	}
	return each(list, func(step *plyardv1.Step) error {
		if !isStepName(step.GetName()) || step.GetState() == plyardv1.StepState_STEP_STATE_UNSPECIFIED {
			return fmt.Errorf("step %.80q needs a state, and a name of up to %d letters, digits, _ and -", step.GetName(), limits.StepNameBytes)
		}
		return limits.Check("the bytes of a step's message", len(step.GetMessage()), limits.StepMessageBytes)
	})
}
