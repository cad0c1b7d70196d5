package validate_test

import (
	"testing"

	"github.com/plyard/plyard/rpc/limits"
	pb "github.com/plyard/plyard/rpc/plyardv1"
	"github.com/plyard/plyard/rpc/validate"
)

func TestAMapReduceJobIsChecked(t *testing.T) {
	valid := &pb.Submission{Files: []*pb.File{{Name: "data", Digest: digest, Archive: true}}, Master: &pb.Submission_MapReduce{MapReduce: &pb.MapReduceJob{
		Program: &pb.MapReduceJob_Streaming{Streaming: &pb.Streaming{Mapper: "cat"}}, Reducers: new(uint32(0)),
		Inputs: []*pb.MapReduceInput{{Path: "data/*.txt"}, {Path: "/a"}, {Path: "s3://b/c", Nodes: []string{"n1"}}},
	}}}
	refusesEach(t, validate.Submission, valid, map[string]func(*pb.Submission){
		"has no program":          func(s *pb.Submission) { s.GetMapReduce().Program = nil },
		"has no input":            func(s *pb.Submission) { s.GetMapReduce().Inputs = nil },
		`the input "database"`:    func(s *pb.Submission) { s.GetMapReduce().Inputs[0].Path = "database" },
		`the input "data/../b"`:   func(s *pb.Submission) { s.GetMapReduce().Inputs[0].Path = "data/../b" },
		`the output "out"`:        func(s *pb.Submission) { s.GetMapReduce().Output = "out" },
		"not a valid name":        func(s *pb.Submission) { s.GetMapReduce().Inputs[0].Nodes = []string{"n 1"} },
		"must not be negative":    func(s *pb.Submission) { s.GetMapReduce().SplitBytes = -1 },
		"cannot separate":         func(s *pb.Submission) { s.GetMapReduce().GetStreaming().Separator = "\n" },
		"no NUL byte":             func(s *pb.Submission) { s.GetMapReduce().GetStreaming().Combiner = "\x00" },
		"limit on the containers": func(s *pb.Submission) { s.GetMapReduce().MaxContainers = limits.Workers + 1 },
		"cannot discard":          func(s *pb.Submission) { s.DiscardContainers = true },
	})
}
