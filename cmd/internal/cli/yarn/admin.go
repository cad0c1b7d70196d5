package yarn

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/plyard/plyard/rm/queuefile"
	"github.com/plyard/plyard/rpc/auth"
	pb "github.com/plyard/plyard/rpc/plyardv1"
)

func adminCommand() command {
	nothingTo := func(name, why string) option {
		return option{name: name, run: func(c *call) error { c.Notify("there is nothing to refresh: " + why); return nil }}
	}
	const byCertificate = "a certificate holds its user's role and groups"
	return command{
		names: []string{"rmadmin"}, summary: "Apply queue files, set labels and move the leadership", native: "plyard cluster",
		options: slices.Concat([]option{
			{name: "refreshQueues", help: "apply the queue file and yarn-site.xml in $HADOOP_CONF_DIR on this machine", run: (*call).refreshQueues},
			{name: "addToClusterNodeLabels", arity: one, value: `"LABEL[(exclusive=false)],..."`, help: "make labels", run: (*call).addLabels},
			{name: "removeFromClusterNodeLabels", arity: list, value: "LABELS", help: "remove labels", run: (*call).removeLabels},
			{name: "replaceLabelsOnNode", arity: one, value: `"NODE[:PORT]=LABEL ..."`, help: "give nodes a label, or none", run: (*call).assignLabels},
			{name: "failOnUnknownNodes", with: []string{"replaceLabelsOnNode"}, help: "change nothing if a node has not joined"},
			{name: "getGroups", arity: some, value: "[USER...]", help: "print people's groups, or your own", run: (*call).printGroups},
			{name: "getServiceState", arity: one, value: "REPLICA", help: "print active or standby", run: (*call).printServiceState},
			{name: "getAllServiceState", help: "print that for each replica", run: (*call).printServiceStates},
			{name: "checkHealth", arity: one, value: "REPLICA", help: "fail unless a replica is healthy", run: (*call).checkHealth},
			{name: "transitionToActive", arity: some, value: "REPLICA", help: "hand the leadership to a replica", run: (*call).makeActive},
			{name: "transitionToStandby", arity: some, value: "REPLICA", help: "have a replica hand the leadership on", run: (*call).makeStandby},
			{name: "forcemanual", arity: some}, {name: "forceactive", arity: some},
			nothingTo("refreshAdminAcls", byCertificate), nothingTo("refreshServiceAcl", byCertificate),
			nothingTo("refreshUserToGroupsMappings", byCertificate), nothingTo("refreshSuperUserGroupsConfiguration", "nobody acts for another user"),
		},
			needless(inRaft, none, "directlyAccessNodeLabelStore"),
			lacked(`there are no include and exclude files; see "plyard node drain" and "plyard node undrain"`, "refreshNodes"),
			lacked(`start "plyard nm" again with another --memory or --vcores, and its containers run on`, "updateNodeResource", "refreshNodesResources"),
			lacked("-refreshQueues applies it, with the queues", "refreshClusterMaxPriority"),
			lacked("see -transitionToActive", "failover"),
		),
	}
}

func (c *call) refreshQueues() error {
	dir := cmp.Or(c.configFolder(), os.Getenv("HADOOP_CONF_DIR"), os.Getenv("YARN_CONF_DIR"))
	if dir == "" {
		return errors.New(`the replicas read no queue file: set HADOOP_CONF_DIR to the folder that has it, or use "plyard queue apply FILE"`)
	}
	read, err := queuefile.ReadFolder(dir)
	if err != nil {
		return err
	}
	for _, warning := range read.Warnings {
		c.Notify("warning: " + warning)
	}
	_, err = c.cluster.ApplyQueues(c.ctx, read.Config)
	return err
}

func (c *call) changeLabels(change *pb.LabelChange) error {
	absent, err := c.cluster.ChangeLabels(c.ctx, change)
	c.mention(absent)
	return err
}

func (c *call) addLabels() error {
	labels, err := parseLabels(c.value("addToClusterNodeLabels"))
	if err != nil {
		return usagef("-addToClusterNodeLabels: %w", err)
	}
	return c.changeLabels(&pb.LabelChange{Add: labels})
}

func (c *call) removeLabels() error {
	return c.changeLabels(&pb.LabelChange{Remove: c.given["removeFromClusterNodeLabels"]})
}

func (c *call) assignLabels() error {
	entries, err := parseLabelMappings(c.value("replaceLabelsOnNode"))
	if err != nil {
		return usagef("-replaceLabelsOnNode: %w", err)
	}
	named, err := c.withoutPorts()
	if err != nil {
		return err
	}
	for _, entry := range entries {
		entry.Node = named(entry.GetNode())
	}
	return c.changeLabels(&pb.LabelChange{Assign: entries, KnownOnly: c.has("failOnUnknownNodes")})
}

func (c *call) printGroups() error {
	show := func(user string, groups []string) {
		c.linef("%s", strings.Join(append([]string{user, ":"}, groups...), " "))
	}
	if len(c.given["getGroups"]) == 0 {
		me := c.cluster.Identity()
		show(me.Name, me.Groups)
		return nil
	}
	identities, err := c.cluster.Identities(c.ctx)
	if err != nil {
		return fmt.Errorf("look up others' groups: %w", err)
	}
	for _, user := range c.given["getGroups"] {
		var groups []string
		for _, id := range identities {
			if role := auth.Role(id.GetRole()); id.GetName() == user && (role == auth.RoleUser || role == auth.RoleAdmin) {
				groups = id.GetGroups()
			}
		}
		show(user, groups)
	}
	return nil
}
