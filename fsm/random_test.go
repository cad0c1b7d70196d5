package fsm_test

import (
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/plyard/plyard/fsm"
	"github.com/plyard/plyard/fsm/statev1"
	"github.com/plyard/plyard/rpc/ids"
	pb "github.com/plyard/plyard/rpc/plyardv1"
)

// A fuzzer makes up commands. Most are about records that exist, so that a history gets somewhere.
type fuzzer struct {
	*cluster
	*rand.Rand
}

func newFuzzer(t tester, seed uint64) fuzzer {
	return fuzzer{newCluster(t), rand.New(rand.NewPCG(seed, 0))}
}

func pick[T any](f fuzzer, items ...T) (item T) {
	if len(items) == 0 {
		return item
	}
	return items[f.IntN(len(items))]
}

// next returns a stamped command. One in eight is malformed, and as many have fields filled in blindly.
func (f fuzzer) next() *command {
	f.now = f.now.Add(pick(f, 0, 0, time.Millisecond, time.Second, 5*time.Second))
	cmd := f.stamp(f.command())
	if cmd.GetRequestId() == "" && f.IntN(10) == 0 {
		cmd.RequestId = fmt.Sprint(f.IntN(20))
	}
	switch f.IntN(8) {
	case 0:
		f.spoil(cmd.ProtoReflect())
	case 1:
		return f.filled(cmd)
	}
	return cmd
}

func (f fuzzer) filled(cmd *command) *command {
	cmd = proto.CloneOf(cmd)
	m := cmd.ProtoReflect()
	if operation := m.WhichOneof(m.Descriptor().Oneofs().Get(0)); operation != nil {
		f.fill(m.Mutable(operation).Message(), pick(f, 2, 8))
	}
	return cmd
}

func (f fuzzer) command() *command {
	node, span := pick[ids.Node](f, "n1", "n2", "n3"), pick(f, 0, time.Second, time.Minute, time.Hour)
	size := &pb.Resources{MemoryMib: pick[int64](f, 512, 1024, 4096), Named: pick(f, nil, nil, map[string]int64{"gpu": 1})}
	file := f.Int64N(3)
	apps := slices.Collect(f.LiveApps())
	if f.IntN(10) == 0 {
		apps = slices.Collect(f.Apps())
	}
	switch n := f.IntN(100); {
	case n < 4 || len(apps) == 0:
		options := []option{
			discarding, unmanaged, masterSize(size), priority(f.Int32N(3)), timeLimit(span), attempts(f.Uint32N(4), span), withFile(digest(int(file)), file),
			labelled(f.label(), f.label()), masterOn(pick(f, "jdk!=8", "NOTIN,NODE,zk")),
		}
		return submit(fmt.Sprint(f.IntN(100)), pick(f, options...), pick(f, options[2:]...), inQueue(f.leaf()))
	case n < 5:
		return pick(f, mintAppID(user, fmt.Sprint("mint", file)), submit(fmt.Sprint(f.IntN(100)), withID(f.Minted(user, ids.Request(fmt.Sprint("mint", file))))))
	case n < 8:
		return lease(pick(f, user, fsm.NodeCaller(node)), digest(int(file)), file, span)
	case n < 14:
		return registerNode(node, &pb.Resources{MemoryMib: pick[int64](f, 1024, nodeMiB, nodeMiB), Named: map[string]int64{"gpu": 2}})
	case n < 20:
		return pick(f, loseNode(node), removeNode(node), drain(node, span), undrain(node), undrain(node), undrain(node), health(node, pb.HealthState(f.IntN(3))))
	case n < 25:
		return tick(&statev1.Tick{KeepApps: f.Uint64N(3), KeepFor: durationpb.New(span), KeepFileBytes: 2})
	case n < 27:
		replica := putReplica(fmt.Sprint("rm", file), 1)
		replica.GetPutReplica().Replica.FileStore = "s3://bucket"
		return pick(f, audit(), beginEpoch(), replica)
	case n < 30:
		who := &pb.Identity{Role: pick(f, "user", "admin", "nm", "rm"), Name: pick(f, "n1", "rm1", "ana"), Generation: f.Uint64N(3)}
		return pick(f, addIdentity(who, f.IntN(2) == 0), renewIdentity(who), revoke(who.GetRole(), who.GetName()),
			removeReplica(fmt.Sprint("rm", file)), note(pick(f, "", pick(f, apps...).Attempt().Container)))
	case n < 33:
		return f.aboutQueues()
	case n < 37:
		return pick(f, move(pick(f, apps...).ID, f.leaf()), move(pick(f, apps...).ID, f.leaf()), setPriority(pick(f, apps...).ID, f.Int32N(3)))
	case n < 42:
		return f.aboutTraits(node)
	default:
		return f.about(application{f.cluster, pick(f, apps...).ID}, node, size)
	}
}

func (f fuzzer) leaf() string {
	return pick(f, "root.default", "root.default", "root.a", "root.a.x", "root.a.y", "root.a.x.deep", "root.a.z.deep")
}

