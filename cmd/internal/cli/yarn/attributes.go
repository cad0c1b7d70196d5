package yarn

import (
	"fmt"
	"maps"
	"net"
	"slices"
	"strings"

	"github.com/plyard/plyard/nm/hadoop"
	"github.com/plyard/plyard/rpc/constraint"
	pb "github.com/plyard/plyard/rpc/plyardv1"
)

func attributesCommand() command {
	const mappings = `"NODE:NAME[(STRING)][=VALUE],... NODE:..."`
	change := func(name string, action pb.AttributeAction, help string) option {
		return option{name: name, arity: one, value: mappings, help: help, run: func(c *call) error { return c.changeAttributes(name, action) }}
	}
	return command{
		names: []string{"nodeattributes"}, summary: "See and set nodes' attributes", native: "plyard node attr",
		options: []option{
			change("add", pb.AttributeAction_ATTRIBUTE_ACTION_ADD, "set attributes"),
			change("remove", pb.AttributeAction_ATTRIBUTE_ACTION_REMOVE, "remove attributes, whatever their values"),
			change("replace", pb.AttributeAction_ATTRIBUTE_ACTION_REPLACE, "replace all that admins have set on these nodes"),
			{name: "failOnUnknownNodes", with: []string{"add", "remove", "replace"}, help: "change nothing if a node has not joined"},
			{name: "list", help: "list the attributes' names", run: (*call).listAttributes},
			{name: "attributestonodes", help: "list the nodes that have each attribute", run: (*call).listByAttribute},
			{name: "attributes", arity: list, value: "NAMES", with: []string{"attributestonodes"}, help: "only these"},
			{name: "nodestoattributes", help: "list each node's attributes", run: (*call).listByNode},
			{name: "nodes", arity: list, value: "NODES", with: []string{"nodestoattributes"}, help: "only these"},
		},
	}
}

func (c *call) changeAttributes(option string, action pb.AttributeAction) error {
	entries, err := parseAttributeMappings(c.value(option))
	if err != nil {
		return usagef("-%s: %w", option, err)
	}
	named, err := c.withoutPorts()
	if err != nil {
		return err
	}
	for _, entry := range entries {
		entry.Node = named(entry.GetNode())
	}
	absent, err := c.cluster.ChangeAttributes(c.ctx, &pb.AttributeChange{Action: action, Nodes: entries, KnownOnly: c.has("failOnUnknownNodes")})
	c.mention(absent)
	return err
}

// withoutPorts returns a function that turns HOST:PORT into the name of the node that serves there.
// A script may hold the port of Hadoop's NodeManager, so with any other port it is the host.
func (c *call) withoutPorts() (func(string) string, error) {
	nodes, err := c.cluster.Nodes(c.ctx)
	byAddress := map[string]string{}
	for _, n := range nodes {
		byAddress[strings.ToLower(hadoop.NodeAddress(n.GetInfo()))] = n.GetInfo().GetName()
	}
	return func(node string) string {
		if name, found := byAddress[strings.ToLower(node)]; found {
			return name
		} else if host, _, err := net.SplitHostPort(node); err == nil {
			return host
		}
		return strings.Trim(node, "[]")
	}, err
}

func (c *call) mention(absent []string) {
	if len(absent) > 0 {
		c.Notify("no node goes by these names yet, and each gets the change when it joins: " + strings.Join(absent, ", "))
	}
}

// attributedNodes returns the nodes, and those that have not joined as far as they are known.
func (c *call) attributedNodes() ([]*pb.Node, error) {
	nodes, err := c.cluster.Nodes(c.ctx)
	if err != nil {
		return nil, err
	}
	awaited, err := c.cluster.AwaitedNodes(c.ctx)
	for _, a := range awaited {
		n := &pb.Node{Info: &pb.NodeInfo{Name: a.GetNode()}, Attributes: map[string]string{}}
		for name, value := range a.GetTraits().GetAttributes() {
			n.Attributes[constraint.FromAdmin+"/"+name] = value
		}
		nodes = append(nodes, n)
	}
	return nodes, err
}

func attributeNames(nodes ...*pb.Node) (names []string) {
	for _, n := range nodes {
		names = slices.AppendSeq(names, maps.Keys(n.GetAttributes()))
	}
	return distinct(names)
}

func (c *call) listAttributes() error {
	nodes, err := c.attributedNodes()
	if err != nil {
		return err
	}
	row := c.table(40, 15)
	row("Attribute", "Type")
	for _, name := range attributeNames(nodes...) {
		row(name, "STRING")
	}
	c.linef("")
	return nil
}

func (c *call) listByAttribute() error {
	nodes, err := c.attributedNodes()
	if err != nil {
		return err
	}
	row := c.table(40, 15)
	row("Hostname", "Attribute-value")
	for _, name := range attributeNames(nodes...) {
		_, short, _ := strings.Cut(name, "/")
		if wanted := c.given["attributes"]; wanted != nil && !slices.Contains(wanted, name) && !slices.Contains(wanted, short) {
			continue
		}
		c.linef("%s :", name)
		for _, n := range nodes {
			if value, has := n.GetAttributes()[name]; has {
				row(n.GetInfo().GetName(), value)
			}
		}
	}
	c.linef("")
	return nil
}

func (c *call) listByNode() error {
	nodes, err := c.attributedNodes()
	if err != nil {
		return err
	}
	row := c.table(40, 10, 20)
	row("Attribute", "Type", "Value")
	for _, n := range nodes {
		wanted := !c.has("nodes") || slices.ContainsFunc(c.given["nodes"], func(name string) bool { return goesBy(n, name) })
		if !wanted || len(n.GetAttributes()) == 0 {
			continue
		}
		c.linef("%s:", n.GetInfo().GetName())
		for _, name := range attributeNames(n) {
			row(name, "STRING", n.GetAttributes()[name])
		}
	}
	c.linef("")
	return nil
}

func clusterCommand() command {
	return command{
		names: []string{"cluster"}, summary: "List the labels and the attributes' names", native: "plyard node label list",
		options: slices.Concat([]option{
			{name: "list-node-labels", help: "list the labels", run: (*call).listClusterLabels},
			{name: "lnl", run: (*call).listClusterLabels},
			{name: "list-node-attributes", help: "list the attributes' names", run: (*call).listClusterAttributes},
			{name: "lna", run: (*call).listClusterAttributes},
		}, needless(inRaft, none, "directly-access-node-label-store", "dnl")),
	}
}

const inRaft = "labels are kept in Raft"

func (c *call) listClusterLabels() error {
	labels, err := c.cluster.Labels(c.ctx)
	if err != nil {
		return err
	}
	var texts []string
	for _, label := range labels {
		texts = append(texts, fmt.Sprintf("<%s:exclusivity=%t>", label.GetName(), !label.GetShared()))
	}
	c.linef("Node Labels: %s", strings.Join(texts, ","))
	return nil
}

func (c *call) listClusterAttributes() error {
	nodes, err := c.attributedNodes()
	if err != nil {
		return err
	}
	for _, name := range attributeNames(nodes...) {
		c.linef("%s(STRING)", name)
	}
	c.linef("")
	return nil
}
