//go:build system

package tenants_test

import (
	"context"
	"errors"
	"io"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/status"

	"github.com/plyard/plyard/chaos/local"
	"github.com/plyard/plyard/chaos/system/rig"
	"github.com/plyard/plyard/rpc/auth"
	"github.com/plyard/plyard/rpc/client"
	pb "github.com/plyard/plyard/rpc/plyardv1"
)

// dial connects a user to the replica with plain gRPC, which repeats nothing.
func dial(t *testing.T, c *rig.Cluster, name string) *grpc.ClientConn {
	tls := rig.Must(c.Issue(auth.Identity{Role: auth.RoleUser, Name: name})).ClientTLS(auth.RoleRM, "")
	conn := rig.Must(grpc.NewClient(rig.Must(c.Process("rm-1")).GRPCAddress, grpc.WithTransportCredentials(credentials.NewTLS(tls))))
	t.Cleanup(func() { conn.Close() })
	return conn
}

func wantRefusal(t *testing.T, err error, code codes.Code, words string) {
	t.Helper()
	if status.Code(err) != code || !strings.Contains(err.Error(), words) {
		t.Errorf("got %v, want %v with %q", err, code, words)
	}
}

func TestAUserPastTheRateIsRefusedAndTheClientWaitsThatOut(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.With(small, local.Replicas, "user-rate", "2"))
	ask := func(conn *grpc.ClientConn) error {
		_, err := pb.NewClientServiceClient(conn).GetApplication(t.Context(), &pb.GetApplicationRequest{ApplicationId: "application_1_0001"})
		return err
	}
	hasty := dial(t, c, "analyst")
	var refusal error
	rig.Eventually(t, "a call is refused", func() bool {
		refusal = ask(hasty)
		return status.Code(refusal) != codes.NotFound
	})
	wantRefusal(t, refusal, codes.ResourceExhausted, "analyst is past the limit of 2 calls a second (--user-rate): try again in ")
	same(t, "another user's answer", status.Code(ask(dial(t, c, "intern"))), codes.NotFound)

	analyst := newTenant(t, c, "analyst")
	write(t, analyst.dir, "data", "text\n", 0o600)
	same(t, "the job's output", analyst.plyard("run", "--file", "data", "--", "cat", "data").Succeeds(), "text\n")
	patient := rig.Must(client.Open(analyst.config))
	defer patient.Close()
	for range 5 {
		same(t, "the applications", len(rig.Must(patient.Apps(t.Context(), true))), 1)
	}
}

func TestAUsersStagedFilesHaveAQuotaOfTheirOwn(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.With(small, local.Replicas, "user-staging-quota", "3MiB"))
	analyst, intern, dir := newTenant(t, c, "analyst"), newTenant(t, c, "intern"), t.TempDir()
	first, second := write(t, dir, "first", strings.Repeat("1", 2<<20), 0o600), write(t, dir, "second", strings.Repeat("2", 2<<20), 0o600)
	huge := write(t, dir, "huge", strings.Repeat("3", 4<<20), 0o600)

	analyst.plyard("run", "--file", first, "--", "true").Succeeds()
	analyst.plyard("run", "--file", second, "--", "true").Exits(1, "analyst has no room for 2MiB more", "quota of 3MiB (--user-staging-quota)", "try again in ")
	analyst.detach("--file", first, "--", "true")
	intern.plyard("run", "--file", huge, "--", "true").Exits(1, "whole staging quota of 3MiB")
	intern.detach("--file", second, "--", "true")
	c.Plyard("run", "--detach", "--file", huge, "--", "true").Succeeds()
}

func TestAnUploadThatStallsOrTricklesGivesItsRoomBack(t *testing.T) {
	t.Parallel()
	c := rig.Start(t, rig.With(small, local.Replicas, "file-quota", "8MiB", "user-staging-quota", "6MiB", "upload-timeout", "2s"))
	files := pb.NewFileServiceClient(dial(t, c, "analyst"))
	for _, trickles := range []bool{false, true} {
		ctx, cancel := context.WithTimeout(t.Context(), rig.Patience)
		upload := rig.Must(files.UploadFile(ctx))
		err := upload.Send(&pb.UploadFileRequest{Part: &pb.UploadFileRequest_Header{Header: &pb.FileHeader{Digest: strings.Repeat("0", 64), SizeBytes: 6 << 20}}})
		for trickles && err == nil {
			time.Sleep(50 * time.Millisecond) // The pace of the trickle.
			err = upload.Send(&pb.UploadFileRequest{Part: &pb.UploadFileRequest_Data{Data: []byte{0}}})
		}
		if err == nil || errors.Is(err, io.EOF) {
			err = upload.RecvMsg(&pb.UploadFileResponse{})
		}
		cancel()
		wantRefusal(t, err, codes.DeadlineExceeded, "less than 256KiB in 2s (--upload-timeout)")
	}

	// On a busy machine the short timeout may also drop an honest upload.
	analyst := newTenant(t, c, "analyst")
	data := write(t, analyst.dir, "data", strings.Repeat("1", 6<<20), 0o600)
	var run *rig.Command
	rig.Eventually(t, "an upload keeps its pace", func() bool {
		run = analyst.plyard("run", "--detach", "--file", data, "--", "true")
		return run.Status() == 0 || !strings.Contains(run.Stderr(), "--upload-timeout")
	})
	run.Succeeds()
}
