package launcher

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	hd "github.com/plyard/plyard/nm/hadoop/hadoopv1"
)

func ok(t *testing.T, err error) {
	if t.Helper(); err != nil {
		t.Fatal(err)
	}
}

func TestScriptExpandsAndQuotesAsYARNDoes(t *testing.T) {
	logs := t.TempDir()
	cmd := exec.Command("bash", "-c", string(script(&hd.LaunchContext{
		Env: map[string]string{"A": "{{Z}}<CPS>${M}", "M": "$Z/m", "Z": "z", "KEPT": "$KEPT+"},
		// The quoted word is how Spark escapes: it's "$5"
		Command: []string{"echo aside ><LOG_DIR>/aside;", "echo", "{{A}}", "$KEPT", `'it'\''s \"\$5\"'`, "1>", "<LOG_DIR>/stdout", "2><LOG_DIR>/stderr "},
	}, logs)))
	cmd.Env = []string{"KEPT=inherited"}
	out, err := cmd.CombinedOutput()
	ok(t, err)
	if files, _ := filepath.Glob(logs + "/*"); string(out) != "z:z/m inherited+ it's \"$5\"\n" || len(files) != 1 {
		t.Errorf("it printed %q, and left %v", out, files)
	}
}

func TestMastersSettingsNameOnlyTheClassesThatItsTasksCanReach(t *testing.T) {
	master := &hd.LaunchContext{Env: map[string]string{"CLASSPATH": ":job.jar:{{PWD}}/lib<CPS>{{HADOOP_CONF_DIR}}:/opt/hadoop/*"}}
	if got := strings.Join(installed(master), ","); got != "$HADOOP_CONF_DIR,/opt/hadoop/*" {
		t.Errorf("got %q", got)
	}
}

func TestLogFilesAreCopiedOnceThroughRotationAndTruncation(t *testing.T) {
	var stdout, stderr bytes.Buffer
	f := follower{folder: t.TempDir(), stdout: &stdout, stderr: &stderr}
	write := func(name, text string) { ok(t, os.WriteFile(filepath.Join(f.folder, name), []byte(text), 0o600)) }
	write("task.log", "one ")
	write("task.out", "a result ")
	ok(t, syscall.Mkfifo(f.folder+"/pipe", 0o600))
	f.copyNews()
	write("task.log", "one two ")
	ok(t, os.Rename(f.folder+"/task.log", f.folder+"/task.log.1"))
	write("task.out", "anew")
	f.copyNews()
	write("task.log", "three")
	f.copyNews()
	if stdout.String() != "a result anew" || stderr.String() != "one two three" {
		t.Errorf("the logs are %q and %q", &stdout, &stderr)
	}
}
