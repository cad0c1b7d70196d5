package queuefile

import (
	"errors"
	"slices"
	"strconv"

	"github.com/plyard/plyard/rm/yamlfile"
	pb "github.com/plyard/plyard/rpc/plyardv1"
)

// A layout binds the keys of our YAML to the fields of a model. It is the one list of settings by
// which files are read and written, configurations are compared, and ranges are checked.
type layout struct {
	warn yamlfile.Lenient
}

// quietly is the layout for all but reading a file.
var quietly = layout{func(int, func() string) {}}

// A value reads one field from YAML, and writes it as one line of YAML.
type value struct {
	read yamlfile.Reader
	text func() string
}

type field struct {
	key string
	value
	policies []pb.Policy // that act on it; nil for all
}

func (f field) countsUnder(policy pb.Policy) bool {
	return f.policies == nil || slices.Contains(f.policies, policy)
}

var (
	capacityOnly = []pb.Policy{pb.Policy_POLICY_CAPACITY}
	fairOnly     = []pb.Policy{pb.Policy_POLICY_FAIR}
	notFIFO      = slices.Concat(capacityOnly, fairOnly)
)

func (l layout) ofQueue(q *pb.Queue) []field {
	maxContainer := l.amounts(q.GetMaxContainer, func(amounts map[string]int64) { q.MaxContainer = amounts })
	asOpposite := notation[bool]{
		func(s string) (bool, error) { b, err := parseBool(s); return !b, err }, func(b bool) string { return strconv.FormatBool(!b) },
	}
	return []field{
		{"state", bind(&q.Stopped, asState), nil},
		{"weight", bind(&q.Weight, asNumber), notFIFO},
		{"guarantee", l.share(&q.Guarantee, refuseInGuarantee), capacityOnly},
		{"minimum", l.size(&q.Minimum), fairOnly},
		{"maximum", l.share(&q.Maximum, refuseInMaximum), notFIFO},
		{"ordering", bind(&q.Ordering, orderings.notation()), notFIFO},
		{"size-based-weight", bind(&q.SizeBasedWeight, asBool), notFIFO},
		{"priority", bind(&q.Priority, asPriority), capacityOnly},
		{"min-user-share", bind(&q.MinUserPercent, asPercent), capacityOnly},
		{"user-limit-factor", bind(&q.UserLimitFactor, optional(asNumber)), capacityOnly},
		{"user-weights", byUser(l, &q.UserWeights, asNumber), capacityOnly},
		{"master-share", bind(&q.MasterShare, optional(asFraction)), nil},
		{"max-apps", bind(&q.MaxApps, optional(asCount)), nil},
		{"max-running-apps", bind(&q.MaxRunningApps, optional(asCount)), notFIFO},
		{"max-container", maxContainer, nil},
		{"labels", l.labels(&q.Labels), nil},
		{"default-label", bind(&q.DefaultLabel, asLabel), nil},
		{"label-shares", l.labelShares(&q.LabelShares), notFIFO},
		{"submit", l.acl(&q.SubmitAcl), nil},
		{"administer", l.acl(&q.AdministerAcl), nil},
		{"default-priority", bind(&q.DefaultPriority, asPriority), nil},
		{"priority-acls", listOf(l, &q.PriorityAcls, l.ofPriorityACL), nil},
		{"default-lifetime", bind(&q.DefaultLifetime, orNone(positive(asTime))), nil},
		{"max-lifetime", bind(&q.MaxLifetime, orNone(positive(asTime))), nil},
		{"preemptable", bind(&q.PreemptionDisabled, asOpposite), notFIFO},
		{"minimum-timeout", bind(&q.MinimumTimeout, orNone(asTime)), fairOnly},
		{"fair-share-timeout", bind(&q.FairShareTimeout, orNone(asTime)), fairOnly},
		{"fair-share-threshold", bind(&q.FairShareThreshold, asFraction), fairOnly},
	}
}

func refuseInGuarantee(a *pb.Amount) error {
	if is[*pb.Amount_PercentOfCluster](a) {
		return errors.New("a guarantee is a part of its parent's, not of the cluster")
	}
	return nil
}

func refuseInMaximum(a *pb.Amount) error {
	if isWeight(a) {
		return errors.New("a maximum is a percentage or an absolute amount, never a weight")
	}
	return nil
}

