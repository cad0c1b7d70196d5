package scheduler

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/plyard/plyard/fsm"
	"github.com/plyard/plyard/rpc/ids"
	pb "github.com/plyard/plyard/rpc/plyardv1"
	"github.com/plyard/plyard/rpc/resources"
)

// explain lists what an application still waits for in some partitions.
func (b *batch) explain(whole *app, labels []ids.Label) (waits []*pb.Wait) {
	for _, label := range labels {
		if p := b.passIn(label); p.apps[whole.ID] != nil {
			waits = append(waits, p.explainHere(p.apps[whole.ID])...)
		}
	}
	if whole.Attempt().State != pb.AttemptState_ATTEMPT_STATE_RUNNING {
		for ask := range b.State.OpenAsks(whole.ID) {
			waits = append(waits, about(ask.ID, ask.Size, ask.Pending(), because(MasterNotReady, "the application has no registered master to start them")))
		}
	}
	return waits
}

// explainHere asks of each demand that a pass has left what the pass itself asks before it grants.
func (p *pass) explainHere(a *app) (waits []*pb.Wait) {
	// An application may have thousands of asks of one kind.
	byNodes := map[string]*pb.Wait{}
	for i := range a.demands {
		d := &a.demands[i]
		add := func(count uint64, w *pb.Wait) {
			if w != nil && count > 0 {
				waits = append(waits, about(d.askID(), d.size, count, w))
			}
		}
		if add(d.held, d.wait); len(d.claims) > 0 {
			add(uint64(len(d.claims)), p.describeClaims(d.claims))
		}
		if d.count == 0 {
			continue
		}
		switch n, refused := p.decide(d); {
		case d.gang && !d.unmet && p.couldHold(d.needs):
			add(d.count, p.describeGang(d, nil, false))
		case n != nil:
		case refused.reason == NoRoom || p.firstFor(d, whenEmpty) == nil: // Then lifting a limit would not help.
			kind := d.kind()
			if byNodes[kind] == nil {
				byNodes[kind] = p.describeNodes(d)
			}
			add(d.count, byNodes[kind])
		default:
			add(d.count, p.describe(d, refused))
		}
	}
	return waits
}

func about(ask ids.Ask, size resources.Resources, count uint64, why *pb.Wait) *pb.Wait {
	return &pb.Wait{
		AskId: string(ask), Resources: size.Proto(), Count: count,
		Reason: why.GetReason(), Message: why.GetMessage(), Setting: why.GetSetting(), Nodes: why.GetNodes(),
	}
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
		if w.Setting = s.name(p.settings, q, u.name); p.label != "" && s != runningSetting && s != userRunningSetting && s != localitySetting {
			w.Message = fmt.Sprintf("on the nodes with the label %s, %s", p.label, w.GetMessage())
			w.Setting = s.forLabel(p.label).name(p.settings, q, u.name)
		}
		w.Message += "; to change that, see " + w.GetSetting()
		return w
	}
	what := "a container"
	count, size := d.atOnce()
	if count > 1 {
		what = "its gang"
	}
	switch refused.reason {
	case QueueMaximum:
		if !q.maximum.admits(resources.Resources{}, size) {
			return limited(maximumSetting, "%s of %s is larger than the maximum of queue %s, which is %s", what, size, q.Path, q.maximum)
		}
		return limited(maximumSetting, "queue %s holds %s, and its maximum is %s", q.Path, q.maximum.of(q.used), q.maximum)
	case UserLimit:
		if most, _ := p.policy.userCap(p.Memo, u); p.pastCap(d, u.used) {
			shown := limit{most, p.counted}
			return limited(userFactorSetting, "user %s holds %s of queue %s and may hold %s, and its gang needs %s", u.name, shown.of(u.used), q.Path, shown, shown.of(size))
		}
		most, _ := p.policy.userLimit(p.Memo, u)
		shown := limit{most, p.counted}
		return limited(p.userSetting(u), "user %s holds %s of queue %s, and gets no more above %s", u.name, shown.of(u.used), q.Path, shown)
	case RunningApps:
		return limited(runningSetting, "queue %s runs %d applications, and may run %d", q.Path, q.started, q.Spec.GetMaxRunningApps())
	case UserRunningApps:
		most, _ := p.mostRunning(u)
		return limited(userRunningSetting, "user %s runs %d applications, and may run %d", u.name, p.home.running[u.name], most)
	case MasterShare:
		most := p.masterLimit(q)
		return limited(masterSetting, "masters hold %s of queue %s, and may hold %s", most.of(q.masters), q.Path, most)
	case UserMasterShare:
		most := p.userMasterLimit(u)
		return limited(masterSetting, "the masters of user %s hold %s of queue %s, and may hold %s", u.name, most.of(u.masters), q.Path, most)
	case RoomForTasks:
		if q != nil && p.crowdsOwnGang(d) {
			return limited(userFactorSetting, "beside the other masters of user %s, its gang would not fit what one user may hold of queue %s", u.name, q.Path)
		}
		if q != nil {
			return limited(maximumSetting, "beside one more master, its task would not fit the maximum of queue %s, which is %s", q.Path, q.maximum)
		}
		return because(RoomForTasks, "beside one more master, no node could hold the largest task, or the nodes a gang")
	case Reserved:
		if q == nil {
			return because(Reserved, "no new master starts until %s, which is ahead of it, has room for its tasks", p.reserving.beforeMasters.ID)
		}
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

// behind names, in a leaf that serves one application after the other, the one ahead that wants the most.
func (p *pass) behind(a *app) string {
	if a.user.leaf.Spec.GetOrdering() != pb.Ordering_ORDERING_FIFO {
		return ""
	}
	switch ahead := p.hungriestBefore(a); {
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
