package queuefile_test

import (
	"testing"

	"github.com/plyard/plyard/rm/queuefile"
)

// threeTeams is the example of Hadoop's NodeLabel.md.
func threeTeams(more ...string) *queuefile.File {
	return capacity(append([]string{
		"root.queues=engineering,marketing,sales", "root.engineering.capacity=33", "root.marketing.capacity=34", "root.sales.capacity=33",
		"root.engineering.accessible-node-labels=GPU", "root.marketing.accessible-node-labels= GPU , SSD",
		"root.engineering.accessible-node-labels.GPU.capacity=50", "root.marketing.accessible-node-labels.GPU.capacity=50",
		"root.engineering.default-node-label-expression=GPU", "root.accessible-node-labels.GPU.capacity=100",
	}, more...)...)
}

func TestHadoopsKeysForLabelsAreRead(t *testing.T) {
	load(t, threeTeams("root.marketing.accessible-node-labels.GPU.maximum-capacity=80", "root.marketing.accessible-node-labels.GPU.maximum-am-resource-percent=0.5"),
		site("node-labels.enabled=true", "node-labels.configuration-type=Distributed")).has(
		"labels-from: nodes",
		"queues/engineering/labels: [GPU]", `queues/engineering/default-label: "GPU"`, "queues/engineering/label-shares: {GPU: {guarantee: 50%}}",
		"queues/marketing/labels: [GPU, SSD]", "queues/marketing/label-shares: {GPU: {guarantee: 50%, maximum: 80%, master-share: 50%}}",
		"queues/sales/label-shares: {GPU: {maximum: 0%}}")
	load(t, threeTeams("root.sales.accessible-node-labels= "), nil).has("queues/sales/labels: []")
	if sales := load(t, threeTeams("root.sales.accessible-node-labels=*"), nil).Config.GetQueues()[3]; sales.GetLabels() != nil || len(sales.GetLabelShares()) > 0 {
		t.Errorf("a queue that names all labels is %v", sales)
	}
}

func TestLabelsAndTheDefaultOneAreInherited(t *testing.T) {
	load(t, ours("queues:", "  ml:", "    labels: gpu, ssd", "    default-label: gpu", "    label-shares: {gpu: {guarantee: 1w}}",
		"    queues: {train: {}, serve: {labels: none, default-label: ''}}"), nil).warns().means(
		"queues:", "  ml:", "    labels: [ssd, gpu]", "    default-label: gpu", "    label-shares: {gpu: {guarantee: 1w}}",
		"    queues: {train: {labels: [gpu, ssd], default-label: gpu, label-shares: {}}, serve: {labels: [], default-label: ''}}")
}

func TestLabelsThatCannotWorkAreRefused(t *testing.T) {
	refuses(t,
		refusal{threeTeams("root.marketing.accessible-node-labels.GPU.capacity=40"), nil, "capacities of the label GPU add up to 90, not 100"},
		refusal{threeTeams("root.marketing.accessible-node-labels.GPU.maximum-capacity=40"), nil, "root.marketing, for the label GPU: it is guaranteed 50%"},
		refusal{threeTeams("root.engineering.default-node-label-expression=SSD"), nil, "its default label is SSD, which it may not use"},
		refusal{threeTeams("root.engineering.default-node-label-expression=GPU||SSD"), nil, "cannot name a label"},
		refusal{threeTeams(), site("node-labels.configuration-type=delegated-centralized"), "neither centralized nor distributed"},
		refusal{ours("queues: {a: {labels: [gpu], queues: {b: {labels: [ssd]}}}}"), nil, "root.a.b: it may use the label ssd, and its parent may not"},
		refusal{ours("queues: {a: {labels: [gpu], on-demand: {leaf: {labels: all}}}}"), nil, "all labels, and its parent may not"},
		refusal{ours("queues: {a: {label-shares: {gpu: 50%}}}"), nil, "such as {guarantee: 50%"},
		refusal{ours("queues: {a: {label-shares: {gpu: {guarantee: 60%}}}, b: {label-shares: {gpu: {guarantee: 60%}}}}"), nil, "for the label gpu…120%"},
	)
	load(t, ours("queues: {a: {queues: {b: {label-shares: {gpu: {guarantee: 60%}}}}}}"), nil).warns("root.a.b…its parent has none")
}
