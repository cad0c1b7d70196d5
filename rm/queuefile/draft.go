package queuefile

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/plyard/plyard/fsm"
	"github.com/plyard/plyard/rpc/ids"
	"github.com/plyard/plyard/rpc/limits"
	pb "github.com/plyard/plyard/rpc/plyardv1"
)

// mostWarnings keeps a file that is all leftovers quick to read, for us and for its author.
const mostWarnings = 200

// A place is a line of a file. Line 0 is the file as a whole.
type place struct {
	file string
	line int
}

func (p place) says(message string) string {
	switch {
	case p.file == "":
		return message
	case p.line == 0:
		return p.file + ": " + message
	}
	return fmt.Sprintf("%s:%d: %s", p.file, p.line, message)
}

// A setting is a key of our YAML in one queue. With no key it is the queue itself.
type setting struct {
	queue ids.Queue
	key   string
}

type warning struct {
	at      place
	message string
}

// A draft is a configuration while it is read. It keeps the first fault, so that a reader can go
// through its keys without a check after each.
type draft struct {
	config *pb.QueueConfig
	queues map[ids.Queue]*pb.Queue
	bytes  int

	file       string // the queue file, or else the yarn-site.xml
	places     map[setting]place
	properties properties
	label      string // set in one that holds only the shares of that label

	err      error
	warnings []warning
	unsaid   int
}

func newDraft() *draft {
	return &draft{config: &pb.QueueConfig{}, queues: map[ids.Queue]*pb.Queue{}, places: map[setting]place{}}
}

func (d *draft) failed() bool      { return d.err != nil }
func (d *draft) policy() pb.Policy { return d.config.GetScheduling().GetPolicy() }

func (d *draft) fail(at place, format string, args ...any) {
	if d.err == nil {
		d.err = errors.New(at.says(fmt.Sprintf(format, args...)))
	}
}

// failOn fails if there is an error.
func (d *draft) failOn(at place, what string, err error) {
	if err != nil {
		d.fail(at, "%s: %v", what, err)
	}
}

func (d *draft) warn(at place, format string, args ...any) {
	d.warnLazily(at, func() string { return fmt.Sprintf(format, args...) })
}

// warnLazily is for a warning that takes some searching to word.
func (d *draft) warnLazily(at place, message func() string) {
	if len(d.warnings) == mostWarnings {
		d.unsaid++
		return
	}
	d.warnings = append(d.warnings, warning{at, message()})
}

func (d *draft) sortedWarnings() (lines []string) {
	slices.SortStableFunc(d.warnings, func(a, b warning) int {
		return cmp.Or(cmp.Compare(a.at.file, b.at.file), cmp.Compare(a.at.line, b.at.line))
	})
	for _, w := range slices.Compact(d.warnings) {
		lines = append(lines, w.at.says(w.message))
	}
	if d.unsaid > 0 {
		lines = append(lines, fmt.Sprintf("%d more warnings are left out", d.unsaid))
	}
	return lines
}

// where returns the line of a queue's setting, or failing that of the queue.
func (d *draft) where(q *pb.Queue, key string) place { return d.placeOf(pathOf(q), key) }

func (d *draft) placeOf(path ids.Queue, key string) place {
	return cmp.Or(d.places[setting{path, key}], d.places[setting{path, ""}], place{file: d.file})
}

func pathOf(q *pb.Queue) ids.Queue { return ids.Queue(q.GetPath()) }

// mayHave checks a child's name and depth before a reader goes down to it.
func (d *draft) mayHave(at place, parent ids.Queue, name string) bool {
	d.failOn(at, "queue "+string(parent), cmp.Or(ids.CheckQueueName(name), limits.Check("the levels of queues", parent.Depth()+1, limits.QueueDepth)))
	return !d.failed()
}

// add takes a finished queue. Inheritance can make a small file into a large model, so it counts bytes.
func (d *draft) add(at place, q *pb.Queue) {
	size := proto.Size(q)
	d.bytes += size
	d.failOn(at, fmt.Sprintf("queue %.300s", q.GetPath()), cmp.Or(
		limits.Check("queues", len(d.config.GetQueues())+1, limits.Queues),
		limits.Check("the bytes of a queue's settings", size, limits.QueueBytes),
		limits.Check("the bytes of a configuration", d.bytes, limits.ConfigBytes),
	))
	d.config.Queues, d.queues[pathOf(q)], d.places[setting{pathOf(q), ""}] = append(d.config.Queues, q), q, at
}

// inherit returns a child as it is before its own settings are read. It shares its parent's maps
// and messages, so a reader replaces those and never changes them.
func inherit(policy pb.Policy, parent *pb.Queue, path ids.Queue, isParent bool) *pb.Queue {
	q := fsm.DefaultSpec(policy, path, isParent)
	if policy == pb.Policy_POLICY_FAIR {
		q.Ordering = parent.GetOrdering()
	}
	q.SizeBasedWeight, q.MasterShare, q.MaxApps, q.MaxContainer = parent.SizeBasedWeight, parent.MasterShare, parent.MaxApps, parent.MaxContainer
	q.MinUserPercent, q.UserLimitFactor, q.UserWeights = parent.MinUserPercent, parent.UserLimitFactor, parent.UserWeights
	q.DefaultPriority, q.DefaultLifetime, q.MaxLifetime = parent.DefaultPriority, parent.DefaultLifetime, parent.MaxLifetime
	q.PreemptionDisabled, q.MinimumTimeout = parent.PreemptionDisabled, parent.MinimumTimeout
	q.FairShareTimeout, q.FairShareThreshold = parent.FairShareTimeout, parent.FairShareThreshold
	q.Labels, q.DefaultLabel = parent.Labels, parent.DefaultLabel
	return q
}

// with returns a copy of a shared map with one more entry.
func with[V any](shared map[string]V, key string, value V) map[string]V {
	return merged(shared, map[string]V{key: value})
}

func merged[V any](shared, own map[string]V) map[string]V {
	for key, value := range shared {
		if _, overridden := own[key]; !overridden {
			own[key] = value
		}
	}
	return own
}
