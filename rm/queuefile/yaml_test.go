package queuefile_test

import (
	"slices"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/plyard/plyard/fsm"
	"github.com/plyard/plyard/rm/queuefile"
	pb "github.com/plyard/plyard/rpc/plyardv1"
)

func TestAFileThatSaysNothingIsANewCluster(t *testing.T) {
	if config := load(t, ours("policy: capacity"), nil).warns().Config; !proto.Equal(config, fsm.DefaultQueues()) {
		t.Errorf("got %v", config)
	}
}

func TestSharesAreAQueuesOwnAndLimitsAreInherited(t *testing.T) {
	queues := load(t, ours(
		"max-container: {memory: 4g, vcores: 2}",
		"queues:",
		"  dev:",
		"    weight: 3",
		"    maximum: 75 %",
		"    Master_Share: 0.07",
		"    queues:",
		"      eng:",
		"        maxContainer: {memory: 1g}",
	), nil).warns().has("queues/dev/master-share: 7%").Config.GetQueues()
	dev, eng := queues[1], queues[2]
	if dev.GetGuarantee().GetOthers().GetWeight() != 3 || eng.GetGuarantee().GetOthers().GetWeight() != 1 || eng.GetMaximum() != nil ||
		eng.GetMasterShare() != 0.07 || eng.GetMaxContainer()["memory"] != 1024 || eng.GetMaxContainer()["vcores"] != 2 {
		t.Errorf("got %v above %v", dev, eng)
	}
}

func TestShortForms(t *testing.T) {
	load(t, ours("preemption: on", "queues:", "  users: {on-demand: yes, administer: {users: 'ana, bo'}}"), nil).warns().
		means("preemption: {enabled: true}", "queues:", "  users: {on-demand: {leaf: {}}, queues: {}, administer: {users: [ana, bo]}}")
}

func TestDiskAndNetworkHaveTheirUnits(t *testing.T) {
	load(t, ours("max-container: {disk: 10g, network: 2000Mbit, gpu: 0}"), nil).warns().has("max-container: {disk: 10GiB, gpu: 0, network: 2Gbit}")
}

func TestSlipsInYAMLDrawWarnings(t *testing.T) {
	load(t, ours(
		"queues:",
		"  a: {guaarntee: 10%}",
		"  b: {weight: 1}",
		"  b: {weight: 2, minimum: {memory: 1g}}",
		"  c: {maximum: {memroy: 5}, submit: nobody}",
	), nil).has("queues/b/weight: 2").warns(
		`q.yaml:2: unknown key "guaarntee" is ignored: did you mean guarantee?`, `q.yaml:4: "b" is also set on line 3`,
		"q.yaml:4: minimum is not acted on under the capacity policy", "q.yaml:5…did you mean memory?", "q.yaml:5: the ACL submit of root.c keeps nobody out",
	)
	load(t, ours("queues: {a: {guarantee: 40%}, b: {guarantee: 50%}}"), nil).warns("add up to 90%")
	load(t, ours("queues: {a: {guarantee: 100%}, b: }"), nil).warns("guaranteed nothing")
	load(t, ours("placement: {queue: nowhere}"), nil).warns(`q.yaml:1: the placement in "nowhere" never applies`)
}

func TestOtherSystemsHabitsDrawWarnings(t *testing.T) {
	for name, meant := range map[string]string{"cpu": "vcores", "cores": "vcores", "mem": "memory", "memory-mb": "memory"} {
		load(t, ours("queues: {a: {maximum: {"+name+": 4}}}"), nil).warns("q.yaml:1…is taken for a named resource: did you mean " + meant + "?")
	}
	load(t, ours("queues:", "  root:", "    queues: {a: }"), nil).warns("q.yaml:2: this makes the queue root.root")
}

