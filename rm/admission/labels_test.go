package admission_test

import (
	"testing"

	"github.com/plyard/plyard/rm/admission"
	pb "github.com/plyard/plyard/rpc/plyardv1"
)

func TestALabelIsForTheQueuesThatMayUseIt(t *testing.T) {
	c := clusterWith(t, "queues: {ml: {default-label: gpu}, web: {labels: [ssd]}, shut: {label-shares: {gpu: {maximum: 0%}}, queues: {below: {}}}}")
	c.Partition(&pb.NodeLabel{Name: "gpu"})
	for _, test := range []struct {
		submission *pb.Submission
		want       string
	}{
		{&pb.Submission{Queue: "ml"}, "root.ml"},
		{&pb.Submission{Queue: "ml", NodeLabel: new("tpu")}, `there is no node label "tpu" (the labels are: gpu)`},
		{&pb.Submission{Queue: "web", MasterNodeLabel: new("gpu")}, "queue root.web may not use the label gpu (it may use: ssd)"},
		{&pb.Submission{Queue: "below", NodeLabel: new("gpu")}, "queue root.shut has no part of the nodes with the label gpu"},
	} {
		submit, _, err := admission.Submit(c.State, person("ana"), test.submission)
		wantAnswer(t, test.submission.String(), submit.GetAdmission().GetQueue(), err, test.want)
	}
	move, err := admission.Move(c.State, person("admin"), c.App(c.Submit(&pb.Submission{Queue: "root.ml"})), "web")
	wantAnswer(t, "a move", move, err, "may not use the label gpu")
}
