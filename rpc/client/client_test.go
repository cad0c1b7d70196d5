package client_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc/codes"

	"github.com/plyard/plyard/rpc/client"
	"github.com/plyard/plyard/rpc/plyardv1"
)

var job = &plyardv1.Submission{Master: &plyardv1.Submission_Shell{Shell: &plyardv1.ShellJob{Argv: []string{"true"}}}}

func errorOf[T any](_ T, err error) error { return err }

func TestAMutationKeepsItsRequestIDThroughFailovers(t *testing.T) {
	c, ctx := newCluster(t), t.Context()
	cl := c.client()
	used := map[string]bool{"": true}
	for name, mutate := range map[string]func() error{
		"Submit":     func() error { return errorOf(cl.Submit(ctx, job)) },
		"Signal":     func() error { return cl.Signal(ctx, "container", "term") },
		"Resize":     func() error { return errorOf(cl.Resize(ctx, "container", nil)) },
		"Drain":      func() error { return errorOf(cl.Drain(ctx, "node", time.Minute)) },
		"Undrain":    func() error { return errorOf(cl.Undrain(ctx, "node")) },
		"RemoveNode": func() error { return cl.RemoveNode(ctx, "node") },
	} {
		c.update(func() { c.requests, c.failovers = nil, 2 })
		check(mutate())
		got := get(c, func() []string { return c.requests })
		if len(got) != 3 || got[0] != got[1] || got[1] != got[2] || used[got[0]] {
			t.Fatalf("%s sent the request ids %q, want a new one three times", name, got)
		}
		used[got[0]] = true
	}
}

func TestSubmitSendsTheGivenRequestID(t *testing.T) {
	c := newCluster(t)
	id := must(c.client().Submit(t.Context(), job, client.WithRequestID("nightly-7")))
	if got := get(c, func() []string { return c.requests }); id != appID || !slices.Equal(got, []string{"nightly-7"}) {
		t.Errorf("got %s for the request ids %q", id, got)
	}
}

func TestASubmissionOfUnknownOutcomeNamesItsRequestID(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	cl := c.client(client.WithGiveUpAfter(2 * time.Second))
	c.failOver(1 << 30)
	_, err := cl.Submit(t.Context(), job)
	wantError(t, err, codes.Unavailable, get(c, func() string { return c.requests[0] }))
}

func TestBadRequestsAreRefusedWithoutACall(t *testing.T) {
	c, ctx := newCluster(t), t.Context()
	cl := c.client()
	wantError(t, errorOf(cl.Submit(ctx, nil)), codes.InvalidArgument, "nothing to run")
	wantError(t, cl.Signal(ctx, "container", "LOUDER"), codes.InvalidArgument, "LOUDER")
	wantError(t, errorOf(cl.Drain(ctx, "node", -time.Second)), codes.InvalidArgument, "-1s")
	if n := c.callsOf("FindLeader"); n != 0 {
		t.Errorf("the cluster was asked %d times", n)
	}
}

func TestErrorsArePlainAndKeepTheirCode(t *testing.T) {
	cl := newCluster(t).client()
	wantError(t, errorOf(cl.App(t.Context(), "application_1_0002")), codes.NotFound, "there is no such application")

	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	_, err := cl.Wait(ctx, appID)
	if wantError(t, err, codes.Canceled, "canceled"); !errors.Is(err, context.Canceled) {
		t.Errorf("%v does not match context.Canceled", err)
	}
}

func TestAListCutShortIsNotDoubled(t *testing.T) {
	c := newCluster(t)
	for range 5 {
		c.grant()
	}
	c.failOver(2)
	if got := must(c.client().Containers(t.Context(), appID, true)); len(got) != 5 {
		t.Errorf("got %d containers, want 5", len(got))
	}
}

