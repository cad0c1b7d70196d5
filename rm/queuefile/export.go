package queuefile

import (
	"strings"

	"github.com/plyard/plyard/fsm"
	"github.com/plyard/plyard/rpc/ids"
	pb "github.com/plyard/plyard/rpc/plyardv1"
)

// Export writes a valid configuration as our YAML. It leaves out what reading it would fill in.
func Export(config *pb.QueueConfig) string {
	s := config.GetScheduling()
	policy, defaults := s.GetPolicy(), fsm.DefaultScheduling(s.GetPolicy())
	defaults.Policy = 0 // It is always written.
	lines := differences(quietly.ofScheduling(defaults), quietly.ofScheduling(s))
	for i, section := range quietly.sectionsOf(s) {
		if inner := differences(quietly.sectionsOf(defaults)[i].fields, section.fields); len(inner) > 0 {
			lines = append(lines, block(section.key, inner)...)
		}
	}
	var rules []string
	for _, rule := range s.GetPlacement() {
		rules = append(rules, "- "+inline(rule, quietly.ofRule))
	}
	if len(rules) > 0 {
		lines = append(lines, block("placement", rules)...)
	}
	w := writer{policy, childrenIn(config)}
	lines = append(lines, w.tree(config.GetQueues()[0], fsm.DefaultSpec(policy, fsm.RootQueue, true))...)
	return strings.Join(lines, "\n") + "\n"
}

// MeansOtherwise returns the first queue of a Hadoop file whose guarantee would not come to the same if
// the export were applied, or "". Under the memory calculator only memory counts, in both.
func MeansOtherwise(config *pb.QueueConfig) ids.Queue {
	if s := config.GetScheduling(); s.GetDialect() != pb.Dialect_DIALECT_CAPACITY_XML || s.GetCalculator() == pb.Calculator_CALCULATOR_MEMORY {
		return ""
	}
	for _, q := range config.GetQueues() {
		if len(q.GetGuarantee().GetResources()) > 0 {
			return pathOf(q)
		}
	}
	return ""
}

func childrenIn(config *pb.QueueConfig) map[ids.Queue][]*pb.Queue {
	children := map[ids.Queue][]*pb.Queue{}
	for _, q := range config.GetQueues() {
		children[pathOf(q).Parent()] = append(children[pathOf(q).Parent()], q)
	}
	return children
}

func block(key string, inner []string) []string {
	if len(inner) == 0 {
		return []string{key + ": {}"}
	}
	lines := []string{key + ":"}
	for _, line := range inner {
		lines = append(lines, "  "+line)
	}
	return lines
}

type writer struct {
	policy   pb.Policy
	children map[ids.Queue][]*pb.Queue
}

func (w writer) tree(q, base *pb.Queue) []string {
	lines := w.queue(q, base)
	var children []string
	for _, child := range w.children[pathOf(q)] {
		children = append(children, block(quote(pathOf(child).Name()), w.tree(child, w.inherited(q, child)))...)
	}
	if q.GetParent() {
		lines = append(lines, block("queues", children)...)
	}
	return lines
}

func (w writer) inherited(parent, child *pb.Queue) *pb.Queue {
	return inherit(w.policy, parent, pathOf(child), child.GetParent())
}

// ownSettings returns a "key: value" for what a queue has that it would not have had as base.
func ownSettings(base, q *pb.Queue) []string {
	if base.GetGuarantee() != nil {
		base.Guarantee = weightShare(q.GetWeight())
	}
	return differences(quietly.ofQueue(base), quietly.ofQueue(q))
}

func (w writer) queue(q, base *pb.Queue) []string {
	lines := ownSettings(base, q)
	if o := q.GetOnDemand(); o != nil {
		inner := differences([]field{maxQueuesOf(&pb.OnDemand{})}, []field{maxQueuesOf(o)})
		inner = append(inner, block("leaf", w.queue(o.GetLeaf(), w.inherited(q, o.GetLeaf())))...)
		if o.GetParent() != nil {
			inner = append(inner, block("parent", w.queue(o.GetParent(), w.inherited(q, o.GetParent())))...)
		}
		lines = append(lines, block("on-demand", inner)...)
	}
	return lines
}
