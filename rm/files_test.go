package rm_test

import (
	"crypto/sha256"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc/codes"

	"github.com/plyard/plyard/chaos/daemontest"
	"github.com/plyard/plyard/rm"
	"github.com/plyard/plyard/rpc/auth"
	"github.com/plyard/plyard/rpc/client"
	"github.com/plyard/plyard/rpc/ids"
	pb "github.com/plyard/plyard/rpc/plyardv1"
)

func (c *cluster) tryStage(user *client.Client, content string) (*pb.File, error) {
	path := filepath.Join(c.t.TempDir(), "input")
	ok(c.t, os.WriteFile(path, []byte(content), 0o600))
	return user.Stage(c.t.Context(), client.LocalFile{Path: path}, nil)
}

func (c *cluster) stage(user *client.Client, content string) *pb.File {
	return must(c.tryStage(user, content))
}

func digestOf(content string) string {
	sum := sha256.Sum256([]byte(content))
	return string(ids.NewDigest(sum[:]))
}

func (s *server) copyOf(content string) string {
	return filepath.Join(s.config.DataDir, "files", "sha256", digestOf(content))
}

func (c *cluster) copies(content string) (n int) {
	for _, s := range c.replicas {
		if kept, err := os.ReadFile(s.copyOf(content)); err == nil && string(kept) == content {
			n++
		}
	}
	return n
}

func withFile(f *pb.File) *pb.Submission {
	s := shell(&pb.ShellJob{})
	s.Files = []*pb.File{f}
	return s
}

func TestAnUploadReturnsWithAQuorumAndReachesAReplicaThatWasAway(t *testing.T) {
	c := start(t, 3, nil)
	away := c.replicas[(c.leader()+1)%3]
	away.stop()
	content := strings.Repeat("several chunks ", 50_000)
	c.stage(c.admin, content)
	if n := c.copies(content); n != 2 {
		t.Fatalf("the upload returned with %d copies, want 2", n)
	}
	ok(t, os.WriteFile(away.copyOf("unlisted"), []byte("unlisted"), 0o600))
	c.run(away)
	eventually(t, "the replica has the listed file and no other", func() bool { return c.copies(content) == 3 && c.copies("unlisted") == 0 })
}

func TestAnUploadThatIsNotWhatItAnnouncedLeavesNothing(t *testing.T) {
	c := start(t, 1, func(config *rm.Config) { config.FileQuotaBytes = 15 })
	files := pb.NewFileServiceClient(c.dial(auth.RoleUser, "ana"))
	header := func(digest string, size int64) *pb.UploadFileRequest {
		return &pb.UploadFileRequest{Part: &pb.UploadFileRequest_Header{Header: &pb.FileHeader{Digest: digest, SizeBytes: size}}}
	}
	data := func(text string) *pb.UploadFileRequest {
		return &pb.UploadFileRequest{Part: &pb.UploadFileRequest_Data{Data: []byte(text)}}
	}
	whole := header(digestOf("0123456789"), 10)
	for name, tc := range map[string]struct {
		parts []*pb.UploadFileRequest
		code  codes.Code
		words string
	}{
		"nothing":        {nil, codes.InvalidArgument, "header"},
		"no header":      {[]*pb.UploadFileRequest{data("01234")}, codes.InvalidArgument, "header"},
		"a path":         {[]*pb.UploadFileRequest{header("../id", 1)}, codes.InvalidArgument, "SHA-256"},
		"cut off":        {[]*pb.UploadFileRequest{whole, data("01234")}, codes.InvalidArgument, "cut off after 5 of 10 bytes"},
		"too long":       {[]*pb.UploadFileRequest{whole, data("0123456789X")}, codes.InvalidArgument, "longer than 10 bytes"},
		"other bytes":    {[]*pb.UploadFileRequest{whole, data("9876543210")}, codes.InvalidArgument, "its SHA-256 is"},
		"past the quota": {[]*pb.UploadFileRequest{header(digestOf("0123456789abcdef"), 16)}, codes.ResourceExhausted, "--file-quota"},
	} {
		t.Run(name, func(t *testing.T) {
			upload := must(files.UploadFile(t.Context()))
			for _, part := range tc.parts {
				_ = upload.Send(part) // CloseAndRecv tells.
			}
			_, err := upload.CloseAndRecv()
			refused(t, err, tc.code, tc.words)
		})
	}
	if left := must(filepath.Glob(filepath.Join(c.replicas[0].config.DataDir, "files", "*", "*"))); len(left) > 0 {
		t.Errorf("the store has %q", left)
	}
	c.stage(c.admin, "0123456789") // None of the quota is still reserved.
}

