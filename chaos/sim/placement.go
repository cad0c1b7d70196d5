package sim

import (
	"fmt"
	"time"

	"github.com/plyard/plyard/fsm/statev1"
	"github.com/plyard/plyard/rpc/constraint"
	pb "github.com/plyard/plyard/rpc/plyardv1"
)

// Whatever is drawn here can be met once the cluster has healed: the first node has the attribute and no
// label, and exactly one other has the label.

const label = "gpu"

// furnish has the operator give the nodes attributes and a label, and move both in the midst of the storm.
func (w *world) furnish() {
	labelled := pick(w, w.machines[1:]...)
	labels := &pb.LabelChange{Add: []*pb.NodeLabel{{Name: label, Shared: w.sharesLabel}}}
	attributes := &pb.AttributeChange{Action: pb.AttributeAction_ATTRIBUTE_ACTION_REPLACE}
	for i, m := range w.machines {
		assigned, jdk := &pb.LabelAssignment{Node: string(m.name)}, "17"
		if m == labelled {
			assigned.Label = label
		} else if i > 0 {
			jdk = pick(w, "8", "17")
		}
		labels.Assign = append(labels.Assign, assigned)
		attributes.Nodes = append(attributes.Nodes, &pb.NodeAttributes{Node: string(m.name), Attributes: map[string]string{"jdk": jdk}})
	}
	w.note(w.operator.process, "labels %s and sets %v", labelled.name, attributes)
	w.operate(&statev1.Command{Operation: &statev1.Command_ChangeAttributes{ChangeAttributes: attributes}}, func(err error) {
		w.judge("queues", err)
		w.operate(&statev1.Command{Operation: &statev1.Command_ChangeLabels{ChangeLabels: labels}}, func(err error) {
			if w.judge("queues", err); w.faultsLeft > 0 && w.chance(0.4) {
				w.after(nil, w.between(time.Second, 20*time.Second), w.furnish)
			}
		})
	})
}

// place gives a job a label, a constraint or a gang, once the nodes are furnished.
func (w *world) place(j *job) {
	if w.latest.Label(label) == nil {
		return
	}
	shell := j.shell()
	if w.chance(0.3) {
		j.submission.NodeLabel, j.submission.MasterNodeLabel = new(label), pick(w, nil, new(""))
	}
	where := pick(w, "", "jdk=17", "NOTIN,NODE,zk", "AND(jdk!=8:CARDINALITY,NODE,all/zk,0,1)", "OR(IN,RACK,not-self/zk:jdk=17)")
	if w.drawsGangs && w.chance(0.4) {
		// It fits one node, and the least maximum that is drawn, beside its master.
		shell.Gang, shell.Tasks, shell.Resources.MemoryMib = true, uint32(3-j.submission.GetMasterResources().GetVcores()), 1024
		where = pick(w, "", "jdk=17")
	}
	if where != "" {
		shell.Placement = fmt.Sprintf("zk(%d),%s", shell.GetTasks(), where)
	}
	shell.PreferredNodes = j.ask.GetPreferredNodes()
	asks, _ := constraint.Asks(shell)
	j.ask = asks[0]
}
