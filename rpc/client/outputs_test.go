package client_test

import (
	"archive/tar"
	"bytes"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"google.golang.org/grpc/codes"

	"github.com/plyard/plyard/rpc/plyardv1"
)

// tarOf packs pairs of name and content.
func tarOf(pairs ...string) []byte {
	var packed bytes.Buffer
	w := tar.NewWriter(&packed)
	for pair := range slices.Chunk(pairs, 2) {
		check(w.WriteHeader(&tar.Header{Name: pair[0], Mode: 0o644, Size: int64(len(pair[1]))}))
		must(w.Write([]byte(pair[1])))
	}
	check(w.Close())
	return packed.Bytes()
}

func wantFiles(t *testing.T, dir string, want map[string]string) {
	t.Helper()
	got := map[string]string{}
	check(fs.WalkDir(os.DirFS(dir), ".", func(path string, entry fs.DirEntry, err error) error {
		if err == nil && strings.HasPrefix(entry.Name(), ".plyard") {
			t.Errorf("%s was left behind", path)
		}
		if err == nil && !entry.IsDir() {
			got[path] = string(must(os.ReadFile(filepath.Join(dir, path))))
		}
		return err
	}))
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("files (-want +got):\n%s", diff)
	}
}

func (c *cluster) run(task string, code int32, outputs []byte) string {
	id := c.start(c.grant(), task)
	c.exit(id, code, outputs)
	return id
}

func TestFetchOutputsTakesEachTasksBestRun(t *testing.T) {
	c, dir := newCluster(t), t.TempDir()
	c.run("0", 1, tarOf("out", "failed"))
	c.run("0", 0, tarOf("out", "good", "sub/more", "too"))
	c.run("0", 1, tarOf("out", "a stray copy"))
	c.run("1", 1, tarOf("out", "first"))
	c.run("1", 1, tarOf("out", "latest"))
	c.run("../../up", 0, tarOf("out", "inside"))
	c.run("silent", 0, nil)
	c.start(c.grant(), "running")
	taskless := c.run("", 0, tarOf("out", "no task"))
	c.change(c.run("unstored", 0, nil), func(k *plyardv1.Container) { k.Results.Problem = "the store is full" })
	c.change(c.run("lacks only a log", 0, nil), func(k *plyardv1.Container) { k.Results.Problem = "stdout: refused" })
	cl := c.client()

	for range 2 {
		c.failOver(20)
		report := must(cl.FetchOutputs(t.Context(), appID, filepath.Join(dir, "new")))
		wantFiles(t, dir, map[string]string{
			"new/task-0/out": "good", "new/task-0/sub/more": "too", "new/task-1/out": "latest",
			"new/task-..%2F..%2Fup/out": "inside", "new/" + taskless + "/out": "no task",
		})
		if len(report) != 5 || report[0].Dir != filepath.Join(dir, "new", "task-0") || report[4].Problem != "the store is full" {
			t.Errorf("got the report %+v", report)
		}
	}
}

func TestFetchingAgainReplacesOnlyTheTasksOwnFiles(t *testing.T) {
	c, dir := newCluster(t), t.TempDir()
	cl := c.client()
	for _, task := range []string{"retried", "edited", "annotated", "thinned"} {
		c.run(task, 1, tarOf("a", "1", "b", "2"))
	}
	must(cl.FetchOutputs(t.Context(), appID, dir))

	c.run("retried", 0, tarOf("c", "3"))
	check(os.WriteFile(filepath.Join(dir, "task-edited", "a"), []byte("mine"), 0o644))
	check(os.WriteFile(filepath.Join(dir, "task-annotated", "notes"), []byte("mine"), 0o644))
	check(os.Remove(filepath.Join(dir, "task-thinned", "a")))
	c.run("taken", 0, tarOf("a", "1"))
	check(os.WriteFile(filepath.Join(dir, "task-taken"), []byte("mine"), 0o644))

	_, err := cl.FetchOutputs(t.Context(), appID, dir)
	wantError(t, err, codes.Unknown, "2 tasks were not fetched; the first: "+filepath.Join(dir, "task-edited")+" holds files that are not")
	wantFiles(t, dir, map[string]string{
		"task-retried/c": "3",
		"task-edited/a":  "mine", "task-edited/b": "2",
		"task-annotated/a": "1", "task-annotated/b": "2", "task-annotated/notes": "mine",
		"task-thinned/a": "1", "task-thinned/b": "2",
		"task-taken": "mine",
	})
}

func TestDamagedOutputsLeaveNothingBehind(t *testing.T) {
	c, dir := newCluster(t), t.TempDir()
	c.run("altered", 0, tarOf("a", "1"))
	c.update(func() { c.blobs[digestOf(tarOf("a", "1"))] = tarOf("a", "2") })
	c.run("escaping", 0, tarOf("fine", "1", "../../escaped", "2"))
	c.run("whole", 0, tarOf("a", "3"))

	_, err := c.client().FetchOutputs(t.Context(), appID, dir)
	wantError(t, err, codes.DataLoss, "2 tasks were not fetched")
	wantFiles(t, dir, map[string]string{"task-whole/a": "3"})
}
