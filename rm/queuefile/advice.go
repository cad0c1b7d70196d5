package queuefile

import (
	"cmp"
	"slices"

	"github.com/plyard/plyard/fsm"
	pb "github.com/plyard/plyard/rpc/plyardv1"
	"github.com/plyard/plyard/rpc/resources"
)

// hadoopNames are what the Capacity and the Fair Scheduler's files call the keys that advice names.
var hadoopNames = map[string][2]string{
	"submit":             {"acl_submit_applications", "aclSubmitApps"},
	"administer":         {"acl_administer_queue", "aclAdministerApps"},
	"max-apps":           {"maximum-applications", ""},
	"enforce-acls":       {"yarn.acl.enable in the file given with --yarn-site", "yarn.acl.enable in the file given with --yarn-site"},
	"max-priority":       {"yarn.cluster.max-application-priority in the file given with --yarn-site", ""},
	"preemption":         {"", "yarn.scheduler.fair.preemption in the file given with --yarn-site"},
	"fair-share-timeout": {"", "defaultFairSharePreemptionTimeout"},
}

func (d *draft) called(key string) string {
	if d.hadoops() {
		return cmp.Or(hadoopNames[key][d.config.GetScheduling().GetDialect()-1], key)
	}
	return key
}

// advise warns where one valid setting defeats another.
func (d *draft) advise() {
	d.adviseOnACLs("submit", (*pb.Queue).GetSubmitAcl)
	d.adviseOnACLs("administer", (*pb.Queue).GetAdministerAcl)
	d.adviseOnEnforcement()
	for _, q := range d.config.GetQueues() {
		d.adviseOnApplications(q)
	}
	root := d.queues[fsm.RootQueue]
	if root.GetGuarantee() != nil || root.GetWeight() != 1 || root.GetMinimum() != nil || root.GetPriority() != 0 {
		d.warn(d.where(root, "guarantee"), "root has no sibling, so its guarantee, weight, minimum and priority are not acted on")
	}
	switch d.policy() {
	case pb.Policy_POLICY_CAPACITY:
		d.adviseOnCapacities()
	case pb.Policy_POLICY_FAIR:
		d.adviseOnFairShares()
	default:
	}
}

func closed(acl *pb.Acl) bool { return acl != nil && !acl.GetEveryone() }

func (d *draft) adviseOnACLs(key string, aclOf func(*pb.Queue) *pb.Acl) {
	for _, q := range d.config.GetQueues() {
		for above := range pathOf(q).Parent().Lineage() {
			if closed(aclOf(q)) && aclOf(d.queues[above]).GetEveryone() {
				d.warn(d.where(q, key), "the ACL %s of %s keeps nobody out: that of %s is open to everyone, and a grant on any queue above suffices. Close it there",
					d.called(key), q.GetPath(), above)
				break
			}
		}
	}
}

func (d *draft) adviseOnEnforcement() {
	for _, q := range d.config.GetQueues() {
		grants := len(q.GetAdministerAcl().GetUsers()) + len(q.GetAdministerAcl().GetGroups()) + len(q.GetPriorityAcls())
		if !d.config.GetScheduling().GetEnforceAcls() && (closed(q.GetSubmitAcl()) || grants > 0) {
			d.warn(d.where(q, "submit"), "ACLs are not enforced, so anyone may submit to any queue and only admins administer it: set %s to true", d.called("enforce-acls"))
			return
		}
	}
}

func (d *draft) adviseOnApplications(q *pb.Queue) {
	if q.GetParent() {
		return
	}
	highest := q.GetDefaultPriority()
	for _, acl := range q.GetPriorityAcls() {
		highest = max(highest, acl.GetMaxPriority())
	}
	switch most := d.config.GetScheduling().MaxPriority; {
	case most != nil && highest > *most:
		d.warn(d.where(q, "default-priority"), "queue %s has a priority of %d, but priorities are capped to %d: raise %s", q.GetPath(), highest, *most, d.called("max-priority"))
	case len(q.GetPriorityAcls()) > 0 && q.GetOrdering() != pb.Ordering_ORDERING_FIFO:
		d.warn(d.where(q, "priority-acls"), "queue %s has ACLs for priorities, which count only under the ordering fifo", q.GetPath())
	}
	if most := q.GetMaxLifetime(); most != nil && q.GetDefaultLifetime().AsDuration() > most.AsDuration() {
		d.warn(d.where(q, "max-lifetime"), "queue %s: its default lifetime of %s is cut to its maximum of %s", q.GetPath(), formatTime(q.GetDefaultLifetime()), formatTime(most))
	}
}

