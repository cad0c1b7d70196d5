package scheduler

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/plyard/plyard/fsm"
	"github.com/plyard/plyard/rpc/ids"
	pb "github.com/plyard/plyard/rpc/plyardv1"
	"github.com/plyard/plyard/rpc/resources"
)

// explain asks of each demand that a pass has left what the pass itself asks before it grants.
func (p *pass) explain(a *app) (waits []*pb.Wait) {
	add := func(ask ids.Ask, size resources.Resources, count uint64, w *pb.Wait) {
		w.AskId, w.Resources, w.Count = string(ask), size.Proto(), count
		waits = append(waits, w)
	}
	// Counting the nodes takes long, and an application may have thousands of asks of one size.
	byNodes := map[string]*pb.Wait{}
	for i := range a.demands {
		d := &a.demands[i]
		if len(d.claims) > 0 {
			add(d.askID(), d.size, uint64(len(d.claims)), p.describeClaims(d.claims))
		}
		if d.count == 0 {
			continue
		}
		switch n, refused := p.decide(d); {
		case n != nil:
		case refused.reason == NoRoom || !p.couldHold(d.needs): // Then lifting a limit would not help.
			if byNodes[d.size.String()] == nil {
				byNodes[d.size.String()] = p.describeNodes(d)
			}
			counted := byNodes[d.size.String()]
			add(d.askID(), d.size, d.count, &pb.Wait{Reason: counted.GetReason(), Message: counted.GetMessage(), Nodes: counted.GetNodes()})
		default:
			add(d.askID(), d.size, d.count, p.describe(d, refused))
		}
	}
	if a.Attempt().State != pb.AttemptState_ATTEMPT_STATE_RUNNING {
		for ask := range p.State.OpenAsks(a.ID) {
			add(ask.ID, ask.Size, ask.Pending(), because(MasterNotReady, "the application has no registered master to start them"))
		}
	}
	return waits
}

func because(reason Reason, format string, args ...any) *pb.Wait {
	return &pb.Wait{Reason: string(reason), Message: fmt.Sprintf(format, args...)}
}

func (p *pass) describeClaims(claims []*fsm.Reservation) *pb.Wait {
	if deadline := claims[0].Deadline; !deadline.IsZero() && deadline.Clock > p.Now {
		return because(Preempting, "containers are being preempted to make room, the first in %s", (deadline.Clock - p.Now).Round(100*time.Millisecond))
	}
	return because(Preempting, "containers have been preempted to make room, and are stopping")
}

func (p *pass) describe(d *demand, refused refusal) *pb.Wait {
	a, u, q := d.app, d.app.user, refused.queue
	limited := func(s setting, format string, args ...any) *pb.Wait {
		w := because(refused.reason, format, args...)
		w.Setting = s.name(p.settings, q, u.name)
		w.Message += "; to change that, see " + w.GetSetting()
		return w
	}
	switch refused.reason {
	case QueueMaximum:
		if !q.maximum.admits(resources.Resources{}, d.size) {
			return limited(maximumSetting, "a container of %s is larger than the maximum of queue %s, which is %s", d.size, q.Path, q.maximum)
		}
		return limited(maximumSetting, "queue %s holds %s, and its maximum is %s", q.Path, q.maximum.of(q.used), q.maximum)
	case UserLimit:
		most, _ := p.policy.userLimit(p.Memo, u)
		shown := limit{most, p.counted}
		return limited(p.userSetting(u), "user %s holds %s of queue %s, and gets no more above %s", u.name, shown.of(u.used), q.Path, shown)
	case RunningApps:
		return limited(runningSetting, "queue %s runs %d applications, and may run %d", q.Path, q.started, q.Spec.GetMaxRunningApps())
	case UserRunningApps:
		most, _ := p.mostRunning(u)
		return limited(userRunningSetting, "user %s runs %d applications, and may run %d", u.name, p.running[u.name], most)
	case MasterShare:
		most := p.masterLimit(q)
		return limited(masterSetting, "masters hold %s of queue %s, and may hold %s", most.of(q.masters), q.Path, most)
	case UserMasterShare:
		most := p.userMasterLimit(u)
		return limited(masterSetting, "the masters of user %s hold %s of queue %s, and may hold %s", u.name, most.of(u.masters), q.Path, most)
	case RoomForTasks:
		if q != nil {
			return limited(maximumSetting, "beside one more master, its task would not fit the maximum of queue %s, which is %s", q.Path, q.maximum)
		}
		return because(RoomForTasks, "beside one more master, no node could hold the largest task")
	case Reserved:
		return because(Reserved, "the next master to start is that of %s, which is ahead in the queue", q.nextMaster.ID)
	case Locality:
		wanted := slices.Concat(d.ask.Spec.GetPreferredNodes(), d.ask.Spec.GetPreferredRacks())
		if len(wanted) > 3 {
			wanted = append(wanted[:3], "others")
		}
		return limited(localitySetting, "there is room elsewhere, but it holds out a while longer for %s", strings.Join(wanted, ", "))
	default:
		return because(Unacknowledged, "its master has left %d events unacknowledged", a.LastEvent-a.Acknowledged+a.EventRoom())
	}
}

