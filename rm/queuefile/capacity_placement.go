package queuefile

import (
	"fmt"
	"strings"

	"github.com/plyard/plyard/rpc/ids"
	pb "github.com/plyard/plyard/rpc/plyardv1"
)

// The Capacity Scheduler's two ways to make queues on demand.
const (
	createV1 = "auto-create-child-queue."
	createV2 = "auto-queue-creation-v2."
)

func (r capacityReader) enabled(path ids.Queue, way string) (on bool) {
	r.scopeOf(path).read(way+"enabled", javaBool(&on))
	return on
}

func (r capacityReader) makesQueues(path ids.Queue) bool {
	v1, v2 := r.enabled(path, createV1), r.enabled(path, createV2)
	return v1 || v2
}

func (r capacityReader) readTemplates(q *pb.Queue) {
	path, s := pathOf(q), r.scopeOf(pathOf(q))
	// template reads the keys under each prefix in turn.
	template := func(t *pb.Queue, prefixes ...string) *pb.Queue {
		t.MaxRunningApps = r.maxRunningApps
		for _, prefix := range prefixes {
			scope{r.draft, s.prefix + prefix, path.Child("*")}.readQueue(t)
		}
		return t
	}
	weightedLeaf := func(parent *pb.Queue, prefix string) *pb.Queue {
		leaf := inherit(r.policy(), parent, "", false)
		leaf.UserLimitFactor, leaf.MasterShare = nil, new(1.0)
		return template(leaf, prefix+"template.", prefix+"leaf-template.")
	}
	switch {
	case r.enabled(path, createV2):
		// The keys for both kinds may be a leaf's, which the parent's reader must not then call idle.
		leaf := weightedLeaf(q, createV2)
		between := template(inherit(r.policy(), q, "", true), createV2+"template.", createV2+"parent-template.")
		between.OnDemand = &pb.OnDemand{Leaf: weightedLeaf(between, "*."+createV2), MaxQueues: new(uint32(1000))}
		q.OnDemand = &pb.OnDemand{Leaf: leaf, Parent: between, MaxQueues: new(uint32(1000))}
		s.read(createV2+"max-queues", javaCount(&q.OnDemand.MaxQueues))
	case r.enabled(path, createV1):
		leaf := inherit(r.policy(), q, "", false)
		leaf.Guarantee = percentShare(0)
		q.OnDemand = &pb.OnDemand{Leaf: template(leaf, "leaf-queue-template."), MaxQueues: new(uint32(1000))}
		s.read(createV1+"max-queues", javaCount(&q.OnDemand.MaxQueues))
	}
	for _, prefix := range []string{createV1, createV2, "leaf-queue-template."} {
		if q.GetOnDemand() == nil {
			s.ignoreAll(prefix, "the queue makes none on demand")
		}
	}
}

func (d *draft) readMappings() {
	override, global := false, d.global(capacityPrefix)
	global.read("queue-mappings-override.enable", javaBool(&override))
	global.readAs("placement", "queue-mappings", func(list string) error {
		for mapping := range strings.SplitSeq(list, ",") {
			if strings.TrimSpace(mapping) == "" {
				continue
			}
			rule, err := mappingRule(mapping)
			if err != nil {
				return err
			}
			rule.Override = override
			d.config.Scheduling.Placement = append(d.config.Scheduling.Placement, rule)
		}
		return nil
	})
}

func mappingRule(mapping string) (*pb.PlacementRule, error) {
	parts := strings.Split(mapping, ":")
	for i := range parts {
		parts[i] = strings.TrimSpace(parts[i])
	}
	if len(parts) != 3 || parts[0] != "u" && parts[0] != "g" || parts[1] == "" || parts[2] == "" {
		return nil, fmt.Errorf("%.80q is not a mapping: write u:USER:QUEUE or g:GROUP:QUEUE", strings.TrimSpace(mapping))
	}
	// Hadoop passes over a group that has no queue, and refuses a user who has none.
	rule := &pb.PlacementRule{Queue: parts[2], Create: true, CreateParent: true, Required: !strings.Contains(parts[2], "_group")}
	switch {
	case parts[0] == "g":
		rule.Group = parts[1]
	case parts[1] != pb.PlaceByUser:
		rule.User = parts[1]
	}
	return rule, nil
}
