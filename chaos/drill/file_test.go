package drill

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/plyard/plyard/chaos/fault"
	"github.com/plyard/plyard/rm/yamlfile"
)

func parse(text string) (*Drill, error) {
	d := &Drill{Name: "my.yaml"}
	return d, yamlfile.Parse(d.Name, fileKind, []byte(text), d.read)
}

func mustParse(t *testing.T, text string) *Drill {
	t.Helper()
	d, err := parse(text)
	if err != nil {
		t.Fatal(err)
	}
	return d
}

func TestMixedDrawsOnEveryKindOfFault(t *testing.T) {
	mixed, err := Find(" Mixed")
	if err != nil {
		t.Fatal(err)
	}
	for _, kind := range fault.Kinds() {
		if !slices.ContainsFunc(faults(mixed.Steps), func(s *Step) bool { return s.Kind == kind }) {
			t.Errorf("mixed lacks %s", kind.Name)
		}
	}
}

func TestTheManualHasEveryFaultTargetAndDrillAndItsExampleReads(t *testing.T) {
	manual, err := os.ReadFile("../../docs/chaos.md")
	if err != nil {
		t.Fatal(err)
	}
	var names []string
	for _, kind := range fault.Kinds() {
		names = append(names, kind.Name)
	}
	for _, target := range fault.Targets() {
		names = append(names, string(target))
	}
	for _, d := range BuiltIn() {
		names = append(names, d.Name)
	}
	for _, name := range names {
		if !strings.Contains(string(manual), "`"+name+"`") {
			t.Errorf("the manual lacks %s", name)
		}
	}
	_, example, _ := strings.Cut(string(manual), "```yaml\n")
	example, _, _ = strings.Cut(example, "```")
	mustParse(t, example)
}

func TestAFileReadsTheSameHoweverItWasTyped(t *testing.T) {
	clean := mustParse(t, "steps:\n  - {loss: master-node, share: 20%, for: 1s..2s}\n  - {clock-jump: rm-2, by: -1h, for: 1s}\n")
	if step := clean.Steps[0]; step.Share != 0.2 || step.For != (Range{time.Second, 2 * time.Second}) || clean.Steps[1].By != -time.Hour {
		t.Fatalf("read %+v", *step)
	}
	typed := mustParse(t, "\ufeff\r\n- LOSS: ' Master_Node '\r\n  Share: 20 %\r\n  for: 1S .. 2 s \r\n\r\n- clock_jump: RM-2\r\n  by: -1H\r\n  for: 1s\r\n")
	if diff := cmp.Diff(clean, typed, cmpopts.IgnoreUnexported(Step{}), cmp.Comparer(func(a, b *fault.Kind) bool { return a == b })); diff != "" {
		t.Error(diff)
	}
}

func TestAWrongStepIsRefusedWithItsLine(t *testing.T) {
	const good = "- kill: leader\n"
	for text, want := range map[string]string{
		"":                                      "my.yaml: the drill is empty",
		"- wait: 1s":                            "my.yaml: the drill has no fault",
		good + "- kil: leader":                  `my.yaml:2: unknown key "kil"`,
		good + "- kill leader":                  `my.yaml:2: expected lines of the form "key: value"`,
		good + "- kill:":                        "my.yaml:2: the step does nothing",
		good + "- kill: boss":                   `my.yaml:2: kill: kill cannot strike "boss": choose from leader,`,
		good + "- wipe: node":                   `my.yaml:2: wipe: wipe cannot strike "node"`,
		good + "  freeze: node":                 "my.yaml:1: kill and freeze are two steps",
		good + "  for: 5":                       `my.yaml:2: for: "5" is not a time`,
		good + "  for: 5s..1s":                  `my.yaml:2: for: "5s..1s" is not a time`,
		good + "  for: 1h":                      "of up to 10m0s",
		good + "  by: 1s":                       `my.yaml:1: kill takes no "by"`,
		good + "  times: 0":                     "my.yaml:2: times:",
		good + "- {wait: 1s, for: 2s}":          "my.yaml:2: wait takes no \"for\"",
		good + "- freeze: follower":             "my.yaml:2: freeze would be over as soon as it began",
		good + "- delay: all":                   `my.yaml:2: delay needs "by"`,
		good + "- {delay: all, by: -1s}":        "my.yaml:2: delay cannot be by -1s",
		good + "- {loss: all, share: 0.2}":      `my.yaml:2: share: "0.2" is not a share`,
		good + "- {loss: all, share: NaN%}":     "is not a share",
		good + "- any-of: []":                   "my.yaml:2: any-of takes a list",
		good + "  during:\n  - mute: all":       `my.yaml:3: during: mute: mute cannot strike "all"`,
		"node-timeout: 1s\nsteps:\n" + good:     "my.yaml:1: node-timeout: it must be at least 2s",
		"- &a {kill: leader, during: [*a, *a]}": "past the limit on steps within steps, which is 8",
		strings.Repeat(good, 1001):              "past the limit on the steps of a drill, which is 1000",
	} {
		if _, err := parse(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.200q gave %v, want %q", text, err, want)
		}
	}
}

func TestANameMustBeInTheCluster(t *testing.T) {
	d := mustParse(t, "- kill: rm-3\n- kill: node-4\n")
	if err := d.CheckNames(3, 4); err != nil {
		t.Error(err)
	}
	if err := d.CheckNames(3, 3); err == nil || !strings.Contains(err.Error(), "my.yaml:2: there is no node-4") {
		t.Errorf("got %v", err)
	}
}

func TestAnUnknownDrillNamesTheKnownOnes(t *testing.T) {
	_, err := Find(filepath.Join(t.TempDir(), "leader-kil"))
	if !errors.Is(err, ErrUnknown) || !strings.Contains(err.Error(), "leader-kill") {
		t.Errorf("got %v", err)
	}
}

func FuzzDrillFile(f *testing.F) {
	for _, d := range BuiltIn() {
		f.Add(Source(d.Name))
	}
	f.Fuzz(func(t *testing.T, text string) {
		d, err := parse(text)
		if err != nil {
			return
		}
		for _, step := range faults(d.Steps) {
			if step.Check() != nil || step.For.Least > step.For.Most || step.Times < 1 {
				t.Fatalf("accepted %+v", *step)
			}
		}
	})
}
