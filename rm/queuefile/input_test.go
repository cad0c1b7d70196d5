package queuefile_test

import (
	"fmt"
	"strings"
	"testing"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/simplifiedchinese"
	"golang.org/x/text/encoding/unicode"
	"google.golang.org/protobuf/proto"

	"github.com/plyard/plyard/rm/queuefile"
	"github.com/plyard/plyard/rpc/limits"
)

func encoded(t *testing.T, e encoding.Encoding, text string) string {
	out, err := e.NewEncoder().String(text)
	if err != nil {
		t.Fatal(err)
	}
	return out
}

func TestAFileAsItIsReallySavedLoadsAsACleanOne(t *testing.T) {
	utf16 := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM)
	for _, clean := range []*queuefile.File{oneQueue("root.a.acl_administer_queue= "), fair(`<queue name="a"><weight>2</weight></queue>`), ours("queues:", "  a: {weight: 2}")} {
		text := string(clean.Data)
		saved := map[string]string{
			"CRLF": strings.ReplaceAll(text, "\n", "\r\n"), "CR": strings.ReplaceAll(text, "\n", "\r"), "a mark": "\uFEFF" + text,
			"no-break spaces": strings.ReplaceAll(text, " ", "\u00a0"), "UTF-16": encoded(t, utf16, text), "empty lines and spaces": "\n\n" + strings.ReplaceAll(text, "\n", "  \n\n"),
		}
		if text[0] == '<' {
			commented := "<!-- 默认队列 -->\n" + text
			saved["GBK"] = encoded(t, simplifiedchinese.GBK, `<?xml version="1.0" encoding="GBK"?>`+commented)
			saved["undeclared GBK"] = encoded(t, simplifiedchinese.GBK, strings.Replace(commented, "</value>", "</value><description>队列</description>", 1))
			saved["a mark against the declaration"] = "\uFEFF<?xml version='1.1' encoding='ISO-8859-1'?>" + commented
			saved["declared UTF-16"] = encoded(t, utf16, `<?xml version="1.0" encoding="UTF-16"?>`+commented)
			saved["a prolog"] = "\n<?xml version=\"1.0\"?><?xml-stylesheet href=\"configuration.xsl\"?><!DOCTYPE x SYSTEM \"missing.dtd\">" + text
			saved["padding"] = strings.NewReplacer("<name>", "<name>\n ", "</name>", "\n </name>", ">100<", "> 100.0 <", ">2<", "><![CDATA[ 2 ]]><").Replace(text)
		} else {
			saved["GBK"] = encoded(t, simplifiedchinese.GBK, "# 默认队列\n"+text)
		}
		for how, variant := range saved {
			if got := load(t, file(how, variant), nil).warns(); !proto.Equal(got.Config, load(t, clean, nil).Config) {
				t.Errorf("%s with %s is read as:\n%s", clean.Name, how, queuefile.Export(got.Config))
			}
		}
	}
}

func TestADeclaredEncodingCountsForNames(t *testing.T) {
	text := encoded(t, simplifiedchinese.GBK, `<?xml version="1.0" encoding="gb2312"?><allocations><queue name="生产"/></allocations>`)
	load(t, file("fs.xml", text), nil).has(`queues/"生产": {}`)
}

func TestHadoopsRulesForProperties(t *testing.T) {
	load(t, oneQueue("root.a.priority=0", "root.a.maximum-applications=1", "root.a.maximum-applications=${limit}", "root.a.maximum-applications="),
		file("site.xml", configuration("", "limit=${base}0", "base=4"))).has("queues/a/max-apps: 40").warns("cs.xml:6…also set on line 5: the last one counts")
	load(t, file("cs.xml", `<configuration supports_final="true">
<property name="yarn.scheduler.capacity.root.queues" value="a"/>
<property><name>yarn.scheduler.capacity.root.a.capacity</name><value>100</value><on-upgrade add="true"/></property>
<propertie/>
<property><name>x</name><vaule>1</vaule></property>
<property><value>1</value></property>
</configuration>`), nil).warns("cs.xml:4…<property>?", "cs.xml:5…<value>?", "cs.xml:6…without a <name>")
	refuses(t,
		refusal{oneQueue("root.a.priority=${env.RANK}"), nil, `cs.xml:4…"${env.RANK}" has no value`},
		refusal{oneQueue("root.a.priority=${yarn.scheduler.capacity.root.a.priority}"), nil, "has no value"},
	)
}

