package rm_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc/codes"

	"github.com/plyard/plyard/rpc/auth"
	"github.com/plyard/plyard/rpc/ids"
	"github.com/plyard/plyard/rpc/limits"
	pb "github.com/plyard/plyard/rpc/plyardv1"
)

func TestADashboardGetsPagesAndTotals(t *testing.T) {
	c, ctx := start(t, 1, nil), t.Context()
	user, n := c.client(auth.RoleUser, "ann"), c.readyNode()
	other, _ := c.unmanaged()
	app, master := c.unmanaged()
	must(master.Commit(ctx, ask(7)))
	n.awaitGrants(7)

	found := must(user.SearchApps(ctx, &pb.SearchApplicationsRequest{Text: "UNMANAGED", Skip: 1, Limit: 5}))
	if apps := found.GetApplications(); found.GetMatches() != 2 || len(apps) != 1 || apps[0].GetId() != string(other) {
		t.Errorf("past the newest application, found %v", found)
	}
	if found := must(user.SearchNodes(ctx, &pb.SearchNodesRequest{Text: "node", Limit: 5})); found.GetNodes()[0].GetLiveContainers() != 7 {
		t.Errorf("found the nodes %v", found)
	}

	var paged []*pb.Container
	for page := must(user.LastContainers(ctx, app, 3, "")); len(page) > 0; page = must(user.LastContainers(ctx, app, 3, ids.Container(page[0].GetId()))) {
		paged = append(page, paged...)
	}
	if all := must(user.Containers(ctx, app, true)); !slices.EqualFunc(all, paged, func(a, b *pb.Container) bool { return a.GetId() == b.GetId() }) {
		t.Errorf("the pages hold %v, want %v", paged, all)
	}
	all, last := must(c.admin.Events(ctx, time.Time{})), must(c.admin.LastEvents(ctx, 1))
	if len(last) != 1 || last[0].GetSequence() != all[len(all)-1].GetSequence() || len(must(c.admin.LastEvents(ctx, 1000))) != len(all) {
		t.Errorf("the last event is %v of %v", last, all)
	}

	for _, bytes := range []int64{300, 100} {
		n.send(&pb.ConnectRequest{Heartbeat: new(pb.NodeHeartbeat).WithContainers(map[string]*pb.Usage{paged[0].GetId(): {MemoryBytes: &bytes}, paged[1].GetId(): {MemoryBytes: &bytes}})})
		eventually(t, "the total follows the heartbeat", func() bool {
			now := must(user.Use(ctx, time.Time{})).GetNow()
			return now.GetUsage().GetMemoryBytes() == 2*bytes && now.GetLiveContainers() == 7
		})
	}
	must(c.connect(hello()))
	if now := must(user.Use(ctx, time.Time{})).GetNow(); now.GetUsage() != nil {
		t.Errorf("what was measured on a stream that is gone still counts: %v", now)
	}

	_, err := user.SearchApps(ctx, &pb.SearchApplicationsRequest{Limit: limits.PageRows + 1})
	refused(t, err, codes.InvalidArgument, "rows of a page")
	_, err = user.SearchNodes(ctx, &pb.SearchNodesRequest{Text: strings.Repeat("x", 1000)})
	refused(t, err, codes.InvalidArgument, "bytes of a search")
	_, err = user.LastContainers(ctx, other, 3, ids.Container(paged[0].GetId()))
	refused(t, err, codes.InvalidArgument, "is not a container of")
}
