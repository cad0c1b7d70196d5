package audit

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/plyard/plyard/fsm"
	"github.com/plyard/plyard/rpc/ids"
	pb "github.com/plyard/plyard/rpc/plyardv1"
	"github.com/plyard/plyard/rpc/resources"
)

// rules are the limits in force in a state. Where one is not known to the unit, they forbid only what
// is certainly past it or, if cautious, whatever may be.
type rules struct {
	*fsm.State
	label    ids.Label
	cautious bool
}

// forbid returns the limit that a wish is past, or "".
func (r rules) forbid(w wish) string {
	if w.ask == nil && w.app.HasStarted() && !r.cautious {
		return ""
	}
	if r.Scheduling().GetPolicy() == pb.Policy_POLICY_FIFO {
		return cmp.Or(r.tooManyOfUser(w), r.tooManyMasters(w))
	}
	return cmp.Or(r.tooMany(w), r.tooManyOfUser(w), r.pastMaximum(w), r.tooManyMasters(w), r.pastUserLimit(w))
}

// forbidAnywhere returns the limit that holds for a task even in borrowed room.
func (r rules) forbidAnywhere(w wish) string {
	if r.Scheduling().GetPolicy() == pb.Policy_POLICY_FIFO {
		return r.tooManyOfUser(w)
	}
	return cmp.Or(r.tooMany(w), r.tooManyOfUser(w))
}

// started counts the applications that run or, if cautious, have room claimed to.
func (r rules) started(counts func(*fsm.App) bool) (n uint32) {
	for app := range r.LiveApps() {
		if counts(app) && (app.HasStarted() || r.cautious && slices.ContainsFunc(slices.Collect(r.Reservations()), func(claim *fsm.Reservation) bool {
			return claim.App == app.ID && (len(claim.Victims) > 0 || claim.Ask != "")
		})) {
			n++
		}
	}
	return n
}

func below(path ids.Queue) func(*fsm.App) bool {
	return func(app *fsm.App) bool { return slices.Contains(slices.Collect(app.Queue().Lineage()), path) }
}

// claimed returns the room that is being preempted for some applications, which counts as theirs.
func (r rules) claimed(counts func(*fsm.App) bool) (sum resources.Resources) {
	for claim := range r.Reservations() {
		if app := r.App(claim.App); len(claim.Victims) > 0 && counts(app) && r.Node(claim.Node).Label == r.label {
			sum = sum.Add(wishOf(r.State, app, claim.Ask).size)
		}
	}
	return sum
}

func (r rules) tooMany(w wish) string {
	for path := range w.app.Queue().Lineage() {
		if most := r.Queue(path).Spec.MaxRunningApps; most != nil && !w.app.HasStarted() && r.started(below(path)) >= *most {
			return fmt.Sprintf("queue %s may run only %d applications", path, *most)
		}
	}
	return ""
}

func (r rules) tooManyOfUser(w wish) string {
	most := r.Scheduling().MaxRunningAppsPerUser
	if own, ok := r.Scheduling().GetMaxRunningAppsOf()[string(w.app.User)]; ok {
		most = &own
	}
	if most != nil && !w.app.HasStarted() && r.started(func(app *fsm.App) bool { return app.User == w.app.User }) >= *most {
		return fmt.Sprintf("user %s may run only %d applications", w.app.User, *most)
	}
	return ""
}

func (r rules) pastMaximum(w wish) string {
	for path := range w.app.Queue().Lineage() {
		load := r.QueueLoad(path)
		after := load.Allocated.Add(w.size.Times(int64(w.count())))
		if r.cautious {
			after = after.Add(r.claimed(below(path)))
			if w.ask == nil { // It must leave its task room too.
				after = after.Add(shellTask(r.State, w.app))
			}
		}
		for _, kind := range r.counted() {
			most := r.maximum(path, kind)
			if (w.size.Of(kind) > 0 || r.cautious && w.ask == nil) && most < r.total().Of(kind) && after.Of(kind) > most {
				return fmt.Sprintf("queue %s holds %s, and its maximum of %s is %d", path, load.Allocated, kind, most)
			}
		}
	}
	return ""
}

func (r rules) tooManyMasters(w wish) string {
	leaf, counted := r.Queue(w.app.Queue()), w.app.Queue()
	if r.Scheduling().GetPolicy() == pb.Policy_POLICY_FIFO {
		leaf, counted = r.Queue(fsm.DefaultQueue), fsm.RootQueue
	}
	held := r.QueueLoad(counted).Masters
	if r.cautious {
		held = held.Add(r.claimed(below(counted)))
	}
	if w.ask != nil || w.app.HasStarted() || leaf == nil || leaf.Spec.MasterShare == nil || held.IsZero() {
		return ""
	}
	for _, kind := range r.counted() {
		of := float64(r.total().Of(kind))
		switch r.Scheduling().GetPolicy() {
		case pb.Policy_POLICY_FIFO:
		case pb.Policy_POLICY_FAIR:
			of = r.mastersBase(leaf.Path, kind)
		default:
			of = float64(r.maximum(leaf.Path, kind))
			if r.cautious && (leaf.Spec.UserLimitFactor != nil || leaf.Spec.GetMinUserPercent() < 100 || len(leaf.Spec.GetUserWeights()) > 0) {
				return "its user's masters may hold their part"
			}
		}
		most := r.roundUp(of*leaf.Spec.GetMasterShare(), kind)
		if r.cautious {
			most = math.Floor(of * leaf.Spec.GetMasterShare())
		}
		if w.size.Of(kind) > 0 && float64(held.Add(w.size).Of(kind)) > most {
			return fmt.Sprintf("the masters of %s hold %s, and may hold %v of %s", counted, held, most, kind)
		}
	}
	return ""
}

