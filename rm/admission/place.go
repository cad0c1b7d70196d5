package admission

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/plyard/plyard/fsm"
	"github.com/plyard/plyard/rpc/ids"
	pb "github.com/plyard/plyard/rpc/plyardv1"
)

// Place returns the leaf for a person's application. asked is the queue that it names, if any.
func Place(state *fsm.State, who Person, asked string) (*fsm.Queue, error) {
	queues, err := place(state, who, asked)
	if err != nil {
		return nil, err
	}
	return queues[0], nil
}

func place(state *fsm.State, who Person, asked string) (line, error) {
	if asked = strings.TrimSpace(asked); asked == fsm.DefaultQueue.Name() {
		asked = ""
	}
	for _, rule := range state.Scheduling().GetPlacement() {
		if !applies(rule, who, asked) {
			continue
		}
		queues, err := follow(state, rule, who, asked)
		switch refusal, _ := errors.AsType[*fsm.Refusal](err); {
		case asked != "" && yields(rule) && (err != nil || !queues[0].Path.GoesBy(asked)):
		case err == nil:
			return queues, nil
		case refusal.Kind != fsm.NotFound || rule.GetRequired():
			return nil, refuse(refusal.Kind, "the placement rules find no queue for %s: %v", who, err)
		}
	}
	return named(state, asked)
}

func specifies(rule *pb.PlacementRule) bool {
	return strings.HasPrefix(rule.GetQueue(), pb.PlaceAsSpecified)
}
func yields(rule *pb.PlacementRule) bool { return !rule.GetOverride() && !specifies(rule) }

func applies(rule *pb.PlacementRule, who Person, asked string) bool {
	return (rule.GetUser() == "" || rule.GetUser() == string(who.User)) &&
		(rule.GetGroup() == "" || slices.Contains(who.Groups, rule.GetGroup())) &&
		(asked != "" || !specifies(rule))
}

// follow returns the leaf that a rule leads to. A refusal of the kind NotFound lets the next rule try.
func follow(state *fsm.State, rule *pb.PlacementRule, who Person, asked string) (line, error) {
	pattern := rule.GetQueue()
	switch {
	case pattern == "":
		return nil, refuse(fsm.Denied, "they refuse the application, so name a queue that exists")
	case len(who.Groups) == 0 && strings.Contains(pattern, pb.PlaceByPrimaryGroup):
		return nil, refuse(fsm.Denied, "they go by the primary group, and this user has none: name a queue, or add the user with --groups")
	}
	fill := func(group string) string {
		return strings.NewReplacer(pb.PlaceAsSpecified, asked, pb.PlaceByUser, asPart(string(who.User)),
			pb.PlaceByPrimaryGroup, asPart(group), pb.PlaceBySecondaryGroup, asPart(group)).Replace(pattern)
	}
	if !strings.Contains(pattern, pb.PlaceBySecondaryGroup) {
		return reach(state, rule, fill(append(slices.Clip(who.Groups), "")[0]))
	}
	_, below, _ := strings.Cut(pattern, pb.PlaceBySecondaryGroup)
	for _, group := range who.Groups[min(1, len(who.Groups)):] {
		path, err := resolve(state, fill(group))
		for range strings.Count(below, ".") {
			path = path.Parent()
		}
		if q := state.Queue(path); err == nil && q != nil && q.Configured() {
			return reach(state, rule, fill(group))
		}
	}
	return nil, refuse(fsm.NotFound, "none of the user's secondary groups has a queue")
}

// asPart spells a name as Hadoop does in a path.
func asPart(name string) string { return strings.ReplaceAll(name, ".", "_dot_") }

func reach(state *fsm.State, rule *pb.PlacementRule, name string) (line, error) {
	path, err := resolve(state, name)
	if err != nil {
		return nil, err
	}
	leaf, parent := state.Queue(path), state.Queue(path.Parent())
	switch {
	case leaf != nil && !leaf.Leaf():
		return nil, refuse(fsm.NotFound, "queue %s holds other queues, not applications", path)
	case !rule.GetCreate() && (leaf == nil || !leaf.Configured()):
		return nil, refuse(fsm.NotFound, "there is no queue %s", path)
	case !rule.GetCreateParent() && (parent == nil || !parent.Configured()):
		return nil, refuse(fsm.NotFound, "there is no queue %s", path.Parent())
	}
	return state.Lineage(path)
}

// resolve returns the full path of a queue that need not exist. The first part of its name is root,
// a queue in root, or the last part of only one queue.
func resolve(state *fsm.State, name string) (ids.Queue, error) {
	for part := range strings.SplitSeq(name, ".") {
		if err := ids.CheckQueueName(part); err != nil {
			return "", refuse(fsm.Invalid, "%v", err)
		}
	}
	first, _, _ := strings.Cut(name, ".")
	start, err := state.FindQueue(first)
	if refusal, ok := errors.AsType[*fsm.Refusal](err); ok && refusal.Kind == fsm.NotFound {
		return fsm.RootQueue.Child(name), nil
	}
	return start + ids.Queue(name[len(first):]), err
}

// named returns the queue that a user names, which is made on demand if its parent allows.
func named(state *fsm.State, name string) (line, error) {
	path, missing := state.FindQueue(name)
	if missing == nil {
		return state.Lineage(path)
	}
	if name = strings.TrimSpace(name); name == "" {
		return nil, refuse(fsm.NotFound, "name a queue: %v", missing)
	}
	path, err := resolve(state, name)
	if err != nil {
		return nil, missing
	}
	queues, err := state.Lineage(path)
	if refusal, ok := errors.AsType[*fsm.Refusal](err); ok && refusal.Kind == fsm.NotFound {
		return nil, missing
	}
	return queues, err
}

// CheckRule judges a rule against the queues. It is malformed if its queue is no pattern, and
// unplaceable if the part of that which is the same for everyone leads nowhere.
func CheckRule(state *fsm.State, rule *pb.PlacementRule) (malformed, unplaceable error) {
	if rule.GetQueue() == "" {
		return nil, nil
	}
	variables := []string{pb.PlaceByUser, pb.PlaceByPrimaryGroup, pb.PlaceBySecondaryGroup, pb.PlaceAsSpecified}
	parts := strings.Split(rule.GetQueue(), ".")
	fixed := len(parts)
	for i, part := range parts {
		switch {
		case slices.Contains(variables, part) && (i == 0 || part != pb.PlaceAsSpecified):
			fixed = min(fixed, i)
		case strings.Contains(part, "%"):
			return fmt.Errorf("%.80q is none of %s, the last of which must come first", part, strings.Join(variables, ", ")), nil
		case ids.CheckQueueName(part) != nil:
			return ids.CheckQueueName(part), nil
		}
	}
	if fixed == len(parts) {
		_, unplaceable = reach(state, rule, rule.GetQueue())
		return nil, unplaceable
	}
	if fixed == 0 {
		return nil, nil
	}
	path, err := resolve(state, strings.Join(parts[:fixed], "."))
	switch parent := state.Queue(path); {
	case err != nil:
		return nil, err
	case parent == nil && !rule.GetCreateParent():
		return nil, fmt.Errorf("there is no queue %s", path)
	case parent == nil || parent.Leaf() || !hasChildren(state, path):
		_, err = state.Lineage(path.Child("anyone"))
		if err != nil {
			return nil, fmt.Errorf("there are no queues in %s, and none is made on demand", path)
		}
	}
	return nil, nil
}

func hasChildren(state *fsm.State, path ids.Queue) bool {
	for range state.Children(path) {
		return true
	}
	return false
}
