// Package drill puts a cluster under load, injects faults, heals, and judges. It is not API.
//
// A drill is a list of steps. Package fault carries them out, workload makes the history, and check
// reads it.
package drill

import (
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/plyard/plyard/chaos/fault"
	"github.com/plyard/plyard/rm/yamlfile"
)

// A Drill is the content of a drill file.
type Drill struct {
	// Name is that of a built-in drill, or a file's path.
	Name  string
	About string
	// Duration is for how long the steps are repeated. They are always taken once.
	Duration time.Duration
	// Strict says that no step may cost a task its run.
	Strict bool
	// Queues gives the drill's own cluster several users, and trees of queues that limit and preempt them.
	Queues bool
	// Placement gives its nodes labels and attributes that change, and its jobs constraints and gangs.
	Placement bool
	// Frameworks has the drill's own cluster run MapReduce jobs and DAGs too.
	Frameworks bool
	// Timeouts of the drill's own cluster. Zero means the default.
	NodeTimeout, MasterTimeout time.Duration
	Steps                      []*Step
}

// A Step is a fault, a choice among steps or, with neither, a wait.
type Step struct {
	fault.Fault
	AnyOf []*Step
	// For is how long the fault or the wait lasts, at least.
	For Range
	// During are the steps to take while it lasts.
	During []*Step
	Times  int

	line int
}

// A Range is a time from which a seed draws.
type Range struct{ Least, Most time.Duration }

//go:embed drills/*.yaml
var builtIn embed.FS

// BuiltIn returns the drills that need no file, by name.
func BuiltIn() (drills []*Drill) {
	paths, _ := fs.Glob(builtIn, "drills/*.yaml") // The pattern is well formed.
	for _, file := range paths {
		d := &Drill{Name: strings.TrimSuffix(path.Base(file), ".yaml")}
		if err := yamlfile.Parse(file, fileKind, []byte(Source(d.Name)), d.read); err != nil {
			panic(err) // A test reads them all.
		}
		drills = append(drills, d)
	}
	slices.SortFunc(drills, func(a, b *Drill) int { return strings.Compare(a.Name, b.Name) })
	return drills
}

// Source returns the file of a built-in drill, or nothing.
func Source(name string) string {
	text, _ := builtIn.ReadFile("drills/" + name + ".yaml")
	return string(text)
}

// ErrUnknown says that a name is neither a built-in drill's nor a file's.
var ErrUnknown = errors.New("there is no such drill or file")

// Find returns the built-in drill of that name, or else reads the file.
func Find(name string) (*Drill, error) {
	var names []string
	for _, d := range BuiltIn() {
		if strings.EqualFold(d.Name, strings.TrimSpace(name)) {
			return d, nil
		}
		names = append(names, d.Name)
	}
	if _, err := os.Stat(name); errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%.200q: %w; the drills are %s", name, ErrUnknown, strings.Join(names, ", "))
	}
	d := &Drill{Name: name}
	return d, yamlfile.Read(name, fileKind, FileBytes, d.read)
}

// faults returns every step that injects one.
func faults(steps []*Step) (found []*Step) {
	for _, step := range steps {
		if step.Kind != nil {
			found = append(found, step)
		}
		found = append(found, faults(slices.Concat(step.AnyOf, step.During))...)
	}
	return found
}

// Needs returns all that the drill's faults take.
func (d *Drill) Needs() (needs fault.Need) {
	for _, step := range faults(d.Steps) {
		needs |= step.Needs()
	}
	return needs
}

// WorksLive reports whether any step can be taken through the API alone.
func (d *Drill) WorksLive() bool {
	return reaches(d.Steps, func(f fault.Fault) bool { return f.Needs() == 0 })
}

// reaches reports whether the steps come to a fault that is possible. One that is not is skipped with its inner steps.
func reaches(steps []*Step, possible func(fault.Fault) bool) bool {
	return slices.ContainsFunc(steps, func(s *Step) bool {
		if s.Kind != nil {
			return possible(s.Fault)
		}
		return reaches(s.AnyOf, possible) || reaches(s.During, possible)
	})
}

// CheckNames says if a step names a daemon that a cluster of this size lacks.
func (d *Drill) CheckNames(replicas, nodes int) error {
	for _, step := range faults(d.Steps) {
		prefix, size, number := "node-%d", nodes, 0
		if strings.HasPrefix(string(step.Target), "rm-") {
			prefix, size = "rm-%d", replicas
		}
		if _, err := fmt.Sscanf(string(step.Target), prefix, &number); step.Target.Named() && (err != nil || number > size) {
			return fmt.Errorf("%s:%d: there is no %.40s among %d replicas and %d nodes", d.Name, step.line, step.Target, replicas, nodes)
		}
	}
	return nil
}
