package constraint_test

import (
	"errors"
	"fmt"
	"reflect"
	"strings"
	"testing"

	"github.com/plyard/plyard/rpc/constraint"
	"github.com/plyard/plyard/rpc/limits"
)

func written(groups []constraint.Group) string {
	var texts []string
	for _, g := range groups {
		texts = append(texts, fmt.Sprintf("%s×%d %v", g.Tag, g.Count, g.Where))
	}
	return strings.Join(texts, " | ")
}

var specs = map[string]string{
	// Those of Hadoop's TestPlacementConstraintParser.
	"foo(3)": "foo×3 <nil>",
	"foo(3),notin,node,foo:bar(2),in,node,foo":                                          "foo×3 NOTIN,NODE,foo | bar×2 IN,NODE,foo",
	"foo(10),cardinality,node,foo,bar,0,100":                                            "foo×10 CARDINALITY,NODE,foo,bar,0,100",
	"foo(1000),and(notin,node,bar:or(in,node,foo:in,node,moo)):bar(200),notin,node,foo": "foo×1000 AND(NOTIN,NODE,bar:OR(IN,NODE,foo:IN,NODE,moo)) | bar×200 NOTIN,NODE,foo",

	// Those that Hadoop documents and does not read.
	"a(1),IN,RACK,app-id/application_1700000000_0001/zk,app-tag/Hbase/m": "a×1 IN,RACK,app-id/application_1700000000_0001/zk,app-tag/hbase/m",
	"a(1);b(2)":           "a×1 <nil> | b×2 <nil>",
	"java=1.7,1.8":        "×0 java=1.7,1.8",
	"OR(jdk=8:python2!=)": "×0 OR(jdk=8:python2!=)",

	"":                      "",
	" \r\n":                 "",
	"python2=true":          "×0 python2=true",
	"NM.yarn.io/os != mac ": "×0 nm.yarn.io/os!=mac",
	"and(2),in=or":          "and×2 in=or",
	" zk ( 3 ) , NotIn , Rack , self/zk , ALL/db , not-self/zk\r\n": "zk×3 NOTIN,RACK,zk,all/db,not-self/zk",
	"w(1),CARDINALITY,NODE,7,0,0":                                   "w×1 NOTIN,NODE,7",
}

func TestSpecsMeanWhatTheySay(t *testing.T) {
	for text, want := range specs {
		if groups, err := constraint.ParseSpec(text); err != nil || written(groups) != want {
			t.Errorf("%q: got %q, %v; want %q", text, written(groups), err, want)
		}
	}
}

// In each text, ^ marks the place of the mistake.
var mistakes = map[string]string{
	"foo(3^":                               `expected ")"`,
	"^foo),bar":                            "begins no constraint",
	"^foobar":                              "begins no constraint",
	"^),java=1.7,1.8":                      "expected a constraint",
	"foo(^x),in,node,foo":                  "whole number",
	"foo(^0)":                              "from 1",
	"foo(3),in,^NOWHERE,foo":               "NODE or RACK",
	"foo(3),cardinality,NODE,^0,1":         "needs a tag",
	"foo(3),cardinality,NODE,a,2,^1":       "from 2",
	"foo(3):^foo(2)":                       "already",
	"^zk=3,NOTIN,NODE,zk":                  "written zk(3)",
	"a=1^:b=2":                             "join constraints",
	"AND(a=1:b=2^":                         `expected ")"`,
	"AND(a=1:^)":                           "expected a constraint",
	"^yarn.io/a=1":                         "prefix",
	"a=^=1":                                "expected the end",
	"a=1,^":                                "expected a value",
	"os=^Red\x1bHat":                       "cannot be the value",
	"IN,NODE,^other/zk":                    "may follow only",
	"IN,NODE,^app-id/application_x/zk":     "application",
	strings.Repeat("OR(", 32) + "^a=1))))": "levels",
}

func TestAMistakeIsShownAtItsPlace(t *testing.T) {
	for marked, words := range mistakes {
		_, err := constraint.ParseSpec(strings.Replace(marked, "^", "", 1))
		wrong, ok := errors.AsType[*constraint.SyntaxError](err)
		if !ok || wrong.Offset != strings.Index(marked, "^") || !strings.Contains(wrong.Problem, words) || strings.Contains(err.Error(), "\x1b") {
			t.Errorf("%q: got %#v, want a mistake that says %q", marked, err, words)
		}
	}
	_, err := constraint.ParseSpec("zk(3),NOTIN,HOST,zk")
	if want := "the scope \"HOST\" must be NODE or RACK\n  zk(3),NOTIN,HOST,zk\n              ^"; err.Error() != want {
		t.Errorf("got\n%v\nwant\n%s", err, want)
	}
}

func TestALongTextIsRefusedUnread(t *testing.T) {
	_, err := constraint.Parse("a=" + strings.Repeat("1,", limits.ConstraintBytes))
	if _, ok := errors.AsType[*limits.Error](err); !ok {
		t.Errorf("got %v, want a limit", err)
	}
}

// What is read is written so that it reads back the same, and what is refused can be shown.
func FuzzParseSpec(f *testing.F) {
	for text := range specs {
		f.Add(text)
	}
	for text := range mistakes {
		f.Add(strings.Replace(text, "^", "", 1))
	}
	f.Fuzz(func(t *testing.T, text string) {
		groups, err := constraint.ParseSpec(text)
		if err != nil && err.Error() == "" {
			t.Error("the mistake has no words")
		}
		for _, g := range groups {
			if g.Where == nil {
				continue
			}
			if again, err := constraint.Parse(g.Where.String()); err != nil || !reflect.DeepEqual(again, g.Where) {
				t.Errorf("%q was written as %q, which reads as %v, %v", text, g.Where, again, err)
			}
		}
	})
}
