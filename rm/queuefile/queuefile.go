// Package queuefile turns the files that operators write into the one model of queues: our own YAML,
// capacity-scheduler.xml, fair-scheduler.xml, and the scheduler's settings in yarn-site.xml. It fills
// in each kind's defaults and what queues inherit, and it writes the model as our YAML. It also finds
// a NodeManager's settings in yarn-site.xml. It opens no file but those that it is asked for, and is
// not API.
package queuefile

import (
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/plyard/plyard/rpc/limits"
	pb "github.com/plyard/plyard/rpc/plyardv1"
)

// A File is a file's bytes, with the name that messages give it.
type File struct {
	Name string
	Data []byte
}

// A Result is a valid configuration.
type Result struct {
	Config *pb.QueueConfig
	// Warnings say what was ignored, and where one setting defeats another.
	Warnings []string
	// Node is what yarn-site.xml sets for a NodeManager, if that was asked for.
	Node []NodeSetting
}

// Leaves returns the full paths of the queues that take applications.
func (r Result) Leaves() (paths []string) {
	for _, q := range r.Config.GetQueues() {
		if !q.GetParent() {
			paths = append(paths, q.GetPath())
		}
	}
	return paths
}

// Read reads a queue file of any kind and a yarn-site.xml. Either name may be empty.
func Read(queueFile, yarnSite string) (Result, error) {
	return read(queueFile, yarnSite, func(*draft) {})
}

// ReadForAll is [Read] for a cluster whose NodeManagers take their settings from the same yarn-site.xml.
func ReadForAll(queueFile, yarnSite string) (result Result, err error) {
	var node []NodeSetting
	result, err = read(queueFile, yarnSite, func(d *draft) { node = d.readNodeSite() })
	result.Node = node
	return result, err
}

func read(queueFile, yarnSite string, first func(*draft)) (Result, error) {
	queues, err := open(queueFile)
	if err != nil {
		return Result{}, err
	}
	site, err := open(yarnSite)
	if err != nil {
		return Result{}, err
	}
	return parse(queues, site, first)
}

func open(name string) (*File, error) {
	if name == "" {
		return nil, nil
	}
	file, err := os.Open(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, limits.ConfigBytes+1))
	return &File{name, data}, err
}

// Parse is [Read] for files that are in memory. Either may be nil.
func Parse(queues, site *File) (Result, error) { return parse(queues, site, func(*draft) {}) }

// parse lets first take the keys of yarn-site.xml that its caller acts on, so that none is called ignored.
func parse(queues, site *File, first func(*draft)) (Result, error) {
	d := newDraft()
	if site != nil {
		d.readSite(*site)
	}
	first(d)
	switch {
	case d.failed():
	case queues != nil:
		d.readQueueFile(*queues)
	default:
		d.readSiteAlone()
	}
	if !d.failed() {
		slices.SortFunc(d.config.Queues, func(a, b *pb.Queue) int { return strings.Compare(a.GetPath(), b.GetPath()) })
		d.check()
	}
	if d.failed() {
		return Result{}, d.err
	}
	d.advise()
	d.noteNeedless()
	d.warnOfUnread()
	return Result{Config: d.config, Warnings: d.sortedWarnings()}, nil
}

func (d *draft) readSite(file File) {
	d.file = file.Name
	if top := d.parseXML(file.Name, d.decode(file)); top != nil && top.name != "configuration" {
		d.fail(top.at, "a yarn-site.xml holds <configuration>, not <%.80s>", top.name)
	} else if top != nil {
		d.loadProperties(top, true)
	}
}

// readQueueFile tells the kinds apart by their content.
func (d *draft) readQueueFile(file File) {
	withSite := d.file != ""
	d.file = file.Name
	text := d.decode(file)
	if d.failed() {
		return
	}
	if !strings.HasPrefix(strings.TrimSpace(text), "<") {
		d.readYAML(text)
		return
	}
	switch top := d.parseXML(file.Name, text); {
	case top == nil:
	case top.name == "allocations":
		d.readFair(top)
	case top.name != "configuration":
		d.fail(top.at, "a capacity-scheduler.xml holds <configuration> and a fair-scheduler.xml <allocations>, not <%.80s>", top.name)
	case !withSite && isSite(top):
		d.warn(top.at, "it names no queue, so it is read as a yarn-site.xml")
		d.loadProperties(top, true)
		d.readSiteAlone()
	default:
		d.loadProperties(top, false)
		d.readCapacity()
	}
}

// Check judges a configuration that came from no reader, as the readers judge their own.
func Check(config *pb.QueueConfig) error {
	d := newDraft()
	d.config.Scheduling = config.GetScheduling()
	for _, q := range config.GetQueues() {
		d.add(place{}, q)
	}
	if !d.failed() {
		d.check()
	}
	if d.failed() {
		return fmt.Errorf("the configuration is not valid: %w", d.err)
	}
	return nil
}
