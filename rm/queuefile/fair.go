package queuefile

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/plyard/plyard/fsm"
	"github.com/plyard/plyard/rpc/ids"
	pb "github.com/plyard/plyard/rpc/plyardv1"
)

// A fairReader reads a fair-scheduler.xml.
type fairReader struct {
	*draft
	resourceTypes []string
	// The defaults that hold for every queue, whatever its parent has.
	ordering       pb.Ordering
	maximum        *pb.Share
	maxRunningApps *uint32
	masterShare    *float64
}

// elements are the children that an element may have, each with its reader.
type elements map[string]func(*element) error

// attributesOf has the elements that take any.
var attributesOf = map[string][]string{"queue": {"name", "type"}, "user": {"name"}, "rule": {"name", "create", "queue"}}

// textOf hands a parser the text of an element.
func textOf(parse func(string) error) func(*element) error {
	return func(e *element) error { return parse(e.trimmed()) }
}

func readLater(*element) error { return nil }

func (d *draft) readElements(list []*element, known elements) {
	names, seen := slices.Sorted(maps.Keys(known)), map[string]*element{}
	for _, e := range list {
		if known[e.name] == nil {
			d.warnOfElement(e, names)
			continue
		}
		if earlier := seen[e.name]; earlier != nil && earlier.trimmed() != e.trimmed() && !isQueue(e) && e.name != "user" {
			d.warn(e.at, "<%s> is also set on line %d: the last one counts", e.name, earlier.at.line)
		}
		if seen[e.name] = e; !isQueue(e) {
			d.warnOfAttributes(e, attributesOf[e.name]...)
		}
		if d.failOn(e.at, "<"+e.name+">", known[e.name](e)); d.failed() {
			return
		}
	}
}

// idle reads an element that is not acted on.
func (d *draft) idle(why string) func(*element) error {
	return func(e *element) error {
		d.warn(e.at, "<%s> is not acted on: %s", e.name, why)
		return nil
	}
}

func isQueue(e *element) bool { return e.name == "queue" || e.name == "pool" }

func (d *draft) readFair(top *element) {
	root := d.hadoopDefaults(pb.Policy_POLICY_FAIR, pb.Dialect_DIALECT_FAIR_XML)
	d.applySite(root)
	r := &fairReader{draft: d, resourceTypes: d.resourceTypes(), ordering: pb.Ordering_ORDERING_FAIR, masterShare: root.MasterShare}
	s := d.config.Scheduling
	s.Placement, s.MaxRunningAppsOf = d.defaultFairRules(), map[string]uint32{}
	d.readElements(top.children, elements{
		"queue": readLater, "pool": readLater, "user": r.readUser, "queuePlacementPolicy": d.readFairRules,
		"userMaxAppsDefault":                  textOf(javaCount(&s.MaxRunningAppsPerUser)),
		"queueMaxAppsDefault":                 textOf(javaCount(&r.maxRunningApps)),
		"queueMaxResourcesDefault":            r.inFull(textOf(r.share(&r.maximum))),
		"queueMaxAMShareDefault":              textOf(javaFraction(&r.masterShare)),
		"defaultQueueSchedulingPolicy":        textOf(r.readDefaultOrdering),
		"defaultQueueSchedulingMode":          textOf(r.readDefaultOrdering),
		"defaultMinSharePreemptionTimeout":    r.placed(root, "minimum-timeout", javaTime(&root.MinimumTimeout, time.Second)),
		"defaultFairSharePreemptionTimeout":   r.placed(root, "fair-share-timeout", javaTime(&root.FairShareTimeout, time.Second)),
		"fairSharePreemptionTimeout":          r.placed(root, "fair-share-timeout", javaTime(&root.FairShareTimeout, time.Second)),
		"defaultFairSharePreemptionThreshold": textOf(clampedFraction(&root.FairShareThreshold)),
		"reservation-agent":                   d.idle(noReservationSystem), "reservation-policy": d.idle(noReservationSystem), "reservation-planner": d.idle(noReservationSystem),
	})

	declared := r.explicitRoot(top)
	if !slices.ContainsFunc(declared.children, func(e *element) bool { return isQueue(e) && nameOf(e) == fsm.DefaultQueue.Name() }) {
		declared.children = append(declared.children, newQueueElement(top.at, fsm.DefaultQueue.Name()))
	}
	root.Ordering, root.MaxRunningApps, root.MasterShare = r.ordering, r.maxRunningApps, r.masterShare
	r.readTree(declared, root, nil)
}

