//go:build system

package mapreduce_test

import (
	"strings"
	"syscall"
	"testing"

	"github.com/plyard/plyard/chaos/local"
	"github.com/plyard/plyard/chaos/system/rig"
)

// writeAwkwardInput fills "in" with files as users have them, and "clean" with the same lines.
func (d desk) writeAwkwardInput() {
	long := strings.Repeat("hot ", 1<<20) + strings.Repeat("w", 3<<20)
	clean := "no final\nnewline\nwindows lines\n\nmarked text\n\xff\xfe caf\xe9 \x00 a\vb\fc\td\n" + long + "\npacked words\n"
	d.write("clean", clean)
	d.write("in/empty", "")
	d.write("in/unended", "no final\nnewline")
	d.write("in/deep/er/crlf", "windows lines\r\n\r\n")
	d.write("in/mark", "\uFEFFmarked text\n")
	d.write("in/caf\xe9", "\xff\xfe caf\xe9 \x00 a\vb\fc\td\n")
	d.write("in/long", long+"\n")
	d.write("in/_hidden", "unread")
	d.shell(`printf '\xef\xbb\xbfpacked words' | gzip >in/packed.gz`)
}

func runAll(t *testing.T, c *rig.Cluster, cases map[string]func(desk)) {
	for name, run := range cases {
		t.Run(name, func(t *testing.T) { run(newDesk(t, c)) })
	}
}

