package gateway

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/plyard/plyard/fsm"
	"github.com/plyard/plyard/nm/hadoop"
	hd "github.com/plyard/plyard/nm/hadoop/hadoopv1"
	"github.com/plyard/plyard/nm/hadoop/ipc"
	"github.com/plyard/plyard/rpc/ids"
	"github.com/plyard/plyard/rpc/limits"
	pb "github.com/plyard/plyard/rpc/plyardv1"
	"github.com/plyard/plyard/rpc/resources"
)

// anywhere is the place of the request that says how many containers are wanted. Those for hosts and
// racks only say where.
const anywhere = "*"

// An origin says which request a container answers. It is the label of the ask, which the container keeps.
type origin struct {
	attempt  uint64
	priority int32
	request  int64
}

const originForm = "attempt=%d,priority=%d,request=%d"

func (o origin) String() string { return fmt.Sprintf(originForm, o.attempt, o.priority, o.request) }

// parseOrigin returns zeros for the label of a master that is not Hadoop's.
func parseOrigin(label string) (o origin) {
	_, _ = fmt.Sscanf(label, originForm, &o.attempt, &o.priority, &o.request)
	return o
}

func askedBy(attempt ids.Attempt, label string) bool {
	return parseOrigin(label).attempt == attempt.Number()
}

// An askTable works out what one call does to an application's asks.
type askTable struct {
	state   *fsm.State
	app     *fsm.App
	unseen  map[string]uint64 // How many grants of each ask the master has yet to see.
	changed map[string]*pb.Ask
	nodesAt map[string][]string // By host. Nil until it is needed.
}

func newAskTable(state *fsm.State, app *fsm.App, unseen map[string]uint64) *askTable {
	return &askTable{state: state, app: app, unseen: unseen, changed: map[string]*pb.Ask{}}
}

// apply takes in one request. Its count is what the master wants beyond the grants that it has seen,
// and an ask's is a total. Leaving out the unseen ones makes a repeat harmless, and spares the master
// the surplus that YARN grants when a request and a grant cross.
func (t *askTable) apply(r *hd.ResourceRequest) error {
	ask, wanted := t.ask(r), r.GetCount() > 0
	switch place := r.GetPlace(); {
	case place == anywhere && wanted && r.RelaxLocality != nil && !r.GetRelaxLocality():
		return ipc.BadRequest.Errorf("requests that do not relax locality are not supported by Plyard")
	case place == anywhere:
		ask.Count, ask.NodeLabel = uint64(max(r.GetCount(), 0)), label(r.GetNodeLabel())
		if known := t.state.Ask(t.app.ID, ids.Ask(ask.GetId())); known != nil {
			ask.Count += known.Granted - t.unseen[ask.GetId()]
		}
	case strings.HasPrefix(place, "/"):
		ask.PreferredRacks = prefer(ask.GetPreferredRacks(), wanted, place)
	default:
		ask.PreferredNodes = prefer(ask.GetPreferredNodes(), wanted, t.nodesOf(place)...)
	}
	return nil
}

// ask returns the changed ask that a request belongs to.
func (t *askTable) ask(r *hd.ResourceRequest) *pb.Ask {
	from, size := origin{t.app.Attempt().ID.Number(), r.GetPriority().GetValue(), -1}, hadoop.Resources(r.GetResource())
	if r.AllocationRequestId != nil {
		from.request = r.GetAllocationRequestId()
	}
	id := fmt.Sprint(from, ": ", resources.FromProto(size))
	switch known := t.state.Ask(t.app.ID, ids.Ask(id)); {
	case t.changed[id] != nil:
	case known != nil:
		t.changed[id] = proto.CloneOf(known.Spec)
	default: // In YARN the lower priority goes first.
		t.changed[id] = &pb.Ask{Id: id, Label: from.String(), Resources: size, Constraint: hadoop.OnHadoopNodes, Priority: -max(from.priority, -math.MaxInt32)}
	}
	return t.changed[id]
}

func (t *askTable) nodesOf(host string) []string {
	if t.nodesAt == nil {
		t.nodesAt = map[string][]string{}
		for n := range t.state.Nodes() {
			for _, alias := range slices.Compact(slices.Sorted(slices.Values(n.Aliases()))) {
				t.nodesAt[alias] = append(t.nodesAt[alias], string(n.Name))
			}
		}
	}
	return t.nodesAt[strings.ToLower(host)]
}

func prefer(places []string, wanted bool, named ...string) []string {
	places = slices.DeleteFunc(places, func(place string) bool { return slices.Contains(named, place) })
	if wanted {
		places = append(places, named...)
	}
	return fitting(places)
}

// fitting cuts a list of places to its share of an ask's bytes.
func fitting(places []string) []string {
	room := limits.AskBytes * 3 / 10
	for i, place := range places {
		if room -= len(place) + 3; room < 0 {
			return places[:i]
		}
	}
	return places
}

// changes returns the asks to put, and those that are used up. With a new blacklist, which is sorted, every ask changes.
func (t *askTable) changes(blacklist []string, relisted bool) (put []*pb.Ask, withdraw []string) {
	for ask := range t.state.Asks(t.app.ID) {
		switch id := string(ask.ID); {
		case t.changed[id] != nil:
		case ask.Pending() == 0 && t.unseen[id] == 0:
			withdraw = append(withdraw, id)
		case relisted:
			t.changed[id] = proto.CloneOf(ask.Spec)
		}
	}
	if len(t.changed) == 0 {
		return nil, withdraw
	}
	var avoided []string
	for n := range t.state.Nodes() {
		if inSorted(blacklist, n.Info.GetHost()) || inSorted(blacklist, n.Info.GetRack()) {
			avoided = append(avoided, string(n.Name))
		}
	}
	for _, id := range slices.Sorted(maps.Keys(t.changed)) {
		if ask := t.changed[id]; ask.GetCount() > 0 || t.state.Ask(t.app.ID, ids.Ask(id)) != nil {
			ask.AvoidNodes = fitting(avoided)
			put = append(put, ask)
		}
	}
	return put, withdraw
}
