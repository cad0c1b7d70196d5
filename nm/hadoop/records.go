// Package hadoop holds what replicas, nodes and the plyard command share in order to serve Hadoop's
// clients: the translation of ids and sizes, tokens, launches and client settings. Nothing here is
// known to the state or the scheduler. It lies outside rpc because it is not API.
package hadoop

import (
	"cmp"
	"math"
	"net"
	"strconv"
	"strings"

	hd "github.com/plyard/plyard/nm/hadoop/hadoopv1"
	"github.com/plyard/plyard/rpc/constraint"
	"github.com/plyard/plyard/rpc/ids"
	pb "github.com/plyard/plyard/rpc/plyardv1"
)

// The Java names of the three protocols.
const (
	ClientProtocol = "org.apache.hadoop.yarn.api.ApplicationClientProtocolPB"
	MasterProtocol = "org.apache.hadoop.yarn.api.ApplicationMasterProtocolPB"
	NodeProtocol   = "org.apache.hadoop.yarn.api.ContainerManagementProtocolPB"
)

// App returns Plyard's form of an id.
func App(id *hd.AppId) ids.App {
	return ids.NewApp(uint64(id.GetClusterTimestamp()), uint64(id.GetNumber()))
}

// Attempt returns Plyard's form of an id.
func Attempt(id *hd.AttemptId) ids.Attempt { return App(id.GetApp()).Attempt(uint64(id.GetNumber())) }

// Container returns Plyard's form of an id.
func Container(id *hd.ContainerId) ids.Container {
	return Attempt(id.GetAttempt()).Container(uint64(id.GetNumber()))
}

// AppID returns Hadoop's form of an id.
func AppID(id ids.App) *hd.AppId {
	epoch, number, _ := strings.Cut(strings.TrimPrefix(string(id), "application_"), "_")
	return &hd.AppId{ClusterTimestamp: decimal(epoch), Number: int32(decimal(number))}
}

// AttemptID returns Hadoop's form of an id.
func AttemptID(id ids.Attempt) *hd.AttemptId {
	return &hd.AttemptId{App: AppID(id.App()), Number: int32(id.Number())}
}

// ContainerID returns Hadoop's form of an id.
func ContainerID(id ids.Container) *hd.ContainerId {
	return &hd.ContainerId{Attempt: AttemptID(id.Attempt()), Number: int64(id.Number())}
}

// Epoch returns the epoch that an attempt began in, which is the only one that it can be live in.
func Epoch(id ids.Attempt) uint64 { return uint64(AppID(id.App()).GetClusterTimestamp()) }

// A node that serves Hadoop's protocol has NodeAttribute, and OnHadoopNodes is the constraint that asks for one.
const (
	NodeAttribute = "hadoop"
	OnHadoopNodes = constraint.FromNode + "/" + NodeAttribute + "=true"
)

// NodeAddress returns the HOST:PORT by which Hadoop knows a node, which is also where a master dials it.
func NodeAddress(n *pb.NodeInfo) string { return cmp.Or(n.GetHadoopAddress(), n.GetAddress()) }

// NodeID splits HOST:PORT.
func NodeID(address string) *hd.NodeId {
	host, port, _ := net.SplitHostPort(address)
	return &hd.NodeId{Host: host, Port: int32(decimal(port))}
}

func decimal(text string) int64 {
	n, _ := strconv.ParseInt(text, 10, 64)
	return n
}

// YARN spells its own kinds of device with a prefix.
const devicePrefix = "yarn.io/"

// Resources returns Plyard's form of a size.
func Resources(r *hd.Resource) *pb.Resources {
	size := &pb.Resources{MemoryMib: r.GetMemoryMib(), Vcores: int64(r.GetVcores()), Named: map[string]int64{}}
	for _, amount := range r.GetAmounts() {
		if name := amount.GetName(); name != "memory-mb" && name != "vcores" && amount.GetValue() != 0 {
			size.Named[strings.TrimPrefix(name, devicePrefix)] = amount.GetValue()
		}
	}
	return size
}

// Resource returns Hadoop's form of a size. It leaves out the named resources that Hadoop has no
// name for: a client logs a warning for each one that it is told of.
func Resource(r *pb.Resources) *hd.Resource {
	size := &hd.Resource{MemoryMib: r.GetMemoryMib(), Vcores: int32(min(r.GetVcores(), math.MaxInt32))}
	for _, name := range []string{"gpu", "fpga"} {
		if n := r.GetNamed()[name]; n > 0 {
			size.Amounts = append(size.Amounts, &hd.ResourceAmount{Name: devicePrefix + name, Value: n, Units: new("")})
		}
	}
	return size
}

// The exit statuses by which YARN's masters tell the platform's doing from a task's own failure.
const (
	exitUnknown     = -1000
	exitAborted     = -100
	exitDisksFailed = -101
	exitPreempted   = -102
	exitOutOfMemory = -104
	exitStopped     = -105
	exitAppEnded    = -107
)

// Status returns Hadoop's form of where a container stands.
func Status(c *pb.Container) *hd.ContainerStatus {
	status := &hd.ContainerStatus{
		Id: ContainerID(ids.Container(c.GetId())), Resource: Resource(c.GetResources()),
		State: hd.ContainerState_CONTAINER_STATE_RUNNING, ExitStatus: new(int32(exitUnknown)), Diagnostics: new(""),
	}
	if ending := c.GetEnding(); ending != nil {
		status.State, status.ExitStatus = hd.ContainerState_CONTAINER_STATE_COMPLETE, new(exitStatus(c))
		if !ending.Succeeded() {
			status.Diagnostics = new("the container " + ending.Describe())
		}
	}
	return status
}

func exitStatus(c *pb.Container) int32 {
	switch ending := c.GetEnding(); ending.GetCause() {
	case pb.Cause_CAUSE_EXITED:
		if ending.GetSignal() != 0 {
			return 128 + ending.GetSignal()
		}
		return ending.GetExitCode()
	case pb.Cause_CAUSE_OUT_OF_MEMORY:
		return exitOutOfMemory
	case pb.Cause_CAUSE_START_FAILED, pb.Cause_CAUSE_OUTPUTS_FAILED, pb.Cause_CAUSE_OUT_OF_DISK:
		return exitUnknown
	case pb.Cause_CAUSE_PREEMPTED:
		return exitPreempted
	case pb.Cause_CAUSE_NODE_UNHEALTHY, pb.Cause_CAUSE_NODE_FAULT:
		return exitDisksFailed
	case pb.Cause_CAUSE_APPLICATION_ENDED, pb.Cause_CAUSE_ATTEMPT_ENDED, pb.Cause_CAUSE_MASTER_FINISHED:
		return exitAppEnded
	case pb.Cause_CAUSE_RELEASED:
		if c.GetStopCause() != pb.Cause_CAUSE_RELEASED { // Its master went to the node, not to the leader.
			return exitStopped
		}
		return exitAborted
	default:
		return exitAborted
	}
}
