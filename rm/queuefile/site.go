package queuefile

import (
	"fmt"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/plyard/plyard/fsm"
	pb "github.com/plyard/plyard/rpc/plyardv1"
	"github.com/plyard/plyard/rpc/resources"
)

const (
	schedulerClass = "yarn.resourcemanager.scheduler.class"
	fairPrefix     = "yarn.scheduler.fair."
	monitorPrefix  = "yarn.resourcemanager.monitor.capacity.preemption."

	byEvents = "the scheduler is driven by events, not heartbeats, and looks at every node"
)

// sitePolicy returns the policy that yarn-site.xml names, if it does.
func (d *draft) sitePolicy() (policy pb.Policy, at place) {
	classes := map[string]pb.Policy{
		"CapacityScheduler": pb.Policy_POLICY_CAPACITY, "FairScheduler": pb.Policy_POLICY_FAIR, "FifoScheduler": pb.Policy_POLICY_FIFO,
	}
	at, _ = d.global("").read(schedulerClass, func(class string) error {
		if policy = classes[simpleName(class)]; policy == 0 {
			return fmt.Errorf("%.200q is none of CapacityScheduler, FairScheduler and FifoScheduler", class)
		}
		return nil
	})
	return policy, at
}

func simpleName(class string) string { return class[strings.LastIndexByte(class, '.')+1:] }

// readSiteAlone gives a cluster with no queue file our own defaults, under what yarn-site.xml says.
func (d *draft) readSiteAlone() {
	policy, _ := d.sitePolicy()
	if policy == 0 {
		policy = pb.Policy_POLICY_CAPACITY
	}
	if policy == pb.Policy_POLICY_CAPACITY && d.global(capacityPrefix).find("root.queues") != nil {
		d.readCapacity()
		return
	}
	d.config.Scheduling = fsm.DefaultScheduling(policy)
	root := fsm.DefaultSpec(policy, fsm.RootQueue, true)
	d.applySite(root)
	if policy == pb.Policy_POLICY_FAIR {
		d.config.Scheduling.Placement = d.defaultFairRules()
		root.OnDemand = d.fairTemplates(root, root.GetOrdering(), nil)
	}
	d.add(place{file: d.file}, root)
	d.add(place{file: d.file}, inherit(policy, root, fsm.DefaultQueue, false))
}

// applySite lays the settings of yarn-site.xml over the defaults, before any queue inherits from root.
func (d *draft) applySite(root *pb.Queue) {
	s, site := d.config.Scheduling, d.global("yarn.")
	if named, at := d.sitePolicy(); named != 0 && named != s.GetPolicy() {
		d.warn(at, "%s is ignored: %s chooses the %s policy", schedulerClass, d.file, policies.name(s.GetPolicy()))
	}
	site.read("acl.enable", javaBool(&s.EnforceAcls))
	site.readAs("max-priority", "cluster.max-application-priority", func(v string) error { s.MaxPriority = new(int32); return javaInt(s.MaxPriority)(v) })
	site.read("resourcemanager.nodemanagers.heartbeat-interval-ms", javaTime(&s.Locality.Interval, time.Millisecond))
	site.ignore("admin.acl", "admins are those with an admin's certificate")
	site.ignore("scheduler.configuration.store.class", "queues are kept in Raft")
	site.ignore("resourcemanager.reservation-system.enable", noReservationSystem, "false")
	d.readSiteSizes(root)
	d.readLabelSource()

	if s.GetPolicy() == pb.Policy_POLICY_CAPACITY {
		d.readCapacityGlobals(root)
		d.readMonitor()
	} else {
		for _, prefix := range []string{capacityPrefix, monitorPrefix, "yarn.resourcemanager.scheduler.monitor."} {
			d.global(prefix).ignoreAll("", "it is for the capacity policy")
		}
	}
	if s.GetPolicy() == pb.Policy_POLICY_FAIR {
		d.readFairSite(root)
	} else {
		site.ignoreAll("scheduler.fair.", "it is for the fair policy")
	}
}

// noteNeedless accepts the keys with which Hadoop switches on, or finds a store for, what is always here.
func (d *draft) noteNeedless() {
	const inRaft = "attributes and labels are kept in Raft"
	for prefix, why := range map[string]string{
		"yarn.node-attribute.fs-store.":               inRaft,
		"yarn.node-attirbute.fs-store.":               inRaft, // As Hadoop's manual spells it.
		"yarn.node-labels.fs-store.":                  inRaft,
		"yarn.resourcemanager.placement-constraints.": "constraints always work, under every policy",
	} {
		for _, p := range d.properties.under(prefix) {
			d.warn(p.at, "%.300q is not needed: %s", p.name, why)
			p.used = true
		}
	}
}