func TestJobsGiveWhatTheShellsToolsGive(t *testing.T) {
	few := "--max-containers=2"
	runAll(t, start(t, local.Options{Replicas: 1}), map[string]func(desk){
		"word count of awkward input": func(d desk) {
			d.writeAwkwardInput()
			r := rig.JSON[report](d.mapreduce("wordcount", "--input", "in", "--split-size=1m", "--reducers=3", few))
			d.leaves(3, "sort out/part-*", "cat clean"+countWords)
			r.counts(d, map[string]int64{"maps": 13, "runs": 16, "map.input.lines": 8})
			if r.Counters["containers"] > 8 || r.Type != "mapreduce" {
				d.Errorf("containers are not used again: %+v", r)
			}
			says(d, d.plyard("app", "status", r.ID).Succeeds(), "map.input.bytes")
		},
		"sort of awkward input": func(d desk) {
			d.writeAwkwardInput()
			d.mapreduce("sort", "--input", "in/*", "--split-size=1m", "--reducers=3", few).Succeeds()
			d.leaves(3, "cat out/part-*", "sort clean")
		},
		"streaming of awkward input": func(d desk) {
			d.writeAwkwardInput()
			d.mapreduce("stream", "--input", "in", "--mapper", `tr -s '[:space:]' '\n'`, "--reducer", "LC_ALL=C uniq -c", "--reducers=2", few).Succeeds()
			d.leaves(2, `sed -E 's/^ *([0-9]+) (.*)\t/\2\t\1/' out/part-* | sort`, "cat clean"+countWords)
		},
		"nothing but an empty file": func(d desk) {
			d.write("in", "")
			for _, upload := range []string{"--upload=false", "--upload"} {
				d.mapreduce("wordcount", "--input", "in", upload).Succeeds()
				same(d, "the output", d.shell("wc -c out/*; rm -r out"), "0 out/_SUCCESS\n0 out/part-00000\n0 total\n")
				d.mapreduce("stream", "--input", "i?", "--mapper", "cat", "--reducers=0", upload).Succeeds()
				same(d, "the output without reducers", d.shell("wc -c out/*; rm -r out"), "0 out/_SUCCESS\n0 out/part-00000\n0 total\n")
			}
		},
		"an upload that is fetched later": func(d desk) {
			d.write("in", "b\na\nc\n")
			id := strings.TrimSpace(d.plyard("mapreduce", "sort", "--upload", "--detach", "--input", "in", "--output", "unused", "--reducers=2").Succeeds())
			d.plyard("app", "wait", id).Succeeds()
			d.plyard("app", "fetch", id, "--output-dir", "out").Succeeds()
			d.plyard("app", "fetch", id, "--output-dir", "out").Exits(1, "not empty")
			d.leaves(2, "cat out/part-*", "sort in")
		},
		"a sort of more than a container holds, with one very hot line": func(d desk) {
			d.writeText("in/text", 32<<20)
			d.write("in/hot", strings.Repeat("a line that is there again and again\n", 600_000))
			r := rig.JSON[report](d.mapreduce("sort", "--input", "in", "--memory=64MiB", "--retries=0"))
			d.leaves(1, "cat out/part-*", "sort in/*")
			if r.Counters["spilled.bytes"] < 48<<20 {
				d.Error(r.Counters)
			}
		},
		"more words than a container holds": func(d desk) {
			d.shell("(seq 1500000; seq 1500000) >in")
			d.mapreduce("wordcount", "--input", "in", "--memory=64MiB", "--retries=0").Succeeds()
			d.leaves(1, "cat out/part-*", `seq -f '%.0f	2' 1500000 | sort`)
		},
		"files of the user's own machine": func(d desk) {
			d.writeAwkwardInput()
			d.mapreduce("wordcount", "--upload", "--input", "in", "--reducers=3", few).Succeeds()
			d.leaves(3, "sort out/part-*", "cat clean"+countWords)
			d.shell("rm -r out")
			d.mapreduce("stream", "--upload", "--input", "in/unended", "--input", "in/mark", "--mapper", "tr a-z A-Z", "--reducer", "NONE").Succeeds()
			d.leaves(2, "cat out/part-*", `printf 'NO FINAL\nNEWLINE\nMARKED TEXT\n'`)
		},
		"a Python job as it was written for Hadoop": func(d desk) {
			d.writeText("in/text", 200<<10)
			d.write("map.py", `#!/usr/bin/env python3
import os, sys
assert os.environ["mapreduce_map_input_file"].endswith("/in/text") and os.environ["my_setting"] + os.environ["MORE"] == "ab"
for line in sys.stdin:
    print("reporter:counter:Mine,lines,1", file=sys.stderr)
    for word in line.split():
        print(word, 1, sep="\t")
`)
			d.write("sum.py", `#!/usr/bin/env python3
import itertools, sys
for word, pairs in itertools.groupby((line.split("\t") for line in sys.stdin), lambda pair: pair[0]):
    print(word, sum(int(n) for _, n in pairs), sep="\t")
`)
			d.shell("chmod -x map.py")
			d.write("queues.yaml", "queues:\n  default: {guarantee: 50%}\n  etl: {guarantee: 50%}\n")
			d.plyard("queue", "apply", "queues.yaml").Succeeds()
			run := d.plyard("mapreduce", "stream", "-D", "mapreduce.job.queuename=etl", "-Dmapreduce.job.reduces=2", "-jobconf", "my.setting=a",
				"-partitioner", "org.apache.hadoop.mapred.lib.KeyFieldBasedPartitioner", "-D", "mapreduce.job.ubertask.enable=true",
				"-D", "mapreduce.input.fileinputformat.split.maxsize=110000", "-files", "map.py,sum.py", "-cmdenv", "MORE=b",
				"-input", "in", "-output", "out", "-mapper", "map.py", "-combiner", "sum.py", "-reducer", "sum.py", "-o", "json")
			r := rig.JSON[report](run)
			d.leaves(2, "sort out/part-*", "cat in/text"+countWords)
			r.counts(d, map[string]int64{"maps": 2, "Mine/lines": int64(strings.Count(d.shell("cat in/text"), "\n"))})
			same(d, "the queue", r.Queue, "root.etl")
			says(d, run.Stderr(), "mapreduce.job.ubertask.enable has no effect")
			if r.Counters["reduce.input.records"] > 2*r.Counters["output.lines"] {
				d.Errorf("the combiner has not run: %v", r.Counters)
			}
		},
		"a secondary sort": func(d desk) {
			d.shell(`for n in 3 1 2; do seq -f "%g.$n.rest" 9; done >in`)
			d.mapreduce("stream", "--input", "in", "--mapper", "cat", "--separator", ".", "--key-fields=2", "--partition-fields=1", "--reducers=3").Succeeds()
			d.leaves(3, "cat out/part-* | paste - - - | sort", "sort in | paste - - -")
		},
	})
}

