package queuefile

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/plyard/plyard/fsm"
	"github.com/plyard/plyard/rm/spelling"
	pb "github.com/plyard/plyard/rpc/plyardv1"
)

// fairTargets are the queues of the Fair Scheduler's simple rules.
var fairTargets = map[string]string{
	"specified":                   pb.PlaceAsSpecified,
	"user":                        "root." + pb.PlaceByUser,
	"primaryGroup":                "root." + pb.PlaceByPrimaryGroup,
	"secondaryGroupExistingQueue": "root." + pb.PlaceBySecondaryGroup,
	"default":                     string(fsm.DefaultQueue),
	"nestedUserQueue":             "",
	"reject":                      "",
}

// defaultFairRules returns the rules of a file that has none.
func (d *draft) defaultFairRules() []*pb.PlacementRule {
	byUser, create := true, true
	d.global(fairPrefix).readAs("placement", "user-as-default-queue", javaBool(&byUser))
	d.global(fairPrefix).readAs("placement", "allow-undeclared-pools", javaBool(&create))
	rules := []*pb.PlacementRule{fairRule(fairTargets["specified"], create, create)}
	if byUser {
		rules = append(rules, fairRule(fairTargets["user"], create, create))
	}
	if !byUser || !create {
		rules = append(rules, fairRule(fairTargets["default"], false, false))
	}
	rules[len(rules)-1].Required = true
	return rules
}

func fairRule(queue string, create, createParent bool) *pb.PlacementRule {
	return &pb.PlacementRule{Queue: queue, Override: true, Create: create, CreateParent: createParent}
}

func (d *draft) readFairRules(policy *element) error {
	if at, set := d.places[setting{key: "placement"}]; set && at.file != policy.at.file {
		d.warn(at, "user-as-default-queue and allow-undeclared-pools are not acted on: %s has a <queuePlacementPolicy>", d.file)
	}
	d.places[setting{key: "placement"}] = policy.at
	var rules []*pb.PlacementRule
	var terminal *element
	for _, e := range d.rulesIn(policy) {
		rule, ends, err := d.readFairRule(e)
		d.failOn(e.at, "<rule>", err)
		switch {
		case d.failed():
			return nil
		case terminal != nil:
			d.warn(e.at, "the rule %s is never reached: %s on line %d decides every application", nameOf(e), nameOf(terminal), terminal.at.line)
			continue
		case ends:
			terminal, rule.Required = e, true
		}
		rules = append(rules, rule)
	}
	if terminal == nil {
		return errors.New("an application could get past its last rule: end it with default or reject")
	}
	d.config.Scheduling.Placement = rules
	return nil
}

func (d *draft) rulesIn(parent *element) (rules []*element) {
	for _, e := range parent.children {
		if e.name == "rule" {
			rules = append(rules, e)
		} else {
			d.warnOfElement(e, []string{"rule"})
		}
	}
	return rules
}

// readFairRule also reports whether the rule is terminal: no application gets past it.
func (d *draft) readFairRule(e *element) (rule *pb.PlacementRule, terminal bool, err error) {
	d.warnOfAttributes(e, attributesOf["rule"]...)
	name, create := nameOf(e), true
	target, known := fairTargets[name]
	if !known {
		return nil, false, fmt.Errorf("there is no rule %.80q%s", name, didYouMean("%s", spelling.Nearest(name, slices.Sorted(maps.Keys(fairTargets)))))
	}
	if text, set := e.attribute("create"); set {
		if create, err = parseBool(text); err != nil {
			return nil, false, fmt.Errorf("create: %w", err)
		}
	}
	switch name {
	case "reject":
		return fairRule("", false, false), true, nil
	case "specified":
		return fairRule(target, create, create), false, nil
	case "secondaryGroupExistingQueue":
		return fairRule(target, false, false), false, nil
	case "default":
		queue, _ := e.attribute("queue")
		if target = cmp.Or(strings.TrimSpace(queue), target); target != "root" && !strings.HasPrefix(target, "root.") {
			target = "root." + target
		}
	case "nestedUserQueue":
		inner := d.rulesIn(e)
		if len(inner) != 1 || nameOf(inner[0]) == "reject" || nameOf(inner[0]) == name {
			return nil, false, errors.New("nestedUserQueue needs one rule inside it, other than reject and nestedUserQueue")
		}
		parent, ends, err := d.readFairRule(inner[0])
		return fairRule(parent.GetQueue()+"."+pb.PlaceByUser, create, parent.GetCreate()), create && ends, err
	}
	return fairRule(target, create, create), create, nil
}

// fairTemplates lets queues be made below a parent, as the Fair Scheduler does below any, if a
// rule makes queues. adjust may be nil.
func (d *draft) fairTemplates(parent *pb.Queue, ordering pb.Ordering, adjust func(*pb.Queue)) *pb.OnDemand {
	if !slices.ContainsFunc(d.config.Scheduling.GetPlacement(), (*pb.PlacementRule).GetCreate) {
		return nil
	}
	templates := &pb.OnDemand{Leaf: inherit(d.policy(), parent, "", false), Parent: inherit(d.policy(), parent, "", true)}
	for _, t := range []*pb.Queue{templates.GetLeaf(), templates.GetParent()} {
		if t.Ordering = orderingBelow(parent, ordering); adjust != nil {
			adjust(t)
		}
	}
	return templates
}
