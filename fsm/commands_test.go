package fsm_test

import (
	"fmt"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/plyard/plyard/fsm"
	"github.com/plyard/plyard/fsm/statev1"
	"github.com/plyard/plyard/rpc/ids"
	pb "github.com/plyard/plyard/rpc/plyardv1"
)

// Short ways to write each command. The cluster that applies one adds its version, term and time.

type command = statev1.Command

const (
	nodeMiB   = 8192
	masterMiB = 512
	taskMiB   = 1024
	user      = "tester"
)

func mib(n int64) *pb.Resources { return &pb.Resources{MemoryMib: n} }

func digest(n int) string { return fmt.Sprintf("%064x", n) }

func from(caller fsm.Caller, request string, cmd *command) *command {
	cmd.Caller, cmd.RequestId = string(caller), request
	return cmd
}

func beginEpoch() *command {
	return &command{Operation: &statev1.Command_BeginEpoch{BeginEpoch: &statev1.BeginEpoch{}}}
}

func putReplica(name string, maxVersion uint32) *command {
	replica := &pb.Replica{Name: name, Address: name + ":8030", MaxVersion: maxVersion}
	return &command{Operation: &statev1.Command_PutReplica{PutReplica: &statev1.PutReplica{Replica: replica}}}
}

func tick(keep *statev1.Tick) *command {
	return &command{Operation: &statev1.Command_Tick{Tick: keep}}
}

func audit() *command { return &command{Operation: &statev1.Command_Audit{Audit: &statev1.Audit{}}} }

func lease(holder fsm.Caller, digest string, size int64, d time.Duration) *command {
	op := &statev1.LeaseFile{Digest: digest, SizeBytes: size, Duration: durationpb.New(d)}
	return from(holder, "", &command{Operation: &statev1.Command_LeaseFile{LeaseFile: op}})
}

func mintAppID(caller fsm.Caller, request string) *command {
	return from(caller, request, &command{Operation: &statev1.Command_MintAppId{MintAppId: &statev1.MintAppId{}}})
}

// An option changes the usual submission.
type option func(*pb.Submission)

func attempts(limit uint32, window time.Duration) option {
	return func(s *pb.Submission) { s.MaxAttempts, s.AttemptWindow = limit, durationpb.New(window) }
}

func withID(id ids.App) option {
	return func(s *pb.Submission) { s.Id = string(id) }
}

func timeLimit(d time.Duration) option {
	return func(s *pb.Submission) { s.Timeout = durationpb.New(d) }
}

func withFile(digest string, size int64) option {
	return func(s *pb.Submission) {
		s.Files = append(s.Files, &pb.File{Name: "input", Digest: digest, SizeBytes: size})
	}
}

func masterSize(size *pb.Resources) option {
	return func(s *pb.Submission) { s.MasterResources = size }
}
func priority(p int32) option     { return func(s *pb.Submission) { s.Priority = p } }
func discarding(s *pb.Submission) { s.DiscardContainers = true }
func unmanaged(s *pb.Submission) {
	s.Master = &pb.Submission_Unmanaged{Unmanaged: &pb.UnmanagedMaster{}}
}

func submit(request string, options ...option) *command {
	s := &pb.Submission{
		Name: "job", Queue: string(fsm.DefaultQueue), MasterResources: mib(masterMiB),
		Master:      &pb.Submission_Shell{Shell: &pb.ShellJob{Argv: []string{"true"}}},
		MaxAttempts: 5, AttemptWindow: durationpb.New(10 * time.Minute),
	}
	for _, change := range options {
		change(s)
	}
	op := &statev1.Submit{Submission: s, Admission: &statev1.Admission{Queue: s.GetQueue()}, Priority: s.GetPriority(), Lifetime: s.GetTimeout()}
	return from(user, request, &command{Operation: &statev1.Command_Submit{Submit: op}})
}

func inQueue(path string) option { return func(s *pb.Submission) { s.Queue = path } }

func move(app ids.App, to string) *command {
	op := &statev1.MoveApp{App: string(app), Admission: &statev1.Admission{Queue: to}}
	return from(user, "", &command{Operation: &statev1.Command_MoveApp{MoveApp: op}})
}