func TestBadJobsAreRefusedOrFailWithTheirCause(t *testing.T) {
	runAll(t, start(t, local.Options{Replicas: 1, Nodes: 2}), map[string]func(desk){
		"a missing input, or an output that exists": func(d desk) {
			refused := func(words string, flags ...string) {
				d.Helper()
				same(d, "what a refusal prints", d.mapreduce("wordcount", append(flags, "--detach")...).Exits(1, words).Stdout(), "")
				run := d.mapreduce("wordcount", append(flags, "--no-check")...).Exits(1, words)
				if strings.Contains(run.Stdout(), `"containers"`) {
					d.Errorf("tasks have run: %s", run.Stdout())
				}
			}
			d.write("in", "word")
			refused("the input "+d.path("absent")+" does not exist", "--input", "in", "--input", "absent")
			d.leavesNothing()
			d.write("out/mine", "precious")
			refused("the output "+d.path("out")+" exists already", "--input", "in")
			same(d, "the output", d.shell("ls -A out; cat out/*"), "mine\nprecious")
		},
		"an output that is a link to nowhere": func(d desk) {
			d.shell("echo word >in; ln -s nowhere out")
			d.mapreduce("wordcount", "--input", "in").Exits(1, d.path("out"))
			same(d, "the user's link", d.shell("readlink out"), "nowhere\n")
		},
		"a mapper that crashes": func(d desk) {
			d.write("in/bad", "bad\n")
			d.write("in/good", "good\n")
			run := d.mapreduce("stream", "--input", "in", "--retries=1", "--mapper", `grep good || { printf 'Traceback\n\033[2JValueError\n' >&2; exit 7; }`)
			run.Exits(1, "retry 1 of 1", "failed: map 0 ("+d.path("in/bad")+") on node-", "the mapper exited with status 7", "Traceback | ", "ValueError")
			if d.leavesNothing(); strings.Contains(run.Stderr(), "\033") {
				d.Errorf("the terminal is cleared: %q", run.Stderr())
			}
		},
		"a reducer that crashes after it has written": func(d desk) {
			d.write("in", "a\nb\n")
			d.mapreduce("stream", "--input", "in", "--retries=0", "--mapper", "cat", "--reducer", "cat; no-such-program").Exits(1, "reducer 0 on node-", "status 127", "not found")
			d.leavesNothing()
		},
		"a mapper that fails once": func(d desk) {
			d.write("in", "a\nb\n")
			r := rig.JSON[report](d.mapreduce("stream", "--input", "in", "--mapper", "echo reporter:counter:Mine,runs,1 >&2; cat; ! mkdir "+d.path("once")))
			d.leaves(1, "cat out/part-*", "cat in")
			r.counts(d, map[string]int64{"runs.failed": 1, "Mine/runs": 1})
		},
		"a mapper that hangs": func(d desk) {
			d.write("in", "a\n")
			d.mapreduce("stream", "--input", "in", "--retries=0", "--task-timeout=5s", "--mapper", "echo no lock >&2; echo reporter:status: >&2; sleep 1h").
				Exits(1, "has read, written and reported nothing for 5s; its last error lines: no lock")
		},
		"a job that is killed": func(d desk) {
			j := count(d.TB.(*testing.T), d.cluster, []string{""}, []string{"m0"})
			j.plyard("app", "kill", j.awaitStarts(1)[0].app).Succeeds()
			j.Exits(1, "killed")
			j.leavesNothing()
			j = count(d.TB.(*testing.T), d.cluster, []string{""}, []string{"m0"})
			j.awaitStarts(1)
			j.Signal(syscall.SIGINT)
			j.Exits(130, "was killed")
			j.leavesNothing()
		},
		"an output below a file": func(d desk) {
			d.write("in", "a\n")
			for _, upload := range []string{"--upload=false", "--upload"} {
				run := d.plyard("mapreduce", "sort", "--input", "in", "--output", "in/deep/out", "--detach", upload)
				same(d, "what a refusal prints", run.Exits(1, "lies below a file").Stdout(), "")
			}
		},
		"a gzip file that is cut short": func(d desk) {
			d.shell("seq 100000 | gzip >whole; head -c 9000 whole >in.gz")
			d.mapreduce("wordcount", "--input", "in.gz", "--retries=0").Exits(1, d.path("in.gz"), "not a whole gzip file")
			d.leavesNothing()
		},
		"the longest line, and a longer one": func(d desk) {
			d.write("in", strings.Repeat(strings.Repeat("x", 32<<20)+"\n", 3))
			d.mapreduce("sort", "--input", "in", "--retries=0", "--memory=128MiB").Exits(1, "a line is longer than 16MiB", "more memory")
			d.mapreduce("sort", "--input", "in", "--retries=0").Succeeds()
			d.leaves(1, "cat out/part-*", "cat in")
		},
	})
}
