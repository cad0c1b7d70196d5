package queuefile

import (
	"encoding/xml"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	pb "github.com/plyard/plyard/rpc/plyardv1"
	"github.com/plyard/plyard/rpc/resources"
)

func newQueueElement(at place, name string) *element {
	return &element{name: "queue", at: at, attributes: []xml.Attr{{Name: xml.Name{Local: "name"}, Value: name}}}
}

// placed is textOf for a setting that later checks know by its name in our YAML.
func (r *fairReader) placed(q *pb.Queue, ours string, parse func(string) error) func(*element) error {
	return func(e *element) error {
		r.places[setting{pathOf(q), ours}] = e.at
		return parse(e.trimmed())
	}
}

// readQueue reads the settings in a <queue>, and returns the maximum of those made in it on demand.
func (r *fairReader) readQueue(e *element, q, parent *pb.Queue) (childMaximum *pb.Share) {
	childMaximum = r.maximum
	ordering := func(e *element) error { return r.readOrdering(e, q, parent) }
	acl := func(ours string, to **pb.Acl) func(*element) error {
		return func(e *element) error {
			if len(e.text) == 0 {
				return errors.New("it is empty: write one space for nobody")
			}
			*to, r.places[setting{pathOf(q), ours}] = r.readACL(e.at, string(e.text)), e.at
			return nil
		}
	}
	known := elements{
		"queue": readLater, "pool": readLater, "schedulingPolicy": ordering, "schedulingMode": ordering,
		"weight":            textOf(javaFloat(&q.Weight, largestNumber)),
		"maxResources":      r.inFull(r.placed(q, "maximum", r.share(&q.Maximum))),
		"maxChildResources": r.inFull(textOf(r.share(&childMaximum))),
		"minResources": r.inFull(r.placed(q, "minimum", r.amounts(func(own map[string]int64) {
			q.Minimum = resourcesOf(own)
		}))),
		"maxContainerAllocation": r.inFull(r.placed(q, "max-container", r.amounts(func(own map[string]int64) {
			q.MaxContainer = merged(q.MaxContainer, own)
		}))),
		"maxRunningApps":               textOf(javaCount(&q.MaxRunningApps)),
		"maxAMShare":                   textOf(javaFraction(&q.MasterShare)),
		"aclSubmitApps":                acl("submit", &q.SubmitAcl),
		"aclAdministerApps":            acl("administer", &q.AdministerAcl),
		"minSharePreemptionTimeout":    r.placed(q, "minimum-timeout", javaTime(&q.MinimumTimeout, time.Second)),
		"fairSharePreemptionTimeout":   r.placed(q, "fair-share-timeout", javaTime(&q.FairShareTimeout, time.Second)),
		"fairSharePreemptionThreshold": textOf(clampedFraction(&q.FairShareThreshold)),
		"allowPreemptionFrom": textOf(func(s string) error {
			allowed, err := parseBool(s)
			q.PreemptionDisabled = !allowed || parent.GetPreemptionDisabled()
			return err
		}),
		"reservation": r.idle(noReservationSystem), "aclSubmitReservations": r.idle(noReservationSystem),
		"aclListReservations": r.idle(noReservationSystem), "aclAdministerReservations": r.idle(noReservationSystem),
	}
	if q.GetParent() {
		known["maxAMShare"] = r.idle("it counts only in a leaf, and is not inherited")
	} else {
		known["maxChildResources"] = r.idle(`a leaf has no children: give it type="parent"`)
	}
	if parent == nil {
		known["maxContainerAllocation"] = r.idle("root's is yarn.scheduler.maximum-allocation-mb and -vcores")
	}
	r.readElements(e.children, known)
	return childMaximum
}

func (r *fairReader) readOrdering(e *element, q, parent *pb.Queue) error {
	switch wanted, err := fairOrdering(e.trimmed()); {
	case err != nil:
		return err
	case wanted == pb.Ordering_ORDERING_FIFO && q.GetParent():
		r.warn(e.at, "the policy of %s is ignored: fifo is only for leaves", q.GetPath())
	case orderingBelow(parent, wanted) != wanted:
		r.warn(e.at, "the policy of %s is ignored: drf needs drf in %s too", q.GetPath(), parent.GetPath())
	default:
		q.Ordering = wanted
	}
	return nil
}

