package queuefile

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	"google.golang.org/protobuf/proto"

	"github.com/plyard/plyard/fsm"
	"github.com/plyard/plyard/rm/admission"
	"github.com/plyard/plyard/rpc/ids"
	"github.com/plyard/plyard/rpc/limits"
	pb "github.com/plyard/plyard/rpc/plyardv1"
	"github.com/plyard/plyard/rpc/resources"
)

// A checker judges the model, whichever file it came from.
type checker struct {
	*draft
	valid map[entry]bool
}

func (d *draft) check() {
	c, s := checker{d, map[entry]bool{}}, d.config.GetScheduling()
	if s.GetPreemption() == nil || s.GetLocality() == nil {
		d.fail(place{}, "it lacks the settings of preemption or of locality")
		return
	}
	d.failOn(d.where(nil, "placement"), "the scheduler's settings", limits.Check("the bytes of a queue's settings", proto.Size(s), limits.QueueBytes))
	state, err := fsm.New().WithQueues(d.config)
	if d.failOn(place{file: d.file}, "the queues", err); d.failed() {
		return
	}
	c.checkScheduling(s)
	children := childrenIn(d.config)
	for _, q := range d.config.GetQueues() {
		if pathOf(q) != fsm.RootQueue && !d.mayHave(d.where(q, ""), pathOf(q).Parent(), pathOf(q).Name()) {
			return
		}
		c.checkQueue(q, d.queues[pathOf(q).Parent()], pathOf(q))
	}
	if !slices.ContainsFunc(d.config.GetQueues(), func(q *pb.Queue) bool { return !q.GetParent() || q.GetOnDemand() != nil }) {
		d.fail(d.where(d.queues[fsm.RootQueue], ""), "no queue takes applications: root needs at least one leaf")
	}
	if d.policy() == pb.Policy_POLICY_CAPACITY && !d.failed() {
		d.checkShares(children)
		d.checkLabelShares()
	}
	c.checkPlacement(state)
}

// checkFields holds each value to the range that its key has in our YAML, by reading what it writes.
// So whatever a cluster runs can be exported and applied again.
func (c checker) checkFields(path ids.Queue, what string, fields, scratch []field) {
	for i, f := range fields {
		e := entry{what + f.key, f.text()}
		if c.valid[e] || c.failed() {
			continue
		}
		var document yaml.Node
		err := yaml.Unmarshal([]byte(e.text), &document)
		if err == nil {
			err = scratch[i].read(document.Content[0])
		}
		if c.valid[e] = err == nil; err != nil {
			c.faultIn(path, f.key, "%s: %s", e.key, strings.TrimPrefix(err.Error(), "line 1: "))
		}
	}
}

func (d *draft) faultIn(path ids.Queue, key, format string, args ...any) {
	if d.label != "" {
		format, args = "queue %s, for the label %s: "+format, append([]any{path, d.label}, args...)
	} else if path != "" {
		format, args = "queue %s: "+format, append([]any{path}, args...)
	}
	d.fail(d.placeOf(path, key), format, args...)
}

func (c checker) checkScheduling(s *pb.Scheduling) {
	scratch := fsm.DefaultScheduling(s.GetPolicy())
	c.checkFields("", "", append(quietly.ofScheduling(s), quietly.placementOf(s)), append(quietly.ofScheduling(scratch), quietly.placementOf(scratch)))
	for i, section := range quietly.sectionsOf(s) {
		c.checkFields("", section.key+": ", section.fields, quietly.sectionsOf(scratch)[i].fields)
	}
	if _, known := pb.Dialect_name[int32(s.GetDialect())]; !known {
		c.faultIn("", "", "its dialect is not known")
	}
	if s.GetPolicy() == pb.Policy_POLICY_FAIR && s.GetCalculator() == pb.Calculator_CALCULATOR_MEMORY {
		c.faultIn("", "calculator", "the fair policy counts every resource: write ordering: fair to compare memory alone")
	}
	least := resources.FromProto(s.GetMinContainer())
	for _, resource := range least.Kinds() {
		if most, limited := c.queues[fsm.RootQueue].GetMaxContainer()[resource]; limited && least.Of(resource) > most {
			c.faultIn("", "min-container", "the smallest container's %s (%s) is above the largest's (%s)",
				resource, formatAbsolute(resource, least.Of(resource)), formatAbsolute(resource, most))
		}
	}
}