func (l layout) ofScheduling(s *pb.Scheduling) []field {
	return []field{
		{"policy", bind(&s.Policy, policies.notation()), nil},
		{"calculator", bind(&s.Calculator, calculators.notation()), nil},
		{"min-container", l.size(&s.MinContainer), nil},
		{"container-step", l.size(&s.ContainerStep), nil},
		{"enforce-acls", bind(&s.EnforceAcls, asBool), nil},
		{"max-priority", bind(&s.MaxPriority, optional(asPriority)), nil},
		{"masters-pass", bind(&s.MastersPass, asBool), nil},
		{"deadlock-timeout", bind(&s.DeadlockTimeout, orNone(positive(asTime))), nil},
		{"labels-from", bind(&s.LabelsFromNodes, asLabelSource), nil},
		{"shared-max-apps", bind(&s.MaxApps, optional(asCount)), capacityOnly},
		{"max-running-apps-per-user", bind(&s.MaxRunningAppsPerUser, optional(asCount)), notFIFO},
		{"max-running-apps-of", byUser(l, &s.MaxRunningAppsOf, asCount), notFIFO},
	}
}

// A section is a key whose value has keys of its own.
type section struct {
	key    string
	fields []field
}

func (l layout) sectionsOf(s *pb.Scheduling) []section {
	p, near := s.GetPreemption(), s.GetLocality()
	return []section{
		{"preemption", []field{
			{"enabled", bind(&p.Enabled, asBool), notFIFO},
			{"wait-before-kill", bind(&p.WaitBeforeKill, asTime), notFIFO},
			{"interval", bind(&p.Interval, positive(asTime)), capacityOnly},
			{"observe-only", bind(&p.ObserveOnly, asBool), capacityOnly},
			{"max-per-round", bind(&p.MaxPerRound, asFraction), capacityOnly},
			{"dead-zone", bind(&p.DeadZone, fractionUpTo(largestNumber)), capacityOnly},
			{"termination-factor", bind(&p.TerminationFactor, asFraction), capacityOnly},
			{"balance-wait-before-kill", bind(&p.BalanceWaitBeforeKill, orNone(asTime)), capacityOnly},
			{"utilization-threshold", bind(&p.UtilizationThreshold, asFraction), fairOnly},
		}},
		{"locality", []field{
			{"interval", bind(&near.Interval, positive(asTime)), notFIFO},
			{"node-delay", bind(&near.NodeDelay, optional(asCount)), capacityOnly},
			{"rack-delay", bind(&near.RackDelay, optional(asCount)), capacityOnly},
			{"rack-resets", bind(&near.RackResets, asBool), capacityOnly},
			{"node-threshold", bind(&near.NodeThreshold, optional(asFraction)), fairOnly},
			{"rack-threshold", bind(&near.RackThreshold, optional(asFraction)), fairOnly},
			{"node-wait", bind(&near.NodeWait, orNone(asTime)), fairOnly},
			{"rack-wait", bind(&near.RackWait, orNone(asTime)), fairOnly},
		}},
	}
}

func (l layout) placementOf(s *pb.Scheduling) field {
	return field{"placement", listOf(l, &s.Placement, l.ofRule), nil}
}

func (layout) ofRule(r *pb.PlacementRule) []field {
	return []field{
		{"user", bind(&r.User, asName), nil},
		{"group", bind(&r.Group, asName), nil},
		{"queue", bind(&r.Queue, notation[string]{func(s string) (string, error) { return s, nil }, quote}), nil},
		{"override", bind(&r.Override, asBool), nil},
		{"create", bind(&r.Create, asBool), nil},
		{"create-parent", bind(&r.CreateParent, asBool), nil},
		{"required", bind(&r.Required, asBool), nil},
	}
}

func (l layout) ofPriorityACL(a *pb.PriorityAcl) []field {
	return []field{
		{"who", l.acl(&a.Who), nil},
		{"max", bind(&a.MaxPriority, asPriority), nil},
		{"default", bind(&a.DefaultPriority, optional(asPriority)), nil},
	}
}

func maxQueuesOf(o *pb.OnDemand) field {
	return field{"max-queues", bind(&o.MaxQueues, optional(asCount)), nil}
}
