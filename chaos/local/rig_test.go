package local

import (
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/plyard/plyard/rpc/client"
	pb "github.com/plyard/plyard/rpc/plyardv1"
)

// binary is the plyard program, built once for all tests.
var binary string

func TestMain(m *testing.M) {
	dir := must(os.MkdirTemp("", "plyard-local-"))
	binary = filepath.Join(dir, "plyard")
	status := 1
	build := exec.Command("go", "build", "-buildvcs=false", "-ldflags=-s", "-o", binary, "../../cmd/plyard")
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	if out, err := build.CombinedOutput(); err != nil {
		fmt.Fprintf(os.Stderr, "build plyard: %v\n%s", err, out)
	} else {
		status = m.Run()
	}
	os.RemoveAll(dir)
	os.Exit(status)
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func ok(t *testing.T, err error) {
	if t.Helper(); err != nil {
		t.Fatal(err)
	}
}

func refused(t *testing.T, err error, want string) {
	if t.Helper(); err == nil || !strings.Contains(err.Error(), want) {
		t.Fatalf("got the error %v, want one with %q", err, want)
	}
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

// up starts a cluster that ends with the test. Its folder has a name that a shell would split.
func up(t *testing.T, o Options) *Cluster {
	t.Helper()
	o.Dir, o.Binary = filepath.Join(t.TempDir(), "a cluster's $dir"), binary
	c, err := Up(t.Context(), o)
	ok(t, err)
	t.Cleanup(func() {
		if _, err := os.Stat(c.Dir()); err == nil {
			ok(t, c.Down(true))
		}
	})
	return c
}

func admin(t *testing.T, c *Cluster) *client.Client {
	admin := must(c.Client())
	t.Cleanup(func() { admin.Close() })
	return admin
}

func shellJob(argv ...string) *pb.Submission {
	return &pb.Submission{Master: &pb.Submission_Shell{Shell: &pb.ShellJob{Argv: argv, Tasks: 1}}}
}

// runJob runs a task to its end and returns the application.
func runJob(t *testing.T, user *client.Client) *pb.Application {
	t.Helper()
	id, err := user.Submit(t.Context(), shellJob("true"))
	ok(t, err)
	app, err := user.Wait(t.Context(), id)
	if ok(t, err); app.GetFinalStatus() != pb.FinalStatus_FINAL_STATUS_SUCCEEDED {
		t.Fatalf("the job did not succeed: %v", app)
	}
	return app
}

// startTask returns a task that runs until it is killed.
func startTask(t *testing.T, c *Cluster) identity {
	t.Helper()
	file := filepath.Join(t.TempDir(), "pid")
	_, err := admin(t, c).Submit(t.Context(), shellJob("sh", "-c", `echo $$ >"$0"; exec sleep 600`, file))
	ok(t, err)
	var task identity
	eventually(t, "the task runs", func() bool {
		text, _ := os.ReadFile(file)
		task.PID, err = strconv.Atoi(strings.TrimSpace(string(text)))
		return err == nil
	})
	task.Start, _, err = inspect(task.PID)
	ok(t, err)
	return task
}

// cgroupsOf returns the folders of the node's cgroups that a task is in. There is none without cgroups.
func cgroupsOf(task identity) (found []string) {
	text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cgroup", task.PID))
	start := strings.LastIndex(string(text), "/plyard-")
	if start < 0 {
		return nil
	}
	name, _, _ := strings.Cut(string(text[start+1:]), "/")
	_ = filepath.WalkDir("/sys/fs/cgroup", func(path string, _ fs.DirEntry, _ error) error {
		if filepath.Base(path) == name {
			found = append(found, path)
		}
		return nil
	})
	return found
}

func identities(c *Cluster) (all []identity) {
	for _, p := range must(c.read()).Members {
		all = append(all, p.Last)
	}
	return all
}

func wantEnded(t *testing.T, all ...identity) {
	t.Helper()
	for _, id := range all {
		if id.running() {
			t.Errorf("process %d still runs", id.PID)
		}
	}
}

func wantGone(t *testing.T, paths ...string) {
	t.Helper()
	for _, path := range paths {
		if _, err := os.Lstat(path); err == nil {
			t.Errorf("%s still exists", path)
		}
	}
}
