package cli

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"google.golang.org/protobuf/testing/protocmp"
	"google.golang.org/protobuf/types/known/durationpb"

	pb "github.com/plyard/plyard/rpc/plyardv1"
)

func TestMapReduceSubmitsWhatHadoopsOptionsSay(t *testing.T) {
	l := new(scriptedLeader).start(t)
	args := respellStreaming(strings.Fields(`mapreduce stream --detach --no-check -input /a,/b/* --input /d,e -output /c -mapper m -reducer r -cmdenv A=b
		-D mapreduce.job.queue.name=etl -D mapreduce.job.reduces=9 -numReduceTasks 4 -D mapreduce.map.memory.mb=300 -D mapreduce.reduce.memory.mb=200
		-D mapreduce.map.maxattempts=1 -D mapreduce.task.timeout=0 -D mapreduce.map.speculative=FALSE --split-size 1.5k
		-D stream.num.map.output.key.fields=3 -D mapreduce.partition.keypartitioner.options=-k1,2 --timeout 1m
		-D mapreduce.job.node-label-expression=gpu --max-attempts 9`))
	converse(t, l.config, args...).want(t, exchange{Stdout: scriptedApp + "\n"})

	got := l.submitted.Load().GetSubmission()
	env := got.GetMapReduce().GetEnv()
	if got.GetMapReduce().Env = nil; env["A"] != "b" || env["mapreduce_job_queue_name"] != "etl" {
		t.Errorf("the variables are %v", env)
	}
	want := &pb.Submission{Name: "stream", Queue: "etl", NodeLabel: new("gpu"), MaxAttempts: 9, Timeout: durationpb.New(time.Minute), Master: &pb.Submission_MapReduce{MapReduce: &pb.MapReduceJob{
		Program: &pb.MapReduceJob_Streaming{Streaming: &pb.Streaming{Mapper: "m", Reducer: "r", KeyFields: 3, PartitionFields: 2}},
		Inputs:  []*pb.MapReduceInput{{Path: "/a"}, {Path: "/b/*"}, {Path: "/d,e"}}, Output: "/c", Reducers: new(uint32(4)), SplitBytes: 2 << 10,
		Resources: &pb.Resources{MemoryMib: 300, Vcores: 1}, Retries: new(uint32(0)), NoSpeculation: true, TaskTimeout: durationpb.New(0),
	}}}
	if diff := cmp.Diff(want, got, protocmp.Transform()); diff != "" {
		t.Error(diff)
	}
}

func TestAListOfInputsIsReadHoweverItWasSaved(t *testing.T) {
	dir := t.TempDir()
	want := []*pb.MapReduceInput{{Path: filepath.Join(dir, "my file"), Nodes: []string{"n1", "n2"}}, {Path: "/b"}}
	const clean = "my file\tn1,n2\n/b\n"
	utf16 := "\xff\xfe" + strings.Join(strings.Split(clean, ""), "\x00") + "\x00"
	for _, list := range []string{clean, utf16, "\uFEFF# inputs\r\n\r\n  my file \t\tn1, n2 \r\n/b\t", "my file\tn1 n2\r/b"} {
		l := new(scriptedLeader).start(t)
		if err := os.WriteFile(filepath.Join(dir, "list"), []byte(list), 0o600); err != nil {
			t.Fatal(err)
		}
		converse(t, l.config, "mapreduce", "sort", "-d", "--no-check", "--output=/c", "--input-list", filepath.Join(dir, "list")).want(t, exchange{Stdout: scriptedApp + "\n"})
		if diff := cmp.Diff(want, l.submitted.Load().GetSubmission().GetMapReduce().GetInputs(), protocmp.Transform()); diff != "" {
			t.Errorf("%q: %s", list, diff)
		}
	}
}

func TestMapReduceRefusesWhatCannotRun(t *testing.T) {
	l := new(scriptedLeader).start(t)
	t.Chdir(t.TempDir())
	for name, content := range map[string]string{"in": "a", "wide": "i\x00n\x00", "nodes": "in\tn1\nin\tn/2", "none": "\n", "spaced": "in n1,n2"} {
		if err := os.WriteFile(name, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	for args, says := range map[string]string{
		"wordcount":                                         "needs --input and --output",
		"wordcount --input=":                                "the path is empty",
		"wordcount --input in --reducers 0":                 "at least one reducer",
		"wordcount --input in --reducers 10001":             "past the limit on the reducers",
		"wordcount --input in --memory 10":                  "at least 64MiB",
		"wordcount --input in --split-size 0":               "at least 1KiB",
		"wordcount --input in --task-timeout -1s":           "between 0 and ten years",
		"wordcount --input in -D reduces":                   "write NAME=VALUE",
		"wordcount --input in -D mapreduce.job.reduces=x":   "give a whole number",
		"wordcount --input hdfs://a/b":                      "hdfs://a/b",
		"wordcount --input s3://a/b --upload":               "reaches s3://a/b without it",
		"wordcount --input /dev/null":                       "not a regular file",
		"wordcount --input-list wide":                       "not UTF-8",
		"wordcount --input-list nodes":                      "(nodes:2)",
		"wordcount --input-list none":                       "lists no input",
		"wordcount --input-list spaced":                     "a tab",
		"stream --input in":                                 "needs a mapper",
		"stream --input in --mapper m --partition-fields 2": "the key has only 1",
	} {
		got := converse(t, l.config, strings.Fields("mapreduce "+args+" --output out")...)
		if got.Status == 0 || !strings.Contains(got.Stderr, says) || l.submitted.Load() != nil {
			t.Errorf("%s: %+v", args, got)
		}
	}
}
