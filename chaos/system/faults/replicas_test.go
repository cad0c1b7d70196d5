//go:build system

package faults_test

import (
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/plyard/plyard/chaos/local"
	"github.com/plyard/plyard/chaos/system/rig"
	"github.com/plyard/plyard/rpc/client"
	pb "github.com/plyard/plyard/rpc/plyardv1"
)

// compacting has replicas take snapshots often, and keep next to nothing of the log behind them.
var compacting = []string{"snapshot-every", "8", "trailing-entries", "1"}

// A dataFile is a file of random bytes for jobs to take along.
type dataFile struct{ path, digest string }

func newDataFile(t *testing.T, mib int) dataFile {
	content := make([]byte, mib<<20)
	rand.Read(content)
	return dataFile{write(t, "data", string(content)), fmt.Sprintf("%x", sha256.Sum256(content))}
}

// copyOn returns where a replica keeps a file.
func (c cluster) copyOn(replica string, f dataFile) string {
	return filepath.Join(c.DataDir(replica), "files", "sha256", f.digest)
}

func (c cluster) awaitCopyOn(replica string, f dataFile) {
	c.t.Helper()
	rig.Eventually(c.t, replica+" has a sound copy of the file", func() bool {
		content, _ := os.ReadFile(c.copyOn(replica, f))
		return fmt.Sprintf("%x", sha256.Sum256(content)) == f.digest
	})
}

// hold has a job accepted that reads a file, and keeps it from running until finish is called. No
// node has seen the file by then, and its user has deleted it.
func (c cluster) hold(f dataFile) (finish func()) {
	c.t.Helper()
	c.Plyard("node", "drain", "node-1").Succeeds()
	id := string(c.detach("--file", f.path, "--", "sha256sum", "data"))
	rig.OK(c.t, os.Remove(f.path))
	return func() {
		c.t.Helper()
		c.Plyard("node", "undrain", "node-1").Succeeds()
		c.Plyard("app", "wait", id).Succeeds()
		c.tells("logs "+id, f.digest)
	}
}

// report returns what a replica says of itself, or nil.
func (c cluster) report(name string) *pb.GetReplicaStatusResponse {
	for _, r := range rig.Must(c.Admin.Status(c.t.Context())).Replicas {
		if string(r.Name) == name {
			return r.Report
		}
	}
	return nil
}

// compact writes to the log until these replicas have dropped all that it holds now.
func (c cluster) compact(replicas ...string) {
	c.t.Helper()
	var dropped uint64
	rig.Eventually(c.t, "the leader answers", func() bool {
		dropped = c.report(c.Leader()).GetAppliedIndex()
		return dropped > 0
	})
	for _, name := range replicas {
		rig.Eventually(c.t, name+" has compacted its log", func() bool {
			rig.Must(c.Admin.Check(c.t.Context())) // Each check is an entry.
			return c.report(name).GetSnapshotIndex() > dropped+2
		})
	}
}

func TestALaggingReplicaCatchesUpBySnapshotWithItsFiles(t *testing.T) {
	c := start(t, local.Options{Nodes: 1}, compacting...)
	leader, followers := c.Leader(), c.Followers()
	lagging, file := followers[0], newDataFile(t, 3)
	rig.OK(t, c.Kill(lagging))
	finish := c.hold(file)
	c.compact(leader, followers[1])

	rig.OK(t, c.Start(t.Context(), lagging))
	c.awaitCopyOn(lagging, file)
	if !strings.Contains(c.Log(lagging), "loaded a snapshot") {
		t.Errorf("%s does not say that it was sent a snapshot:\n%s", lagging, c.Log(lagging))
	}
	c.lead(lagging)
	for _, other := range c.Followers() {
		rig.OK(t, os.RemoveAll(c.copyOn(other, file)))
	}
	finish()
}

func TestEveryReplicaRestartsFromACompactedLog(t *testing.T) {
	c := start(t, local.Options{Nodes: 2}, compacting...)
	job, all := c.jobOn("node-2", 2), []string{"rm-1", "rm-2", "rm-3"}
	c.compact(all...)
	for _, name := range all {
		rig.OK(t, c.Kill(name))
	}
	c.Revive()
	job.SucceedsOnce()
	c.tells("app events "+string(job.ID()), "ACCEPTED", "MASTER_REGISTERED", "FINISHED")
}