func TestBrokenXMLIsRefusedAtItsLine(t *testing.T) {
	refuses(t,
		refusal{fair(`<queue name="a">`, "<weight>1</weight>"), nil, "fs.xml:4: it is not valid XML…<queue> begins on line 2"},
		refusal{file("f", "<allocations>\r\n<queue name=a/>"), nil, "f:2: it is not valid XML"},
		refusal{file("f", "<allocations/>\n<allocations/>"), nil, "f:2…after the end"},
		refusal{file("f", "<!-- only this -->"), nil, "no XML element"},
		refusal{file("f", "<html/>"), nil, "f:1…not <html>"},
		refusal{file("f", `<?xml version="1.0" encoding="Klingon"?><allocations/>`), nil, "f:1…not known"},
	)
}

func TestNothingIsFetched(t *testing.T) {
	refuses(t,
		refusal{file("f", `<!DOCTYPE a [<!ENTITY w SYSTEM "weight.txt">]><allocations><queue name="a"><weight>&w;</weight></queue></allocations>`), nil, "&w;"},
		refusal{fair(`<xi:include href="more.xml"/>`), nil, "fs.xml:2: no other file is ever included"},
	)
	load(t, nil, site(class+"fair.FairScheduler", "scheduler.fair.allocation.file=missing.xml")).warns("no file is opened")
}

func manyQueues(n int) string {
	var text strings.Builder
	for i := range n {
		fmt.Fprintf(&text, "  q%d: {}\n", i)
	}
	return "queues:\n" + text.String()
}

func TestTheLimitsAreReachedAndNotPassed(t *testing.T) {
	nested := func(depth int) *queuefile.File {
		return fair(strings.Repeat(`<queue name="a">`, depth) + "<weight>1</weight>" + strings.Repeat("</queue>", depth))
	}
	load(t, nested(limits.QueueDepth), nil)
	if parts := load(t, ours(manyQueues(limits.Queues-1)), nil).Config.Parts(); len(parts) < 2 {
		t.Errorf("the most queues make %d parts", len(parts))
	}

	laughs, weights, doubling := "a0: &a0 [x, x, x, x]\n", "user-weights:\n", []string{"scheduler.minimum-allocation-mb=${yarn.0}"}
	for i := range 30 {
		laughs += fmt.Sprintf("a%d: &a%[1]d [*a%d, *a%[2]d, *a%[2]d]\n", i+1, i)
		doubling = append(doubling, fmt.Sprintf("%d=%s", i, strings.Repeat(fmt.Sprintf("${yarn.%d}", i+1), 10)))
	}
	for i := range 400 {
		weights += fmt.Sprintf("  %0250d: 1\n", i)
	}
	refuses(t,
		refusal{nested(limits.QueueDepth + 1), nil, "fs.xml:2…the levels of queues, which is 32"},
		refusal{nested(100_000), nil, "the levels of queues"},
		refusal{ours(strings.Repeat("{queues: {a: ", 40) + strings.Repeat("}}", 40)), nil, "the levels of queues"},
		refusal{ours(manyQueues(limits.Queues)), nil, "q.yaml:10001…the limit on queues, which is 10000"},
		refusal{ours(manyQueues(2 * limits.Queues)), nil, "q.yaml:2: 20000 is past the limit on queues"},
		refusal{file("f", strings.Repeat(" ", limits.ConfigBytes+1)), nil, "the limit on the bytes of a configuration file"},
		refusal{ours(laughs), nil, "aliases"},
		refusal{ours("&root", "queues: {a: *root}"), nil, "aliases"},
		refusal{nil, site(doubling...), "the bytes of a configuration"},
		refusal{ours(weights + manyQueues(1000)), nil, "the bytes of a configuration"},
	)
}

func TestAYAMLFileOfTinyEntriesIsRefusedUnparsed(t *testing.T) {
	for _, entry := range []string{"a,", "[", "{", "a:\n", "- ", "-\n", "? ", "#\n", "---\n", "...\n"} {
		text := "x:\n" + strings.Repeat(entry, (limits.ConfigBytes-3)/len(entry))
		refuses(t, refusal{file("q.yaml", text), nil, "q.yaml:…the keys, list items and comments of a YAML file, which is 500000"})
	}
	refuses(t, refusal{ours("a: &a ["+strings.Repeat("x,", 2000)+"]", "b: ["+strings.Repeat("*a,", 2000)+"]"), nil, "aliases written out…list items"})
}

func TestWarningsAreBounded(t *testing.T) {
	warnings := load(t, fair(strings.Repeat("<leftover/>\n", 1000)), nil).Warnings
	if last := warnings[len(warnings)-1]; len(warnings) != 201 || last != "800 more warnings are left out" {
		t.Errorf("got %d warnings, the last of which is %q", len(warnings), last)
	}
}
