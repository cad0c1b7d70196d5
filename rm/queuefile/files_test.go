package queuefile_test

import (
	"fmt"
	"slices"
	"strings"

	"github.com/google/go-cmp/cmp"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/testing/protocmp"

	"github.com/plyard/plyard/rm/queuefile"
	pb "github.com/plyard/plyard/rpc/plyardv1"
)

// A tester is a *testing.T or a *rapid.T.
type tester interface {
	Helper()
	Fatalf(format string, args ...any)
}

func file(name, text string) *queuefile.File { return &queuefile.File{Name: name, Data: []byte(text)} }

// configuration writes each "key=value" on a line of its own, from line 2.
func configuration(prefix string, pairs ...string) string {
	text := "<configuration>\n"
	for _, pair := range pairs {
		key, value, _ := strings.Cut(pair, "=")
		text += fmt.Sprintf("<property><name>%s%s</name><value>%s</value></property>\n", prefix, key, value)
	}
	return text + "</configuration>\n"
}

func capacity(pairs ...string) *queuefile.File {
	return file("cs.xml", configuration("yarn.scheduler.capacity.", pairs...))
}

func site(pairs ...string) *queuefile.File { return file("site.xml", configuration("yarn.", pairs...)) }

// fair puts each line on one of its own, from line 2.
func fair(lines ...string) *queuefile.File {
	return file("fs.xml", "<allocations>\n"+strings.Join(lines, "\n")+"\n</allocations>\n")
}

func ours(lines ...string) *queuefile.File { return file("q.yaml", strings.Join(lines, "\n")+"\n") }

// oneQueue is a capacity-scheduler.xml with root.a alone. The pairs begin on line 4.
func oneQueue(pairs ...string) *queuefile.File {
	return capacity(append([]string{"root.queues=a", "root.a.capacity=100"}, pairs...)...)
}

type loaded struct {
	queuefile.Result
	t tester
}

// load reads files that must be valid.
func load(t tester, queues, site *queuefile.File) loaded {
	t.Helper()
	result, err := queuefile.Parse(queues, site)
	if err != nil {
		t.Fatalf("refused: %v", err)
	}
	holdsAsAnyResultMust(t, result.Config)
	return loaded{result, t}
}

// holdsAsAnyResultMust sends a configuration the ways that one goes: to a leader in parts, and out
// as YAML and in again.
func holdsAsAnyResultMust(t tester, config *pb.QueueConfig) {
	t.Helper()
	received := &pb.QueueConfig{}
	for _, part := range config.Parts() {
		data, err := proto.Marshal(part)
		if err != nil || len(data) > 500<<10 || (proto.UnmarshalOptions{Merge: true}).Unmarshal(data, received) != nil {
			t.Fatalf("a part of %d bytes cannot be sent: %v", len(data), err)
		}
	}
	if err := queuefile.Check(received); err != nil {
		t.Fatalf("a leader would refuse it: %v", err)
	}
	text := queuefile.Export(received)
	again, err := queuefile.Parse(file("export.yaml", text), nil)
	if err != nil {
		t.Fatalf("its export is refused: %v\n%s", err, text)
	}
	if again.Config.Scheduling.Dialect = config.GetScheduling().GetDialect(); !proto.Equal(config, again.Config) {
		t.Fatalf("its export reads back as another:\n%s\n%s", cmp.Diff(config, again.Config, protocmp.Transform()), text)
	}
}

// means compares with a configuration in our YAML.
func (l loaded) means(lines ...string) loaded {
	l.t.Helper()
	wanted := load(l.t, ours(lines...), nil).Config
	if changes := queuefile.Diff(wanted, l.Config); len(changes) > 0 {
		l.t.Fatalf("it differs from what it should mean by %+v, and is:\n%s", changes, queuefile.Export(l.Config))
	}
	return l
}

// has looks for lines of the export, each with the keys above it:
// "queues/a/weight: 2".
func (l loaded) has(settings ...string) loaded {
	l.t.Helper()
	var all, above []string
	for line := range strings.Lines(queuefile.Export(l.Config)) {
		text := strings.TrimSpace(line)
		above = append(above[:strings.Index(line, text)/2], strings.TrimSuffix(text, ":"))
		all = append(all, strings.Join(above, "/"))
	}
	for _, setting := range settings {
		if !slices.Contains(all, setting) {
			l.t.Fatalf("no %q in:\n%s", setting, strings.Join(all, "\n"))
		}
	}
	return l
}

// warns wants exactly these warnings, each given by some of its words with "…" between them.
func (l loaded) warns(patterns ...string) loaded {
	l.t.Helper()
	if !slices.EqualFunc(l.Warnings, patterns, matches) {
		l.t.Fatalf("got the warnings\n%s\nwant\n%s", strings.Join(l.Warnings, "\n"), strings.Join(patterns, "\n"))
	}
	return l
}

func matches(text, pattern string) (found bool) {
	for words := range strings.SplitSeq(pattern, "…") {
		if _, text, found = strings.Cut(text, words); !found {
			return false
		}
	}
	return true
}

type refusal struct {
	queues, site *queuefile.File
	says         string
}

func refuses(t tester, rows ...refusal) {
	t.Helper()
	for _, row := range rows {
		if _, err := queuefile.Parse(row.queues, row.site); err == nil || !matches(err.Error(), row.says) {
			t.Fatalf("got the error %.2000v, want one that says %q", err, row.says)
		}
	}
}
