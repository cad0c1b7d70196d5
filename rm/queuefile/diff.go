package queuefile

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	pb "github.com/plyard/plyard/rpc/plyardv1"
)

// A Change is one difference between two configurations, in the words of our YAML.
type Change struct {
	Kind ChangeKind `json:"kind"`
	// Queue is empty for a setting of the scheduler's.
	Queue string `json:"queue,omitempty"`
	// Setting is empty if a queue comes or goes. To then has what a new one does not inherit.
	Setting string `json:"setting,omitempty"`
	From    string `json:"from,omitempty"`
	To      string `json:"to,omitempty"`
}

// A ChangeKind says what happens to a queue.
type ChangeKind string

// The kinds of change.
const (
	Added   ChangeKind = "ADDED"
	Removed ChangeKind = "REMOVED"
	Changed ChangeKind = "CHANGED"
)

// Diff returns what applying one valid configuration over another changes.
func Diff(old, next *pb.QueueConfig) []Change {
	changes := compare("", flatScheduling(old.GetScheduling()), flatScheduling(next.GetScheduling()))
	before, after := byPath(old), byPath(next)
	for _, q := range next.GetQueues() {
		if was := before[q.GetPath()]; was != nil {
			changes = append(changes, compare(q.GetPath(), flatQueue("", was), flatQueue("", q))...)
			continue
		}
		base := inherit(next.GetScheduling().GetPolicy(), after[string(pathOf(q).Parent())], pathOf(q), q.GetParent())
		own := ownSettings(base, q)
		if q.GetOnDemand() != nil {
			own = append(own, "on-demand: true")
		}
		changes = append(changes, Change{Kind: Added, Queue: q.GetPath(), To: strings.Join(own, ", ")})
	}
	for _, q := range old.GetQueues() {
		if after[q.GetPath()] == nil {
			changes = append(changes, Change{Kind: Removed, Queue: q.GetPath()})
		}
	}
	slices.SortStableFunc(changes, func(a, b Change) int { return strings.Compare(a.Queue, b.Queue) })
	return changes
}

func byPath(config *pb.QueueConfig) map[string]*pb.Queue {
	queues := map[string]*pb.Queue{}
	for _, q := range config.GetQueues() {
		queues[q.GetPath()] = q
	}
	return queues
}

type entry struct{ key, text string }

func flat(prefix string, fields []field) (entries []entry) {
	for _, f := range fields {
		entries = append(entries, entry{prefix + f.key, f.text()})
	}
	return entries
}

func flatScheduling(s *pb.Scheduling) []entry {
	entries := flat("", quietly.ofScheduling(s))
	for _, section := range quietly.sectionsOf(s) {
		entries = append(entries, flat(section.key+".", section.fields)...)
	}
	for i, rule := range s.GetPlacement() {
		entries = append(entries, entry{fmt.Sprint("placement.", i+1), inline(rule, quietly.ofRule)})
	}
	return entries
}

func flatQueue(prefix string, q *pb.Queue) []entry {
	kind := "leaf"
	if q.GetParent() {
		kind = "parent"
	}
	entries := append([]entry{{prefix + "kind", kind}}, flat(prefix, quietly.ofQueue(q))...)
	if o := q.GetOnDemand(); o != nil {
		entries = append(entries, entry{prefix + "on-demand", "true"})
		entries = append(entries, flat(prefix+"on-demand.", []field{maxQueuesOf(o)})...)
		entries = append(entries, flatQueue(prefix+"on-demand.leaf.", o.GetLeaf())[1:]...)
		if o.GetParent() != nil {
			entries = append(entries, entry{prefix + "on-demand.parent", "true"})
			entries = append(entries, flatQueue(prefix+"on-demand.parent.", o.GetParent())[1:]...)
		}
	}
	return entries
}

// compare tells of a section that comes or goes in one line, not in one for each key in it.
func compare(queue string, old, next []entry) (changes []Change) {
	before, after := map[string]string{}, map[string]string{}
	for _, e := range old {
		before[e.key] = e.text
	}
	whole := "none"
	note := func(key, from, to string) {
		if from != to && !strings.HasPrefix(key, whole+".") {
			if from == "" || to == "" {
				whole = key
			}
			changes = append(changes, Change{Changed, queue, key, cmp.Or(from, "none"), cmp.Or(to, "none")})
		}
	}
	for _, e := range next {
		after[e.key] = e.text
		note(e.key, before[e.key], e.text)
	}
	for _, e := range old {
		if after[e.key] == "" {
			note(e.key, e.text, "")
		}
	}
	return changes
}
