package validate

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/plyard/plyard/rpc/constraint"
	"github.com/plyard/plyard/rpc/limits"
	"github.com/plyard/plyard/rpc/plyardv1"
)

// Traits checks what a node says about itself.
func Traits(t *plyardv1.Traits) error {
	return cmp.Or(
		attributes(t.GetAttributes()),
		nodeLabel(t.GetLabel()),
		limits.Check("the bytes of a message", len(t.GetProblem()), limits.DiagnosticsBytes),
	)
}

// AttributeChange checks an admin's change to attributes.
func AttributeChange(c *plyardv1.AttributeChange) error {
	if len(c.GetNodes()) == 0 {
		return errors.New("the change names no node")
	}
	return cmp.Or(changeSize(c), each(c.GetNodes(), func(n *plyardv1.NodeAttributes) error {
		if len(n.GetAttributes()) == 0 && c.GetAction() != plyardv1.AttributeAction_ATTRIBUTE_ACTION_REPLACE {
			return fmt.Errorf("node %.80q: there is no attribute to add or remove", n.GetNode())
		}
		return cmp.Or(Name("the node", n.GetNode()), in(fmt.Sprintf("node %.80q", n.GetNode()), attributes(n.GetAttributes())))
	}))
}

// LabelChange checks an admin's change to labels.
func LabelChange(c *plyardv1.LabelChange) error {
	if len(c.GetAdd())+len(c.GetRemove())+len(c.GetAssign()) == 0 {
		return errors.New("the change names no label and no node")
	}
	return cmp.Or(
		changeSize(c),
		each(c.GetAdd(), func(l *plyardv1.NodeLabel) error { return constraint.CheckLabel(l.GetName()) }),
		each(c.GetRemove(), constraint.CheckLabel),
		each(c.GetAssign(), func(a *plyardv1.LabelAssignment) error {
			return cmp.Or(Name("the node", a.GetNode()), nodeLabel(a.GetLabel()))
		}),
	)
}

func changeSize(change proto.Message) error {
	return limits.Check("the bytes of a change to attributes or labels", proto.Size(change), limits.TraitChangeBytes)
}

func attributes(set map[string]string) error {
	if err := limits.Check("the attributes of a node from one source", len(set), limits.Attributes); err != nil {
		return err
	}
	return each(slices.Sorted(maps.Keys(set)), func(name string) error {
		return cmp.Or(constraint.CheckAttributeName(name), in(name, constraint.CheckAttributeValue(set[name])))
	})
}

func nodeLabel(label string) error {
	if label == "" {
		return nil
	}
	return constraint.CheckLabel(label)
}

func tags(list []string, check func(string) error) error {
	if err := limits.Check("tags", len(list), limits.Tags); err != nil {
		return err
	}
	for i, tag := range list {
		if slices.Contains(list[:i], tag) {
			return fmt.Errorf("the tag %.80q is given twice", tag)
		}
	}
	return each(list, check)
}

func expression(text string) error {
	_, err := constraint.Parse(text)
	return err
}

func onAttributes(text string) error {
	e, err := constraint.Parse(text)
	for target := range constraint.Targets(e) {
		return fmt.Errorf("it may test only attributes, and not the tag %.80q", target.Tag)
	}
	return err
}

func tagConstraints(byTag map[string]string) error {
	size := 0
	for tag, text := range byTag {
		size += len(tag) + len(text)
	}
	if err := limits.Check("the bytes of a constraint", size, limits.ConstraintBytes); err != nil {
		return err
	}
	return each(slices.Sorted(maps.Keys(byTag)), func(tag string) error {
		return cmp.Or(constraint.CheckTag(tag), in("the constraint for the tag "+tag, expression(byTag[tag])))
	})
}

func placement(job *plyardv1.ShellJob) error {
	groups, err := constraint.ParseSpec(job.GetPlacement())
	if err != nil {
		return in("the placement", err)
	}
	tasks := cmp.Or(constraint.Count(groups), int64(job.GetTasks()))
	switch {
	case !job.GetGang():
		return limits.Check("the tasks of a shell job", tasks, limits.Tasks)
	case len(groups) > 1:
		return errors.New("a gang is one group of tasks, and the placement has several: give one, or do without the gang")
	default:
		return limits.Check("the containers that a gang waits for", tasks, limits.Gang)
	}
}