func TestASubmissionNeedsItsOwnUsersUploadAndItsBytes(t *testing.T) {
	c := start(t, 1, nil)
	ana, bo := c.client(auth.RoleUser, "ana"), c.client(auth.RoleUser, "bo")
	file := c.stage(ana, "secret")
	_, err := bo.Submit(t.Context(), withFile(file))
	refused(t, err, codes.FailedPrecondition, `file "input" is not staged`)

	// This is how a leader that died between the lease and the bytes leaves things.
	ok(t, os.Remove(c.replicas[0].copyOf("secret")))
	_, err = ana.Submit(t.Context(), withFile(file))
	refused(t, err, codes.FailedPrecondition, "upload it again")
	must(ana.Submit(t.Context(), withFile(c.stage(ana, "secret"))))
}

func TestAnUploadIsRefusedWhenMostReplicasHaveNoRoom(t *testing.T) {
	c := start(t, 3, func(config *rm.Config) {
		if config.Name != "rm-1" {
			config.MinFreeDiskBytes = 1 << 60
		}
	})
	// Whichever leads, itself or its followers refuse.
	_, err := c.tryStage(c.admin, "unwelcome")
	refused(t, err, codes.ResourceExhausted, "--min-free-disk")
}

// report returns what a replica says of itself.
func (c *cluster) report(s *server) func() *pb.GetReplicaStatusResponse {
	replica := pb.NewClusterServiceClient(c.dial(auth.RoleAdmin, "ops").Replica(address(s.config.Port)))
	return func() *pb.GetReplicaStatusResponse {
		report, _ := replica.GetReplicaStatus(c.t.Context(), &pb.GetReplicaStatusRequest{}) // It may be starting.
		return report
	}
}

func TestALeaderWithoutRoomRelaysAFile(t *testing.T) {
	c := start(t, 3, func(config *rm.Config) {
		if config.ElectionTimeout = time.Second; config.Name == "rm-3" {
			config.MinFreeDiskBytes = 1 << 60
		}
	})
	content := strings.Repeat("several chunks ", 50_000)
	file := c.stage(c.admin, content)
	id, master := c.unmanaged(file)
	must(master.Commit(t.Context(), ask(1)))
	c.readyNode().awaitGrants(1)
	ok(t, c.admin.TransferLeadership(t.Context(), "rm-3"))

	files := pb.NewFileServiceClient(c.dial(auth.RoleNM, "node-1").Replica(c.addresses[2]))
	report := c.report(c.replicas[2])
	eventually(t, "rm-3 leads", func() bool { return report().GetLeading() })
	for _, offset := range []int{0, 300_000, len(content)} {
		request := &pb.DownloadFileRequest{ContainerId: string(id.Attempt(1).Container(1)), Digest: file.GetDigest(), Offset: int64(offset)}
		parts, err := drain(files.DownloadFile(t.Context(), request))
		ok(t, err)
		var got []byte
		for _, part := range parts {
			got = append(got, part.GetData()...)
		}
		if string(got) != content[offset:] {
			t.Errorf("from offset %d got %d bytes that are not the file's", offset, len(got))
		}
	}
	eventually(t, "it warns", func() bool {
		return strings.Contains(strings.Join(report().GetWarnings(), "\n"), "cannot bring its files up to date")
	})
}

func TestAJoinerVotesOnlyWithTheFilesUploadedDuringItsCopy(t *testing.T) {
	c := start(t, 1, nil)
	const early = 100
	for i := range early {
		c.stage(c.admin, strings.Repeat("x", 256<<10+i))
	}
	joiner := &server{config: c.replicas[0].config}
	config := &joiner.config
	config.Name, config.DataDir, config.Port, config.Join = "rm-2", t.TempDir(), daemontest.Ports(), c.addresses
	config.RaftPort, config.GossipPort, config.MetricsPort = config.Port+1, config.Port+2, config.Port+3
	ok(t, c.issue(auth.RoleRM, "rm-2").Save(filepath.Join(config.DataDir, "credentials")))
	leader, its := c.report(c.replicas[0]), c.report(joiner)
	exists := func(pattern string) bool { return len(must(filepath.Glob(pattern))) > 0 }
	held := func() int { return len(must(filepath.Glob(filepath.Join(config.DataDir, "files", "sha256", "*")))) }

	c.run(joiner)
	eventually(t, "the copy has begun", func() bool { return exists(filepath.Join(config.DataDir, "files", "*", "*")) })
	c.stage(c.admin, "late")
	index := leader().GetAppliedIndex()
	eventually(t, "the joiner lists the late file", func() bool { return its().GetAppliedIndex() >= index })
	during := held() < early
	eventually(t, "the joiner votes", func() bool { return slices.Contains(leader().GetVoters(), "rm-2") })
	if n := held(); n < early || during && n == early {
		t.Errorf("it votes with %d of %d files", n, early+1)
	}
	eventually(t, "it has the late file", func() bool { return exists(joiner.copyOf("late")) })
}
