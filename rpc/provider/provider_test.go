package provider_test

import (
	"fmt"
	"maps"
	"strings"
	"testing"

	"github.com/plyard/plyard/rpc/constraint"
	"github.com/plyard/plyard/rpc/limits"
	"github.com/plyard/plyard/rpc/provider"
)

var clean = map[string]string{"jdk8": "true", "python": "3.11", "ssd": ""}

func TestOutputReadsTheSameHoweverItIsTyped(t *testing.T) {
	for _, output := range []string{
		"NODE_ATTRIBUTE:jdk8,STRING,true\nNODE_ATTRIBUTE:python,STRING,3.11\nNODE_ATTRIBUTE:ssd,STRING,\nNODE_PARTITION:gpu\n",
		"\ufeffNODE_ATTRIBUTE:jdk8,STRING,true\r\nNODE_ATTRIBUTE:python,STRING,3.11\r\n\r\nNODE_ATTRIBUTE:ssd,STRING,\r\nNODE_PARTITION:gpu\r\n",
		"looking…\n  node_attribute : jdk8 , string ,\ttrue \rNODE_ATTRIBUTE: python,String,3.11\u00a0\nNODE_ATTRIBUTE:ssd,STRING, \n NODE_PARTITION: gpu",
		"NODE_PARTITION:old\nNODE_PARTITION:gpu\n# NODE_ATTRIBUTE:x\nNODE_ATTRIBUTE:ssd,STRING,\nNODE_ATTRIBUTE:jdk8,STRING,true\nNODE_ATTRIBUTE:python,STRING,3.11",
	} {
		if facts, err := provider.ReadAttributes(output); err != nil || !maps.Equal(facts.Attributes, clean) || facts.Warnings != nil {
			t.Errorf("%q gave %v, %v", output, facts, err)
		}
		if facts, err := provider.ReadLabel(output); err != nil || facts.Label != "gpu" {
			t.Errorf("%q gave %v, %v", output, facts, err)
		}
	}
}

func TestASettingHasTwoForms(t *testing.T) {
	for _, text := range []string{
		"jdk8,STRING,true:python,STRING,3.11:ssd,STRING,",
		"\n  jdk8, STRING, true:\n  python,STRING,3.11 :\n  ssd,STRING,:\n",
		"jdk8=true, python = 3.11,ssd=",
		"jdk8=true\npython,STRING,3.11\nssd=",
	} {
		if facts, err := provider.ParseAttributes(text); err != nil || !maps.Equal(facts.Attributes, clean) {
			t.Errorf("%q gave %v, %v", text, facts, err)
		}
	}
}

func TestALaterValueWinsWithAWarning(t *testing.T) {
	facts, err := provider.ParseAttributes("jdk=8,jdk=11,jdk=17")
	if err != nil || facts.Attributes["jdk"] != "17" || len(facts.Warnings) != 1 {
		t.Errorf("got %v, %v", facts, err)
	}
}

func TestOneWrongLineIsNamedAndFailsAll(t *testing.T) {
	var many strings.Builder
	for i := range limits.Attributes {
		fmt.Fprintf(&many, "a%d,STRING,1\nNODE_ATTRIBUTE:", i)
	}
	for line, says := range map[string]string{
		"jdk,STRING":                 `line 2: "jdk,STRING" must have three fields, as name,STRING,value does, and has 2`,
		"jdk,STRING,8,11":            "and has 4",
		"jdk,INT,8":                  `has the type "INT"`,
		"nm.yarn.io/jdk,STRING,8":    `"nm.yarn.io/jdk" cannot name an attribute`,
		",STRING,8":                  `"" cannot name an attribute`,
		"cpu,STRING,Xeon \x1b[1mE5":  `cpu: "Xeon \x1b[1mE5" cannot be the value`,
		many.String() + "z,STRING,1": "past the limit on the attributes",
	} {
		facts, err := provider.ReadAttributes("NODE_ATTRIBUTE:good,STRING,1\nNODE_ATTRIBUTE:" + line)
		if err == nil || !strings.Contains(err.Error(), says) || facts.Attributes != nil {
			t.Errorf("%.40q gave %v, %v", line, facts, err)
		}
	}
	if _, err := provider.ReadLabel("NODE_PARTITION:a,b"); err == nil {
		t.Error("a node got two labels")
	}
}

// Whatever is accepted is valid, and reads the same once it has been printed.
func FuzzOutput(f *testing.F) {
	f.Add("NODE_ATTRIBUTE:jdk8,STRING,true\r\nNODE_PARTITION: gpu")
	f.Add("jdk8,STRING,true:python3,STRING,\na=1,b=")
	f.Add("Intel(R) Xeon(R) CPU @ 2.20GHz")
	f.Fuzz(func(t *testing.T, text string) {
		if err := constraint.CheckAttributeValue(provider.Value(text)); err != nil {
			t.Error(err)
		}
		for _, read := range []func(string) (provider.Facts, error){provider.ReadAttributes, provider.ReadLabel, provider.ParseAttributes} {
			facts, err := read(text)
			if err != nil {
				continue
			}
			var printed strings.Builder
			if err := facts.Print(&printed); err != nil {
				t.Fatal(err)
			}
			attributes, _ := provider.ReadAttributes(printed.String())
			label, _ := provider.ReadLabel(printed.String())
			if !maps.Equal(attributes.Attributes, facts.Attributes) || label.Label != facts.Label {
				t.Errorf("%v was printed as %q", facts, printed.String())
			}
		}
	})
}
