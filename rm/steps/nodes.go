package steps

import (
	"cmp"
	"slices"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/plyard/plyard/fsm"
	"github.com/plyard/plyard/fsm/statev1"
	"github.com/plyard/plyard/rm/internal/access"
	"github.com/plyard/plyard/rpc/ids"
	"github.com/plyard/plyard/rpc/limits"
	pb "github.com/plyard/plyard/rpc/plyardv1"
	"github.com/plyard/plyard/rpc/validate"
)

// CheckHello refuses a stream's first message if it is malformed, or if its node has obeyed a newer leader.
func CheckHello(ours ids.Leadership, hello *pb.Hello) error {
	info, seen := hello.GetInfo(), hello.GetLeadership()
	if ours.Before(seen.ID()) {
		return status.Errorf(codes.Unavailable, "this leader is of epoch %d and term %d, and the node has obeyed one of epoch %d and term %d",
			ours.Epoch, ours.Term, seen.GetEpoch(), seen.GetTerm())
	}
	return access.Invalid(cmp.Or(
		validate.Resources(info.GetCapacity()),
		limits.Check("the bytes of an address", max(len(info.GetAddress()), len(info.GetMetricsAddress()), len(info.GetHost())), limits.AddressBytes),
		limits.Check("the aliases of a node", len(info.GetAliases()), limits.Aliases),
		limits.Check("the bytes of a node's aliases", len(strings.Join(info.GetAliases(), "")), limits.Aliases*limits.NameBytes),
		validate.Name("the instance id", info.GetInstanceId()),
		validate.Name("the rack", info.GetRack()),
		validate.Name("the enforcement", info.GetEnforcement()),
		validate.Name("the version", info.GetVersion()),
		validate.Name("the way that it found the leader", hello.GetFoundLeaderBy()),
	))
}

// RegisterNode returns the command that a hello calls for. It is nil for a node that is as the state
// has it, so a failover costs no entry per node. Only the hello of a new or lost node is a sign of
// life, or a node that can do nothing but dial would never be lost.
func RegisterNode(state *fsm.State, hello *pb.Hello, traits *pb.Traits) (cmd *statev1.Command, signOfLife bool) {
	info, health := hello.GetInfo(), capped(hello.GetHealth())
	known := state.Node(ids.Node(info.GetName()))
	absent := known == nil || known.Lost
	traits = news(known, traits)
	if !absent && proto.Equal(known.Info, info) && sameHealth(known.Health, health) && traits == nil {
		return nil, false
	}
	return &statev1.Command{Operation: &statev1.Command_RegisterNode{RegisterNode: &statev1.RegisterNode{Info: info, Health: health, Traits: traits}}}, absent
}

// news returns what to store of what a node says about itself, or nil if that is nothing new. Traits
// that are not valid do not end its stream: it keeps the last good ones, and shows why.
func news(known *fsm.Node, said *pb.Traits) *pb.Traits {
	if said == nil {
		return nil
	}
	var stored *pb.Traits
	if known != nil {
		stored = known.Reported
	}
	if err := validate.Traits(said); err != nil {
		said = &pb.Traits{Attributes: stored.GetAttributes(), Label: stored.GetLabel(), Problem: limits.Diagnostics(err.Error())}
	}
	if proto.Equal(said, cmp.Or(stored, &pb.Traits{})) {
		return nil
	}
	return said
}

// Record returns the commands for a node's messages, to be committed in order, and the latest
// heartbeat, if any. Only after them may that make the node ready: the scheduler must know its health first.
func Record(state *fsm.State, info *pb.NodeInfo, messages []*pb.ConnectRequest) (commands []*statev1.Command, heartbeat *pb.NodeHeartbeat) {
	var reports []*pb.ContainerReport
	var traits *pb.Traits
	for _, message := range messages {
		reports = append(reports, message.GetReports()...)
		heartbeat, traits = cmp.Or(message.GetHeartbeat(), heartbeat), cmp.Or(message.GetTraits(), traits)
	}
	add := func(report *statev1.ReportNode) {
		report.Node, report.InstanceId = info.GetName(), info.GetInstanceId()
		commands = append(commands, &statev1.Command{Operation: &statev1.Command_ReportNode{ReportNode: report}})
	}
	health, known := capped(heartbeat.GetHealth()), state.Node(ids.Node(info.GetName()))
	if heartbeat != nil && known != nil && !sameHealth(known.Health, health) {
		add(&statev1.ReportNode{Health: health})
	}
	if traits = news(known, traits); traits != nil {
		add(&statev1.ReportNode{Traits: traits})
	}
	for page := range Pages(slices.Values(reports), capReport) {
		add(&statev1.ReportNode{Reports: page})
	}
	return commands, heartbeat
}

func sameHealth(a, b *pb.Health) bool {
	return a.GetState() == b.GetState() && a.GetReport() == b.GetReport()
}

func capped(health *pb.Health) *pb.Health {
	return &pb.Health{State: health.GetState(), Report: limits.Diagnostics(health.GetReport())}
}

func capReport(r *pb.ContainerReport) *pb.ContainerReport {
	r.ResizeError = limits.Diagnostics(r.GetResizeError())
	if ending := r.GetEnding(); ending != nil {
		ending.Message = limits.Diagnostics(ending.GetMessage())
	}
	if results := r.GetResults(); results != nil {
		results.Problem = limits.Diagnostics(results.GetProblem())
	}
	return r
}