func (r *fairReader) readDefaultOrdering(s string) (err error) {
	if r.ordering, err = fairOrdering(s); r.ordering == pb.Ordering_ORDERING_FIFO {
		return errors.New("fifo cannot be the default, since it is only for leaves")
	}
	return err
}

func (r *fairReader) readUser(user *element) error {
	if nameOf(user) == "" {
		return errors.New("it needs a name")
	}
	r.readElements(user.children, elements{"maxRunningApps": textOf(func(s string) error {
		n, err := parseWhole(s, 0, math.MaxInt32)
		r.config.Scheduling.MaxRunningAppsOf[nameOf(user)] = uint32(n)
		return err
	})})
	return nil
}

// explicitRoot returns root's element, which a file may leave out.
func (r *fairReader) explicitRoot(top *element) *element {
	queues := r.queuesIn(top)
	for _, e := range queues {
		if strings.EqualFold(nameOf(e), string(fsm.RootQueue)) {
			if len(queues) > 1 {
				r.fail(e.at, "queue root has a sibling: put every other queue inside it")
			}
			return e
		}
	}
	return &element{at: top.at, children: queues}
}

// queuesIn returns the queues that an element declares. One that is declared twice is joined.
func (r *fairReader) queuesIn(parent *element) (queues []*element) {
	byName := map[string]*element{}
	for _, e := range parent.children {
		switch earlier := byName[nameOf(e)]; {
		case !isQueue(e):
		case earlier != nil:
			r.warn(e.at, "queue %.80q is also declared on line %d: the two are joined", nameOf(e), earlier.at.line)
			earlier.attributes, earlier.children = append(earlier.attributes, e.attributes...), append(earlier.children, e.children...)
		default:
			queues, byName[nameOf(e)] = append(queues, e), e
		}
	}
	return queues
}

func nameOf(e *element) string {
	name, _ := e.attribute("name")
	return strings.TrimSpace(name)
}

func (r *fairReader) readTree(e *element, q, parent *pb.Queue) {
	r.warnOfAttributes(e, attributesOf["queue"]...)
	childMaximum := r.readQueue(e, q, parent)
	if q.GetParent() {
		q.OnDemand = r.fairTemplates(q, r.ordering, func(t *pb.Queue) {
			t.Maximum, t.MaxRunningApps, t.MasterShare = childMaximum, r.maxRunningApps, r.masterShare
		})
	}
	r.add(e.at, q)
	for _, child := range r.queuesIn(e) {
		if !r.mayHave(child.at, pathOf(q), nameOf(child)) {
			return
		}
		path := pathOf(q).Child(nameOf(child))
		spec := inherit(r.policy(), q, path, r.isParent(child, path))
		spec.Ordering, spec.Maximum, spec.MaxRunningApps, spec.MasterShare = orderingBelow(q, r.ordering), r.maximum, r.maxRunningApps, r.masterShare
		r.readTree(child, spec, q)
	}
}

func (r *fairReader) isParent(e *element, path ids.Queue) bool {
	kind, _ := e.attribute("type")
	parent := strings.EqualFold(strings.TrimSpace(kind), "parent") || slices.ContainsFunc(e.children, isQueue)
	if kind = strings.ToLower(strings.TrimSpace(kind)); !parent && kind != "" && kind != "leaf" {
		r.warn(e.at, "queue %s is a leaf: its type is %.80q, not parent", path, kind)
	}
	reservable := slices.ContainsFunc(e.children, func(e *element) bool { return e.name == "reservation" })
	if parent && reservable {
		r.fail(e.at, "queue %s: a parent cannot have a <reservation>", path)
	}
	return parent || reservable
}

// orderingBelow keeps drf from below fair, whose shares are of memory alone.
func orderingBelow(parent *pb.Queue, wanted pb.Ordering) pb.Ordering {
	if wanted == pb.Ordering_ORDERING_DRF && parent.GetOrdering() == pb.Ordering_ORDERING_FAIR {
		return pb.Ordering_ORDERING_FAIR
	}
	return wanted
}

func fairOrdering(s string) (pb.Ordering, error) {
	switch strings.ToLower(simpleName(s)) {
	case "fair", "fairsharepolicy":
		return pb.Ordering_ORDERING_FAIR, nil
	case "drf", "dominantresourcefairnesspolicy":
		return pb.Ordering_ORDERING_DRF, nil
	case "fifo", "fifopolicy":
		return pb.Ordering_ORDERING_FIFO, nil
	}
	return 0, fmt.Errorf("%.80q is none of fair, drf and fifo", s)
}
