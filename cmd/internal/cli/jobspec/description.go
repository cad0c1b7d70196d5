package jobspec

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"

	"go.yaml.in/yaml/v3"

	"github.com/plyard/plyard/rpc/limits"
	"github.com/plyard/plyard/rpc/plyardv1"
)

// DescriptionBytes bounds a description. It leaves the largest submission room for comments.
const DescriptionBytes = 4 * limits.SubmissionBytes

// Read reads and validates a YAML description. Its relative paths start from its own folder.
func Read(name string) (*Job, error) {
	file, err := os.Open(name)
	if err != nil {
		return nil, fmt.Errorf("cannot read the description: %w", err)
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, DescriptionBytes+1))
	if err != nil {
		return nil, fmt.Errorf("cannot read the description: %w", err)
	}
	if len(data) > DescriptionBytes {
		return nil, fmt.Errorf("%s is past the limit on the bytes of a description, which is %d", name, DescriptionBytes)
	}

	job, err := parse(data, filepath.Dir(name))
	if at, ok := errors.AsType[*lineError](err); ok {
		return nil, fmt.Errorf("%s:%d: %w", name, at.line, at.cause)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return job, nil
}

func parse(data []byte, dir string) (*Job, error) {
	top, err := onlyDocument(data)
	if err != nil {
		return nil, err
	}
	d := description{submission: &plyardv1.Submission{}, dir: dir}
	if err := d.read(top); err != nil {
		return nil, err
	}
	job, err := d.job()
	if err != nil {
		return nil, err
	}
	return job, job.Validate()
}

// onlyDocument returns the one document in data that is not empty.
func onlyDocument(data []byte) (*yaml.Node, error) {
	var top *yaml.Node
	decoder := yaml.NewDecoder(bytes.NewReader(data))
	for {
		var document yaml.Node
		switch err := decoder.Decode(&document); {
		case errors.Is(err, io.EOF) && top == nil:
			return nil, errors.New("the description is empty")
		case errors.Is(err, io.EOF):
			return top, nil
		case err != nil:
			return nil, fmt.Errorf("%w: look for a tab, a no-break space, a ``` fence or text that needs quotes", err)
		case isEmpty(document.Content[0]):
		case top != nil:
			return nil, at(&document, errors.New("a second document begins here, and a description holds one application"))
		default:
			top = document.Content[0]
		}
	}
}

// A description is a YAML file as far as it has been read.
type description struct {
	dir        string
	submission *plyardv1.Submission
	files      []File
	shell      *plyardv1.ShellJob
	master     plyardv1.Command
	masterSize plyardv1.Resources
	unmanaged  bool
	masterNode *yaml.Node
}

func (d *description) read(top *yaml.Node) error {
	s, keep := d.submission, true
	err := section(keys{
		"name":            text(&s.Name),
		"queue":           word(&s.Queue),
		"priority":        number(&s.Priority, math.MinInt32, math.MaxInt32),
		"files":           d.fileList(false),
		"archives":        d.fileList(true),
		"shell":           d.readShell,
		"master":          d.readMaster,
		"max-attempts":    number(&s.MaxAttempts, 1, limits.MaxAttempts),
		"attempt-window":  duration(&s.AttemptWindow),
		"keep-containers": boolean(&keep),
		"timeout":         duration(&s.Timeout),
	})(top)
	s.DiscardContainers = !keep
	return err
}

func (d *description) readShell(node *yaml.Node) error {
	job := &plyardv1.ShellJob{Resources: &plyardv1.Resources{MemoryMib: DefaultMemoryMiB, Vcores: DefaultVCores}}
	d.shell = job
	return section(keys{
		"command":      command(&job.Argv),
		"env":          environment(&job.Env),
		"tasks":        number(&job.Tasks, 1, limits.Tasks),
		"memory":       size(&job.Resources.MemoryMib),
		"vcores":       number(&job.Resources.Vcores, 1, limits.Amount),
		"resources":    amounts(&job.Resources.Named),
		"retries":      number(&job.Retries, 0, limits.Retries),
		"at-most-once": boolean(&job.AtMostOnce),
		"fail-fast":    boolean(&job.FailFast),
		"outputs":      texts(&job.Outputs),
		"prefer-nodes": texts(&job.PreferredNodes),
	})(node)
}

func (d *description) readMaster(node *yaml.Node) error {
	d.masterNode = node
	return section(keys{
		"command":   command(&d.master.Argv),
		"env":       environment(&d.master.Env),
		"outputs":   texts(&d.master.Outputs),
		"memory":    size(&d.masterSize.MemoryMib),
		"vcores":    number(&d.masterSize.Vcores, 1, limits.Amount),
		"resources": amounts(&d.masterSize.Named),
		"unmanaged": boolean(&d.unmanaged),
	})(node)
}

func (d *description) fileList(archives bool) reader {
	return list(scalar(func(spec string) error {
		if err := limits.Check("the files of an application", len(d.files)+1, limits.Files); err != nil {
			return err
		}
		file, err := ParseFile(spec, d.dir, archives)
		d.files = append(d.files, file)
		return err
	}))
}

// job decides which kind of application has been described.
func (d *description) job() (*Job, error) {
	s := d.submission
	job := &Job{Submission: s, Files: d.files, Dir: d.dir}
	sized := d.masterSize.MemoryMib != 0 || d.masterSize.Vcores != 0 || len(d.masterSize.Named) > 0
	if sized {
		s.MasterResources = &d.masterSize
	}
	argv := d.master.Argv
	switch {
	case d.shell != nil:
		if len(argv)+len(d.master.Env)+len(d.master.Outputs) > 0 || d.unmanaged {
			return nil, at(d.masterNode, errors.New("master: a shell job has the built-in master, of which only memory, vcores and resources can be set"))
		}
		s.Master, argv = &plyardv1.Submission_Shell{Shell: d.shell}, d.shell.Argv
	case len(argv) == 0:
		return nil, errors.New("there is nothing to run: give a command under shell or under master")
	case d.unmanaged:
		if sized || len(d.master.Outputs) > 0 {
			return nil, at(d.masterNode, errors.New("master: an unmanaged master has no container, so it takes no memory, vcores, resources or outputs"))
		}
		s.Master, job.Local = &plyardv1.Submission_Unmanaged{Unmanaged: &plyardv1.UnmanagedMaster{}}, &d.master
	default:
		for _, file := range d.files {
			d.master.Files = append(d.master.Files, file.Name)
		}
		if sized && d.masterSize.Vcores == 0 {
			d.masterSize.Vcores = DefaultVCores
		}
		s.Master = &plyardv1.Submission_Command{Command: &d.master}
	}
	if s.Name == "" && len(argv) > 0 {
		s.Name = DefaultName(argv[0])
	}
	return job, nil
}
