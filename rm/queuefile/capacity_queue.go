package queuefile

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/plyard/plyard/fsm"
	pb "github.com/plyard/plyard/rpc/plyardv1"
	"github.com/plyard/plyard/rpc/resources"
)

// readQueue reads the keys of one queue or template of a capacity-scheduler.xml.
func (s scope) readQueue(q *pb.Queue) {
	if pathOf(q) == fsm.RootQueue {
		s.ignore("capacity", "root has the whole cluster", "100", "100.0")
		s.ignore("maximum-capacity", "root has the whole cluster", "100", "100.0", "-1")
	} else {
		s.readAs("guarantee", "capacity", func(v string) (err error) { q.Guarantee, err = capacityShare(v); return err })
		s.readAs("maximum", "maximum-capacity", func(v string) (err error) { q.Maximum, err = capacityMaximum(v); return err })
	}
	s.read("state", func(v string) (err error) { q.Stopped, err = parseState(v); return err })
	s.readAs("priority", "priority", javaInt(&q.Priority))
	s.read("max-parallel-apps", javaCount(&q.MaxRunningApps))
	s.read("disable_preemption", javaBool(&q.PreemptionDisabled))
	s.readACLAs("submit", "acl_submit_applications", &q.SubmitAcl)
	s.readACLAs("administer", "acl_administer_queue", &q.AdministerAcl)
	s.readOrdering(q)
	s.readLifetimes(q)
	s.readMaxContainer(q)
	s.readUserWeights(q)
	s.readLabels(q)
	if q.GetParent() {
		for _, key := range leafKeys {
			s.ignore(key, "it counts only in a leaf, and is not inherited")
		}
	} else {
		s.readLeaf(q)
	}

	s.ignore("intra-queue-preemption.disable_preemption", noIntraQueue, "true")
	s.ignore("reservable", noReservationSystem, "false")
	s.ignore("multi-node-sorting.policy", byEvents)
}

var leafKeys = []string{
	"minimum-user-limit-percent", "user-limit-factor", "maximum-am-resource-percent", "maximum-applications",
	"default-application-priority", "acl_application_max_priority", "ordering-policy.fair.enable-size-based-weight",
}

func (s scope) readLeaf(q *pb.Queue) {
	s.readUserLimits(q)
	inherited := q.MaxApps
	s.read("maximum-applications", javaCount(&q.MaxApps))
	q.MaxApps = cmp.Or(q.MaxApps, inherited)
	s.readAs("default-priority", "default-application-priority", javaInt(&q.DefaultPriority))
	s.readAs("priority-acls", "acl_application_max_priority", func(v string) (err error) { q.PriorityAcls, err = priorityACLs(v); return err })
	s.read("ordering-policy.fair.enable-size-based-weight", javaBool(&q.SizeBasedWeight))
}

// readUserLimits reads the keys that a leaf has, and that also give the default of all leaves.
func (s scope) readUserLimits(q *pb.Queue) {
	s.read("minimum-user-limit-percent", javaFloat(&q.MinUserPercent, 100))
	s.readAs("user-limit-factor", "user-limit-factor", func(v string) error {
		factor, err := javaNumber(v, -1, largestNumber)
		if q.UserLimitFactor = &factor; factor < 0 {
			q.UserLimitFactor = nil
		}
		return err
	})
	var share float64
	if at, found := s.read("maximum-am-resource-percent", javaFloat(&share, largestNumber)); found {
		if q.MasterShare = new(min(share, 1)); share > 1 {
			s.warn(at, "maximum-am-resource-percent is a fraction, so %s lets masters hold the whole queue", formatNumber(share))
		}
	}
}

func (s scope) readACLAs(ours, key string, to **pb.Acl) {
	var text string
	if at, found := s.readRaw(key, func(v string) error { text = v; return nil }); found {
		*to, s.places[setting{s.queue, ours}] = s.readACL(at, text), at
	}
}

func (s scope) readOrdering(q *pb.Queue) {
	var named pb.Ordering
	at, found := s.read("ordering-policy", func(v string) (err error) {
		if strings.HasPrefix(v, "fifo-") { // Its variants differ only for node labels and for recovery.
			v = "fifo"
		}
		named, err = orderings.parse(v)
		return err
	})
	switch ofLeaves := named != pb.Ordering_ORDERING_UTILIZATION && named != pb.Ordering_ORDERING_PRIORITY_UTILIZATION; {
	case found && q.GetParent() && ofLeaves:
		s.warn(at, "the ordering-policy of %s is ignored: a parent takes utilization or priority-utilization, not %s", s.queue, orderings.name(named))
	case found:
		q.Ordering, s.places[setting{s.queue, "ordering"}] = named, at
	}
}

// readLifetimes takes a negative time for the parent's, and 0 for none.
func (s scope) readLifetimes(q *pb.Queue) {
	read := func(ours, key string, to **durationpb.Duration) (own *durationpb.Duration) {
		if s.readAs(ours, key, javaTime(&own, time.Second)); own != nil {
			if *to = own; own.AsDuration() == 0 {
				*to = nil
			}
		}
		return own
	}
	read("max-lifetime", "maximum-application-lifetime", &q.MaxLifetime)
	own := read("default-lifetime", "default-application-lifetime", &q.DefaultLifetime)
	if most := q.GetMaxLifetime(); most != nil && own.AsDuration() > most.AsDuration() {
		s.fail(s.places[setting{s.queue, "default-lifetime"}], "queue %s: its default lifetime of %s is above its maximum of %s", s.queue, own.AsDuration(), most.AsDuration())
	}
}