func TestBrokenYAMLIsRefusedAtItsLine(t *testing.T) {
	refuses(t,
		refusal{ours("", "policy: lottery"), nil, "q.yaml:2: policy…none of capacity, fair, fifo"},
		refusal{ours("queues:", "  a:", "    guarantee: 40"), nil, "q.yaml:3: guarantee…such as 40%"},
		refusal{ours("queues:", "  a: {guarantee: 60%}", "  b: {guarantee: 60%}"), nil, "q.yaml:1: queue root…add up to 120%"},
		refusal{ours("queues:", "  a: {guarantee: 60%, maximum: 50%}"), nil, "q.yaml:2…above its maximum"},
		refusal{ours("queues:", "  a.b: {}"), nil, "q.yaml:2…not a valid name"},
		refusal{ours("queues: [a, b]"), nil, `q.yaml:1…"key: value"`},
		refusal{ours("queues: {}"), nil, "at least one leaf"},
		refusal{ours("ordering: fifo"), nil, "q.yaml:1: queue root…utilization"},
		refusal{ours("master-share: 50"), nil, "from 0% to 100%"},
		refusal{ours("submit: ana"), nil, "users: [ana]"},
		refusal{ours("policy: fair", "calculator: memory"), nil, "q.yaml:2…counts every resource"},
		refusal{ours("queues:", "\ta: {}"), nil, "line 2…tab"},
		refusal{ours("replicas: [127.0.0.1:8030]"), nil, "none of the keys of a queue file"},
		refusal{ours("# nothing"), nil, "q.yaml: the queue file is empty"},
	)
}

func TestALeaderRefusesWhatNoReaderWouldMake(t *testing.T) {
	for says, spoil := range map[string]func(*pb.QueueConfig){
		"lacks the settings":      func(c *pb.QueueConfig) { c.Scheduling = nil },
		"policy":                  func(c *pb.QueueConfig) { c.Scheduling.Policy = 9 },
		"interval":                func(c *pb.QueueConfig) { c.Scheduling.Preemption.Interval = nil },
		"dialect":                 func(c *pb.QueueConfig) { c.Scheduling.Dialect = 9 },
		"must be the parent root": func(c *pb.QueueConfig) { c.Queues = c.Queues[1:] },
		"not a valid name":        func(c *pb.QueueConfig) { c.Queues[1].Path = "root.\x1b" },
		"root.default: weight":    func(c *pb.QueueConfig) { c.Queues[1].Weight = -1 },
		"root.default: guarantee": func(c *pb.QueueConfig) { c.Queues[1].Guarantee.Others.Kind = nil },
		"only a parent":           func(c *pb.QueueConfig) { c.Queues[1].OnDemand = &pb.OnDemand{} },
		"root.*: ordering":        func(c *pb.QueueConfig) { c.Queues[0].OnDemand = &pb.OnDemand{Leaf: &pb.Queue{}} },
	} {
		config := fsm.DefaultQueues()
		if spoil(config); queuefile.Check(config) == nil || !matches(queuefile.Check(config).Error(), says) {
			t.Errorf("got %v, want an error that says %q", queuefile.Check(config), says)
		}
	}
}

func TestADiffSpeaksOurYAML(t *testing.T) {
	old := load(t, ours("queues: {a: {maximum: 50%}, b: }"), nil).Config
	next := load(t, ours("preemption: true", "placement: {queue: c}", "on-demand: true", "queues: {a: , c: {weight: 2}}"), nil).Config
	want := []queuefile.Change{
		{Kind: queuefile.Changed, Setting: "preemption.enabled", From: "false", To: "true"},
		{Kind: queuefile.Changed, Setting: "placement.1", From: "none", To: "{queue: c}"},
		{Kind: queuefile.Changed, Queue: "root", Setting: "on-demand", From: "none", To: "true"},
		{Kind: queuefile.Changed, Queue: "root.a", Setting: "maximum", From: "50%", To: "none"},
		{Kind: queuefile.Removed, Queue: "root.b"},
		{Kind: queuefile.Added, Queue: "root.c", To: "weight: 2"},
	}
	if got := queuefile.Diff(old, next); !slices.Equal(got, want) || len(queuefile.Diff(next, next)) > 0 {
		t.Errorf("got %+v", got)
	}
}
