package cli

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/plyard/plyard/cmd/internal/cli/render"
	pb "github.com/plyard/plyard/rpc/plyardv1"
)

func TestTheQueuesAreDrawnAsATree(t *testing.T) {
	const running = pb.QueueState_QUEUE_STATE_RUNNING
	all, third := &pb.Resources{MemoryMib: 10 << 10, Vcores: 9}, &pb.Resources{MemoryMib: 3413, Vcores: 3}
	reports := []*pb.QueueReport{
		{Path: "root", State: running, Guarantee: all, Maximum: all, Used: third, Apps: 1},
		{Path: "root.dev", State: running},
		{Path: "root.dev.ana", State: running, OnDemand: true},
		{Path: "root.old", State: pb.QueueState_QUEUE_STATE_DRAINING, Pending: third},
	}
	var page render.Page
	var got strings.Builder
	queueListView{"fair", viewsOf(reports, viewQueue)}.text(&page)
	if _, err := page.WriteTo(&got); err != nil {
		t.Fatal(err)
	}
	const want = `QUEUE                  STATE     GUARANTEE        USED              MAXIMUM          DEMAND            APPS
root                   RUNNING   10GiB, 9 vcores  3.3GiB, 3 vcores  10GiB, 9 vcores  -                 1
├─ dev                 RUNNING   -                -                 -                -                 0
│  └─ ana (on demand)  RUNNING   -                -                 -                -                 0
└─ old                 DRAINING  -                -                 -                3.3GiB, 3 vcores  0

The policy is fair.
`
	if diff := cmp.Diff(want, got.String()); diff != "" {
		t.Error(diff)
	}
}
