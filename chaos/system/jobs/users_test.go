//go:build system

package jobs_test

import (
	"path/filepath"
	"testing"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/plyard/plyard/chaos/system/rig"
	"github.com/plyard/plyard/rpc/client"
	"github.com/plyard/plyard/rpc/ids"
	pb "github.com/plyard/plyard/rpc/plyardv1"
)

// configOf returns the client configuration of an ordinary user.
func configOf(t *testing.T, c *rig.Cluster, user string) string {
	path := filepath.Join(t.TempDir(), user+".yaml")
	rig.OK(t, c.WriteUserConfig(path, user))
	return path
}

func TestAUserMayLookAtAnothersApplicationButNotTouchIt(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, small)
	owner, other := configOf(t, c, "analyst"), configOf(t, c, "intern")
	as := func(config string, args ...string) *rig.Command {
		return c.Exec(t.TempDir(), rig.Binary, append([]string{"--config", config}, args...)...)
	}
	job := c.Job(1, "--config", owner)
	start := job.AwaitStarts(1)[0]
	id, task := string(start.App), string(start.Container)

	same(t, "the owner", rig.JSON[app](as(other, "app", "status", id, "-o", "json")).User, "analyst")
	for _, args := range [][]string{
		{"app", "kill", id}, {"container", "signal", task, "KILL"}, {"container", "resize", task, "--memory", "1g"},
		{"logs", id}, {"logs", "-f", id}, {"logs", task},
	} {
		refused(t, as(other, args...), 1, "belongs to analyst", "intern")
	}
	for _, args := range [][]string{
		{"cluster", "check"}, {"cluster", "transfer-leader"}, {"node", "drain", "node-1"}, {"node", "undrain", "node-1"}, {"node", "remove", "node-1"},
	} {
		refused(t, as(owner, args...), 1, "analyst", "admin")
	}
	job.SucceedsOnce()

	id = printedID(as(owner, "run", "--detach", "--output", "result", "--", "sh", "-c", "echo private | tee result"))
	as(other, "app", "wait", id).Succeeds()
	refused(t, as(other, "logs", id), 1, "belongs to analyst")
	refused(t, as(other, "app", "fetch", id), 1, "belongs to analyst")
	same(t, "what the owner reads", as(owner, "logs", id).Succeeds(), "private\n")
	same(t, "what an admin reads", c.Plyard("logs", id).Succeeds(), "private\n")

	id = printedID(as(owner, "run", "--detach", "--", "sleep", "600"))
	c.Plyard("app", "kill", id).Succeeds()
}

func TestAUsersStagedFilesAndRequestIDsAreItsOwn(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, small)
	owner, other := rig.Must(client.Open(configOf(t, c, "analyst"))), rig.Must(client.Open(configOf(t, c, "intern")))
	defer owner.Close()
	defer other.Close()
	data := client.LocalFile{Path: write(t, t.TempDir(), "data", "private")}
	submission := &pb.Submission{
		Files:  []*pb.File{rig.Must(owner.Stage(t.Context(), data, nil))},
		Master: &pb.Submission_Shell{Shell: &pb.ShellJob{Argv: []string{"cat", "data"}}},
	}
	submit := func(user *client.Client) (ids.App, error) {
		return user.Submit(t.Context(), submission, client.WithRequestID("nightly"))
	}
	first := rig.Must(submit(owner))
	_, err := submit(other)
	same(t, "the answer to a user who only knows the digest", status.Code(err), codes.FailedPrecondition)

	rig.Must(other.Stage(t.Context(), data, nil))
	if second, again := rig.Must(submit(other)), rig.Must(submit(owner)); second == first || again != first {
		t.Errorf("the owner got %s and then %s, and the other user %s", first, again, second)
	}
}
