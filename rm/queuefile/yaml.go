package queuefile

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/plyard/plyard/fsm"
	"github.com/plyard/plyard/rm/yamlfile"
	"github.com/plyard/plyard/rpc/ids"
	"github.com/plyard/plyard/rpc/limits"
	pb "github.com/plyard/plyard/rpc/plyardv1"
)

// A yamlReader reads our own format, whose top level holds both the scheduler's settings and root's.
type yamlReader struct {
	*draft
	layout layout
}

func (d *draft) readYAML(text string) {
	r := yamlReader{d, layout{func(line int, message func() string) { d.warnLazily(place{d.file, line}, message) }}}
	if err := yamlfile.Parse(d.file, "queue file", []byte(text), r.readTop); !d.failed() {
		d.err = err
	}
}

func (r yamlReader) at(node *yaml.Node) place { return place{r.file, node.Line} }

func skip(*yaml.Node) error { return nil }

func (r yamlReader) readTop(top *yaml.Node) error {
	if err := yamlfile.CheckAliases(top, limits.ConfigBytes); err != nil {
		return err
	}
	policy, _ := r.sitePolicy()
	if named := yamlfile.Lookup(top, "policy"); named != nil {
		policy, _ = policies.parse(strings.TrimSpace(named.Value)) // A fault is met again, at its line.
	}
	policy = cmp.Or(policy, pb.Policy_POLICY_CAPACITY)
	s, root := fsm.DefaultScheduling(policy), fsm.DefaultSpec(policy, fsm.RootQueue, true)
	r.config.Scheduling = s
	r.applySite(root)

	keys := r.keys("", append(r.layout.ofScheduling(s), r.layout.placementOf(s)))
	for _, section := range r.layout.sectionsOf(s) {
		keys[section.key] = r.layout.warn.Section(r.keys("", section.fields))
	}
	preemption := keys["preemption"]
	keys["preemption"] = func(node *yaml.Node) error {
		if node.Kind == yaml.ScalarNode {
			return r.keys("", r.layout.sectionsOf(s)[0].fields)["enabled"](node)
		}
		return preemption(node)
	}
	if err := r.readTree(top, r.at(top), root, keys); err != nil {
		return err
	}
	if len(top.Content) > 0 && !slices.ContainsFunc(slices.Collect(maps.Keys(keys)), func(key string) bool { return yamlfile.Lookup(top, key) != nil }) {
		// Some other YAML file, applied by mistake, would remove every queue.
		return errors.New("it sets none of the keys of a queue file, such as policy and queues")
	}
	if yamlfile.Lookup(top, "queues") == nil {
		r.add(r.at(top), inherit(policy, root, fsm.DefaultQueue, false))
	}
	return nil
}

// keys makes readers that note each setting's line, and warn of those that are another policy's.
func (r yamlReader) keys(queue ids.Queue, fields []field) yamlfile.Keys {
	keys := make(yamlfile.Keys, len(fields)+2)
	for _, f := range fields {
		keys[f.key] = func(node *yaml.Node) error {
			r.places[setting{queue, f.key}] = r.at(node)
			if !f.countsUnder(r.policy()) {
				r.warn(r.at(node), "%s is not acted on under the %s policy: it is for %s", f.key, policies.name(r.policy()), policies.name(f.policies[0]))
			}
			return f.read(node)
		}
	}
	return keys
}

// readTree reads a queue and those below it. Its section may have the given keys too.
func (r yamlReader) readTree(node *yaml.Node, at place, q *pb.Queue, keys yamlfile.Keys) error {
	keys["queues"] = skip
	if err := r.readQueue(node, q, pathOf(q), keys); err != nil {
		return err
	}
	r.add(at, q)
	children := yamlfile.Lookup(node, "queues")
	if children == nil || r.failed() {
		return r.err
	}
	if err := limits.Check("queues", len(children.Content)/2, limits.Queues); err != nil {
		return yamlfile.At(children, err)
	}
	return r.layout.warn.Pairs(strings.TrimSpace, func(key, value *yaml.Node) error {
		name := strings.TrimSpace(key.Value)
		if !r.mayHave(r.at(key), pathOf(q), name) {
			return r.err
		}
		if pathOf(q) == fsm.RootQueue && strings.EqualFold(name, string(fsm.RootQueue)) {
			r.warn(r.at(key), "this makes the queue root.%s: the top level is root already, so put its settings and queues there", name)
		}
		isParent := yamlfile.Lookup(value, "queues") != nil || yamlfile.Lookup(value, "on-demand") != nil
		return r.readTree(value, r.at(key), inherit(r.policy(), q, pathOf(q).Child(name), isParent), yamlfile.Keys{})
	})(children)
}

// readQueue reads the settings of a queue, or of a template below one.
func (r yamlReader) readQueue(node *yaml.Node, q *pb.Queue, path ids.Queue, keys yamlfile.Keys) error {
	merged(r.keys(path, r.layout.ofQueue(q)), keys)
	if q.GetParent() {
		keys["on-demand"] = skip
	}
	if err := r.layout.warn.Section(keys)(node); err != nil {
		return err
	}
	// One key gives a queue its share under either policy.
	if q.GetGuarantee() != nil && yamlfile.Lookup(node, "guarantee") == nil {
		q.Guarantee = weightShare(q.GetWeight())
	}
	if onDemand := yamlfile.Lookup(node, "on-demand"); onDemand != nil && q.GetParent() {
		return r.readOnDemand(onDemand, q, path.Child("*"))
	}
	return nil
}

func (r yamlReader) readOnDemand(node *yaml.Node, q *pb.Queue, path ids.Queue) error {
	if err := limits.Check("the levels of queues", path.Depth(), 2*limits.QueueDepth); err != nil {
		return yamlfile.At(node, err)
	}
	onDemand := &pb.OnDemand{Leaf: inherit(r.policy(), q, "", false)}
	if node.Kind == yaml.ScalarNode {
		var on bool
		err := yamlfile.Boolean(&on)(node)
		if on {
			q.OnDemand = onDemand
		}
		return err
	}
	q.OnDemand = onDemand
	return r.layout.warn.Section(yamlfile.Keys{
		"max-queues": maxQueuesOf(onDemand).read,
		"leaf":       func(node *yaml.Node) error { return r.readQueue(node, onDemand.GetLeaf(), path, yamlfile.Keys{}) },
		"parent": func(node *yaml.Node) error {
			onDemand.Parent = inherit(r.policy(), q, "", true)
			return r.readQueue(node, onDemand.GetParent(), path, yamlfile.Keys{})
		},
	})(node)
}
