package scheduler

import "github.com/plyard/plyard/rpc/resources"

// A refusal is why a demand gets no container now. The zero refusal is none.
type refusal struct {
	reason Reason
	queue  *queue // whose limit it is
}

// limitOn returns the limit that forbids one more container of a demand, wherever it would run.
// The maximum is named last, so it is the only one if it is named.
func (m *Memo) limitOn(d *demand) refusal {
	a := d.app
	if a.orphan {
		return refusal{} // It only takes the place of the last master.
	}
	count, size := d.atOnce()
	if !d.master() && m.whole(a).eventRoom < count {
		return refusal{reason: Unacknowledged}
	}
	if r := m.home.limitOnRunning(m.whole(a)); r.reason != "" {
		return r
	}
	if d.master() && a.started == 0 {
		if r := m.limitOnMaster(d); r.reason != "" {
			return r
		}
	}
	if m.overLimit(a.user) && (d.master() || a.user.holdsTasks()) || m.pastCap(d, a.user.used) {
		return refusal{UserLimit, a.user.leaf}
	}
	for q := a.user.leaf; q != nil; q = q.parent {
		if !q.maximum.admits(q.used, size) {
			return refusal{QueueMaximum, q}
		}
	}
	return refusal{}
}

// limitOnRunning returns the limit on running applications that keeps one from starting.
func (m *Memo) limitOnRunning(a *app) refusal {
	if a.started > 0 {
		return refusal{}
	}
	for q := a.user.leaf; q != nil; q = q.parent {
		if q.runsEnough() {
			return refusal{RunningApps, q}
		}
	}
	if m.runsEnough(a.user) {
		return refusal{reason: UserRunningApps}
	}
	return refusal{}
}

// limitOnMaster lets a leaf's first master start whatever its share.
func (m *Memo) limitOnMaster(d *demand) refusal {
	u, leaf := d.app.user, d.app.user.leaf
	switch {
	case !m.masterLimit(leaf).admits(leaf.masters, d.size):
		return refusal{MasterShare, leaf}
	case !m.userMasterLimit(u).admits(u.masters, d.size):
		return refusal{UserMasterShare, leaf}
	}
	// As with nodes, the master that starts last must be able to finish, and then all can in turn.
	withTask := d.size
	if shell := d.app.shell; len(shell) > 0 {
		count, _ := shell[0].atOnce()
		withTask = withTask.Add(d.app.shellTask.Times(int64(count)))
	}
	for q := leaf; q != nil; q = q.parent {
		if !q.maximum.admits(q.masters, withTask) && q.maximum.admits(resources.Resources{}, withTask) {
			return refusal{RoomForTasks, q}
		}
	}
	if m.crowdsOwnGang(d) {
		return refusal{RoomForTasks, leaf}
	}
	return refusal{}
}

// crowdsOwnGang reports whether a master's gang fits its user's cap, but not beside that user's other masters.
func (m *Memo) crowdsOwnGang(master *demand) bool {
	shell := master.app.shell
	return len(shell) > 0 && m.pastCap(&shell[0], master.app.user.masters.Add(master.size)) && !m.pastCap(&shell[0], master.size)
}

func (m *Memo) masterLimit(leaf *queue) limit {
	if leaf.masters.IsZero() {
		return limit{}
	}
	return m.policy.masterLimit(m, leaf)
}

func (m *Memo) userMasterLimit(u *user) limit {
	if u.leaf.masters.IsZero() {
		return limit{}
	}
	return m.policy.userMasterLimit(m, u)
}

// overLimit refuses a user only when already above the limit, as Hadoop does.
func (m *Memo) overLimit(u *user) bool {
	most, limited := m.policy.userLimit(m, u)
	return limited && m.measure(u.used) > m.measure(most)
}

// holdsTasks is false of a user who holds only masters. That one gets a task whatever the limit, or
// those masters would wait for ever.
func (u *user) holdsTasks() bool { return !u.used.Equal(u.masters) }

// pastCap reports whether a gang would take a user who holds an amount more than one container past the
// most that the queue ever allows one. The limit that other users set is judged only before its first.
func (m *Memo) pastCap(d *demand, held resources.Resources) bool {
	count, size := d.atOnce()
	if count == 1 {
		return false
	}
	most, capped := m.policy.userCap(m, d.app.user)
	return capped && m.measure(held.Add(size).Sub(d.size)) > m.measure(most)
}

func (q *queue) runsEnough() bool {
	return q.Spec.MaxRunningApps != nil && q.started >= int(q.Spec.GetMaxRunningApps())
}

func (m *Memo) runsEnough(u *user) bool {
	most, limited := m.mostRunning(u)
	return limited && m.running[u.name] >= int(most)
}

func (m *Memo) mostRunning(u *user) (uint32, bool) {
	if most, ok := m.settings.GetMaxRunningAppsOf()[string(u.name)]; ok {
		return most, true
	}
	return m.settings.GetMaxRunningAppsPerUser(), m.settings != nil && m.settings.MaxRunningAppsPerUser != nil
}

// room returns what a queue's own limits leave. With userRoom, it lets a pass skip in bulk what
// limitOn would refuse one by one.
func (q *queue) room() wishes {
	left := q.maximum.room(q.used)
	switch {
	case q.runsEnough():
		return wishes{tasks: left, masters: shut}
	case q.masters.IsZero():
		return wishes{tasks: left, masters: left}
	default:
		return wishes{tasks: left, masters: left.min(q.masterLimit.room(q.masters))}
	}
}

func (m *Memo) userRoom(u *user) wishes {
	if over := m.overLimit(u); over && u.holdsTasks() {
		return wishes{tasks: shut, masters: shut}
	} else if over {
		return wishes{tasks: unbounded, masters: shut}
	}
	if wishesOf(&u.waitingApps).masters == nothing {
		return anyRoom
	}
	return wishes{tasks: unbounded, masters: m.userMasterLimit(u).room(u.masters)}
}