func (d *draft) readSiteSizes(root *pb.Queue) {
	s, fair := d.config.Scheduling, d.policy() == pb.Policy_POLICY_FAIR
	read := func(resource string, keyOf func(what string) string) {
		amount := func(what string, set func(int64)) {
			d.global("yarn.").read(keyOf(what), func(v string) error {
				n, err := hadoopAmount(resource, v)
				set(n)
				return err
			})
		}
		setIn := func(r **pb.Resources) func(int64) {
			return func(n int64) { *r = sizeOrNil(resources.FromProto(*r).Set(resource, n)) }
		}
		amount("minimum", setIn(&s.MinContainer))
		amount("maximum", func(n int64) { root.MaxContainer = with(root.MaxContainer, resource, n) })
		if fair {
			amount("increment", setIn(&s.ContainerStep))
		} else {
			d.global("yarn.").ignore(keyOf("increment"), "it is for the fair policy")
		}
	}
	read(resources.Memory, func(what string) string { return "scheduler." + what + "-allocation-mb" })
	read(resources.VCores, func(what string) string { return "scheduler." + what + "-allocation-vcores" })
	for _, name := range append(d.resourceTypes(), "memory-mb", "vcores") {
		resource, _ := hadoopResource(name) // resourceTypes has judged it.
		read(resource, func(what string) string { return "resource-types." + name + "." + what + "-allocation" })
	}
	if !fair {
		s.ContainerStep = proto.CloneOf(s.GetMinContainer())
	}
}

// resourceTypes returns the named resources that yarn-site.xml declares, as Hadoop names them.
func (d *draft) resourceTypes() (names []string) {
	d.global("yarn.").read("resource-types", func(list string) error {
		if err := checkResourceCount(len(commaList(list))); err != nil {
			return err
		}
		for _, name := range commaList(list) {
			if _, err := hadoopResource(name); err != nil {
				return err
			}
		}
		names = commaList(list)
		return nil
	})
	return names
}

func (d *draft) readMonitor() {
	p, monitor := d.config.Scheduling.Preemption, d.global(monitorPrefix)
	d.global("yarn.resourcemanager.scheduler.monitor.").read("enable", javaBool(&p.Enabled))
	d.global("yarn.resourcemanager.scheduler.monitor.").ignore("policies", "preemption is the only monitor",
		"org.apache.hadoop.yarn.server.resourcemanager.monitor.capacity.proportionalcapacitypreemptionpolicy")
	monitor.read("monitoring_interval", javaTime(&p.Interval, time.Millisecond))
	monitor.read("max_wait_before_kill", javaTime(&p.WaitBeforeKill, time.Millisecond))
	monitor.read("total_preemption_per_round", javaFloat(&p.MaxPerRound, 1))
	monitor.read("max_ignored_over_capacity", javaFloat(&p.DeadZone, largestNumber))
	monitor.read("natural_termination_factor", javaFloat(&p.TerminationFactor, 1))
	monitor.read("observe_only", javaBool(&p.ObserveOnly))
	monitor.ignoreAll("intra-queue-preemption.", noIntraQueue, "false")

	balance, wait := false, durationpb.New(5*time.Minute)
	monitor.read("preemption-to-balance-queue-after-satisfied.enabled", javaBool(&balance))
	monitor.read("preemption-to-balance-queue-after-satisfied.max-wait-before-kill", javaTime(&wait, time.Millisecond))
	if balance {
		p.BalanceWaitBeforeKill = wait
	}
}

func (d *draft) readFairSite(root *pb.Queue) {
	s, fair := d.config.Scheduling, d.global(fairPrefix)
	fair.read("sizebasedweight", javaBool(&root.SizeBasedWeight))
	fair.read("preemption", javaBool(&s.Preemption.Enabled))
	fair.read("preemption.cluster-utilization-threshold", javaFloat(&s.Preemption.UtilizationThreshold, 1))
	fair.read("waitTimeBeforeKill", javaTime(&s.Preemption.WaitBeforeKill, time.Millisecond))

	continuous := false
	fair.read("continuous-scheduling-enabled", javaBool(&continuous))
	if continuous {
		fair.read("locality-delay-node-ms", javaTime(&s.Locality.NodeWait, time.Millisecond))
		fair.read("locality-delay-rack-ms", javaTime(&s.Locality.RackWait, time.Millisecond))
		fair.ignoreAll("locality.threshold.", "with continuous scheduling, locality-delay-node-ms and -rack-ms count", "-1")
	} else {
		fair.read("locality.threshold.node", javaFraction(&s.Locality.NodeThreshold))
		fair.read("locality.threshold.rack", javaFraction(&s.Locality.RackThreshold))
		fair.ignoreAll("locality-delay-", "it needs continuous-scheduling-enabled", "-1")
	}
	fair.ignore("allocation.file", "no file is opened but those that the command names, so apply that one")
	fair.ignore("waitTimeBeforeNextStarvationCheck", "an application's claim is kept until it is served")
	fair.ignore("reservable-nodes", "the scheduler chooses how many nodes to reserve")
	fair.ignore("assignmultiple", byEvents, "true")
	for _, key := range []string{"dynamic.max.assign", "max.assign", "update-interval-ms", "continuous-scheduling-sleep-ms"} {
		fair.ignore(key, byEvents)
	}
}