// checkQueue judges a queue or a template. Root's parent is nil.
func (c checker) checkQueue(q, parent *pb.Queue, path ids.Queue) {
	c.checkLabelAccess(q, parent, path)
	c.checkFields(path, "", quietly.ofQueue(q), quietly.ofQueue(&pb.Queue{}))
	if allowed := orderingsOf(c.policy(), q); !slices.Contains(allowed, orderings.name(q.GetOrdering())) {
		c.faultIn(path, "ordering", "its ordering is %s, and must be one of %s", orderings.name(q.GetOrdering()), strings.Join(allowed, ", "))
	}
	for _, resource := range inOrder(q.GetMaxContainer()) {
		if most, limited := c.queues[fsm.RootQueue].GetMaxContainer()[resource]; limited && q.GetMaxContainer()[resource] > most {
			c.faultIn(path, "max-container", "its largest container's %s (%s) is above the cluster's (%s)",
				resource, formatAbsolute(resource, q.GetMaxContainer()[resource]), formatAbsolute(resource, most))
		}
	}
	for _, user := range inOrder(q.GetUserWeights()) {
		if weight := q.GetUserWeights()[user]; !q.GetParent() && c.hadoops() && weight*q.GetMinUserPercent() > 100 {
			c.faultIn(path, "user-weights", "the weight of %.80q is %s, and with a minimum-user-limit-percent of %s may be at most %s",
				user, formatNumber(weight), formatNumber(q.GetMinUserPercent()), roughly(100/q.GetMinUserPercent()))
		}
	}
	o := q.GetOnDemand()
	if o == nil {
		return
	}
	if !q.GetParent() || o.GetLeaf() == nil || o.GetLeaf().GetParent() || o.GetParent() != nil && !o.GetParent().GetParent() {
		c.faultIn(path, "", "only a parent makes queues on demand, from a leaf's template and perhaps a parent's")
		return
	}
	c.checkFields(path, "on-demand: ", []field{maxQueuesOf(o)}, []field{maxQueuesOf(&pb.OnDemand{})})
	if c.checkQueue(o.GetLeaf(), q, path.Child("*")); o.GetParent() != nil {
		c.checkQueue(o.GetParent(), q, path.Child("*"))
	}
}

func (d *draft) hadoops() bool {
	return d.config.GetScheduling().GetDialect() != pb.Dialect_DIALECT_UNSPECIFIED
}

func orderingsOf(policy pb.Policy, q *pb.Queue) []string {
	switch {
	case !q.GetParent():
		return []string{"fifo", "fair", "drf"}
	case policy == pb.Policy_POLICY_FAIR:
		return []string{"fair", "drf"}
	}
	return []string{"utilization", "priority-utilization"}
}

// checkPlacement refuses a rule that would refuse everyone for want of its queue, and warns of one
// that would pass them all on.
func (c checker) checkPlacement(state *fsm.State) {
	at := c.placeOf("", "placement")
	for _, rule := range c.config.GetScheduling().GetPlacement() {
		if c.failed() {
			return
		}
		malformed, unplaceable := admission.CheckRule(state, rule)
		what := fmt.Sprintf("the placement in %.300q", rule.GetQueue())
		if rule.GetRequired() {
			malformed = cmp.Or(malformed, unplaceable)
		} else if unplaceable != nil {
			c.warn(at, "%s never applies: %.300v", what, unplaceable)
		}
		c.failOn(at, what, malformed)
	}
}