func TestEachReplicaInTurnLosesItsDataAndJoinsAnew(t *testing.T) {
	c := start(t, local.Options{Nodes: 1}, compacting...)
	job := c.Job(1)
	job.AwaitStarts(1)
	finish := c.hold(newDataFile(t, 2))

	for _, name := range append([]string{c.Leader()}, c.Followers()...) {
		rig.OK(t, c.Wipe(name))
		rig.OK(t, c.Start(t.Context(), name))
	}
	c.statusComesToTell("Failure tolerance: 1")
	finish()
	job.SucceedsOnce()
}

func TestACorruptCopyOfAFileIsReplaced(t *testing.T) {
	c := start(t, local.Options{Nodes: 1})
	file := newDataFile(t, 2)
	finish := c.hold(file)
	leader, followers := c.Leader(), c.Followers()
	for _, name := range append(followers, leader) {
		c.awaitCopyOn(name, file)
	}

	// One sound copy is left.
	flipBits(t, c.copyOn(leader, file))
	tear(t, c.copyOn(followers[0], file))
	c.lead(leader)
	finish()
	c.awaitCopyOn(leader, file)
}

func TestACorruptCopyOfALogIsNeverShown(t *testing.T) {
	c := start(t, local.Options{Nodes: 1})
	for name, spoil := range damages {
		file := newDataFile(t, 1)
		id := string(c.detach("--file", file.path, "--", "sh", "-c", "cat data; echo "+name))
		c.Plyard("app", "wait", id).Succeeds()
		want := string(rig.Must(os.ReadFile(file.path))) + name + "\n"
		log := dataFile{digest: fmt.Sprintf("%x", sha256.Sum256([]byte(want)))}
		c.awaitCopyOn(c.Leader(), log)

		spoil(t, c.copyOn(c.Leader(), log))
		if got := c.Plyard("logs", id).Succeeds(); got != want {
			t.Errorf("a log of %d bytes that was %s came back as %d other bytes", len(want), name, len(got))
		}
	}
}

func TestTheFileQuotaRefusesNewFilesAndLosesNoLog(t *testing.T) {
	c := start(t, local.Options{Nodes: 1}, "file-quota", "8MiB")
	says(t, c.Plyard("run", "--file", newDataFile(t, 9).path, "--", "true").Exits(1).Stderr(), "quota of 8", "--file-quota")
	job := c.Job(1)
	job.AwaitStarts(1)

	// Smaller and smaller files, until users can stage nothing more.
	for size := 4 << 20; size > 0; {
		content := make([]byte, size)
		rand.Read(content)
		if _, err := c.Admin.Stage(t.Context(), client.LocalFile{Path: write(t, "filler", string(content))}, nil); err != nil {
			says(t, err.Error(), "quota")
			size /= 8
		}
	}
	job.SucceedsOnce()
	c.tells("logs "+string(job.ID()), "task 0 ends")
}

func TestOutputsThatDoNotFitTheStoreFailTheirTask(t *testing.T) {
	c := start(t, local.Options{Replicas: 1, Nodes: 1}, "file-quota", "8MiB")
	c.restart("node-1", map[string]string{"log-patience": "1s"}, func() {})
	leaving := func(size, tasks string) *rig.Command {
		return c.Plyard("run", "--memory=64MiB", "--retries=0", "-n", tasks, "--output=out", "--output-dir", t.TempDir(), "--", "sh", "-c", "head -c "+size+" /dev/urandom > out")
	}
	says(t, leaving("9000000", "1").Exits(1).Stderr(), "left outputs that cannot be kept", "more than its whole quota of 8MiB")

	// Either task's outputs fit, and nothing that could make room for both has ended.
	job := leaving("5000000", "2")
	c.statusComesToTell("Warning from rm-1", "from node-1 cannot be stored", "--file-quota")
	says(t, job.Exits(1).Stderr(), "left outputs that cannot be kept", "the file store has no room")
}