func (s scope) readMaxContainer(q *pb.Queue) {
	own := map[string]int64{}
	set := func(name, amount string) error {
		resource, err := hadoopResource(name)
		if err == nil && amount != "-1" {
			own[resource], err = hadoopAmount(resource, amount)
		}
		return err
	}
	s.readAs("max-container", "maximum-allocation-mb", func(v string) error { return set(resources.Memory, v) })
	s.readAs("max-container", "maximum-allocation-vcores", func(v string) error { return set(resources.VCores, v) })
	s.readAs("max-container", "maximum-allocation", func(v string) error { return eachPair(strings.Trim(v, "[]"), set) })
	if len(own) > 0 {
		q.MaxContainer = merged(q.MaxContainer, own)
	}
}

func (s scope) readUserWeights(q *pb.Queue) {
	own := map[string]float64{}
	for key, p := range s.properties.under(s.prefix + "user-settings.") {
		if user, ok := strings.CutSuffix(key, ".weight"); ok {
			s.places[setting{s.queue, "user-weights"}] = p.at
			s.readOnce("user-settings."+key, func(v string) (err error) { own[user], err = javaNumber(v, 0, largestNumber); return err })
		}
	}
	if len(own) > 0 {
		q.UserWeights = merged(q.UserWeights, own)
	}
}

// capacityShare reads 12.5, 2w, or [memory=10Gi,vcores=50%,gpu=1w].
func capacityShare(s string) (*pb.Share, error) {
	list, bracketed := strings.CutPrefix(s, "[")
	if !bracketed {
		if weight, ok := strings.CutSuffix(strings.ToLower(s), "w"); ok {
			n, err := javaNumber(weight, 0, largestNumber)
			return weightShare(n), err
		}
		n, err := javaNumber(strings.TrimSuffix(s, "%"), 0, 100)
		return percentShare(n), err
	}
	list, closed := strings.CutSuffix(list, "]")
	if !closed {
		return nil, fmt.Errorf("%.80q lacks its closing bracket", s)
	}
	share := &pb.Share{Resources: map[string]*pb.Amount{}}
	return share, eachPair(list, func(name, value string) error {
		resource, err := hadoopResource(name)
		if err != nil {
			return err
		}
		if strings.HasSuffix(value, "%") || strings.HasSuffix(value, "w") {
			share.Resources[resource], err = parseAmount(resource, value)
			return err
		}
		n, err := hadoopAmount(resource, value)
		share.Resources[resource] = absolute(n)
		return err
	})
}

func capacityMaximum(s string) (*pb.Share, error) {
	if n, err := javaNumber(s, -1, 100); err == nil && (n == -1 || n == 100) {
		return nil, nil
	}
	share, err := capacityShare(s)
	if kindOf(share) == weights {
		return nil, errors.New("a maximum is a percentage or an absolute amount, never a weight")
	}
	maps.DeleteFunc(share.GetResources(), func(name string, a *pb.Amount) bool { // Hadoop takes these for unset.
		return isAbsolute(a) && a.GetAbsolute() == 0 && (name == resources.Memory || name == resources.VCores)
	})
	if share.GetOthers() == nil && len(share.GetResources()) == 0 {
		return nil, err
	}
	return share, err
}

var (
	priorityEntry = regexp.MustCompile(`\[([^\]]*)\]`)
	looseSpaces   = regexp.MustCompile(`\s*([,=])\s*`)
)

// priorityACLs reads entries such as [user=ana,bo group=ops max_priority=5 default_priority=2].
func priorityACLs(s string) (list []*pb.PriorityAcl, err error) {
	if s == "*" {
		return nil, nil
	}
	if strings.Trim(priorityEntry.ReplaceAllString(s, ""), ", \t\n") != "" {
		return nil, fmt.Errorf("%.80q is not a list of entries such as [user=ana group=ops max_priority=5 default_priority=2]", s)
	}
	for _, entry := range priorityEntry.FindAllStringSubmatch(s, -1) {
		acl := &pb.PriorityAcl{Who: &pb.Acl{}}
		for _, pair := range strings.Fields(looseSpaces.ReplaceAllString(entry[1], "$1")) {
			switch key, value, _ := strings.Cut(pair, "="); {
			case (key == "user" || key == "group") && value == "*":
				acl.Who.Everyone = true
			case key == "user":
				acl.Who.Users = commaList(value)
			case key == "group":
				acl.Who.Groups = commaList(value)
			case key == "max_priority":
				err = javaInt(&acl.MaxPriority)(value)
			case key == "default_priority":
				acl.DefaultPriority = new(int32)
				err = javaInt(acl.DefaultPriority)(value)
			default:
				err = fmt.Errorf("%.40q is none of user, group, max_priority and default_priority", key)
			}
			if err != nil {
				return nil, err
			}
		}
		if acl.GetWho().GetEveryone() {
			acl.Who = &pb.Acl{Everyone: true}
		}
		list = append(list, acl)
	}
	return list, nil
}