func setPriority(app ids.App, priority int32) *command {
	return from(user, "", &command{Operation: &statev1.Command_SetPriority{SetPriority: &statev1.SetPriority{App: string(app), Priority: priority}}})
}

// tree returns root and the given queues. A path that ends in "." is a parent's, and one that ends
// in ".*" is that of a parent below which queues are made on demand.
func tree(paths ...string) *pb.QueueConfig {
	const policy = pb.Policy_POLICY_CAPACITY
	config := fsm.DefaultQueues()
	config.Queues = config.Queues[:1]
	for _, path := range paths {
		name := strings.TrimRight(path, ".*")
		spec := fsm.DefaultSpec(policy, ids.Queue(name), name != path)
		if strings.HasSuffix(path, "*") {
			spec.OnDemand = &pb.OnDemand{Leaf: fsm.DefaultSpec(policy, "", false), Parent: fsm.DefaultSpec(policy, "", true), MaxQueues: new(uint32(2))}
		}
		config.Queues = append(config.Queues, spec)
	}
	return config
}

func setQueues(config *pb.QueueConfig) *command { return finishQueues("", 0, config) }

func stageQueues(upload string, number uint32, part *pb.QueueConfig) *command {
	return &command{Operation: &statev1.Command_StageQueues{StageQueues: &statev1.StageQueues{Upload: upload, Number: number, Part: part}}}
}

func finishQueues(upload string, staged uint32, part *pb.QueueConfig) *command {
	return &command{Operation: &statev1.Command_SetQueues{SetQueues: &statev1.SetQueues{Upload: upload, Staged: staged, Part: part}}}
}

func kill(app ids.App) *command {
	return &command{Operation: &statev1.Command_Kill{Kill: &statev1.Kill{App: string(app), Diagnostics: "killed by " + user}}}
}

func register(attempt ids.Attempt) *command {
	op := &statev1.RegisterMaster{Attempt: string(attempt), Request: &pb.RegisterRequest{Address: "master:1"}}
	return &command{Operation: &statev1.Command_RegisterMaster{RegisterMaster: op}}
}

func commit(attempt ids.Attempt, request *pb.CommitRequest) *command {
	return &command{Operation: &statev1.Command_CommitMaster{CommitMaster: &statev1.CommitMaster{Attempt: string(attempt), Request: request}}}
}

func asking(id string, count uint64, size *pb.Resources) *pb.CommitRequest {
	return &pb.CommitRequest{Asks: []*pb.Ask{{Id: id, Count: count, Resources: size, Label: id + "-label"}}}
}

func finish(attempt ids.Attempt, status pb.FinalStatus) *command {
	op := &statev1.FinishMaster{Attempt: string(attempt), Request: &pb.FinishRequest{FinalStatus: status, ExitCode: proto.Int32(7), Diagnostics: "done", Counters: map[string]int64{"a": 1, "b": 2}}}
	return &command{Operation: &statev1.Command_FinishMaster{FinishMaster: op}}
}

func expireMaster(attempt ids.Attempt, nodeSilent bool) *command {
	op := &statev1.ExpireMaster{Attempt: string(attempt), Diagnostics: "its master fell silent", NodeSilent: nodeSilent}
	return &command{Operation: &statev1.Command_ExpireMaster{ExpireMaster: op}}
}

// grant places count containers of an ask, or the master if ask is empty.
func grant(app ids.App, ask string, node ids.Node, count int) *command {
	op := &statev1.Grant{}
	for range count {
		op.Placements = append(op.Placements, &statev1.Placement{App: string(app), Ask: ask, Node: string(node)})
	}
	return &command{Operation: &statev1.Command_Grant{Grant: op}}
}

func expireGrant(id ids.Container) *command {
	return &command{Operation: &statev1.Command_ExpireGrants{ExpireGrants: &statev1.ExpireGrants{Containers: []string{string(id)}}}}
}

// resize comes from a person if by is empty.
func resize(id ids.Container, size *pb.Resources, by ids.Attempt) *command {
	return &command{Operation: &statev1.Command_Resize{Resize: &statev1.Resize{Container: string(id), Resources: size, Attempt: string(by)}}}
}

