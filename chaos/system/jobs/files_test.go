//go:build system

package jobs_test

import (
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/plyard/plyard/chaos/local"
	"github.com/plyard/plyard/chaos/system/rig"
)

// tree returns the content of each file below a folder.
func tree(t *testing.T, dir string) map[string]string {
	t.Helper()
	files := map[string]string{}
	rig.OK(t, fs.WalkDir(os.DirFS(dir), ".", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			files[path] = read(dir, path)
		}
		return err
	}))
	return files
}

func TestAPackedPythonEnvironmentRunsFromAnArchive(t *testing.T) {
	t.Parallel()
	if _, err := exec.LookPath("python3"); err != nil {
		t.Skip("needs python3")
	}
	c, dir := rig.Start(t, local.Options{}), t.TempDir()
	c.Exec(dir, "sh", "-ec", `
		python3 -m venv --without-pip venv
		echo 'WORD = "packed"' >"$(echo venv/lib/python*/site-packages)/packed.py"
		tar -czf venv.tar.gz -C venv .
		rm -r venv`).Succeeds()
	write(t, dir, "train.py", `import os, sys, packed
print(packed.WORD, os.path.samefile(sys.prefix, "venv"), os.path.islink("venv/bin/python"))`)

	run := c.Exec(dir, rig.Binary, "run", "-n", "4", "--archive", "venv.tar.gz#venv", "--file", "train.py", "--", "venv/bin/python", "train.py")
	same(t, "the output", run.Succeeds(), strings.Repeat("packed True True\n", 4))
}

func TestOutputsComeBackWithoutCollisionsAndCanBeFetchedLater(t *testing.T) {
	t.Parallel()
	c, dir := rig.Start(t, local.Options{}), t.TempDir()
	c.Exec(dir, rig.Binary, "run", "-n", "4", "--output", "*.txt", "--output", "model/**", "--output-dir", "results", "--", "sh", "-c",
		`mkdir -p model/deep; echo $PLYARD_TASK_INDEX | tee result.txt model/deep/weights scratch; exit $((PLYARD_TASK_INDEX == 3))`,
	).Exits(1, "the outputs are in results")
	want := map[string]string{}
	for task := range 4 {
		want[fmt.Sprintf("task-%d/result.txt", task)] = fmt.Sprintln(task)
		want[fmt.Sprintf("task-%d/model/deep/weights", task)] = fmt.Sprintln(task)
	}
	same(t, "what run brought back", tree(t, filepath.Join(dir, "results")), want)

	id := allApps(c)[0].ID
	awaitEmpty(t, c)
	for range 2 {
		c.Exec(dir, rig.Binary, "app", "fetch", id).Succeeds()
		same(t, "what fetch brought back", tree(t, filepath.Join(dir, id)), want)
	}

	want["task-0/result.txt"] = "edited"
	write(t, filepath.Join(dir, id), "task-0/result.txt", "edited")
	c.Exec(dir, rig.Binary, "app", "fetch", id).Exits(1, "task-0")
	same(t, "a folder that its user has changed", tree(t, filepath.Join(dir, id)), want)

	c.Plyard("run", "--", "true").Succeeds()
	refused(t, c.Exec(dir, rig.Binary, "app", "fetch", allApps(c)[1].ID), 0, "left no outputs")
}

func TestTextArrivesUnchanged(t *testing.T) {
	t.Parallel()
	c, dir := rig.Start(t, small), t.TempDir()
	names := []string{"two words", " padded ", `it's "quoted"`, "$HOME ${PATH} `id` $(id)", "größe 数据 🚀", `back\slash`, "a,b=c;d", "*?[a]{b}", "-n", "{{PWD}} %s"}
	texts := append([]string{"", "two\nlines\r\n", "--", "#1"}, names...)

	args := append([]string{"run", "--", "printf", `%s\0`}, texts...)
	same(t, "the arguments", c.Plyard(args...).Succeeds(), strings.Join(texts, "\x00")+"\x00")

	args, variables := []string{"run"}, []string{"--", "printenv", "-0"}
	for i, text := range texts {
		args, variables = append(args, "--env", fmt.Sprintf("V%d=%s", i, text)), append(variables, fmt.Sprint("V", i))
	}
	same(t, "the variables", c.Plyard(append(args, variables...)...).Succeeds(), strings.Join(texts, "\x00")+"\x00")

	args, want := []string{"run", "--output", "out/*", "--output-dir", "the user's $results"}, map[string]string{}
	for _, name := range names {
		write(t, dir, name, name)
		args, want["task-0/out/"+name] = append(args, "--file", name), name
	}
	args = append(append(args, "--", "sh", "-c", `mkdir out && cp -- "$@" out`, "sh"), names...)
	c.Exec(dir, rig.Binary, args...).Succeeds()
	same(t, "the files, there and back", tree(t, filepath.Join(dir, "the user's $results")), want)
}