func (f fuzzer) label() string { return pick(f, "", "", "", "gpu", "ssd") }

func (f fuzzer) aboutTraits(node ids.Node) *command {
	name, attributes := pick(f, string(node), string(node), "n4"), map[string]string{pick(f, "jdk", "os"): pick(f, "8", "17")}
	return pick(f,
		changeAttributes(pb.AttributeAction(1+f.IntN(3)), name, attributes),
		changeLabels(&pb.LabelChange{Add: []*pb.NodeLabel{{Name: "gpu"}, {Name: "ssd", Shared: true}}}),
		changeLabels(&pb.LabelChange{Remove: []string{pick(f, "gpu", "ssd")}}),
		assignLabel(name, f.label()), assignLabel(name, f.label()),
		reportTraits(node, &pb.Traits{Attributes: attributes, Label: f.label()}),
	)
}

// constrained gives some asks tags, a constraint, a label of their own, or makes them gangs.
func (f fuzzer) constrained(commit *pb.CommitRequest) *pb.CommitRequest {
	if ask := commit.Asks[0]; f.IntN(2) == 0 {
		ask.Tags, ask.Gang = pick(f, nil, []string{"zk"}, []string{"zk", "web"}), f.IntN(3) == 0
		ask.Constraint, ask.NodeLabel = pick(f, "", "", "jdk!=8", "NOTIN,NODE,zk", "CARDINALITY,RACK,all/web,0,2"), pick(f, nil, nil, new(f.label()))
		ask.Count = min(ask.GetCount(), 3)
	}
	return commit
}

func (f fuzzer) aboutQueues() *command {
	config := pick(f, tree("root.default", "root.a"), tree("root.default", "root.a.*"), tree("root.a.*", "root.a.x"), tree("root.default", "root.a.", "root.a.y"))
	config.Scheduling.Policy, config.Scheduling.ContainerStep = pb.Policy(1+f.IntN(3)), mib(pick[int64](f, 16, 768))
	config.Scheduling.Calculator = pick(f, pb.Calculator_CALCULATOR_DOMINANT, pb.Calculator_CALCULATOR_DOMINANT, pb.Calculator_CALCULATOR_MEMORY)
	config.Scheduling.LabelsFromNodes, config.Scheduling.DeadlockTimeout = f.IntN(4) == 0, durationpb.New(pick(f, 0, time.Minute))
	head, tail := &pb.QueueConfig{Queues: config.Queues[:2]}, &pb.QueueConfig{Scheduling: config.Scheduling, Queues: config.Queues[2:]}
	return pick(f, setQueues(config), setQueues(config), stageQueues(pick(f, "a", "b"), 0, head), stageQueues("a", 1, &pb.QueueConfig{}), finishQueues("a", 1, tail))
}

func (f fuzzer) about(a application, node ids.Node, size *pb.Resources) *command {
	attempt, container, ask := pick(f, a.attempt(), a.attempt(), pick(f, a.record().Attempts...).ID), pick(f, a.live()...), pick(f, "a", "b")
	switch n := f.IntN(100); {
	case n < 2:
		return pick(f, kill(a.id), finish(attempt, pb.FinalStatus(f.IntN(4))))
	case n < 5:
		return expireMaster(attempt, n == 2)
	case n < 70 && a.record().NeedsMaster():
		return grant(a.id, "", node, 1)
	case n < 60 && a.record().Attempt().State != pb.AttemptState_ATTEMPT_STATE_RUNNING:
		return pick(f, register(attempt), register(attempt), registerWith(attempt, map[string]string{"web": "NOTIN,NODE,web"}))
	case n < 20:
		count := f.Uint64N(10)
		return a.next(f.constrained(shuffling(asking(ask, count, size), count%2 == 0)))
	case n < 32:
		return a.next(pick(f,
			&pb.CommitRequest{Acknowledge: f.Uint64N(a.record().LastEvent + 2), Withdraw: []string{ask}},
			&pb.CommitRequest{Put: map[string][]byte{ask: {byte(n)}}, Delete: []string{"a"}},
			&pb.CommitRequest{Assign: map[string]string{string(container): "task"}},
			&pb.CommitRequest{Release: []string{string(container)}},
			&pb.CommitRequest{Steps: []*pb.Step{{Name: ask, State: pb.StepState(1 + f.IntN(5))}}},
		))
	case n < 38:
		victim := pick(f, slices.Collect(f.ContainersOn(node))...)
		if victim == nil {
			return reserve(a.id, ask, node)
		}
		return pick(f, reserve(a.id, ask, node, victim.ID), reserve(a.id, ask, node, victim.ID), redeem(a.id, ask, node, f.Uint64N(4)), release(f.Uint64N(4)))
	case n < 55 || container == "":
		return grant(a.id, ask, node, 1+f.IntN(3))
	case n < 58:
		return expireGrant(container)
	case n < 70:
		return resize(container, mib(size.GetMemoryMib()), pick(f, "", attempt))
	case n < 88:
		return f.tellOf(container, &pb.ContainerReport{Started: true, ResizeVersion: f.Container(container).Resize().Version, ResizeError: pick(f, "", "no")})
	default:
		file := &pb.StoredFile{Digest: digest(n % 3), SizeBytes: int64(n % 3)}
		ending := pick(f, exited(0), exited(1), &pb.Ending{Cause: pb.Cause(f.IntN(len(pb.Cause_name))), PeakMemoryBytes: new(int64(f.Index()))})
		return f.tellOf(container, &pb.ContainerReport{Ending: ending, Results: pick(f, nil, &pb.Results{Stdout: file, Outputs: file})})
	}
}