func registerNode(node ids.Node, capacity *pb.Resources) *command {
	info := &pb.NodeInfo{Name: string(node), InstanceId: "folder", Address: string(node) + ":8040", Capacity: capacity}
	return &command{Operation: &statev1.Command_RegisterNode{RegisterNode: &statev1.RegisterNode{Info: info}}}
}

func report(node ids.Node, reports ...*pb.ContainerReport) *command {
	return &command{Operation: &statev1.Command_ReportNode{ReportNode: &statev1.ReportNode{Node: string(node), InstanceId: "folder", Reports: reports}}}
}

func health(node ids.Node, state pb.HealthState) *command {
	cmd := report(node)
	cmd.GetReportNode().Health = &pb.Health{State: state}
	return cmd
}

func exited(code int32) *pb.Ending { return &pb.Ending{Cause: pb.Cause_CAUSE_EXITED, ExitCode: &code} }

func loseNode(node ids.Node) *command {
	return &command{Operation: &statev1.Command_LoseNode{LoseNode: &statev1.LoseNode{Node: string(node), Silence: durationpb.New(30 * time.Second)}}}
}

func drain(node ids.Node, timeout time.Duration) *command {
	return &command{Operation: &statev1.Command_DrainNode{DrainNode: &statev1.DrainNode{Node: string(node), Timeout: durationpb.New(timeout)}}}
}

func undrain(node ids.Node) *command {
	return &command{Operation: &statev1.Command_UndrainNode{UndrainNode: &statev1.UndrainNode{Node: string(node)}}}
}

func removeNode(node ids.Node) *command {
	return &command{Operation: &statev1.Command_RemoveNode{RemoveNode: &statev1.RemoveNode{Node: string(node)}}}
}

func removeReplica(name string) *command {
	return &command{Operation: &statev1.Command_RemoveReplica{RemoveReplica: &statev1.RemoveReplica{Name: name}}}
}

func note(container ids.Container) *command {
	return &command{Operation: &statev1.Command_Note{Note: &statev1.Note{Kind: "NOTED", Message: "noted", Container: string(container)}}}
}

func addIdentity(id *pb.Identity, replace bool) *command {
	return &command{Operation: &statev1.Command_AddIdentity{AddIdentity: &statev1.AddIdentity{Identity: id, Replace: replace}}}
}

func renewIdentity(id *pb.Identity) *command {
	return &command{Operation: &statev1.Command_RenewIdentity{RenewIdentity: &statev1.RenewIdentity{Identity: id}}}
}

func revoke(role, name string) *command {
	return &command{Operation: &statev1.Command_RevokeIdentity{RevokeIdentity: &statev1.RevokeIdentity{Role: role, Name: name}}}
}

func labelled(tasks, master string) option {
	return func(s *pb.Submission) { s.NodeLabel, s.MasterNodeLabel, s.Tags = &tasks, &master, []string{"Team"} }
}

func masterOn(constraint string) option {
	return func(s *pb.Submission) { s.MasterConstraint = constraint }
}

func registerWith(attempt ids.Attempt, constraints map[string]string) *command {
	cmd := register(attempt)
	cmd.GetRegisterMaster().GetRequest().Constraints = constraints
	return cmd
}

func changeAttributes(action pb.AttributeAction, node string, attributes map[string]string) *command {
	change := &pb.AttributeChange{Action: action, Nodes: []*pb.NodeAttributes{{Node: node, Attributes: attributes}}}
	return &command{Operation: &statev1.Command_ChangeAttributes{ChangeAttributes: change}}
}

func changeLabels(change *pb.LabelChange) *command {
	return &command{Operation: &statev1.Command_ChangeLabels{ChangeLabels: change}}
}

func assignLabel(node, label string) *command {
	return changeLabels(&pb.LabelChange{Assign: []*pb.LabelAssignment{{Node: node, Label: label}}})
}

func reportTraits(node ids.Node, traits *pb.Traits) *command {
	cmd := report(node)
	cmd.GetReportNode().Traits = traits
	return cmd
}