// userSetting tells a limit that the factor sets from one that other users do, in the resource by
// which the user is measured.
func (m *Memo) userSetting(u *user) setting {
	k, factor := memory, u.leaf.Spec.UserLimitFactor
	if !m.memoryOnly {
		k, _, _ = m.dominant(u.used)
	}
	if factor != nil && float64(k.of(u.used)) > *factor*u.weight*float64(k.of(u.leaf.guarantee.Max(m.step))) {
		return userFactorSetting
	}
	return userPercentSetting
}

// describeNodes counts the nodes by why each was refused.
func (p *pass) describeNodes(d *demand) *pb.Wait {
	refused, working, usable := map[string]uint32{}, 0, p.usableBy(d)
	var reserved *node
	for record := range p.State.Nodes() {
		n, why := p.nodes.byName[record.Name], ""
		switch {
		case !n.open:
			why = strings.ToLower(strings.TrimPrefix(p.State.NodeState(record).String(), "NODE_STATE_"))
		case !p.takesWork(n):
			why = "out of touch"
		case !d.needs.FitsIn(n.capacity):
			why = "too little " + lacking(d.needs, n.capacity) + " in all"
		case !d.needs.FitsIn(n.free.Add(n.kept)):
			why = "too little " + lacking(d.needs, n.free.Add(n.kept)) + " free"
		case usable == nil || !usable(n):
			why = "needed by a task"
		default:
			if why = "reserved"; reserved == nil && n.keptFor != d.app.ID {
				reserved = n
			}
		}
		if refused[why]++; p.takesWork(n) {
			working++
		}
	}
	var w *pb.Wait
	switch {
	case working == 0:
		w = because(NoNodes, "no node takes work: see plyard node list")
	case !p.couldHold(d.needs):
		w = because(TooLarge, "none of the %d nodes that take work is that large (%s)", working, tally(refused))
	case reserved != nil:
		w = because(Reserved, "the room on %s is kept for %s, which is ahead of it (%s)", reserved.name, reserved.keptFor, tally(refused))
	default:
		w = because(NoRoom, "none of the %d nodes that take work has that much free (%s)%s", working, tally(refused), p.behind(d.app))
	}
	w.Nodes = refused
	return w
}

// lacking names the first resource of which there is too little.
func lacking(size, room resources.Resources) string {
	kinds := size.Kinds()
	short := kinds[slices.IndexFunc(kinds, func(k string) bool { return size.Of(k) > max(room.Of(k), 0) })]
	if short == resources.VCores {
		return "CPU"
	}
	return short
}

func tally(counts map[string]uint32) string {
	causes := slices.SortedFunc(maps.Keys(counts), func(a, b string) int { return cmp.Or(cmp.Compare(counts[b], counts[a]), cmp.Compare(a, b)) })
	for i, cause := range causes {
		causes[i] = fmt.Sprintf("%s: %d", cause, counts[cause])
	}
	return strings.Join(causes, ", ")
}

// behind names, in a leaf that serves one application after the other, the one ahead that wants the most.
func (p *pass) behind(a *app) string {
	if a.user.leaf.Spec.GetOrdering() != pb.Ordering_ORDERING_FIFO {
		return ""
	}
	var ahead *app
	for _, other := range p.apps {
		if other.user.leaf != a.user.leaf || other.live == 0 || !p.goesBefore(other, a) {
			continue
		}
		if ahead == nil || cmp.Or(cmp.Compare(p.measure(other.demand()), p.measure(ahead.demand())), ahead.ID.Compare(other.ID)) > 0 {
			ahead = other
		}
	}
	switch {
	case ahead == nil:
		return ""
	case ahead.pending.IsZero():
		return fmt.Sprintf("; in FIFO order it is behind %s, which holds %s", ahead.ID, ahead.used)
	default:
		return fmt.Sprintf("; in FIFO order it is behind %s, which holds %s and waits for %s more", ahead.ID, ahead.used, ahead.pending)
	}
}

// of writes an amount in the resources that l is about.
func (l limit) of(r resources.Resources) string {
	parts := make([]string, len(l.kinds))
	for i, k := range l.kinds {
		switch amount := k.of(r); {
		case k == memory:
			parts[i] = resources.FormatMiB(amount)
		case k == vcores && amount == 1:
			parts[i] = "1 vcore"
		default:
			parts[i] = fmt.Sprintf("%d %s", amount, k)
		}
	}
	return strings.Join(parts, ", ")
}

func (l limit) String() string { return l.of(l.amount) }
