package queuefile

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/plyard/plyard/fsm"
	"github.com/plyard/plyard/rpc/ids"
	"github.com/plyard/plyard/rpc/limits"
	pb "github.com/plyard/plyard/rpc/plyardv1"
)

const (
	capacityPrefix = "yarn.scheduler.capacity."

	noIntraQueue        = "containers are preempted only for other queues"
	noReservationSystem = "there is no ReservationSystem"
)

// A capacityReader reads the queues of a capacity-scheduler.xml.
type capacityReader struct {
	*draft
	legacy         bool    // siblings' capacities are all of one kind
	maxRunningApps *uint32 // of a queue that names none
}

func (d *draft) readCapacity() {
	root := d.hadoopDefaults(pb.Policy_POLICY_CAPACITY, pb.Dialect_DIALECT_CAPACITY_XML)
	root.MasterShare, root.UserLimitFactor = new(0.1), new(1.0)
	d.config.Scheduling.Calculator, d.config.Scheduling.MaxApps = pb.Calculator_CALCULATOR_MEMORY, new(uint32(10_000))
	d.applySite(root)

	r, global := capacityReader{draft: d, legacy: true}, d.global(capacityPrefix)
	global.read("legacy-queue-mode.enabled", javaBool(&r.legacy))
	global.read("max-parallel-apps", javaCount(&r.maxRunningApps))
	names, at := r.childrenOf(fsm.RootQueue)
	if len(names) == 0 && !r.makesQueues(fsm.RootQueue) {
		d.fail(place{file: d.file}, "root needs at least one queue: list them in %sroot.queues", capacityPrefix)
	}
	r.readTree(at, root, names)
	d.readMappings()
}

// readCapacityGlobals reads the keys that need no queue, and so also count in a yarn-site.xml.
func (d *draft) readCapacityGlobals(root *pb.Queue) {
	s, global := d.config.Scheduling, d.global(capacityPrefix)
	global.read("resource-calculator", func(class string) error {
		calculators := map[string]pb.Calculator{
			"DefaultResourceCalculator": pb.Calculator_CALCULATOR_MEMORY, "DominantResourceCalculator": pb.Calculator_CALCULATOR_DOMINANT,
		}
		if s.Calculator = calculators[simpleName(class)]; s.GetCalculator() == 0 {
			return fmt.Errorf("%.200q is neither DefaultResourceCalculator nor DominantResourceCalculator", class)
		}
		return nil
	})
	global.read("maximum-applications", javaCount(&s.MaxApps))
	if global.read("global-queue-max-application", javaCount(&root.MaxApps)); root.GetMaxApps() == 0 {
		root.MaxApps = nil
	}
	global.readUserLimits(root)
	global.read("user.max-parallel-apps", javaCount(&s.MaxRunningAppsPerUser))
	s.MaxRunningAppsOf = map[string]uint32{}
	for key := range d.properties.under(capacityPrefix + "user.") {
		if user, ok := strings.CutSuffix(key, ".max-parallel-apps"); ok {
			global.readOnce("user."+key, func(v string) error {
				n, err := parseWhole(v, 0, math.MaxInt32)
				s.MaxRunningAppsOf[user] = uint32(n)
				return err
			})
		}
	}
	global.read("node-locality-delay", javaCount(&s.Locality.NodeDelay))
	global.read("rack-locality-additional-delay", javaCount(&s.Locality.RackDelay))
	global.read("rack-locality-full-reset", javaBool(&s.Locality.RackResets))

	for _, key := range []string{"maximum-container-assignments", "maximum-offswitch-assignments"} {
		global.ignore("per-node-heartbeat."+key, byEvents, "-1")
	}
	for _, prefix := range []string{"per-node-heartbeat.multiple-assignments-enabled", "schedule-asynchronously.", "multi-node-"} {
		global.ignoreAll(prefix, byEvents, "true")
	}
	global.ignore("reservations-continue-look-all-nodes", "room elsewhere always ends a reservation", "true")
	global.ignore("application.fail-fast", "a queue that is removed drains, so recovery never fails for it", "false")
	global.ignoreAll("workflow-priority-mappings", "applications have no workflow tags", "false")
	global.ignoreAll("mapping-rule-", "mapping rules in JSON are not read, so write them as queue-mappings", "legacy")
}