func TestWaitAndFollowOutlastAnOutageThatOtherCallsGiveUpOn(t *testing.T) {
	t.Parallel()
	c, ctx := newCluster(t), t.Context()
	cl := c.client(client.WithGiveUpAfter(1500 * time.Millisecond))
	id := c.start(c.grant(), "0")
	var app *plyardv1.Application
	var all transcript
	var one strings.Builder
	waits := []func(*testing.T){
		background(func() (err error) { app, err = cl.Wait(ctx, appID); return err }),
		background(func() error { return cl.Logs(ctx, appID, client.LogOptions{Follow: true}, all.add) }),
		background(func() error {
			return cl.ReadLog(ctx, appID.Attempt(1).Container(1), stdout, true, func(data []byte, _ int64) error {
				_, err := one.Write(data)
				return err
			})
		}),
	}
	eventually(t, "all three have reached the leader", func() bool { return c.callsOf("WatchApplication") == 2 && c.callsOf("ReadLog") == 3 })

	c.elect(noLeader)
	wantError(t, errorOf(cl.App(ctx, appID)), codes.Unavailable, "found no leader")
	wantError(t, errorOf(cl.Wait(ctx, appID)), codes.Unavailable, "found no leader")
	c.print(id, stdout, "meanwhile")
	c.exit(id, 0, nil)
	c.finish()
	c.elect(1)

	for _, wait := range waits {
		wait(t)
	}
	if !app.GetState().Ended() || all.of("0", stdout) != "meanwhile$" || one.String() != "meanwhile" {
		t.Errorf("got the state %s and the logs %q and %q", app.GetState(), all.of("0", stdout), &one)
	}
}

func TestLeadershipIsTransferredOnce(t *testing.T) {
	cl := newCluster(t).client()
	check(cl.TransferLeadership(t.Context(), ""))
	if s := must(cl.Status(t.Context())); s.Leader != "rm-2" || s.Term != 2 {
		t.Errorf("%s leads in term %d, want rm-2 in term 2", s.Leader, s.Term)
	}
}

func TestMasterEnvNamesEveryReplica(t *testing.T) {
	c := newCluster(t)
	env := strings.Join(must(c.client().MasterEnv(t.Context(), appID)), "\n")
	for _, want := range []string{"PLYARD_MASTER_TOKEN=secret", "PLYARD_CA_CERT=" + c.config().CA, c.replicas[0].address, c.replicas[1].address} {
		if !strings.Contains(env, want) {
			t.Errorf("the environment lacks %q:\n%s", want, env)
		}
	}
}

func TestStatusAsReplicasDie(t *testing.T) {
	c := newCluster(t)
	cl := c.client()
	want := func(want string) {
		t.Helper()
		s := must(cl.Status(t.Context()))
		got := fmt.Sprintf("leader %q, quorum %t, tolerates %d;", s.Leader, s.HasQuorum, s.FailureTolerance)
		for _, r := range s.Replicas {
			got += fmt.Sprintf(" %s:%t", r.Name, r.Healthy)
			if r.Healthy != (r.Err == nil) {
				t.Errorf("%s is healthy: %t, with the error %v", r.Name, r.Healthy, r.Err)
			}
		}
		if got != want {
			t.Errorf("got  %s\nwant %s", got, want)
		}
	}
	c.elect(2)
	want(`leader "rm-3", quorum true, tolerates 1; rm-1:true rm-2:true rm-3:true`)
	c.replicas[0].server.Stop()
	want(`leader "rm-3", quorum true, tolerates 0; rm-1:false rm-2:true rm-3:true`)
	c.replicas[1].server.Stop()
	want(`leader "rm-3", quorum false, tolerates 0; rm-1:false rm-2:false rm-3:true`)
	c.elect(noLeader)
	want(`leader "", quorum false, tolerates 0; rm-1:false rm-2:false rm-3:true`)
	c.replicas[2].server.Stop()
	want(`leader "", quorum false, tolerates 0; :false`)
}

func TestCredentialsOfAnotherCluster(t *testing.T) {
	config := newCluster(t).config()
	config.Replicas = newCluster(t).config().Replicas
	cl := must(client.New(config))
	defer cl.Close()
	wantError(t, errorOf(cl.Wait(t.Context(), appID)), codes.Unauthenticated, "another cluster")
	wantError(t, must(cl.Status(t.Context())).Replicas[0].Err, codes.Unavailable, "another cluster")
}
