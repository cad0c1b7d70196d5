package yarn

import (
	"cmp"
	"slices"
	"strings"

	"github.com/plyard/plyard/nm/hadoop"
	"github.com/plyard/plyard/rpc/ids"
	pb "github.com/plyard/plyard/rpc/plyardv1"
)

func containerCommand() command {
	return command{
		names: []string{"container"}, summary: "List, report and signal containers", native: "plyard container",
		options: slices.Concat([]option{
			{name: "list", arity: one, value: "ATTEMPT", help: "list the containers that a live attempt has, or that an ended one had", run: (*call).listContainers},
			{name: "status", arity: one, value: "CONTAINER", help: "report a container", run: (*call).reportContainer},
			{name: "signal", arity: list, value: "CONTAINER [COMMAND]", help: "send one of " + signalCommands + "; the first by default", run: (*call).signal},
		},
			lacked(`run a command beside it with "plyard run --prefer-node"`, "shell"),
			lacked("there is no service framework; -list takes an attempt's id", "components", "states", "version", "appTypes"),
		),
	}
}

func (c *call) listContainers() error {
	attempt, app, err := c.attempt("list")
	if err != nil {
		return err
	}
	// A live attempt has inherited what its predecessors left running.
	ended := attempt.GetFinishTime() != nil
	containers, err := c.cluster.Containers(c.ctx, ids.App(app.GetId()), ended)
	if err != nil {
		return err
	}
	containers = slices.DeleteFunc(containers, func(k *pb.Container) bool {
		return ended && ids.Container(k.GetId()).Attempt() != ids.Attempt(attempt.GetId())
	})
	web, err := c.locate(containers...)
	if err != nil {
		return err
	}
	c.linef("Total number of containers :%d", len(containers))
	row := c.table(30, 20, 20, 20, 20, 20, 35)
	row("Container-Id", "Start Time", "Finish Time", "State", "Host", "Node Http Address", "LOG-URL")
	for _, k := range containers {
		row(k.GetId(), date(k.GetGrantTime()), date(k.GetFinishTime()), containerState(k), k.GetNodeAddress(), cmp.Or(web[k.GetNode()], notAvailable), notAvailable)
	}
	return nil
}

// locate gives containers the addresses by which Hadoop knows their nodes, and returns where each node serves HTTP.
func (c *call) locate(containers ...*pb.Container) (web map[string]string, err error) {
	nodes, err := c.cluster.Nodes(c.ctx)
	web, addresses := map[string]string{}, map[string]string{}
	for _, n := range nodes {
		info := n.GetInfo()
		web[info.GetName()], addresses[info.GetName()] = "http://"+info.GetMetricsAddress(), hadoop.NodeAddress(info)
	}
	for _, k := range containers {
		k.NodeAddress = cmp.Or(addresses[k.GetNode()], k.GetNode()+":0")
	}
	return web, err
}

func (c *call) containers(app ids.App, all bool) ([]*pb.Container, error) {
	containers, err := c.cluster.Containers(c.ctx, app, all)
	if err == nil {
		_, err = c.locate(containers...)
	}
	return containers, err
}

func isComplete(k *pb.Container) bool {
	return k.GetState() == pb.ContainerState_CONTAINER_STATE_COMPLETED
}

func containerState(k *pb.Container) string {
	if isComplete(k) {
		return "COMPLETE"
	}
	return "RUNNING"
}

func (c *call) reportContainer() error {
	id, err := parsed(c, "status", ids.ParseContainer)
	if err != nil {
		return err
	}
	if _, err := c.cluster.App(c.ctx, id.App()); err != nil {
		return c.unless(err, "Application for Container with id '%s' doesn't exist in RM or Timeline Server.", id)
	}
	k, err := c.cluster.Container(c.ctx, id)
	if err != nil {
		return c.unless(err, "Container with id '%s' doesn't exist in RM or Timeline Server.", id)
	}
	web, err := c.locate(k)
	if err != nil {
		return err
	}
	c.linef("Container Report : ")
	c.field("Container-Id", k.GetId())
	c.field("Start-Time", millis(k.GetGrantTime()))
	c.field("Finish-Time", millis(k.GetFinishTime()))
	c.field("State", containerState(k))
	c.field("Execution-Type", "GUARANTEED")
	c.field("LOG-URL", notAvailable)
	c.field("Host", k.GetNodeAddress())
	c.field("NodeHttpAddress", cmp.Or(web[k.GetNode()], notAvailable))
	c.field("ExposedPorts", "")
	c.field("Diagnostics", hadoop.Status(k).GetDiagnostics())
	return nil
}

const signalCommands = "OUTPUT_THREAD_DUMP, GRACEFUL_SHUTDOWN and FORCEFUL_SHUTDOWN"

var signals = map[string]string{"": "QUIT", "OUTPUT_THREAD_DUMP": "QUIT", "GRACEFUL_SHUTDOWN": "TERM", "FORCEFUL_SHUTDOWN": "KILL"}

func (c *call) signal() error {
	id, err := ids.ParseContainer(c.given["signal"][0])
	if err != nil {
		return usagef("-signal: %w", err)
	}
	named := strings.Join(c.given["signal"][1:], " ")
	signal, known := signals[strings.ToUpper(named)]
	if !known {
		return usagef(`%.80q is none of %s: "plyard container signal" sends any signal`, named, signalCommands)
	}
	c.linef("Signalling container %s", id)
	return c.cluster.Signal(c.ctx, id, signal)
}
