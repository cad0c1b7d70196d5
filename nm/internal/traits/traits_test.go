package traits

import (
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/plyard/plyard/nm/internal/datadir"
	"github.com/plyard/plyard/rpc/limits"
	pb "github.com/plyard/plyard/rpc/plyardv1"
	"github.com/plyard/plyard/rpc/provider"
	"github.com/plyard/plyard/rpc/validate"
)

// A node stands for the agent and its disk.
type node struct {
	*Keeper
	saved    map[string]datadir.Answer
	diskFull bool
	said     *pb.Traits
	whole    bool
}

func (n *node) SaveAnswers(answers map[string]datadir.Answer) error {
	if n.diskFull {
		return errors.New("the disk is full")
	}
	n.saved = answers
	return nil
}

func (n *node) start(sources ...Source) *node {
	n.Keeper = New(sources, n.saved, n, slog.New(slog.DiscardHandler), func(t *pb.Traits, whole bool) { n.said, n.whole = t, whole })
	return n
}

func (n *node) says(t *testing.T, problem string, attributes map[string]string) {
	t.Helper()
	if got := n.said.GetProblem(); !maps.Equal(n.said.GetAttributes(), attributes) || !strings.Contains(got, problem) || problem == "" && got != "" {
		t.Errorf("the node says {%v}, not %v with the problem %q", n.said, attributes, problem)
	}
}

func scriptOf(t *testing.T, text string, timeout time.Duration) Source {
	path := filepath.Join(t.TempDir(), "provider")
	if err := os.WriteFile(path, []byte(text), 0o700); err != nil {
		t.Fatal(err)
	}
	env := []string{"PATH=" + os.Getenv("PATH")}
	return Source{Key: "script", Name: "the script", Provider: Script{Path: path, Args: []string{"17"}, Env: env, Timeout: timeout, Read: provider.ReadAttributes}}
}

const (
	goodScript = "#!/bin/sh\necho NODE_ATTRIBUTE:jdk,STRING,$1\n"
	halfScript = "#!/bin/sh\necho NODE_ATTRIBUTE:half,STRING,done\n"
)

var jdk17 = map[string]string{"jdk": "17"}

func TestABadScriptLeavesTheLastGoodSetEvenAfterARestart(t *testing.T) {
	good := scriptOf(t, goodScript, time.Minute)
	for problem, bad := range map[string]Source{
		`exit status 3, and said "no java"`: scriptOf(t, halfScript+"echo looking >&2; echo no java >&2; exit 3", time.Minute),
		"signal: killed":                    scriptOf(t, halfScript+"kill -9 $$", time.Minute),
		"after its timeout of 50ms":         scriptOf(t, halfScript+"sleep 600 & sleep 600", 50*time.Millisecond),
		"printed past the limit":            scriptOf(t, halfScript+"yes", time.Minute),
		"limit on a provider's output":      scriptOf(t, halfScript+"yes >&2", time.Minute),
		"line 2: ":                          scriptOf(t, halfScript+"echo NODE_ATTRIBUTE:jdk,17", time.Minute),
		"no CRLF line ends":                 scriptOf(t, "#!/bin/sh\r\n", time.Minute),
	} {
		n := new(node).start(good)
		n.Ask(t.Context(), good)
		n.Ask(t.Context(), bad)
		n.says(t, problem, jdk17)
		n.start(bad).Ask(t.Context(), bad)
		n.says(t, problem, jdk17)
		n.Ask(t.Context(), good)
		n.says(t, "", jdk17)
	}
}

func TestSourcesAreMergedAndOneThatIsGoneIsForgotten(t *testing.T) {
	configured, script := Source{Key: "set", Provider: Configured{Attributes: "jdk=8,ssd=true"}}, scriptOf(t, goodScript, time.Minute)
	n := new(node).start(configured, script)
	if n.Ask(t.Context(), configured); n.whole {
		t.Error("the traits are whole before the script has had its say")
	}
	n.Ask(t.Context(), script)
	n.says(t, "", map[string]string{"jdk": "17", "ssd": "true"})

	if n.start(configured, script).Ask(t.Context(), configured); !n.whole || n.said.GetAttributes()["jdk"] != "17" {
		t.Errorf("after a restart, and before the script has run, the node says {%v}", n.said)
	}
	n.start(configured).Ask(t.Context(), configured)
	n.start(configured, script).Ask(t.Context(), configured)
	n.says(t, "", map[string]string{"jdk": "8", "ssd": "true"})
}

func TestAllSourcesCountTowardsOneLimit(t *testing.T) {
	var many strings.Builder
	for i := range limits.Attributes {
		fmt.Fprintf(&many, "a%d=1,", i)
	}
	script, full := scriptOf(t, goodScript, time.Minute), Source{Key: "set", Provider: Configured{Attributes: many.String()}}
	n := new(node).start(full, script)
	n.Ask(t.Context(), script)
	n.Ask(t.Context(), full)
	n.says(t, "past the limit", jdk17)
}

func TestAnAnswerCountsOnAFullDiskAndIsSavedLater(t *testing.T) {
	script := scriptOf(t, goodScript, time.Minute)
	n := (&node{diskFull: true}).start(script)
	n.Ask(t.Context(), script)
	n.says(t, "", jdk17)
	n.diskFull = false
	if n.Ask(t.Context(), script); !maps.Equal(n.saved["script"].Attributes, jdk17) {
		t.Errorf("saved %v", n.saved)
	}
}

func TestAScriptWithNoIntervalRunsOnce(t *testing.T) {
	script := scriptOf(t, goodScript, time.Minute)
	n := new(node).start(script)
	n.Follow(t.Context(), []Source{script})
	n.says(t, "", jdk17)
}

func TestTheMachineDescribesItselfValidly(t *testing.T) {
	facts, err := Machine{}.Describe(t.Context())
	a := facts.Attributes
	if err = errors.Join(err, validate.Traits(&pb.Traits{Attributes: a})); err != nil || a["os"] != runtime.GOOS || a["arch"] != runtime.GOARCH || a["kernel"] == "" {
		t.Errorf("got %v, %v", a, err)
	}
}
