package jobspec

import (
	"errors"
	"math"
	"path/filepath"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/plyard/plyard/rm/yamlfile"
	"github.com/plyard/plyard/rpc/limits"
	"github.com/plyard/plyard/rpc/plyardv1"
)

// DescriptionBytes bounds a description. It leaves the largest submission room for comments.
const DescriptionBytes = 4 * limits.SubmissionBytes

// Read reads and validates a YAML description. Its relative paths start from its own folder.
func Read(name string) (job *Job, err error) {
	err = yamlfile.Read(name, "description", DescriptionBytes, func(top *yaml.Node) (err error) {
		d := description{submission: &plyardv1.Submission{}, dir: filepath.Dir(name)}
		if err := d.read(top); err != nil {
			return err
		}
		if job, err = d.job(); err != nil {
			return err
		}
		return job.Validate()
	})
	if err != nil {
		return nil, err
	}
	return job, nil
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
	err := yamlfile.Section(yamlfile.Keys{
		"name":            yamlfile.Text(&s.Name),
		"queue":           yamlfile.Word(&s.Queue),
		"priority":        yamlfile.Number(&s.Priority, math.MinInt32, math.MaxInt32),
		"label":           label(&s.NodeLabel),
		"tags":            yamlfile.Texts(&s.Tags),
		"files":           d.fileList(false),
		"archives":        d.fileList(true),
		"shell":           d.readShell,
		"master":          d.readMaster,
		"max-attempts":    yamlfile.Number(&s.MaxAttempts, 1, limits.MaxAttempts),
		"attempt-window":  duration(&s.AttemptWindow),
		"keep-containers": yamlfile.Boolean(&keep),
		"timeout":         duration(&s.Timeout),
	})(top)
	s.DiscardContainers = !keep
	return err
}

func (d *description) readShell(node *yaml.Node) error {
	job := &plyardv1.ShellJob{Resources: &plyardv1.Resources{MemoryMib: plyardv1.DefaultMemoryMiB, Vcores: plyardv1.DefaultVCores}}
	d.shell = job
	return yamlfile.Section(yamlfile.Keys{
		"command":      command(&job.Argv),
		"env":          environment(&job.Env),
		"tasks":        yamlfile.Number(&job.Tasks, 1, limits.Tasks),
		"memory":       yamlfile.Size(&job.Resources.MemoryMib),
		"vcores":       yamlfile.Number(&job.Resources.Vcores, 1, limits.Amount),
		"resources":    amounts(&job.Resources.Named),
		"retries":      yamlfile.Number(&job.Retries, 0, limits.Retries),
		"at-most-once": yamlfile.Boolean(&job.AtMostOnce),
		"fail-fast":    yamlfile.Boolean(&job.FailFast),
		"outputs":      yamlfile.Texts(&job.Outputs),
		"prefer-nodes": yamlfile.Texts(&job.PreferredNodes),
		"placement":    yamlfile.Text(&job.Placement),
		"gang":         yamlfile.Boolean(&job.Gang),
	})(node)
}

func (d *description) readMaster(node *yaml.Node) error {
	d.masterNode = node
	return yamlfile.Section(yamlfile.Keys{
		"command":   command(&d.master.Argv),
		"env":       environment(&d.master.Env),
		"outputs":   yamlfile.Texts(&d.master.Outputs),
		"memory":    yamlfile.Size(&d.masterSize.MemoryMib),
		"vcores":    yamlfile.Number(&d.masterSize.Vcores, 1, limits.Amount),
		"resources": amounts(&d.masterSize.Named),
		"unmanaged": yamlfile.Boolean(&d.unmanaged),
		"label":     label(&d.submission.MasterNodeLabel),
	})(node)
}

// label takes an empty text for the nodes without a label.
func label(to **string) yamlfile.Reader {
	return yamlfile.Scalar(func(s string) error { *to = new(strings.TrimSpace(s)); return nil })
}

func (d *description) fileList(archives bool) yamlfile.Reader {
	return yamlfile.List(yamlfile.Scalar(func(spec string) error {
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
			return nil, yamlfile.At(d.masterNode, errors.New("master: a shell job has the built-in master, of which only memory, vcores, resources and label can be set"))
		}
		s.Master, argv = &plyardv1.Submission_Shell{Shell: d.shell}, d.shell.Argv
	case len(argv) == 0:
		return nil, errors.New("there is nothing to run: give a command under shell or under master")
	case d.unmanaged:
		if sized || len(d.master.Outputs) > 0 {
			return nil, yamlfile.At(d.masterNode, errors.New("master: an unmanaged master has no container, so it takes no memory, vcores, resources or outputs"))
		}
		s.Master, job.Local = &plyardv1.Submission_Unmanaged{Unmanaged: &plyardv1.UnmanagedMaster{}}, &d.master
	default:
		for _, file := range d.files {
			d.master.Files = append(d.master.Files, file.Name)
		}
		if sized && d.masterSize.Vcores == 0 {
			d.masterSize.Vcores = plyardv1.DefaultVCores
		}
		s.Master = &plyardv1.Submission_Command{Command: &d.master}
	}
	if s.Name == "" && len(argv) > 0 {
		s.Name = DefaultName(argv[0])
	}
	return job, nil
}