func (d *draft) adviseOnCapacities() {
	children := childrenIn(d.config)
	extents := d.extents(children)
	for _, q := range d.config.GetQueues() {
		path, e := pathOf(q), extents[pathOf(q)]
		if q.GetParent() {
			d.adviseOnChildren(q, children[path], e)
			continue
		}
		shared := d.config.GetScheduling().MaxApps
		switch byGuarantee := e.known && q.MaxApps == nil && shared != nil && !hasLabelGuarantee(q); {
		case byGuarantee && e.guarantee == 0:
			d.warn(d.where(q, "guarantee"), "queue %s takes no applications, since it is guaranteed nothing: set its %s", path, d.called("max-apps"))
		case byGuarantee && float64(*shared)*e.guarantee/100 < 1-1e-6:
			d.warn(d.where(q, "guarantee"), "queue %s takes no applications, since its %.3g%% of the cluster's %d is less than one: set its %s",
				path, e.guarantee, *shared, d.called("max-apps"))
		case q.UserLimitFactor != nil:
			d.adviseOnUserLimit(q, e)
		}
	}
}

func (d *draft) adviseOnChildren(parent *pb.Queue, children []*pb.Queue, e extent) {
	switch sum := totalOf(children, resources.Memory); {
	case sum.weight > 0 && sum.percent >= 100-percentTolerance:
		d.warn(d.where(parent, ""), "queue %s: its children's percentages take all of it, so those with a weight or no guarantee are guaranteed nothing", parent.GetPath())
	case sum.weight == 0 && sum.absolute == 0 && sum.percent < 100-percentTolerance && e.guarantee > 0 && len(children) > 0 && parent.GetOnDemand() == nil:
		d.warn(d.where(parent, ""), "queue %s: its children's guarantees add up to %s%%, and the rest is guaranteed to nobody", parent.GetPath(), roughly(sum.percent))
	}
	for _, q := range children {
		if q.GetPriority() != 0 && parent.GetOrdering() != pb.Ordering_ORDERING_PRIORITY_UTILIZATION {
			d.warn(d.where(q, "priority"), "the priority of %s counts only if %s has the ordering priority-utilization", q.GetPath(), parent.GetPath())
		}
	}
}

func (d *draft) adviseOnUserLimit(q *pb.Queue, e extent) {
	const format = "queue %s: its user-limit-factor of %s holds one user to %s, though its maximum is %s"
	at, factor := d.where(q, "user-limit-factor"), q.GetUserLimitFactor()
	own, most := amountIn(q.GetGuarantee(), resources.Memory), amountIn(q.GetMaximum(), resources.Memory)
	switch limit := factor * float64(own.GetAbsolute()); {
	case e.known && !isAbsolute(most) && factor*e.guarantee < e.maximum-percentTolerance:
		d.warn(at, format, q.GetPath(), formatNumber(factor), roughly(factor*e.guarantee)+"% of the cluster", roughly(e.maximum)+"%")
	case isAbsolute(own) && isAbsolute(most) && limit < float64(most.GetAbsolute()):
		d.warn(at, format, q.GetPath(), formatNumber(factor), resources.FormatMiB(int64(limit)), resources.FormatMiB(most.GetAbsolute()))
	}
}

func (d *draft) adviseOnFairShares() {
	for _, q := range d.config.GetQueues() {
		least := resources.FromProto(q.GetMinimum())
		for _, resource := range least.Kinds() {
			if most := amountIn(q.GetMaximum(), resource); isAbsolute(most) && least.Of(resource) > most.GetAbsolute() {
				d.warn(d.where(q, "minimum"), "queue %s: its minimum of %s (%s) is above its maximum (%s), which wins",
					q.GetPath(), resource, formatAbsolute(resource, least.Of(resource)), formatAmount(resource, most))
			}
		}
	}
	waits := slices.IndexFunc(d.config.GetQueues(), func(q *pb.Queue) bool { return q.GetMinimumTimeout() != nil || q.GetFairShareTimeout() != nil })
	switch on := d.config.GetScheduling().GetPreemption().GetEnabled(); {
	case on && waits < 0:
		d.warn(place{file: d.file}, "preemption is on, but no queue has a timeout, so none ever preempts: set %s", d.called("fair-share-timeout"))
	case !on && waits >= 0:
		path := pathOf(d.config.GetQueues()[waits])
		at := cmp.Or(d.places[setting{path, "minimum-timeout"}], d.placeOf(path, "fair-share-timeout"))
		d.warn(at, "queue %s has a preemption timeout, but preemption is off: set %s to true", path, d.called("preemption"))
	}
}
