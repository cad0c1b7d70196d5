package rm_test

import (
	"fmt"
	"slices"
	"sync"
	"testing"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/plyard/plyard/rpc/auth"
	"github.com/plyard/plyard/rpc/client"
	"github.com/plyard/plyard/rpc/ids"
	pb "github.com/plyard/plyard/rpc/plyardv1"
)

func TestAReplicaThatHasYetToApplyARevocationDoesNotServeTheRevoked(t *testing.T) {
	c := start(t, 1, nil)
	// A replica applies its log only once it has been elected, and a long one takes it a moment.
	var writers sync.WaitGroup
	for writer := range 50 {
		writers.Go(func() {
			for i := range 20 {
				must(c.admin.AddUser(t.Context(), client.NewUser{Name: ids.User(fmt.Sprint("user-", writer, "-", i))}))
			}
		})
	}
	writers.Wait()
	must(c.admin.AddUser(t.Context(), client.NewUser{Name: "former", Admin: true}))
	ok(t, c.admin.RevokeUser(t.Context(), "former", client.RevokeOptions{}))
	former := pb.NewAdminServiceClient(c.dial(auth.RoleAdmin, "former").Replica(c.addresses[0]))
	for range 2 {
		c.replicas[0].stop()
		c.run(c.replicas[0])
		var callers sync.WaitGroup
		for range 4 {
			callers.Go(func() {
				err := status.Error(codes.Unavailable, "not asked yet")
				for status.Code(err) == codes.Unavailable {
					_, err = former.CreateJoinToken(t.Context(), &pb.CreateJoinTokenRequest{Role: "rm"})
				}
				refused(t, err, codes.Unauthenticated, "has been revoked")
			})
		}
		callers.Wait()
	}
	if made := c.audited("TOKEN_CREATED"); len(made) > 0 {
		t.Errorf("%d of the calls have taken effect", len(made))
	}
}

func TestEveryCertificateThatAnAdminGetsIsInTheAuditLog(t *testing.T) {
	c := start(t, 1, nil)
	conn := c.dial(auth.RoleAdmin, "ops")
	for _, call := range [][2]string{{"first", "ana"}, {"second", "bo"}, {"second", "bo"}, {"second", "ana"}} {
		request := &pb.AddUserRequest{RequestId: call[0], Name: call[1], PublicKey: must(auth.NewRequest()).PublicKey()}
		must(pb.NewIdentityServiceClient(conn).AddUser(t.Context(), request))
	}
	if added, want := c.audited("IDENTITY_ADDED"), []string{"ana", "bo", "bo", "ana"}; !slices.Equal(added, want) {
		t.Errorf("the audit log has certificates for %q, want %q", added, want)
	}
}

// audited returns the subjects of the audit log's lines of one kind.
func (c *cluster) audited(kind string) (subjects []string) {
	for _, page := range must(drain(pb.NewAdminServiceClient(c.dial(auth.RoleAdmin, "ops")).ListClusterEvents(c.t.Context(), &pb.ListClusterEventsRequest{}))) {
		for _, event := range page.GetEvents() {
			if event.GetKind() == kind {
				subjects = append(subjects, event.GetSubject())
			}
		}
	}
	return subjects
}