func clampedFraction(to *float64) func(string) error {
	return func(s string) error {
		n, err := javaNumber(s, -largestNumber, largestNumber)
		*to = max(0, min(n, 1))
		return err
	}
}

func (r *fairReader) amounts(take func(map[string]int64)) func(string) error {
	return func(s string) error {
		var share *pb.Share
		if err := r.share(&share)(s); err != nil {
			return err
		}
		if strings.Contains(s, "%") {
			return fmt.Errorf("%.80q must be in absolute amounts", s)
		}
		own := map[string]int64{}
		for name, amount := range share.GetResources() {
			own[name] = amount.GetAbsolute()
		}
		take(own)
		return nil
	}
}

var (
	oldAmounts  = regexp.MustCompile(`(-?[0-9.]+)\s*(mb|vcores)`)
	oldPercents = regexp.MustCompile(`(-?[0-9.]+)\s*%\s*(memory|cpu)`)
	oldNames    = map[string]string{"mb": resources.Memory, "memory": resources.Memory, "vcores": resources.VCores, "cpu": resources.VCores}
)

// inFull warns of what the old forms pass over, as Hadoop does: "10,240 mb" is 240.
func (r *fairReader) inFull(read func(*element) error) func(*element) error {
	return func(e *element) error {
		text, pattern := strings.ToLower(e.trimmed()), oldAmounts
		if strings.Contains(text, "%") {
			pattern = oldPercents
		}
		taken := pattern.FindAllString(text, 2)
		for _, amount := range taken {
			text = strings.Replace(text, amount, "", 1)
		}
		if len(taken) == 2 && strings.ContainsAny(text, "0123456789") {
			r.warn(e.at, "<%s>: %.80q is read as %.80q, and the rest is ignored", e.name, e.trimmed(), strings.Join(taken, ", "))
		}
		return read(e)
	}
}

// share reads the Fair Scheduler's three forms: "memory-mb=4096, vcores=2", "50%" or "50% cpu,
// 30% memory", and "4096 mb, 2 vcores".
func (r *fairReader) share(to **pb.Share) func(string) error {
	return func(s string) (err error) {
		percent, share := strings.Contains(s, "%"), &pb.Share{Resources: map[string]*pb.Amount{}}
		*to = share
		amount := func(resource, value string) (*pb.Amount, error) {
			number, isPercent := strings.CutSuffix(value, "%")
			if isPercent != percent {
				return nil, errors.New("percentages and absolute amounts cannot be mixed")
			}
			if percent {
				n, err := parseNumber(number, 0, 100)
				return &pb.Amount{Kind: &pb.Amount_PercentOfCluster{PercentOfCluster: n}}, err
			}
			n, err := hadoopAmount(resource, value)
			return absolute(n), err
		}
		switch {
		case strings.Contains(s, "="):
			return eachPair(s, func(name, value string) error {
				resource, err := r.declaredResource(name)
				if err == nil {
					share.Resources[resource], err = amount(resource, value)
				}
				return err
			})
		case strings.HasSuffix(s, "%"):
			share.Others, err = amount("", s)
			return err
		}
		pattern, suffix := oldAmounts, ""
		if percent {
			pattern, suffix = oldPercents, "%"
		}
		for _, m := range pattern.FindAllStringSubmatch(strings.ToLower(s), 2) {
			if share.Resources[oldNames[m[2]]], err = amount(oldNames[m[2]], m[1]+suffix); err != nil {
				return err
			}
		}
		if len(share.GetResources()) < 2 {
			return fmt.Errorf(`%.80q is none of the forms "4096 mb, 2 vcores", "50%%", "50%% cpu, 30%% memory" and "memory-mb=4096, vcores=2"`, s)
		}
		return nil
	}
}

func (r *fairReader) declaredResource(name string) (string, error) {
	resource, err := hadoopResource(name)
	if err == nil && resource == name && resource != resources.Memory && resource != resources.VCores && !slices.Contains(r.resourceTypes, name) {
		return "", fmt.Errorf("the resource %q is none of memory-mb, vcores, yarn.io/NAME and the yarn.resource-types of --yarn-site", name)
	}
	return resource, err
}