// fill sets about one in so many of the absent fields at every depth, so that a new field is tried
// without a line of its own here.
func (f fuzzer) fill(m protoreflect.Message, oneIn int) {
	for i := range m.Descriptor().Fields().Len() {
		switch field := m.Descriptor().Fields().Get(i); {
		case m.Has(field) && field.Message() != nil && !field.IsList() && !field.IsMap():
			f.fill(m.Mutable(field).Message(), oneIn)
		case m.Has(field) && field.Message() != nil && field.IsList():
			list := m.Mutable(field).List()
			f.fill(list.Get(f.IntN(list.Len())).Message(), oneIn)
		case m.Has(field) || f.IntN(oneIn) > 0:
		case field.IsMap():
			entries := m.Mutable(field).Map()
			entries.Set(f.plain(field.MapKey(), protoreflect.Value{}).MapKey(), f.plain(field.MapValue(), entries.NewValue()))
		case field.IsList():
			list := m.Mutable(field).List()
			list.Append(f.plain(field, list.NewElement()))
		default:
			m.Set(field, f.plain(field, m.NewField(field)))
		}
	}
}

// plain returns a small value that is not zero. For a message, that is the blank one, partly filled.
func (f fuzzer) plain(field protoreflect.FieldDescriptor, blank protoreflect.Value) protoreflect.Value {
	switch field.Kind() {
	case protoreflect.MessageKind:
		f.fill(blank.Message(), 2)
		return blank
	case protoreflect.StringKind:
		return protoreflect.ValueOf(pick(f, "n1", "gpu"))
	case protoreflect.BytesKind:
		return protoreflect.ValueOf([]byte{0xff})
	default:
		return number(field, 1)
	}
}

// spoil clears one field at some depth, repeats an item of it, or gives it a value at an extreme.
func (f fuzzer) spoil(m protoreflect.Message) {
	var present, nested []protoreflect.FieldDescriptor
	for i := range m.Descriptor().Fields().Len() {
		field := m.Descriptor().Fields().Get(i)
		if m.Has(field) || field.Message() == nil && !field.IsList() {
			present = append(present, field)
		}
		if m.Has(field) && field.Message() != nil && !field.IsMap() {
			nested = append(nested, field)
		}
	}
	if len(nested) > 0 && f.IntN(3) > 0 {
		present = nested
	}
	switch field := pick(f, present...); {
	case field == nil:
	case field.IsMap() || f.IntN(8) == 0:
		m.Clear(field)
	case field.IsList():
		list := m.Mutable(field).List()
		if field.Message() != nil && f.IntN(2) == 0 {
			f.spoil(list.Get(0).Message())
		} else {
			list.Append(list.Get(0))
		}
	case field.Message() != nil:
		f.spoil(m.Mutable(field).Message())
	default:
		m.Set(field, f.extreme(field))
	}
}

func (f fuzzer) extreme(field protoreflect.FieldDescriptor) protoreflect.Value {
	n := pick[int64](f, -1, 0, 1, 99, math.MaxInt32, math.MinInt64, math.MaxInt64)
	if field.Kind() == protoreflect.StringKind {
		names := slices.Sorted(maps.Keys(maps.Collect(f.Files())))
		return protoreflect.ValueOf(pick(f, "", "n1", "é\x00", string(pick(f, names...)), "application_1700000000_1", "container_1700000000_0001_01_000001"))
	}
	return number(field, n)
}

func number(field protoreflect.FieldDescriptor, n int64) protoreflect.Value {
	switch field.Kind() {
	case protoreflect.DoubleKind:
		return protoreflect.ValueOf(float64(n))
	case protoreflect.BoolKind:
		return protoreflect.ValueOf(true)
	case protoreflect.EnumKind:
		return protoreflect.ValueOf(protoreflect.EnumNumber(n))
	case protoreflect.Int32Kind:
		return protoreflect.ValueOf(int32(n))
	case protoreflect.Uint32Kind:
		return protoreflect.ValueOf(uint32(n))
	case protoreflect.Int64Kind:
		return protoreflect.ValueOf(n)
	case protoreflect.Uint64Kind:
		return protoreflect.ValueOf(uint64(n))
	default:
		return field.Default()
	}
}