// mastersBase returns the fair share, which is known only to a unit for each queue. Where it may be
// nothing, anything up to the queue's maximum may stand in.
func (r rules) mastersBase(leaf ids.Queue, kind string) float64 {
	share, doubt := r.fairShare(leaf, kind), float64(len(slices.Collect(r.Queues())))
	switch {
	case r.cautious:
		return max(share-doubt, 0)
	case share <= doubt:
		return float64(r.total().Of(kind))
	default:
		return share + doubt
	}
}

func (r rules) pastUserLimit(w wish) string {
	leaf := r.Queue(w.app.Queue())
	if r.Scheduling().GetPolicy() == pb.Policy_POLICY_FAIR {
		return ""
	}
	weight := func(user ids.User) float64 {
		if weight, ok := leaf.Spec.GetUserWeights()[string(user)]; ok {
			return weight
		}
		return 1
	}
	if leaf.Spec.UserLimitFactor == nil && leaf.Spec.GetMinUserPercent() >= 100 && weight(w.app.User) >= 1 {
		return ""
	}
	claims := !r.claimed(below(leaf.Path)).IsZero() || r.holdsGang(leaf.Path)
	if claims && r.cautious {
		return "its user's limit moves with what is claimed"
	}
	used, active := r.usersOf(leaf.Path)
	active[w.app.User] = true
	rest := w.size.Times(int64(w.count()) - 1) // of a gang, after its first
	var own, most, withGang, ceiling float64
	for _, kind := range r.counted() {
		var contended, weights float64
		for user := range active {
			contended, weights = contended+float64(used[user].Of(kind)), weights+weight(user)
		}
		step := float64(r.smallest().Of(kind))
		guarantee := r.guaranteed(leaf.Path).Max(r.smallest())
		current := float64(guarantee.Of(kind))
		if r.measure(r.QueueLoad(leaf.Path).Allocated) >= r.measure(guarantee) {
			current = float64(r.QueueLoad(leaf.Path).Allocated.Of(kind)) + step
		}
		slice := math.Ceil(max((contended+step)/weights, current*leaf.Spec.GetMinUserPercent()/100) - crumb)
		if claims {
			slice = math.MaxInt32
		}
		if factor := leaf.Spec.UserLimitFactor; factor != nil {
			slice = min(slice, math.Floor(float64(guarantee.Of(kind))**factor+crumb))
		}
		limit := math.Floor(r.roundUp(slice, kind)*weight(w.app.User)/max(step, 1)+crumb) * max(step, 1)
		whole := float64(max(r.total().Of(kind), 1))
		top := math.Floor(r.roundUp(math.Floor(float64(guarantee.Of(kind))*leaf.Spec.GetUserLimitFactor()+crumb), kind)*weight(w.app.User)/max(step, 1)+crumb) * max(step, 1)
		withGang, ceiling = max(withGang, float64(used[w.app.User].Add(rest).Of(kind))/whole), max(ceiling, top/whole)
		own, most = max(own, float64(used[w.app.User].Of(kind))/whole), max(most, limit/whole)
	}
	if w.count() > 1 && leaf.Spec.UserLimitFactor != nil && withGang > ceiling {
		return fmt.Sprintf("its gang would take user %s to %.4f of the cluster in %s, and the most is %.4f", w.app.User, withGang, leaf.Path, ceiling)
	}
	if own > most && (w.ask == nil || r.holdsTasks(leaf.Path, w.app.User)) {
		return fmt.Sprintf("user %s holds %.4f of the cluster in %s, and the limit is %.4f", w.app.User, own, leaf.Path, most)
	}
	return ""
}

// holdsGang reports whether a gang waits in a leaf. Its room may be held, and then counts as used.
func (r rules) holdsGang(leaf ids.Queue) bool {
	return slices.ContainsFunc(wishes(r.State), func(w wish) bool { return w.gang() && w.app.Queue() == leaf && w.label() == r.label })
}

func (r rules) holdsTasks(leaf ids.Queue, user ids.User) bool {
	for app := range r.Apps() {
		if load := r.AppLoad(app.ID); app.Queue() == leaf && app.User == user && !load.Allocated.Equal(load.Masters) {
			return true
		}
	}
	return false
}

// usersOf returns what each user holds in a leaf, and who waits for tasks there.
func (r rules) usersOf(leaf ids.Queue) (used map[ids.User]resources.Resources, active map[ids.User]bool) {
	used, active = map[ids.User]resources.Resources{}, map[ids.User]bool{}
	for app := range r.Apps() {
		if app.Queue() != leaf {
			continue
		}
		used[app.User] = used[app.User].Add(r.AppLoad(app.ID).Allocated)
		for ask := range r.OpenAsks(app.ID) {
			if isRunning(app) && ask.NodeLabel == r.label {
				active[app.User] = true
			}
		}
	}
	return used, active
}
