//go:build system

package manual_test

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"testing"

	"github.com/plyard/plyard/chaos/system/rig"
)

// elsewhere are the pages whose examples are not typed into a development cluster here.
var elsewhere = []string{
	"commands.md",    // Its examples stand alone, with made-up ids. The cli package checks their flags.
	"grpc.md",        // It needs grpcurl: see chaos/system/jobs.
	"performance.md", // Its commands take minutes: see chaos/system/bench.
}

// outcomes are patterns that the output of a page's examples must match. Any other page's need only succeed.
var outcomes = map[string][]string{
	"README.md":          {`(?s)(\d+ \d+ README.md\n.*){6}`, `rm-\d +rm +STOPPED`},
	"getting-started.md": {`task 2 on node-\d`, `(\d+ \d+ README.md\n){2}`, `rm-\d +rm +STOPPED`, `node-2 +nm +STOPPED`, `MASTER_REGISTERED +1`},
	"attributes.md":      {`node-1 .*\nnode-2 .*\n$`},
	"dag.md":             {`2000 lines`},
	"mapreduce.md":       {`(?m)^the\t\d+$`, `(?m)^0\t\d+$`},
	"placement.md":       {`^(?s).*node-3\n$`},
	"queues.md":          {`root.dev.eng.* 75\b`},
}

// A page is the examples of one page of the manual, as a script.
type page struct {
	name, script string
}

// A block that is fenced as "sh" is typed. One that needs the reader's own hosts or programs is
// fenced as "sh norun". YAML that begins with a file's name in a comment is saved under it.
var block = regexp.MustCompile("(?ms)^ *```(?:sh|yaml\n# (\\S+\\.yaml))\n(.*?)^ *```")

func pages(t *testing.T) (all []page) {
	for _, path := range append(rig.Must(filepath.Glob(checkout+"/docs/*.md")), checkout+"/README.md") {
		p := page{name: filepath.Base(path)}
		for _, match := range block.FindAllStringSubmatch(string(rig.Must(os.ReadFile(path))), -1) {
			if file, text := match[1], match[2]; file != "" {
				p.script += fmt.Sprintf("cat > %s <<'END'\n%sEND\n", file, text)
			} else {
				p.script += text
			}
		}
		if p.script != "" && !slices.Contains(elsewhere, p.name) {
			all = append(all, p)
		} else if outcomes[p.name] != nil {
			t.Errorf("%s has no examples", p.name)
		}
	}
	return all
}

func (p page) follow(t *testing.T, r *reader) {
	r.types(t, "plyard dev up").Succeeds()
	r.claimPorts(t)
	shell := r.types(t, p.script)
	if shell.Status() != 0 {
		t.Fatalf("an example failed:\n%s", shell.Stderr())
	}
	for _, outcome := range outcomes[p.name] {
		if !regexp.MustCompile(outcome).MatchString(shell.Stdout()) {
			t.Errorf("nothing matches %q in:\n%s", outcome, shell.Stdout())
		}
	}
}
