package fsm

import (
	"cmp"
	"fmt"
	"iter"
	"maps"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/plyard/plyard/rpc/constraint"
	"github.com/plyard/plyard/rpc/ids"
	"github.com/plyard/plyard/rpc/limits"
	pb "github.com/plyard/plyard/rpc/plyardv1"
)

// A node's traits have two sources, which are stored apart so that neither overwrites the other.

// Attribute returns the value of one of the node's attributes. prefix names the source.
func (n *Node) Attribute(prefix, name string) (value string, ok bool) {
	source := n.Reported
	if prefix == constraint.FromAdmin {
		source = n.Assigned
	}
	value, ok = source.GetAttributes()[name]
	return value, ok
}

// Attributes returns all of the node's attributes, by name with its prefix.
func (n *Node) Attributes() map[string]string {
	all := map[string]string{}
	for prefix, source := range map[string]*pb.Traits{constraint.FromAdmin: n.Assigned, constraint.FromNode: n.Reported} {
		for name, value := range source.GetAttributes() {
			all[prefix+"/"+name] = value
		}
	}
	return all
}

// Aliases returns what an admin may call the node besides its name: the host that it advertises,
// and its machine's host name and IP addresses, in lower case.
func (n *Node) Aliases() []string {
	address := n.Info.GetAddress()
	host := strings.Trim(address[:max(strings.LastIndexByte(address, ':'), 0)], "[]")
	aliases := slices.Concat(n.Info.GetAliases(), []string{n.Info.GetHost(), host})
	for i, alias := range aliases {
		aliases[i] = strings.ToLower(alias)
	}
	return slices.DeleteFunc(slices.Compact(aliases), func(alias string) bool { return alias == "" })
}

// AwaitedNodes ranges over what admins have set for nodes that have not joined, by name.
func (s *State) AwaitedNodes() iter.Seq[*pb.AwaitedNode] {
	return func(yield func(*pb.AwaitedNode) bool) {
		for name, traits := range s.awaited.all() {
			if !yield(&pb.AwaitedNode{Node: name, Traits: traits}) {
				return
			}
		}
	}
}

// adopt gives a new node what was set for it before it joined. Its name is the most exact, and has the last word.
func (s *State) adopt(n *Node) {
	for _, name := range append(n.Aliases(), strings.ToLower(string(n.Name))) {
		if traits := s.awaited.get(name); traits != nil {
			merged := &pb.Traits{}
			proto.Merge(merged, n.Assigned)
			proto.Merge(merged, traits)
			n.Assigned = merged
			s.awaited.delete(name)
		}
	}
}

// await keeps traits for a node that has not joined, or has been removed and may come again.
func (s *State) await(name string, traits *pb.Traits) {
	s.awaited.setIf(proto.Size(traits) > 0, strings.ToLower(name), traits)
}

// An assignment is the changes of one command to what admins have set. Nothing is stored until all
// of them have been checked.
type assignment struct {
	*State
	knownOnly bool
	byAlias   map[string][]*Node
	joined    map[*Node]*pb.Traits
	absent    map[string]*pb.Traits
}

func (s *State) newAssignment(knownOnly bool) *assignment {
	return &assignment{State: s, knownOnly: knownOnly, joined: map[*Node]*pb.Traits{}, absent: map[string]*pb.Traits{}}
}

// named returns the node of a name or, failing that, those of which it is an alias.
func (a *assignment) named(name string) []*Node {
	if n := a.Node(ids.Node(name)); n != nil {
		return []*Node{n}
	}
	if a.byAlias == nil {
		a.byAlias = map[string][]*Node{}
		for n := range a.Nodes() {
			for _, alias := range distinct(append(n.Aliases(), strings.ToLower(string(n.Name)))) {
				a.byAlias[alias] = append(a.byAlias[alias], n)
			}
		}
	}
	return a.byAlias[strings.ToLower(name)]
}

// drafts returns the traits, to be changed in place, of each node that a name stands for.
func (a *assignment) drafts(name string) (drafts []*pb.Traits, err error) {
	for _, n := range a.named(name) {
		drafts = append(drafts, draft(a.joined, n, n.Assigned))
	}
	switch key := strings.ToLower(name); {
	case len(drafts) > 0:
		return drafts, nil
	case a.knownOnly || name == "":
		return nil, refuse(NotFound, "no node has the name, host name or address %.300q", name)
	default:
		return []*pb.Traits{draft(a.absent, key, a.awaited.get(key))}, nil
	}
}

func draft[K comparable](drafts map[K]*pb.Traits, key K, stored *pb.Traits) *pb.Traits {
	if drafts[key] == nil {
		drafts[key] = &pb.Traits{Label: stored.GetLabel(), Attributes: map[string]string{}}
		maps.Copy(drafts[key].Attributes, stored.GetAttributes())
	}
	return drafts[key]
}

func (a *assignment) check() error {
	most, awaited := 0, a.awaited.len()
	for _, traits := range a.joined {
		most = max(most, len(traits.GetAttributes()))
	}
	for name, traits := range a.absent {
		if most = max(most, len(traits.GetAttributes())); !a.awaited.has(name) {
			awaited++
		}
	}
	return exhausted(cmp.Or(
		limits.Check("the attributes of a node from one source", most, limits.Attributes),
		limits.Check("nodes", awaited, limits.Nodes),
	))
}

func (a *assignment) store() {
	for _, found := range slices.SortedFunc(maps.Keys(a.joined), func(m, n *Node) int { return cmp.Compare(m.Name, n.Name) }) {
		node := *a.Node(found.Name)
		node.Assigned = a.joined[found]
		a.putNode(node)
	}
	for name, traits := range a.absent {
		a.await(name, traits)
	}
}

func (s *State) changeAttributes(op *pb.AttributeChange) error {
	a, action := s.newAssignment(op.GetKnownOnly()), op.GetAction()
	verb, known := attributeVerbs[action]
	if !known {
		return refuse(Invalid, "a change of attributes must add, remove or replace")
	}
	var story []string
	cleared := map[*pb.Traits]bool{}
	for _, entry := range op.GetNodes() {
		drafts, err := a.drafts(entry.GetNode())
		if err != nil {
			return err
		}
		for _, traits := range drafts {
			if action == pb.AttributeAction_ATTRIBUTE_ACTION_REPLACE && !cleared[traits] {
				cleared[traits], traits.Attributes = true, map[string]string{}
			}
			for name, value := range entry.GetAttributes() {
				if traits.Attributes[name] = value; action == pb.AttributeAction_ATTRIBUTE_ACTION_REMOVE {
					delete(traits.Attributes, name)
				}
			}
		}
		story = append(story, fmt.Sprintf("%s: %s", entry.GetNode(), cmp.Or(listAttributes(entry.GetAttributes()), "none")))
	}
	if err := a.check(); err != nil {
		return err
	}
	a.store()
	s.record(EventAttributesChanged, "", fmt.Sprintf("attributes were %s %s", verb, strings.Join(story, "; ")))
	return nil
}

var attributeVerbs = map[pb.AttributeAction]string{
	pb.AttributeAction_ATTRIBUTE_ACTION_ADD:     "added to",
	pb.AttributeAction_ATTRIBUTE_ACTION_REMOVE:  "removed from",
	pb.AttributeAction_ATTRIBUTE_ACTION_REPLACE: "replaced on",
}

func listAttributes(attributes map[string]string) string {
	names := slices.Sorted(maps.Keys(attributes))
	for i, name := range names {
		names[i] = strings.TrimSuffix(name+"="+attributes[name], "=")
	}
	return strings.Join(names, ", ")
}