func (r capacityReader) scopeOf(path ids.Queue) scope {
	return scope{r.draft, capacityPrefix + string(path) + ".", path}
}

func (r capacityReader) childrenOf(path ids.Queue) (names []string, at place) {
	at, _ = r.scopeOf(path).read("queues", func(list string) error {
		for name := range strings.SplitSeq(list, ",") {
			if name = strings.TrimSpace(name); name != "" {
				names = append(names, name)
			}
		}
		return limits.Check("queues", len(names), limits.Queues)
	})
	slices.Sort(names)
	return slices.Compact(names), at
}

func (r capacityReader) readTree(at place, q *pb.Queue, names []string) {
	s := r.scopeOf(pathOf(q))
	q.MaxRunningApps = r.maxRunningApps
	s.readQueue(q)
	r.readTemplates(q)
	r.add(at, q)
	listed, _ := s.read("queues", func(string) error { return nil })
	var children []*pb.Queue
	for _, name := range names {
		if !r.mayHave(listed, pathOf(q), name) {
			return
		}
		path := pathOf(q).Child(name)
		below, _ := r.childrenOf(path)
		child := inherit(r.policy(), q, path, len(below) > 0 || r.makesQueues(path))
		child.Guarantee = percentShare(0)
		r.readTree(listed, child, below)
		children = append(children, child)
	}
	if r.legacy && len(children) > 0 {
		r.checkKinds(listed, q, children)
	}
	r.settleLabels(listed, q, children)
}

// A capacityKind is one of the ways to write a capacity, which Hadoop lets mix only if it is told to.
type capacityKind string

const (
	percentages capacityKind = "percentages"
	weights     capacityKind = "weights"
	amounts     capacityKind = "absolute amounts"
)

func kindOf(share *pb.Share) capacityKind {
	switch share.GetOthers().GetKind().(type) {
	case *pb.Amount_Percent:
		return percentages
	case *pb.Amount_Weight:
		return weights
	}
	return amounts
}

func (r capacityReader) checkKinds(listed place, parent *pb.Queue, children []*pb.Queue) {
	const advice = "write them alike, or set " + capacityPrefix + "legacy-queue-mode.enabled to false"
	var kinds []capacityKind
	sum, isRoot := 0.0, pathOf(parent) == fsm.RootQueue
	for _, child := range children {
		kind, percent := kindOf(child.GetGuarantee()), child.GetGuarantee().GetOthers().GetPercent()
		if sum += percent; (kind != percentages || percent > 0) && !slices.Contains(kinds, kind) {
			kinds = append(kinds, kind)
		}
	}
	parentKind := kindOf(parent.GetGuarantee())
	unfunded := !isRoot && parentKind == percentages && parent.GetGuarantee().GetOthers().GetPercent() == 0
	switch {
	case len(kinds) > 1 && (!isRoot || slices.Contains(kinds, weights)):
		r.fail(listed, "queue %s: its children's capacities mix %s and %s: %s", parent.GetPath(), kinds[0], kinds[1], advice)
	case len(kinds) == 1 && !isRoot && (kinds[0] == amounts) != (parentKind == amounts):
		r.fail(listed, "queue %s: its capacity and its children's mix %s and %s: %s", parent.GetPath(), parentKind, kinds[0], advice)
	case r.enabled(pathOf(parent), createV2) && len(kinds) > 0 && kinds[0] != weights:
		r.fail(listed, "queue %s: it makes queues by weight, and its children's capacities are %s: %s", parent.GetPath(), kinds[0], advice)
	case len(kinds) > 0 && !slices.Contains(kinds, percentages), len(kinds) == 0 && !isRoot && parentKind == amounts:
	case unfunded && sum > 0:
		r.fail(listed, "queue %s: its capacity is 0, so its children's must add up to 0, not %s", parent.GetPath(), roughly(sum))
	case !unfunded && math.Abs(sum-100) > percentTolerance:
		r.fail(listed, "queue %s: its children's capacities add up to %s, not 100", parent.GetPath(), roughly(sum))
	}
}
