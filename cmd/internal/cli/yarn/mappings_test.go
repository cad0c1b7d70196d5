package yarn

import (
	"fmt"
	"strings"
	"testing"

	"github.com/plyard/plyard/rpc/constraint"
)

// Each reader gives its result, or its error, as text.

func readAttributes(text string) string {
	nodes, err := parseAttributeMappings(text)
	return textOf(err, len(nodes), func(i int) string { return fmt.Sprint(nodes[i].GetNode(), " ", nodes[i].GetAttributes()) })
}

func readLabels(text string) string {
	labels, err := parseLabels(text)
	return textOf(err, len(labels), func(i int) string { return fmt.Sprint(labels[i].GetName(), " ", labels[i].GetShared()) })
}

func readAssignments(text string) string {
	nodes, err := parseLabelMappings(text)
	return textOf(err, len(nodes), func(i int) string { return nodes[i].GetNode() + " " + nodes[i].GetLabel() })
}

func textOf(err error, n int, item func(int) string) string {
	if err != nil {
		return "error: " + err.Error()
	}
	items := make([]string, n)
	for i := range items {
		items[i] = item(i)
	}
	return strings.Join(items, "; ")
}

func TestMappingsReadTheSameHoweverTheyAreTyped(t *testing.T) {
	const two = "h1 map[a:1 b:]; h2 map[c:x.y]"
	for _, c := range []struct {
		read       func(string) string
		text, want string
	}{
		{readAttributes, "h1:a=1,b h2:c=x.y", two},
		{readAttributes, "\ufeff# two nodes\r\n h1 : a (string) = 1 , b\r\n\r\nh2: rm.yarn.io/c(STRING)=x.y, # the last\r\n", two},
		{readAttributes, "h1:a=0,a=1,b= h2:c=x.y", two},
		{readAttributes, "h1: h2:", "h1 map[]; h2 map[]"},
		{readAttributes, "[::1]:7320:a ::2:b", "[::1]:7320 map[a:]; ::2 map[b:]"},
		{readAttributes, "h1", `error: "h1" is not of the form node:name=value,name=value`},
		{readAttributes, "h1:a=1,h2:b=2", `error: "h1:a=1,h2:b=2" is not of the form node:name=value,name=value`},
		{readAttributes, "h1:a(INT)=1", `error: node "h1": "a" has the type "INT": the only type is STRING`},
		{readAttributes, "h1:a(STRING=1", `error: node "h1": "a(STRING=1" is not of the form name=value or name(STRING)=value`},
		{readAttributes, "h1:nm.yarn.io/os", `error: node "h1": "nm.yarn.io/os" is the node's own: change its provider`},
		{readAttributes, " ", "error: no node is named: write node:name=value"},

		{readLabels, "a(exclusive=false),b,c(exclusive=true)", "a true; b false; c false"},
		{readLabels, " a ( Exclusive = FALSE ) , b ", "a true; b false"},
		{readLabels, "a(exclusive=no)", `error: "a(exclusive=no)" is not of the form label, label(exclusive=true) or label(exclusive=false)`},

		{readAssignments, "h1:45454=a h2,b h3 h4=", "h1:45454 a; h2 b; h3 ; h4 "},
		{readAssignments, "h1 = a\r\nh2= h3=b", "h1 a; h2 ; h3 b"},
		{readAssignments, "h1=a,b", `error: "h1=a,b" is not of the form node=label: a node has one label, and spaces come between nodes`},
	} {
		if got := c.read(c.text); got != c.want {
			t.Errorf("%q gave %q, not %q", c.text, got, c.want)
		}
	}
}

// Accepted attributes are valid, and no reader minds line ends.
func FuzzMappings(f *testing.F) {
	f.Add("h1:a(STRING)=1,b\nh2: c # no")
	f.Add("a(exclusive=false), b")
	f.Add("h1:1=a h2,b")
	f.Fuzz(func(t *testing.T, text string) {
		for _, read := range []func(string) string{readAttributes, readLabels, readAssignments} {
			if unix, windows := read(text), read(strings.ReplaceAll(text, "\n", "\r\n")); unix != windows {
				t.Errorf("got %q, and with CRLF %q", unix, windows)
			}
		}
		nodes, _ := parseAttributeMappings(text)
		for _, n := range nodes {
			for name, value := range n.GetAttributes() {
				if constraint.CheckAttributeName(name) != nil || constraint.CheckAttributeValue(value) != nil || n.GetNode() == "" {
					t.Errorf("accepted {%v}", n)
				}
			}
		}
	})
}
