package rm_test

import (
	"fmt"
	"io"
	"net/http"
	"regexp"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/status"

	"github.com/plyard/plyard/rm"
	"github.com/plyard/plyard/rm/scheduler"
	"github.com/plyard/plyard/rpc/auth"
	"github.com/plyard/plyard/rpc/ids"
	pb "github.com/plyard/plyard/rpc/plyardv1"
)

// A jam keeps replicas from applying their log while it is locked, as if they were far behind.
type jam struct {
	scheduler.Configured
	sync.RWMutex
	stuck atomic.Int32
}

func (j *jam) Applying(uint64, uint64, []byte) {
	j.stuck.Add(1)
	defer j.stuck.Add(-1)
	j.RLock()
	defer j.RUnlock()
}

func (j *jam) begin(t *testing.T) (end func()) {
	j.Lock()
	end = sync.OnceFunc(j.Unlock)
	t.Cleanup(end)
	return end
}

func TestALeaderThatIsBehindPutsOffSubmissionsAndThenAcceptsEachOnce(t *testing.T) {
	behind := &jam{}
	c := start(t, 3, func(config *rm.Config) { config.Journal, config.ElectionTimeout = behind, time.Second })
	_, master := c.unmanaged()
	leader, term := c.replicas[c.leader()].config, must(c.admin.Status(t.Context())).Term
	// This connection repeats nothing by itself.
	conn := must(grpc.NewClient(address(leader.Port), grpc.WithTransportCredentials(credentials.NewTLS(c.issue(auth.RoleAdmin, "ops").ClientTLS(auth.RoleRM, "")))))
	defer conn.Close()
	submit := func(requestID string) (ids.App, error) {
		reply, err := pb.NewClientServiceClient(conn).SubmitApplication(t.Context(), &pb.SubmitApplicationRequest{RequestId: requestID, Submission: shell(&pb.ShellJob{})})
		return ids.App(reply.GetApplicationId()), err
	}
	earlier := must(submit("earlier"))

	catchUp := behind.begin(t)
	const flood = 400
	var submitters errgroup.Group
	for range flood {
		submitters.Go(func() error {
			_, err := c.admin.Submit(t.Context(), shell(&pb.ShellJob{}))
			return err
		})
	}
	eventually(t, "the metric counts refusals", func() bool {
		response, err := http.Get(fmt.Sprintf("http://%s/metrics", address(leader.MetricsPort)))
		ok(t, err)
		defer http.DefaultClient.CloseIdleConnections()
		defer response.Body.Close()
		return regexp.MustCompile(`(?m)^plyard_rm_overload_refusals_total [1-9]`).Match(must(io.ReadAll(response.Body)))
	})
	_, err := submit("refused")
	refused(t, err, codes.ResourceExhausted, "too busy to accept an application: try again in ")
	if details := status.Convert(err).Details(); len(details) != 1 || details[0].(*errdetails.RetryInfo).GetRetryDelay().AsDuration() <= 0 {
		t.Errorf("the refusal has the details %v, want a time to wait", details)
	}
	if again, err := submit("earlier"); again != earlier {
		t.Errorf("the repeat of an accepted submission got %q and the error %v, want %s", again, err, earlier)
	}
	_, err = master.Heartbeat(t.Context(), &pb.HeartbeatRequest{})
	ok(t, err)

	catchUp()
	ok(t, submitters.Wait())
	_, queues, err := c.admin.Queues(t.Context())
	ok(t, err)
	if apps, now := queues[len(queues)-1].GetApps(), must(c.admin.Status(t.Context())).Term; apps != flood+2 || now != term {
		t.Errorf("there are %d applications in term %d, want %d in term %d", apps, now, flood+2, term)
	}
}

func TestANodeWhoseReportsWaitForTheLogIsNotSilent(t *testing.T) {
	behind := &jam{}
	c := start(t, 1, func(config *rm.Config) { config.Journal, config.NodeTimeout = behind, 2*time.Second })
	n := c.readyNode()
	ok(t, n.hear())

	catchUp := behind.begin(t)
	n.send(&pb.ConnectRequest{Heartbeat: &pb.NodeHeartbeat{Health: &pb.Health{Report: "news that must be committed"}}})
	eventually(t, "its report is stuck", func() bool { return behind.stuck.Load() > 0 })
	for range 100 { // More than the leader queues for a node.
		n.send(&pb.ConnectRequest{})
	}
	// It is answered about once a second, and so for longer than the node timeout.
	defer time.AfterFunc(time.Minute, catchUp).Stop()
	for began := time.Now(); time.Since(began) < 3*time.Second; {
		ok(t, n.hear())
	}
	if behind.stuck.Load() == 0 {
		t.Fatal("the node got no answer until the leader had caught up")
	}

	catchUp()
	c.submit(shell(&pb.ShellJob{})) // A verdict would be in the log before it.
	n.awaitGrants(1)
	for _, event := range must(c.admin.Events(t.Context(), time.Time{})) {
		if event.GetKind() == "NODE_LOST" {
			t.Errorf("got the event %v", event)
		}
	}
}
