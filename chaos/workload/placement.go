package workload

import (
	"context"
	"fmt"
	"math/rand/v2"

	"github.com/plyard/plyard/chaos/history"
	"github.com/plyard/plyard/rpc/ids"
	pb "github.com/plyard/plyard/rpc/plyardv1"
)

// Whatever is drawn here can be met once the cluster has healed: the first node has jdk=17 and no
// label, and exactly one other has the label.

const (
	label = "gpu"
	// largestGang fits one node, and the least maximum that a queue file draws.
	largestGang = 3
)

// furnish gives every node new attributes in one change, and moves the label on in another.
func (o *operator) furnish(ctx context.Context) error {
	attributes := &pb.AttributeChange{Action: pb.AttributeAction_ATTRIBUTE_ACTION_REPLACE}
	labels := &pb.LabelChange{}
	if o.round == 0 {
		labels.Add = []*pb.NodeLabel{{Name: label, Shared: o.Seed%2 == 1}}
	}
	newAttributes, newLabels := noTraits()
	for i, node := range o.nodes {
		jdk, round := "17", fmt.Sprint(o.round)
		if i > 0 && o.dice.IntN(2) == 0 {
			jdk = "8"
		}
		if newAttributes.Values[node], newLabels.Values[node] = round, ""; i == 1+int(o.round)%(len(o.nodes)-1) {
			newLabels.Values[node] = label
		}
		attributes.Nodes = append(attributes.Nodes, &pb.NodeAttributes{Node: string(node), Attributes: map[string]string{"jdk": jdk, "round": round}})
		labels.Assign = append(labels.Assign, &pb.LabelAssignment{Node: string(node), Label: newLabels.Values[node]})
	}
	err := o.change(ctx, newAttributes, func() error {
		_, err := o.clients[0].ChangeAttributes(ctx, attributes)
		return err
	})
	if err != nil {
		return err
	}
	return o.change(ctx, newLabels, func() error {
		_, err := o.clients[0].ChangeLabels(ctx, labels)
		return err
	})
}

func noTraits() (attributes, labels history.Setting) {
	return history.Setting{Span: history.Span{Subject: "attributes"}, Values: map[ids.Node]string{}},
		history.Setting{Span: history.Span{Subject: "labels"}, Values: map[ids.Node]string{}}
}

// readTraits reads back what furnish sets.
func (w *Workload) readTraits() {
	w.every(w.ctx, lookEvery, func() {
		from := w.Recorder.Now()
		nodes, err := w.clients[1].Nodes(w.ctx)
		if err != nil {
			return // It fails only as the workload ends.
		}
		attributes, labels := noTraits()
		for _, node := range nodes {
			name := ids.Node(node.GetInfo().GetName())
			attributes.Values[name], labels.Values[name] = node.GetAttributes()["rm.yarn.io/round"], node.GetLabel()
		}
		for _, reading := range []history.Setting{attributes, labels} {
			reading.From, reading.To = from, w.Recorder.Now()
			w.Recorder.Use(func(h *history.History) { h.Readings = append(h.Readings, reading) })
		}
	})
}

var constraints = []string{"", "jdk=17", "NOTIN,NODE,zk", "AND(jdk!=8:CARDINALITY,NODE,all/zk,0,1)", "OR(IN,NODE,not-self/zk:jdk=17)"}

// place gives a job a label, a constraint or a gang, or several of them, or none.
func (w *Workload) place(j *job, shell *pb.ShellJob, dice *rand.Rand) {
	if !w.Placement {
		return
	}
	where := constraints[dice.IntN(len(constraints))]
	if dice.IntN(4) == 0 {
		j.Tasks = min(max(j.Tasks, 2), largestGang)
		shell.Gang, shell.Tasks, where = true, uint32(j.Tasks), constraints[dice.IntN(2)]
	}
	if dice.IntN(4) == 0 {
		j.submission.NodeLabel = new(label)
		if where != "NOTIN,NODE,zk" {
			where = "" // The labelled node may lack the attribute.
		}
	}
	if where != "" {
		shell.Placement = fmt.Sprintf("zk(%d),%s", j.Tasks, where)
	}
}
